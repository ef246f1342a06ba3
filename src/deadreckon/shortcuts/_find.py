"""Shortcuts without group labels: hidden attributes that go with the class, and with the errors where they do not."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import logsumexp
from sklearn.metrics import mutual_info_score

from deadreckon._base.errors import InputError
from deadreckon._numerics.arrays import Array, Seed
from deadreckon.outputs import Outputs, Schema, Space, align, check_outputs
from deadreckon.sampling import unit_codes
from deadreckon.shortcuts._held_out import HeldOutTest, cross_fit, held_out_test
from deadreckon.shortcuts._mixture import Mixture, Sample
from deadreckon.shortcuts._rows import Rows, principal_axes
from deadreckon.shortcuts._starts import MOST_VALUES, starts


@dataclass(frozen=True)
class Settings:
    """Measured by ``benchmarks/shortcuts.py``."""

    most_rows: int = 5_000
    """Of the reference, and of the training rows."""
    components: int = 30
    """Principal components beside one for each class."""
    rows_per_component: int = 10
    separation: float = 3.5
    """Cutting one cloud in two gives less."""
    separation_of_many: float = 6.0
    """For three or more values, which are free enough to carve hard rows out of ordinary classes."""
    separation_kept: float = 0.75
    """The share of the separation that must remain when a value is split in two."""
    most_against: float = 0.25
    spread: float = 0.75
    """The share of classes with rows against it. A subtype of one class that resembles another is no shortcut."""
    gap: float = 0.15
    """The least excess of the error rate against the shortcut."""
    level: float = 0.05
    folds: int = 5
    most_findings: int = 3


SETTINGS = Settings()


@dataclass(frozen=True, eq=False)
class Shortcut:
    """A hidden attribute that has one usual value in each class, and with which the model errs where it has another.

    Values are numbered from 0 and have no names. No statistic can tell a shortcut from a legitimate feature, so look
    at the examples before you repair it.
    """

    test: HeldOutTest
    _mixture: Mixture = field(repr=False)
    _schema: Schema = field(repr=False)
    _space: Space = field(repr=False)
    _centre: Array = field(repr=False)
    _axes: Array = field(repr=False)
    _held_out_values: Array = field(repr=False)
    """For each row of the reference as it was given, or -1 where the row was not used."""

    @property
    def usual(self) -> dict[str, int]:
        """Each class's usual value."""
        return dict(zip(self._schema.classes, self._mixture.usual.tolist(), strict=True))

    def values(self, labelled: Outputs) -> Array:
        """Each row's likeliest value of the attribute."""
        return self._log_odds(labelled)[0].argmax(axis=0)

    def score(self, labelled: Outputs) -> Array:
        """The log-odds that each row goes against the shortcut: that its value is not its class's usual one."""
        odds, labels = self._log_odds(labelled)
        usual = np.arange(len(odds))[:, None] == self._mixture.usual[labels]
        return logsumexp(np.where(usual, -np.inf, odds), axis=0) - np.sum(odds, axis=0, where=usual)

    def _log_odds(self, labelled: Outputs) -> tuple[Array, Array]:
        check_outputs(labelled=labelled)
        labelled = align(labelled, self._schema)
        labels = labelled._require("labels", "Placing rows with or against a shortcut")
        if (labels < 0).any():
            raise InputError(labelled._about(f"row {np.argmax(labels < 0)} has no label of the model's. Leave it out."))
        return self._mixture.log_odds((self._space.points(labelled) - self._centre) @ self._axes, labels), labels


