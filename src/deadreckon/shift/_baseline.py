"""A reference made ready once, and what it sees in each target."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from deadreckon._base import progress
from deadreckon._base.errors import InputError, MismatchError
from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.device import Device
from deadreckon.calibration import BiasCorrectedTemperature
from deadreckon.novelty import Detector
from deadreckon.outputs import Outputs, Space, align, drawn_rows, find_names, geometry_rows, task_of, working_rows
from deadreckon.sampling import (
    Dependence,
    are_forecasts,
    design_effect,
    memory_steps,
    one_per_unit_first,
    unit_codes,
    unit_correlations,
    with_periods,
    with_units,
)
from deadreckon.shift._bookkeeping import Role, bookkeeping_between, bookkeeping_in
from deadreckon.shift._priors import Priors, likeliest_priors

PULL = 0.5
"""Imagined target rows for each class, which keep an estimated prior off zero."""
ADAPTED = (
    "these scores and the reference's are not from the same model, since an adapter changed one of them. Nothing that "
    "the reference shows holds for them. Give the model's own outputs, or a reference of labelled rows like the "
    "target's that went through the same adapter."
)


class Baseline:
    """``reference`` holds labelled rows in a random order that ignores the file's. ``subsample`` is its start.

    Work on scores uses ``reference``, and work on distances uses ``subsample``. Both are bounded in size.
    ``subsample`` has at most one row of each unit, so that every test and split of it has independent rows.
    """

    def __init__(
        self, reference: Outputs, train: Outputs | None = None, *, device: Device = None, rng: Seed = 0
    ) -> None:
        reference._require_prediction()
        reference = task_of(reference).as_reference(reference)
        progress.step("Studying the reference")
        self.device = device
        self.seed = int(np.random.default_rng(rng).integers(2**63))
        self.bookkeeping = bookkeeping_in(reference)
        self.given = reference
        self.memory = memory_steps(reference) if are_forecasts(reference) else 0
        """For forecasts, the steps over which errors are alike. It is 0 for any other rows."""
        reference, self.dependence = with_units(self._by_period(reference))
        self.whole = reference._labelled_rows("The reference")
        self.unlabelled = len(reference) - len(self.whole)
        rows = drawn_rows(self.whole, working_rows(reference), self.generator(), by_labels=True)
        rows, independent = one_per_unit_first(self.whole, rows)
        self.reference = self.whole.take(rows)
        self.subsample = self.reference.take(slice(min(independent, geometry_rows(reference))))
        self.train = None if train is None else align(train, reference)
        self.labels = self.reference._require("labels")
        self._detectors: dict[tuple[str, ...], Detector | None] = {}
        if task_of(reference).has_classes:
            self.calibrator = BiasCorrectedTemperature().fit(self.reference)
            self.probs = self.calibrator.predict(self.reference)

    @cached_property
    def error_correlation(self) -> float:
        """Between the errors of two rows of one unit. Where the reference cannot show it, the worst is assumed."""
        codes = unit_codes(self.reference)
        errors = task_of(self.reference).errors(self.reference)
        if codes.max() + 1 == len(codes) or np.ptp(errors) == 0:
            return 1.0
        return float(np.clip(unit_correlations(errors[:, None], codes)[0], 0, 1))

    def _by_period(self, rows: Outputs) -> Outputs:
        return with_periods(rows, self.memory) if self.memory else rows

    def generator(self, stream: int = 0) -> np.random.Generator:
        """The same draws at each call, so that one target's result never depends on an earlier one."""
        return np.random.default_rng([self.seed, stream])

    def observe(self, target: Outputs) -> "Evidence":
        """The target's labels are dropped here, so nothing downstream can read them."""
        target = align(target, self.reference)
        target._require_prediction()
        if target.adapted_by != self.reference.adapted_by:
            raise MismatchError(target._about(ADAPTED))
        left_out = self.bookkeeping | bookkeeping_between(self.whole, target)
        given = target._evolve(labels=None, _outside=None, soft_labels=None)
        target, dependence = with_units(self._by_period(given))
        left_out |= {found.column: "id" for found in (self.dependence, dependence) if found and found.column}
        rows, independent = one_per_unit_first(target, drawn_rows(target, working_rows(target), self.generator(1)))
        subsample = target.take(rows[: min(independent, geometry_rows(self.reference))])
        subsample = with_features(subsample, [name for name in subsample.feature_names if name not in left_out])
        scores = target.feature_names if task_of(target).derives_features else ()
        lean = with_features(target._evolve(embeddings=None, layers={}), scores)
        sample = subsample if len(subsample) == len(rows) and not scores else lean.take(rows)
        probs = priors = None
        if task_of(target).has_classes:
            probs = self.calibrator.predict(sample)
            priors = likeliest_priors(self.probs, probs, pull=PULL * probs.shape[1])
        return Evidence(
            self, len(target), rows, sample, subsample, probs, priors, left_out, target.units, dependence, given
        )

    def detector_for(self, target: Outputs, space: Space) -> Detector | None:
        """A detector on the fields that the target shares, which ``space`` names, or None if no score applies."""
        key = (space.field, *space.names)
        if key not in self._detectors:
            progress.step("Learning what familiar rows look like")
            self._detectors[key] = None
            with suppress(InputError):
                detector = Detector(device=self.device, rng=self.seed)
                self._detectors[key] = detector.fit(shared_fields(self.subsample, target), self.train)
        return self._detectors[key]


