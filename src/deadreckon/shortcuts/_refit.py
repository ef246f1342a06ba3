"""A new head on saved embeddings, for known groups or for a shortcut that was found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from deadreckon._base.errors import MissingError, OptionError, TooFewError, TooLargeError, listing
from deadreckon._numerics.arrays import Array, Seed
from deadreckon.adaptation import GroupHead, Linear, RepairedHead
from deadreckon.outputs import Outputs, Schema
from deadreckon.sampling import unit_codes
from deadreckon.shortcuts._find import Shortcut
from deadreckon.shortcuts._group_heads import balanced, dfr, generative
from deadreckon.shortcuts._penalised_heads import error_gaps, jdcov
from deadreckon.shortcuts._reweighted_heads import afr, jtt
from deadreckon.shortcuts._rows import Rows
from deadreckon.shortcuts._training import Training

HEADS: dict[str, Callable[[Training, np.random.Generator], GroupHead]] = {
    head.__name__: head for head in (balanced, dfr, generative, error_gaps, jdcov, afr, jtt)
}
WITHOUT_GROUPS = ("afr", "jtt", "generative")
MOST_ROWS = 20_000
FEWEST_ROWS = 30
MOST_GROUPS = 1_000

Chosen = Shortcut | Sequence[Shortcut] | None


@dataclass(frozen=True)
class Refitting:
    """One method on one set of rows."""

    rows: Rows
    method: str
    attribute_names: tuple[str, ...]
    values: Array
    """(n, attributes) texts."""
    training: Training
    centre: Array
    scale: float

    @classmethod
    def of(
        cls, reference: Outputs, train: Outputs | None, shortcut: Chosen, method: str, rng: np.random.Generator
    ) -> Self:
        if method not in HEADS:
            raise OptionError(f"There is no method {method!r}. Choose from {listing(HEADS, len(HEADS))}.")
        rows = Rows.of(reference, train, "Repairing a head", MOST_ROWS, rng)
        names, values = _known(rows) if shortcut is None else _inferred(rows, shortcut)
        codes = np.array([np.unique(column, return_inverse=True)[1] for column in values.T], np.int64)
        centre = rows.points.mean(axis=0)
        scale = float(np.sqrt(rows.points.var(axis=0).sum())) or 1.0
        training = Training(
            points=(rows.points - centre) / scale,
            labels=rows.labels,
            attributes=codes.T.reshape(values.shape),
            logits=np.concatenate([part._as_logits() for part in rows.parts], dtype=np.float64),
            wrong=rows.predictions != rows.labels,
            in_reference=rows.in_reference,
            units=np.concatenate([unit_codes(part) for part in rows.parts]),
        )
        _check(reference, training, method)
        return cls(rows, method, names, values, training, centre, scale)

    def adapter(self, rng: np.random.Generator) -> RepairedHead:
        head = HEADS[self.method](self.training, rng)
        slopes = head.linear.slopes / self.scale
        on_points = GroupHead(Linear(slopes, head.linear.offsets - self.centre @ slopes), head.owners)
        return RepairedHead(on_points, Schema.of(self.rows.reference), self.rows.space)

    def held_out_predictions(self, rng: np.random.Generator) -> Array:
        """For each reference row, the class from a head that was tuned and fitted without it."""
        training = self.training
        predictions = self.rows.predictions.copy()
        for out in training.held_out():
            head = HEADS[self.method](training.take(~out), rng)
            predictions[out] = head.probs(training.points[out], training.classes).argmax(axis=1)
        return predictions[training.in_reference]


def refit(
    reference: Outputs,
    *,
    train: Outputs | None = None,
    shortcut: Chosen = None,
    method: str = "balanced",
    rng: Seed = 0,
) -> RepairedHead:
    """The adapter of ``deadreckon.repair``, without the cross-validation that measures it."""
    generator = np.random.default_rng(rng)
    return Refitting.of(reference, train, shortcut, method, generator).adapter(generator)


def _known(rows: Rows) -> tuple[tuple[str, ...], Array]:
    names = rows.reference.group_names
    if not names:
        return (), np.empty((len(rows.labels), 0), str)
    values = []
    for part in rows.parts:
        if missing := [name for name in names if name not in part.group_names]:
            raise MissingError(part._about(f"the training rows lack the groups {listing(missing)}. Add them."))
        columns = [part.group_names.index(name) for name in names]
        values.append(part._require("groups").reshape(len(part), -1)[:, columns])
    return names, np.concatenate(values)


def _inferred(rows: Rows, chosen: Shortcut | Sequence[Shortcut]) -> tuple[tuple[str, ...], Array]:
    shortcuts = list(chosen) if isinstance(chosen, Sequence) else [chosen]
    if not shortcuts or not all(isinstance(shortcut, Shortcut) for shortcut in shortcuts):
        raise OptionError("shortcut must be one or more of explain(...).shortcuts.")
    columns = [np.concatenate([shortcut.values(part) for part in rows.parts]) for shortcut in shortcuts]
    return ("hidden attribute",) * len(columns), np.char.add("value ", np.column_stack(columns).astype(str))


def _check(reference: Outputs, training: Training, method: str) -> None:
    if len(np.unique(training.units[training.in_reference])) < FEWEST_ROWS:
        raise TooFewError(reference._about(f"a repair needs {FEWEST_ROWS} labelled rows, or units, to be judged on."))
    if absent := [name for at, name in enumerate(reference.classes) if (training.labels == at).sum() < 2]:
        raise TooFewError(
            reference._about(f"a new head cannot learn {listing(absent)} from under two rows. Add rows, or --train.")
        )
    if not training.unusual.any() and method not in WITHOUT_GROUPS:
        cause = "no class has more than one group" if training.attributes.size else "there are no groups"
        raise MissingError(
            reference._about(
                f"{cause}, so there is nothing to balance. Name a column with --group, "
                "or run `deadreckon explain` and pick a finding with --shortcut."
            )
        )
    if (groups := len(training.sizes)) > min(MOST_GROUPS, len(training.labels) / 3):
        raise TooLargeError(reference._about(f"the rows fall into {groups:,} groups, which is too many. Merge some."))
