"""A two-class model of a rare event, or with its own threshold: every metric from each row's chance of the event.

Two rates settle those chances: how often the event occurs among the flagged rows, and among the others. Each kind of
shift suggests a few values for the pair, and a metric's range spans what they give.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.logistic import fit_logistic
from deadreckon._numerics.quantile import LEVEL
from deadreckon._numerics.softmax import log_odds
from deadreckon.estimation._consulted import EstimatorResults, FittedEstimators
from deadreckon.estimation._estimator import ESTIMATORS
from deadreckon.estimation._expected import groups_of, matched
from deadreckon.estimation._from_beliefs import ExpectedMetric
from deadreckon.estimation._result import Estimate
from deadreckon.metrics import Metric, MetricOptions, metric_named
from deadreckon.outputs import Outputs, follows_top_class
from deadreckon.shift import Baseline, Diagnosis

RARE = 0.2
"""With two classes, one with a smaller share of the reference is rare: accuracy then says little about it."""
RATIOS = ("precision", "recall", "f1")
PRIOR_STEPS = np.linspace(-5, 5, 201)
"""The changes in the event's log-odds that are weighed under label shift."""


@dataclass(frozen=True)
class EventSettings:
    """``benchmarks/rare_events.py`` measures each of these, also with data sets left out."""

    prior_spread: float = 1.25
    """The standard deviation of the change in the event's log-odds, before the scores are seen."""
    unchanged: float = 0.8
    """The chance that the event's share is as it was, where no test finds a shift."""
    unseen_change: float = 0.5
    """How far, in log-odds, precision and recall may move under covariate shift with no sign in the scores."""
    unfamiliar_errors: float = 0.5
    """The share of unfamiliar rows on which the model may be wrong with confidence."""


SETTINGS = EventSettings()

REASONS = {
    "none": "No shift was detected, so the scores are calibrated on the reference and read as they are. A change in "
    "how common the event is can be too faint to detect, and the range allows for that.",
    "label": "A new share of the event explains the data. That share is estimated from the scores, and each row's "
    "chance is corrected to it.",
    "other": (
        "The inputs changed, so no single assumption can be trusted. Precision and recall are each the median of "
        "three estimates, which assume that the calibration holds, that both figures are unchanged, and that the "
        "event is as common as before."
    ),
}


def rare_class(reference: Outputs) -> int | None:
    """The position of the rare one of two classes."""
    if len(reference.classes) != 2 or reference.labels is None or reference.labels.ndim != 1:
        return None
    counts = np.bincount(reference.labels[reference.labels >= 0], minlength=2)
    return int(counts.argmin()) if 0 < counts.min() < RARE * counts.sum() else None


def predicts_events(reference: Outputs) -> bool:
    if len(reference.classes) != 2 or not np.isin([0, 1], reference._require("labels")).all():
        return False
    return rare_class(reference) is not None or not follows_top_class(reference)