def shared_fields(reference: Outputs, target: Outputs) -> Outputs:
    """The reference without the embeddings and features that the aligned target lacks."""
    if target.embeddings is None:
        reference = reference._evolve(embeddings=None)
    return with_features(reference, target.feature_names)


def with_features(outputs: Outputs, wanted: Sequence[str]) -> Outputs:
    names = tuple(filter(set(wanted).__contains__, outputs.feature_names))
    if outputs.features is None or names == outputs.feature_names:
        return outputs
    features = outputs.features[:, find_names(names, outputs.feature_names)] if names else None
    categories = {name: levels for name, levels in outputs.categories.items() if name in names}
    return outputs._evolve(features=features, feature_names=names, categories=categories)


@dataclass(frozen=True)
class Evidence:
    """``target`` holds the scores at positions ``rows`` of a target of ``size`` rows.

    ``subsample`` holds the first of those rows, with their embeddings and features too.
    """

    baseline: Baseline
    size: int
    rows: Array
    target: Outputs
    subsample: Outputs
    probs: Array | None
    """Calibrated on the reference, and not yet corrected for the priors."""
    priors: Priors | None
    left_out: Mapping[str, Role]
    """Features that only name, count or date a row."""
    units: Array | None
    """The unit of every row of the target, as given or found."""
    dependence: Dependence | None
    given: Outputs
    """All of the target, without its labels, and with its units as the user named them."""

    @property
    def design_effects(self) -> tuple[float, float]:
        """The factors by which units raise the variance of a mean error, on the reference and on the target."""
        correlation = self.baseline.error_correlation
        return design_effect(self.baseline.reference, correlation), design_effect(self.target, correlation)

    @cached_property
    def detector(self) -> Detector | None:
        return self.baseline.detector_for(self.subsample, self.space)

    @cached_property
    def novelty(self) -> Array | None:
        """The scores of the rows in ``subsample``."""
        return None if self.detector is None else self.detector.score(self.subsample)

    @cached_property
    def weights(self) -> Array:
        """The weight of each reference row that gives it the target's priors."""
        if self.priors is None:
            return np.ones(len(self.baseline.labels))
        return np.append(self.priors.weights, 1.0)[self.baseline.labels]

    @cached_property
    def space(self) -> Space:
        return Space().fit(self.baseline.subsample, self.subsample)

    @property
    def field(self) -> str:
        """The richest thing that both sides have: ``embeddings``, ``features`` or ``scores``."""
        return self.space.field

    @cached_property
    def points(self) -> tuple[Array, Array] | None:
        """Both sides' ``subsample`` rows as embeddings or standardised features, if they share either."""
        if self.field == "scores":
            return None
        return self.space.points(self.baseline.subsample), self.space.points(self.subsample)
