"""A regressor's error: what is foreseeable from the reference, and what a second opinion adds."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import stdtrit

from deadreckon._base import progress
from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import LEVEL
from deadreckon.estimation._expected import groups_of
from deadreckon.estimation._from_beliefs import ExpectedMetric
from deadreckon.estimation._loss import SPREADS, DirectLoss, spread_of
from deadreckon.estimation._result import Estimate
from deadreckon.estimation._settings import SETTINGS
from deadreckon.estimation._trees import Inputs, boosted
from deadreckon.metrics import Metric
from deadreckon.outputs import Outputs
from deadreckon.sampling import design_effect, folds
from deadreckon.shift import Baseline, Diagnosis, shared_fields

FEWEST_ROWS = 40
UNSHIFTED = "No shift was detected, so the estimate is the reference's error, adjusted for how hard the new inputs are."
SHIFTED = (
    "The inputs changed. The error is predicted from similar reference rows. It is raised where a second model, "
    "trained on the reference, disagrees with this one more than before."
)
UNCHECKED = (
    "The predictions changed, and there are too few inputs or rows for a second model to check them. The estimate "
    "assumes that the outcomes moved with them. The range also covers the case that they did not."
)


class RegressorEstimator:
    def __init__(self, baseline: Baseline, metrics: Sequence[Metric]) -> None:
        self.baseline = baseline
        self.metrics = metrics
        self.errors = np.abs(baseline.labels - baseline.reference.predictions).astype(np.float64)
        self._fitted: dict[tuple[object, ...], tuple[DirectLoss, SecondOpinion | None]] = {}

    def estimate(self, diagnosis: Diagnosis, *, details: bool = True) -> Estimate:
        progress.step("Estimating the error")
        target = diagnosis._evidence.subsample
        before = float(self.errors.mean())
        direct, second = self._models(target)
        guesses = {"direct_loss": direct.predict(target)}
        skipped = {}
        if (usual := _spread(self.baseline.reference, direct)) is not None:
            guesses["own_spread"] = np.asarray(_spread(target, direct)) * before / max(usual.mean(), 1e-300)
        else:
            skipped["own_spread"] = "it needs std, quantiles or member_predictions."
        rows = np.mean(list(guesses.values()), axis=0)
        weights = dict.fromkeys(guesses, 1 / len(guesses))
        methods = {name: float(guess.mean()) for name, guess in guesses.items()}
        disagreement = 0.0
        if diagnosis.detected and second is not None:
            rows, disagreement = second.raised(rows, target)
            methods["second_opinion"] = float(rows.mean())
            weights = dict.fromkeys(weights, 0.0) | {"second_opinion": 1.0}
        change = float(rows.mean()) / before if before and rows.any() else 1.0
        method_error = float(np.dot(SETTINGS.regression_per_term, method_error_terms(diagnosis, change, disagreement)))
        groups: dict[str, dict[str, dict[str, Interval]]] = {}
        for column, name, mask in groups_of(target) if details else ():
            groups.setdefault(column, {})[name] = self._figures(rows[mask], int(mask.sum()), method_error + 0.1)
        values = self._figures(rows, len(target), method_error)
        reason = SHIFTED if diagnosis.detected else UNSHIFTED
        if diagnosis.detected and second is None:
            then, now = (_least_error(self.baseline.labels, o.predictions) for o in (self.baseline.reference, target))
            reason = UNCHECKED
            least = now - then
            values = {name: dataclasses.replace(v, high=v.high + max(0.0, least)) for name, v in values.items()}
        values |= self._other_metrics(values, direct, target, rows)
        return Estimate(
            values, methods, weights, reason, skipped, {}, None, groups, diagnosis, rows, self.metrics[0].name
        )

    def _other_metrics(
        self, values: dict[str, Interval], direct: DirectLoss, target: Outputs, errors: Array
    ) -> dict[str, Interval]:
        """Relative and weighted errors, from each row's expected error, with as wide a range as the MAE's."""
        reference = self.baseline.subsample
        mae = values["mae"]
        figures = {}
        for metric in self.metrics:
            if metric.name not in values or reference.weights is not None:
                own = ExpectedMetric(metric, reference, direct.predict(reference)).interval(target, errors, ())
                low, high = (own.value * end / max(mae.value, 1e-300) for end in (mae.low, mae.high))
                figures[metric.name] = Interval(own.value, min(own.low, low), max(own.high, high))
        return figures

    def _models(self, target: Outputs) -> tuple[DirectLoss, "SecondOpinion | None"]:
        absent = {name: None for name in SPREADS if getattr(target, name) is None}
        key = (target.embeddings is None, target.feature_names, *absent)
        if key not in self._fitted:
            reference = shared_fields(self.baseline.subsample, target)._evolve(**absent)
            inputs = reference.embeddings is not None or reference.features is not None
            second = SecondOpinion(reference) if inputs and len(reference) >= FEWEST_ROWS else None
            self._fitted[key] = DirectLoss(rng=self.baseline.seed).fit(reference), second
        return self._fitted[key]

    def _figures(self, rows: Array, size: int, method_error: float) -> dict[str, Interval]:
        """Ranges are on the log scale, and ``method_error`` counts half downwards, since a shift rarely helps."""
        figures = {}
        student = stdtrit(max(len(self.errors) - 1, 1), (1 + LEVEL) / 2)
        effect = design_effect(self.baseline.reference, self.baseline.error_correlation)
        for name, power in (("mae", 1), ("rmse", 2)):
            losses = self.errors**power
            if losses.mean() == 0 or len(losses) < 2:
                figures[name] = Interval(float(losses.mean() ** (1 / power)), 0.0, np.inf)
                continue
            value = rows.mean() * losses.mean() ** (1 / power) / self.errors.mean()
            noise = student * losses.std(ddof=1) / losses.mean() * np.sqrt(effect / len(losses) + 1 / size) / power
            ends = value * np.exp([0, -np.hypot(noise, method_error / 2), np.hypot(noise, method_error)])
            figures[name] = Interval(*ends.tolist())
        return figures


def method_error_terms(diagnosis: Diagnosis, change: float, disagreement: float) -> Array:
    """The shift's size, the unfamiliar share, the estimated change, and the second models' disagreement."""
    severity = max(test.effect for name, test in diagnosis.tests.items() if name in ("ks", "domain", "features"))
    strange = diagnosis.novel_share.value if diagnosis.novel_share else severity
    return np.array([diagnosis.detected * severity, diagnosis.detected * strange, abs(np.log(change)), disagreement])


class SecondOpinion:
    """Two models of the reference's outcomes. Disagreement beyond the usual adds to the error in quadrature.

    Trees stop at the edge of the reference, and a linear model with trees on its residuals carries on without limit.
    Each is wrong where the other is right, so the estimate is their geometric mean.
    """

    def __init__(self, reference: Outputs) -> None:
        self.inputs = Inputs().fit(reference, 128)
        points = self.inputs.of(reference)
        labels = reference._require("labels")
        halves = folds(len(points), 2)
        self.models = [[fit(points[~held], labels[~held]) for held in halves] for fit in (_trees, _line_and_trees)]
        self.usual = [
            np.mean(
                [
                    np.abs(m(points[held]) - reference.predictions[held]).mean()
                    for m, held in zip(pair, halves, strict=True)
                ]
            )
            for pair in self.models
        ]

    def raised(self, errors: Array, target: Outputs) -> tuple[Array, float]:
        """Each row's error, and the log of the ratio between the two models' figures."""
        points = self.inputs.of(target)
        foretold = max(float(errors.mean()), 1e-300)
        gaps = np.array(
            [np.mean([np.abs(m(points) - target.predictions) for m in pair], axis=0) for pair in self.models]
        )
        flat, sloping = np.hypot(foretold, np.sqrt(np.maximum(0, gaps.mean(axis=1) ** 2 - np.square(self.usual))))
        ratio = float(np.clip(sloping / flat, 1 / SETTINGS.widest_ratio, SETTINGS.widest_ratio))
        total = max(foretold, flat * np.sqrt(ratio))
        shares = (gaps / np.maximum(gaps.mean(axis=1, keepdims=True), 1e-300)).mean(axis=0)
        return errors + (total - foretold) * shares, abs(np.log(ratio))


def _trees(points: Array, outcomes: Array) -> Callable[[Array], Array]:
    return boosted(points, outcomes).predict


def _line_and_trees(points: Array, outcomes: Array) -> Callable[[Array], Array]:
    from sklearn.linear_model import RidgeCV

    line = RidgeCV(np.logspace(-1, 4, 8)).fit(points.astype(np.float64), outcomes)
    trees = boosted(points, outcomes - line.predict(points))
    return lambda new: line.predict(new) + trees.predict(new)


def _least_error(outcomes: Array, predictions: Array) -> float:
    """The lowest MAE that these predictions could have if the outcomes were still spread as these are."""
    from scipy.stats import wasserstein_distance

    return float(wasserstein_distance(outcomes, predictions))


def _spread(outputs: Outputs, direct: DirectLoss) -> Array | None:
    return spread_of(outputs, direct.spreads_[0]) if direct.spreads_ else None