def find_shortcuts(reference: Outputs, *, train: Outputs | None = None, rng: Seed = 0) -> tuple[Shortcut, ...]:
    """The hidden attributes that pass a test on held-out reference rows, the one that best explains the errors first.

    It assumes that an attribute moves the embeddings of every class alike, and that every class has some rows against
    it. Attributes that vary together can come back as one, with a value for each combination.
    """
    generator = np.random.default_rng(rng)
    rows = Rows.of(reference, train, "Finding shortcuts", SETTINGS.most_rows, generator)
    classes = len(reference.classes)
    labels = rows.labels
    own = slice(len(rows.reference))
    width = min(SETTINGS.components + classes, 2 * SETTINGS.components, len(labels) // SETTINGS.rows_per_component)
    centre, axes = principal_axes(rows.points, width)
    wrong = (rows.predictions != labels)[own]
    if axes.shape[1] < 2 or not wrong.any():
        return ()
    sample = Sample((rows.points - centre) @ axes, labels, classes)
    candidates = _candidates(sample, rows.predictions, generator)
    held_out = rows.held_out(SETTINGS.folds, labels)
    independent = np.unique(unit_codes(rows.reference), return_index=True)[1]
    found: list[Shortcut] = []
    explained = np.zeros(len(wrong), bool)
    # A spare value, or a blend of two attributes, explains more errors than a real one, but is less well separated.
    merits = [mixture.separation**2 * _association(against[own], wrong) for mixture, against in candidates]
    for mixture, against in (candidates[at] for at in np.argsort(merits)[::-1]):
        if len(found) == SETTINGS.most_findings:
            break
        # A further finding has to explain errors that the earlier ones do not.
        if not _adds(against[own], wrong, explained) or len(held_out) < 2:
            continue
        mixture = _with_all_values(mixture, [other for other, _ in candidates], sample)
        values, recognisable = cross_fit(sample, mixture, held_out)
        against = (values != mixture.usual[labels])[own]
        test = held_out_test(
            against[independent], wrong[independent], recognisable[independent], labels[independent], len(candidates)
        )
        if test.gap >= SETTINGS.gap and max(test.p_value, test.p_value_of_noise) <= SETTINGS.level:
            placed = np.full(len(reference), -1)
            placed[rows.positions] = values[own]
            found.append(Shortcut(test, mixture, Schema.of(rows.reference), rows.space, centre, axes, placed))
            explained |= against
    return tuple(found)


def _candidates(sample: Sample, predictions: Array, rng: np.random.Generator) -> list[tuple[Mixture, Array]]:
    """The distinct mixtures that have the shape of a shortcut, each with its rows against it."""
    kept: list[tuple[Mixture, Array]] = []
    for start, values in starts(sample, predictions, rng):
        mixture = sample.fit(start, values)
        against = mixture.values(sample.points, sample.labels) != mixture.usual[sample.labels]
        is_new = all((against ^ other).sum() > 0.1 * against.sum() for _, other in kept)
        if is_new and _has_the_shape(mixture, against, sample.labels):
            kept.append((mixture, against))
    return kept


def _with_all_values(mixture: Mixture, others: list[Mixture], sample: Sample) -> Mixture:
    """Split the values that another candidate tells apart. Lumping two values together leaves them better separated.

    A split that loses much of the separation has cut into a class, and is refused.
    """
    points = sample.points
    labels = sample.labels
    least = SETTINGS.separation_kept * mixture.separation
    for other in others:
        width = len(other.offsets)
        usual_pairs = np.unique(mixture.usual * width + other.usual)
        if other.separation < least or not len(mixture.offsets) < len(usual_pairs) <= MOST_VALUES:
            continue
        pairs = mixture.values(points, labels) * width + other.values(points, labels)
        is_usual = np.isin(pairs, usual_pairs)
        # A pair that is usual for no class shows a second attribute, which is reported on its own.
        if np.mean(~is_usual) > other.rarity / 4:
            continue
        split = sample.fit(np.where(is_usual, np.searchsorted(usual_pairs, pairs), 0), len(usual_pairs))
        against = split.values(points, labels) != split.usual[labels]
        if split.separation >= least and _has_the_shape(split, against, labels):
            mixture = split
    return mixture


def _has_the_shape(mixture: Mixture, against: Array, labels: Array) -> bool:
    counts = np.bincount(labels)
    by_class = np.bincount(labels, against)[counts > 0] / counts[counts > 0]
    return bool(
        len(set(mixture.usual[counts > 0])) == len(mixture.offsets)
        and 0 < against.mean() <= SETTINGS.most_against
        and np.mean(by_class >= against.mean() / 4) >= SETTINGS.spread
        and mixture.separation >= (SETTINGS.separation if len(mixture.offsets) == 2 else SETTINGS.separation_of_many)
    )


def _association(against: Array, wrong: Array) -> float:
    """The mutual information between going against the shortcut and being wrong."""
    return float(mutual_info_score(against, wrong))


def _adds(against: Array, wrong: Array, explained: Array) -> bool:
    fresh = against & ~explained
    rest = ~against & ~explained
    shared = (against & explained).sum()
    if not (rest.any() and fresh.any() and shared <= min(against.sum(), explained.sum()) / 2):
        return False
    return bool(wrong[fresh].mean() - wrong[rest].mean() >= SETTINGS.gap)
