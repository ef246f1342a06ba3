"""Every metric that can be an objective: against scikit-learn, and as totals that add up."""

import numpy as np
import pytest
from events import events, users
from sklearn import metrics as oracle
from synthetic import classifier, regressor

from deadreckon.metrics import METRICS, MetricOptions, metric_named

RNG = np.random.default_rng(0)
BINARY = events(decisions=True).replace(weights=RNG.exponential(size=4000), amounts=RNG.exponential(50, 4000))
SEVERAL = classifier(800, noise=1.5).replace(weights=RNG.exponential(size=800))
VALUES = regressor().replace(weights=RNG.exponential(size=1000))
COSTS = {"fp": (5.0, 0.0), "fn": (1.0, 1.0), "tp": (-2.0, 0.0)}


def made(name, rows):
    return metric_named(name, rows.task)(rows, MetricOptions(1 if len(rows.classes) == 2 else None, COSTS))


def cost(rows):
    flagged, actual = rows.predictions == 1, rows.labels == 1
    each = 5 * (flagged & ~actual) + (1 + rows.amounts) * (~flagged & actual) - 2 * (flagged & actual)
    return np.average(each, weights=rows.weights)


def decided(function, **options):
    return lambda rows: function(rows.labels, rows.predictions, sample_weight=rows.weights, **options)


def scored(function, **options):
    def figure(rows):
        scores = rows.probs[:, 1] if len(rows.classes) == 2 else rows.probs
        return function(rows.labels, scores, sample_weight=rows.weights, **options)

    return figure


ORACLES = [
    (BINARY, "accuracy", decided(oracle.accuracy_score)),
    (BINARY, "balanced_accuracy", decided(oracle.balanced_accuracy_score)),
    (BINARY, "precision", decided(oracle.precision_score)),
    (BINARY, "recall", decided(oracle.recall_score)),
    (BINARY, "f1", decided(oracle.f1_score)),
    (BINARY, "auroc", scored(oracle.roc_auc_score)),
    (BINARY, "average_precision", scored(oracle.average_precision_score)),
    (BINARY, "nll", scored(oracle.log_loss)),
    (BINARY, "flagged", lambda rows: np.average(rows.predictions, weights=rows.weights)),
    (BINARY, "cost", cost),
    (SEVERAL, "precision", decided(oracle.precision_score, average="macro")),
    (SEVERAL, "f1", decided(oracle.f1_score, average="macro")),
    (SEVERAL, "auroc", scored(oracle.roc_auc_score, multi_class="ovr")),
    (VALUES, "mae", decided(oracle.mean_absolute_error)),
    (VALUES, "rmse", decided(oracle.root_mean_squared_error)),
    (VALUES, "mape", decided(oracle.mean_absolute_percentage_error)),
    (VALUES, "wape", lambda r: r.weights @ abs(r.labels - r.predictions) / (r.weights @ abs(r.labels))),
]
EVERY_METRIC = pytest.mark.parametrize(("rows", "name", "truth"), ORACLES, ids=[name for _, name, _ in ORACLES])


def test_every_metric_has_an_oracle():
    offered = {kind.name for task in ("classification", "regression") for kind in METRICS[task]}
    assert offered <= {name for _, name, _ in ORACLES}


@EVERY_METRIC
def test_the_weighted_value(rows, name, truth):
    binned = name in ("auroc", "average_precision")
    assert made(name, rows).measure(rows).value == pytest.approx(truth(rows), abs=2e-3 if binned else 1e-9)


@EVERY_METRIC
def test_totals_of_parts_add_up_to_the_whole(rows, name, truth):
    metric = made(name, rows)
    joined = metric.totals(rows.take(slice(300))) + metric.totals(rows.take(slice(300, None)))
    assert vars(metric.interval(joined)) == pytest.approx(vars(metric.measure(rows)))


@EVERY_METRIC
def test_the_gradient_is_the_value_s(rows, name, truth):
    metric = made(name, rows)
    sums = metric.totals(rows).sums
    step = 1e-6 * sums * np.random.default_rng(1).normal(size=len(sums))
    assert metric.value(sums + step) - metric.value(sums) == pytest.approx(metric.gradient(sums) @ step, rel=1e-3)


@pytest.mark.parametrize("kind", METRICS["classification"], ids=lambda kind: kind.name)
def test_certain_beliefs_give_the_measured_figure(kind):
    metric = made(kind.name, BINARY)
    expected = metric.value(metric.expected_sums(BINARY, np.eye(2)[BINARY.labels]))
    assert expected == pytest.approx(metric.measure(BINARY).value)


@pytest.mark.parametrize("name", ["accuracy", "precision", "f1", "auroc", "average_precision", "nll"])
def test_intervals_hold_with_many_rows_for_each_user(name):
    everyone = users(20_000, 1, seed=1000)
    metric = made(name, everyone)
    truth = metric.measure(everyone).value
    intervals = [metric.measure(users(100, 10, seed=seed)) for seed in range(120)]
    assert np.mean([figure.low <= truth <= figure.high for figure in intervals]) >= 0.82