class EventEstimator:
    def __init__(self, baseline: Baseline, metrics: Sequence[Metric], settings: EventSettings = SETTINGS) -> None:
        self.baseline = baseline
        self.settings = settings
        self.headline = metrics[0].name
        reference = baseline.reference
        self.event = int(np.mean(baseline.labels == 1) <= np.mean(baseline.labels == 0))
        occurred = baseline.labels == self.event
        flagged = reference.predictions == self.event
        self.share = float(occurred.mean())
        self.precision = (np.sum(occurred & flagged) + 0.25) / (flagged.sum() + 0.5)
        self.recall = (np.sum(occurred & flagged) + 0.25) / (occurred.sum() + 0.5)
        self.calibration = fit_logistic(self._design(reference), occurred, penalty=0.1)
        own = self._as_beliefs(expit(self._odds(reference)))

        def expected(name: str, positive: int | None) -> ExpectedMetric:
            return ExpectedMetric(
                metric_named(name, reference.task)(reference, MetricOptions(positive)), reference, own
            )

        positive = next((metric.positive for metric in metrics if metric.positive is not None), 1)
        self.watched = {metric.name: ExpectedMetric(metric, reference, own) for metric in metrics}
        self.usual = {name: expected(name, positive) for name in ("accuracy", *RATIOS, "auroc")}
        self.by_class = [{name: expected(name, position) for name in RATIOS} for position in (0, 1)]
        self.fitted = FittedEstimators(baseline)

    def estimate(self, diagnosis: Diagnosis, *, details: bool = True) -> Estimate:
        evidence = diagnosis._evidence
        rows = evidence.target
        odds = self._odds(evidence.target)
        if diagnosis.kind in ("none", "label"):
            chances = self._under_label_shift(diagnosis, odds)
        else:
            chances = self._under_other_shift(diagnosis, odds, rows.predictions == self.event)
        beliefs, *alternatives = map(self._as_beliefs, chances)

        def figures(metrics: dict[str, ExpectedMetric], mask: Array | slice = slice(None)) -> dict[str, Interval]:
            some = rows.take(mask)
            others = [alternative[mask] for alternative in alternatives]
            return {name: metric.interval(some, beliefs[mask], others) for name, metric in metrics.items()}

        shown = (self.usual if details else {"accuracy": self.usual["accuracy"]}) | self.watched
        groups: dict[str, dict[str, dict[str, Interval]]] = {}
        results = EstimatorResults(self.fitted, diagnosis)
        if details:
            for column, name, mask in groups_of(rows):
                groups.setdefault(column, {})[name] = figures(shown, mask)
            results.ask(*(name for name, kind in ESTIMATORS.items() if getattr(kind, "_scores_only", False)))
        confusion = np.array(
            [[beliefs[rows.predictions == predicted, true].sum() for predicted in (0, 1)] for true in (0, 1)]
        )
        return Estimate(
            values=figures(shown),
            methods=dict(sorted(results.values.items())),
            weights={},
            reason=REASONS.get(diagnosis.kind, REASONS["other"]),
            skipped={},
            classes={name: figures(metrics) for name, metrics in zip(rows.classes, self.by_class, strict=True)},
            confusion=np.vstack([confusion, [0, 0]]) / len(rows),
            groups=groups,
            diagnosis=diagnosis,
            _rows=beliefs[np.arange(len(rows)), rows.predictions][: len(evidence.subsample)],
            _headline=self.headline,
            _sampling_only={name: metric.interval(rows, beliefs, ()) for name, metric in self.watched.items()},
        )

    def _design(self, rows: Outputs) -> Array:
        """Platt's scaling, with a step at the decision so that both rates come out right on the reference."""
        odds = log_odds(rows._as_logits(self.baseline.calibrator.floor_), np.full(len(rows), self.event))
        return np.column_stack([np.clip(odds, -30, 30), rows.predictions == self.event, np.ones(len(rows))])

    def _odds(self, rows: Outputs) -> Array:
        return self._design(rows) @ self.calibration

    def _as_beliefs(self, chances: Array) -> Array:
        return np.column_stack([1 - chances, chances] if self.event else [chances, 1 - chances])

    def _under_label_shift(self, diagnosis: Diagnosis, odds: Array) -> list[Array]:
        """The chances at the posterior median of the event's share, and then at the ends of its interval.

        With a weak model the likeliest share is often 0 or far too high, and the prior keeps it within reason.
        """
        evidence = diagnosis._evidence
        values, counts = np.unique(odds.round(2), return_counts=True)
        chances = expit(values)
        shares = expit(logit(self.share) + PRIOR_STEPS)[:, None]
        likelihood = np.log(chances * shares / self.share + (1 - chances) * (1 - shares) / (1 - self.share)) @ counts
        # The calibration has the reference's sampling error, so the target's rows count for less.
        on_reference, on_target = evidence.design_effects
        likelihood /= on_target + on_reference * len(odds) / len(self.baseline.reference)
        prior = np.exp(-((PRIOR_STEPS / self.settings.prior_spread) ** 2) / 2)
        prior /= prior.sum()
        if diagnosis.kind == "none":
            prior = (1 - self.settings.unchanged) * prior + self.settings.unchanged * (PRIOR_STEPS == 0)
        posterior = prior * np.exp(likelihood - likelihood.max())
        levels = [0.5, (1 - LEVEL) / 2, (1 + LEVEL) / 2]
        steps = list(np.quantile(PRIOR_STEPS, levels, weights=posterior, method="inverted_cdf"))
        if diagnosis.kind == "label" and evidence.field == "scores":
            steps.append(0.0)  # In the scores alone, inputs that moved look just like a new share.
        return [expit(odds + step) for step in steps]

    def _under_other_shift(self, diagnosis: Diagnosis, odds: Array, flagged: Array) -> list[Array]:
        """The chances at the median precision and recall of three assumptions, and then at the ends of both."""
        calibrated = expit(odds)
        same_share = matched(odds, self.share)
        if flagged.all() or not flagged.any():
            return [(calibrated + same_share) / 2, calibrated, same_share]
        readings = [
            (chances[flagged].mean(), chances[flagged].sum() / chances.sum()) for chances in (calibrated, same_share)
        ]
        rates = np.clip([*readings, (self.precision, self.recall)], 1e-6, 1 - 1e-6)
        middle = np.median(rates, axis=0)
        unfamiliar = diagnosis.novel_share.value if diagnosis.novel_share else 0.0
        # An assumption far from the other two is most likely the wrong one, so it counts only half.
        low = (middle + rates.min(axis=0)) / 2
        high = (middle + rates.max(axis=0)) / 2
        low = np.minimum(
            expit(logit(low) - self.settings.unseen_change), middle * (1 - self.settings.unfamiliar_errors * unfamiliar)
        )
        high = expit(logit(high) + self.settings.unseen_change)
        pairs = [
            middle,
            low,
            high,
            (low[0], middle[1]),
            (middle[0], low[1]),
            (high[0], middle[1]),
            (middle[0], high[1]),
        ]
        return [_chances_with(odds, flagged, precision, recall) for precision, recall in pairs]


def _chances_with(odds: Array, flagged: Array, precision: float, recall: float) -> Array:
    """Chances that rank as the log-odds do within each decision, and give this precision and recall."""
    missed = precision * flagged.sum() * (1 / recall - 1)
    chances = np.empty(len(odds))
    chances[flagged] = matched(odds[flagged], precision)
    # The rows that were passed over are no likelier to be events than the flagged ones.
    chances[~flagged] = matched(odds[~flagged], min(precision, missed / (~flagged).sum()))
    return chances
