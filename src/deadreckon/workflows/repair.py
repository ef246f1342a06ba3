"""Refit a model's head so that it serves its worst group, and measure what that gains and costs."""

import numpy as np

from deadreckon._base import progress
from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.quantile import binomial_interval
from deadreckon.adaptation import RepairedHead
from deadreckon.outputs import Outputs
from deadreckon.paired import tango_interval
from deadreckon.report.repair import page, summary
from deadreckon.results.repair import Change, RepairRecord
from deadreckon.sampling import independent_size
from deadreckon.shortcuts import Chosen, Refitting, Shortcut
from deadreckon.workflows._catalogue import catalogue
from deadreckon.workflows._result import Document

FEWEST_JUDGED = 10
"""A smaller group is listed, but is not called the worst."""


def repair(
    reference: Outputs,
    *,
    train: Outputs | None = None,
    shortcut: Chosen = None,
    method: str = "balanced",
    rng: Seed = 0,
) -> RepairedHead:
    """An adapter with a new head on the embeddings. Its ``report`` holds the worst group's gain and the cost.

    Args:
        reference: labelled outputs on rows that the model was not trained on.
        train: outputs on the training rows. They add rows to the small groups, and never judge.
        shortcut: one or more of ``explain(...).shortcuts``. Without it, the reference's ``groups`` are used.
        method: ``balanced``, ``dfr``, ``generative``, ``error_gaps``, ``jdcov``, ``afr`` or ``jtt``.
    """
    generator = np.random.default_rng(rng)
    refitting = Refitting.of(reference, train, shortcut, method, generator)
    progress.step("Refitting the head")
    adapter = refitting.adapter(generator)
    progress.step("Measuring it on held-out rows")
    record = _measured(refitting, refitting.held_out_predictions(generator), _as_list(shortcut))
    adapter.report = Document(record, page, summary)
    return adapter


def _as_list(chosen: Chosen) -> list[Shortcut]:
    return [chosen] if isinstance(chosen, Shortcut) else list(chosen or ())


def _measured(refitting: Refitting, predictions: Array, shortcuts: list[Shortcut]) -> RepairRecord:
    reference = refitting.rows.reference
    training = refitting.training
    own = refitting.training.in_reference
    before = ~training.wrong[own]
    after = predictions == training.labels[own]
    groups = training.groups[own]
    unusual = training.unusual[own]
    units = training.units[own]

    def change(name: str, rows: Array) -> Change:
        count = int(rows.sum())
        worth = independent_size(units[rows]) / count
        sides: list[Interval] = [
            binomial_interval(worth * right[rows].sum(), worth * count) for right in (before, after)
        ]
        broken, fixed = (worth * flips[rows].sum() for flips in (before & ~after, after & ~before))
        return Change(name, count, sides[0], sides[1], tango_interval(broken, fixed, worth * count))

    def name(group: int) -> str:
        row = np.argmax(groups == group)
        return ", ".join([reference.classes[training.labels[row]], *refitting.values[row]])

    by_group = tuple(change(name(group), groups == group) for group in np.unique(groups))
    judged = [group for group in by_group if group.rows >= FEWEST_JUDGED]
    return RepairRecord(
        source=reference.source,
        method=next(method for method in catalogue()["shortcuts"] if method.name == refitting.method),
        attributes=refitting.attribute_names,
        mirrors_decision=any(shortcut.test.mirrors_decision for shortcut in shortcuts),
        inferred=bool(shortcuts),
        worst_before=min(judged, key=lambda group: group.before.value, default=None),
        worst_after=min(judged, key=lambda group: group.after.value, default=None),
        unusual=change("rows with a rarer value for their class", unusual) if unusual.any() else None,
        original_mix=change("all rows", np.ones(len(groups), bool)),
        groups=by_group,
    )
