"""The only path from outputs to a verdict."""

import dataclasses
import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from deadreckon._base import progress
from deadreckon._base.errors import InputError
from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Seed
from deadreckon._numerics.device import Device
from deadreckon._numerics.quantile import LEVEL
from deadreckon.assessment import _findings
from deadreckon.assessment._checks import Check, failed_checks, for_forecasts, text_in_numeric_columns
from deadreckon.assessment._counts import Counter, Counts
from deadreckon.assessment._findings import Finding
from deadreckon.assessment._judgement import Basis, Judgement, Level, differs, level_of, loss_of, worst
from deadreckon.assessment._objective import Objective
from deadreckon.assessment._sample import Sample
from deadreckon.assessment._stuck import estimate_when_stuck
from deadreckon.estimation import Estimate, Rehearsal, TaskEstimator, estimator_for
from deadreckon.metrics import Measurements, Metric, Totals, measure_with
from deadreckon.outputs import Outputs, align, check_matching, find_names, task_of
from deadreckon.sampling import independent_share
from deadreckon.shift import Baseline, Diagnosis, Evidence, diagnosis_of, with_features

FALSE_ALARMS = 0.1
"""For one assessment. Half goes to the shift tests, and half to the labels."""
CHECKED_ROWS = 20_000
FAINT_SHIFT = 0.01
"""A shift too faint to announce in a long run still decides, at this p-value, which estimator is the best guess."""


@dataclass(frozen=True, eq=False)
class Assessment:
    """How a model stands on one target, or on its reference alone. It holds figures, and ``report`` words them."""

    task: str
    objective: Objective
    judgements: tuple[Judgement, ...]
    """One for each metric of the objective, the headline first."""
    findings: tuple[Finding, ...]
    checks: tuple[Check, ...] = ()
    """The data checks that failed."""
    diagnosis: Diagnosis | None = None
    estimate: Estimate | None = None
    sample: Sample | None = None
    rows: int = 0
    labelled: int = 0
    fully_labelled: bool = False
    """Whether nearly all of the flagged rows, and of the others, have a label."""
    target: Outputs | None = field(default=None, repr=False)
    """Aligned to the reference, with the owner's decisions."""

    @property
    def level(self) -> Level:
        levels: list[Level] = [judgement.level for judgement in self.judgements]
        if self.findings or self.checks:
            levels.append("caution")
        if any(check.problem == "stuck_score" for check in self.checks):
            levels.append("alarm")
        return worst(*levels)

    @property
    def headline(self) -> Judgement:
        return self.judgements[0]

    @property
    def deciding(self) -> Judgement:
        """Of the metrics at the worst level, the owner's first, or else the one furthest past its tolerance."""
        level = worst(*(judgement.level for judgement in self.judgements))
        candidates = [judgement for judgement in self.judgements if judgement.level == level]
        if self.objective.chosen or level == "ok":
            return candidates[0]
        return max(candidates, key=lambda judgement: judgement.loss.value / judgement.tolerance)


class Assessor:
    """Prepares a reference once, and then assesses any number of targets against it."""

    def __init__(
        self,
        reference: Outputs,
        objective: Objective,
        *,
        train: Outputs | None = None,
        rehearsal: Rehearsal | None = None,
        device: Device = None,
        rng: Seed = 0,
    ) -> None:
        check_matching(reference)
        self.objective = objective
        self.rehearsal = rehearsal
        self.baseline = Baseline(objective.decide(reference, reference), train, device=device, rng=rng)
        self.reference = self.baseline.whole
        self.metrics = tuple(objective.metric(name, self.reference) for name in objective.metrics)
        self.counter = Counter(self.metrics, objective.position(self.reference))
        self.totals = {metric.name: metric.totals(self.reference) for metric in self.metrics}
        self.one_class = task_of(reference).has_classes and np.ptp(self.reference._require("labels")) == 0
        headline = self.metrics[0]
        if math.isnan(headline.value(self.totals[headline.name].sums)):
            raise InputError(
                reference._about(
                    f"{headline.name} is undefined here, since no row is flagged or none is of the class "
                    f"{objective.positive!r}. Check --threshold and --positive, or give a larger reference."
                )
            )

    @cached_property
    def estimator(self) -> TaskEstimator:
        return estimator_for(self.baseline, self.metrics, self.rehearsal)

    @cached_property
    def measurements(self) -> Measurements:
        """Every metric of the reference."""
        progress.step("Measuring the reference")
        return self.measure(self.reference)

    def measure(self, rows: Outputs) -> Measurements:
        """Every metric on the labelled ones of these decided rows, the objective's among them."""
        return measure_with(rows, self.metrics, self.counter.positive)

    def decide(self, outputs: Outputs) -> Outputs:
        """The outputs, aligned to the reference, with the owner's decisions."""
        return self.objective.decide(outputs, self.reference)

    def tolerance(self, metric: Metric) -> float:
        given = self.objective.tolerances.get(metric.name)
        return max(metric.tolerance(metric.interval(self.totals[metric.name])), 1e-6) if given is None else given

    def assess_reference(self) -> Assessment:
        judgements = []
        for metric in self.metrics:
            figure = metric.interval(self.totals[metric.name])
            loss = Interval(0.0, 0.0, 0.0)
            judgements.append(Judgement(metric, "ok", "measured", figure, figure, loss, self.tolerance(metric)))
        findings = _findings.about_reference(self.reference, self.measurements, self.metrics[0], judgements[0].current)
        return Assessment(self.reference.task, self.objective, tuple(judgements), tuple(findings))

    def assess(
        self,
        target: Outputs,
        sample: Sample | None = None,
        *,
        counts: Counts | None = None,
        unreadable: int = 0,
        false_alarms: float = FALSE_ALARMS,
        details: bool = True,
    ) -> Assessment:
        """Diagnose the shift, estimate without labels, measure with those that there are, and judge the harm.

        Args:
            sample: labels on rows that were drawn from the target.
            counts: of all the rows, where ``target`` is only a random part of them.
            unreadable: the number of further rows that were left out, since they have no usable output.
            false_alarms: the chance of a false shift or a false alarm, if nothing has changed.
            details: whether to estimate more than the objective's metrics.
        """
        retyped = text_in_numeric_columns(self.reference, target)
        target = _without(target, [check.column for check in retyped])
        if sample is not None:
            sample._check(align(target, self.reference))
        target = self.decide(target)
        counts = counts or self.counter(target)
        observed = self.baseline.observe(target)
        target = target._evolve(units=observed.units)
        diagnosis = diagnosis_of(observed, max(FAINT_SHIFT, false_alarms / 2))
        estimate = self.estimator.estimate(diagnosis, details=details)
        if diagnosis.p_value > false_alarms / 2:
            diagnosis = dataclasses.replace(diagnosis, detected=False, kind="none")
        checks = self._checks(target, observed, retyped, unreadable / (unreadable + counts.rows.sum()))
        if any(check.problem == "stuck_score" for check in checks):
            estimate = estimate_when_stuck(estimate, self.objective, self.baseline.reference, observed.target)
        if sample is not None:
            sample = sample._for(self.metrics, target, self.reference)._informed(estimate.values)
        changed = diagnosis.detected or bool(checks)
        evidence = _Evidence(target, counts, changed, estimate, sample, false_alarms / 2 / len(self.metrics))
        return Assessment(
            task=target.task,
            objective=self.objective,
            judgements=self._judgements(evidence),
            findings=self._findings(evidence, diagnosis, false_alarms),
            checks=checks,
            diagnosis=diagnosis,
            estimate=estimate,
            sample=sample,
            rows=int(counts.rows.sum()),
            labelled=int(counts.labelled.sum()),
            fully_labelled=counts.fully_labelled,
            target=target,
        )

    def _checks(
        self, target: Outputs, observed: Evidence, retyped: list[Check], unreadable: float
    ) -> tuple[Check, ...]:
        progress.step("Checking the data")
        # Both samples are in random order but for their first rows, which hold one of each unit.
        rng = self.baseline.generator(2)
        skipped = frozenset([*observed.left_out, *(c.column for c in retyped)])
        before = self.baseline.reference
        drawn = rng.permutation(len(self.baseline.reference))
        if len(before) > CHECKED_ROWS:  # A shuffled copy of all the rows would only take memory.
            before = before.take(drawn[:CHECKED_ROWS])
        after = target.take(rng.permutation(observed.rows)[:CHECKED_ROWS])
        checks = [*failed_checks(before, after, skipped, self.counter.positive), *retyped]
        if self.baseline.memory:
            checks = for_forecasts(checks, self.baseline.given, observed.given)
        if unreadable:
            checks.append(Check("score", "unreadable", 0.0, float(unreadable)))
        return tuple(checks)

    def _judgements(self, evidence: "_Evidence") -> tuple[Judgement, ...]:
        first, *others = (self._judge(metric, evidence) for metric in self.metrics)
        if (
            self.objective.relative
            and first.basis == others[0].basis
            and worst(first.level, others[0].level) == first.level
        ):
            first = dataclasses.replace(first, level=others[0].level, early_labels=others[0].early_labels)
        return first, *others

    def _judge(self, metric: Metric, evidence: "_Evidence") -> Judgement:
        before = metric.interval(self.totals[metric.name])
        tolerance = self.tolerance(metric)
        estimated = evidence.estimate.values[metric.name]
        sampled = None if evidence.sample is None else evidence.sample.values.get(metric.name)
        totals = evidence.counts.measured(metric)
        measured = None if totals is None else evidence.interval(metric, totals)
        basis: Basis
        if totals is not None and measured is not None and evidence.counts.complete(metric):
            basis = "measured"
            now = measured
            beyond_chance = self._surely_worse(metric, totals, evidence)
        elif sampled is not None:
            basis = "sampled"
            now = sampled
            beyond_chance = differs(metric, before, now)
        else:
            basis = "estimated"
            now = estimated
            beyond_chance = evidence.changed and loss_of(metric, before.value, now).low > 0
        loss = loss_of(metric, before.value, now)
        judged = now
        if basis == "estimated" and not evidence.changed:
            judged = evidence.estimate._sampling_only.get(metric.name, now)
        if basis == "sampled" and estimated.low <= now.value <= estimated.high and not beyond_chance:
            # A few labels that agree with a narrow estimate must not turn its "ok" into "caution".
            judged = Interval(now.value, max(now.low, estimated.low), min(now.high, estimated.high))
        level = level_of(
            loss_of(metric, before.value, judged),
            tolerance,
            basis=basis,
            changed=evidence.changed,
            beyond_chance=beyond_chance,
            wanted=self.objective.chosen or self.objective.relative or metric is self.metrics[0],
        )
        if basis == "estimated" and level == "alarm" and self.one_class:
            level = "caution"  # The estimate for the other classes is a guess.
        early_labels = self._early_labels(metric, evidence) if basis == "estimated" and level != "alarm" else "ok"
        return Judgement(
            metric=metric,
            level=worst(level, early_labels),
            basis=basis,
            reference=before,
            current=now,
            loss=loss,
            tolerance=tolerance,
            estimated=estimated,
            sampled=sampled,
            measured=measured,
            beyond_chance=beyond_chance,
            early_labels=early_labels,
        )

    def _surely_worse(self, metric: Metric, totals: Totals, evidence: "_Evidence") -> bool:
        level = max(LEVEL, 1 - 2 * evidence.false_alarms)
        return differs(
            metric, metric.interval(self.totals[metric.name], level), evidence.interval(metric, totals, level)
        )

    def _early_labels(self, metric: Metric, evidence: "_Evidence") -> Level:
        """Early labels may not be typical. They raise an alarm only if it would stand with every other row right."""
        if not evidence.counts.labelled.any():
            return "ok"
        before = metric.value(self.totals[metric.name].sums)
        readings: dict[Level, Totals | None] = {
            "alarm": evidence.counts.at_best(metric),
            "caution": evidence.counts.measured(metric),
        }
        for level, totals in readings.items():
            if totals is not None and self._surely_worse(metric, totals, evidence):
                loss = loss_of(metric, before, metric.interval(totals))
                if loss.value >= self.tolerance(metric):
                    return level
        return "ok"

    def _findings(self, evidence: "_Evidence", diagnosis: Diagnosis, false_alarms: float) -> tuple[Finding, ...]:
        if not task_of(self.reference).has_classes:
            return ()
        counts = evidence.counts
        now = {}
        measured = counts.classes is not None and counts.fully_labelled
        if counts.classes is not None and measured:
            now = _findings.recalls(
                counts.classes * independent_share(evidence.target), self.reference.classes, false_alarms
            )
        elif diagnosis.kind not in ("none", "label"):  # Under those, each class looks as it did, and keeps its recall.
            now = {name: figures["recall"] for name, figures in evidence.estimate.classes.items()}
        least = 2 * self.objective.tolerances.get("accuracy", _findings.LOST_RECALL / 2)
        found = _findings.about_classes(self.reference, now, measured=measured, least=least, false_alarms=false_alarms)
        return tuple(found)


@dataclass(frozen=True)
class _Evidence:
    """All that is known of one target."""

    target: Outputs
    counts: Counts
    changed: bool
    estimate: Estimate
    sample: Sample | None
    false_alarms: float
    """The chance of a false alarm that each metric's labels may spend."""

    def interval(self, metric: Metric, totals: Totals, level: float = LEVEL) -> Interval:
        """Counts know nothing of units, so the rows at hand show how much those add to the variance."""
        rows = self.target
        if rows.units is None:
            return metric.interval(totals, level)
        if metric.labels_from == "no rows":
            rows = task_of(rows).as_if_right(rows)
        elif rows.labelled.any():
            rows = rows._labelled_rows()
        else:
            return metric.interval(totals, level, 1 / independent_share(rows))
        # A random part of the rows holds only that part of each unit.
        part = min(1.0, len(self.target) / self.counts.rows.sum())
        return metric.interval(totals, level, 1 + (metric.design_effect(rows) - 1) / part)


def _without(target: Outputs, features: list[str]) -> Outputs:
    dropped = find_names(features, target.feature_names)
    return with_features(target, [name for at, name in enumerate(target.feature_names) if at not in dropped])
