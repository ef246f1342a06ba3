import numpy as np
import pytest
import synthetic
from refusals import refused
from sklearn import metrics as oracle

import deadreckon as dr
from deadreckon import metrics


@pytest.mark.parametrize("k", [2, 5, 60])
def test_measure_agrees_with_scikit_learn(k):
    outputs = synthetic.classifier(3000, k, gap=3)
    y, said, p = outputs.labels, outputs.predictions, outputs.probs
    average = "binary" if k == 2 else "macro"
    expected = {
        "accuracy": oracle.accuracy_score(y, said),
        "balanced_accuracy": oracle.balanced_accuracy_score(y, said),
        "precision": oracle.precision_score(y, said, average=average),
        "recall": oracle.recall_score(y, said, average=average),
        "f1": oracle.f1_score(y, said, average=average),
        "auroc": oracle.roc_auc_score(y, p[:, 1] if k == 2 else p, multi_class="ovr"),
        "nll": oracle.log_loss(y, p),
        "brier": np.square(p - np.eye(k)[y]).sum(axis=1).mean(),
        "error_auroc": oracle.roc_auc_score(y == said, p.max(axis=1)),
    }
    measured = metrics.measure(outputs)
    assert {name: measured[name].value for name in expected} == pytest.approx(expected)
    assert metrics.nll(y, p) == pytest.approx(expected["nll"])
    assert metrics.brier(y, p) == pytest.approx(expected["brier"])
    assert metrics.auroc(y, p) == pytest.approx(expected["auroc"])
    assert metrics.f1(y, said, positive=1 if k == 2 else None) == pytest.approx(expected["f1"])


def test_functions_take_names():
    labels, said = ["a", "a", "b", "c"], ["a", "b", "b", "b"]
    assert metrics.accuracy(labels, said) == 0.5
    assert metrics.balanced_accuracy(labels, said) == 0.5
    assert metrics.precision(labels, said, positive="b") == pytest.approx(1 / 3)
    assert metrics.recall(labels, said, positive="a") == 0.5
    assert np.isnan(metrics.precision(labels, said, positive="c"))


def test_regression_errors():
    assert metrics.mae([0, 0], [3, -4]) == 3.5
    assert metrics.rmse([0, 0], [3, -4]) == pytest.approx(12.5**0.5)


@pytest.mark.parametrize(
    ("confidence", "aurc", "augrc"),
    [((4, 3, 2, 1), 7 / 48, 1 / 8), ((3, 2, 2, 1), 3 / 16, 5 / 32), ((1, 1, 1, 1), 0.5, 0.25)],
)
def test_risk_coverage_areas_in_any_row_order(confidence, aurc, augrc):
    for order in (slice(None), slice(None, None, -1)):
        assert metrics.aurc(confidence[order], (0, 0, 1, 1)[order]) == pytest.approx(aurc)
        assert metrics.augrc(confidence[order], (0, 0, 1, 1)[order]) == pytest.approx(augrc)


def test_calibration_errors_known_answers():
    assert metrics.ece([0.95, 1.0], [1, 0], bins=10) == pytest.approx(0.475)
    assert metrics.ece([0.0], [1]) == 1
    assert metrics.debiased_ece([0.5] * 4, [1, 1, 0, 0], bins=1) == 0
    assert metrics.debiased_ece([1.0] * 4, [1, 1, 0, 0], bins=1) == pytest.approx((1 / 4 - 1 / 12) ** 0.5)
    for stated in (0.0, 0.3, 1.0):
        assert metrics.smooth_ece([stated] * 4, [1, 1, 1, 0]) == pytest.approx(abs(stated - 0.75), abs=1e-6)
    assert metrics.reliability([0.95, 1.0], [1, 0], bins=10).rows.tolist() == [0] * 9 + [2]


def test_smooth_ece_is_the_fixed_point_of_the_reflected_kernel():
    rng = np.random.default_rng(0)
    stated = rng.random(300)
    right = rng.random(300) < 0.5
    found = metrics.smooth_ece(stated, right)
    t = np.linspace(0, 1, 2001)[:, None]
    kernel = sum(np.exp(-(((t - 2 * j - s * stated) / found) ** 2) / 2) for j in (-1, 0, 1) for s in (1, -1))
    smoothed = (kernel * (stated - right)).mean(axis=1) / (found * np.sqrt(2 * np.pi))
    assert np.trapezoid(np.abs(smoothed), t[:, 0]) == pytest.approx(found, abs=1e-3)


def test_fpr_depends_on_which_class_is_positive():
    labels, scores = np.r_[np.ones(20), np.zeros(4)], np.r_[np.arange(20), -1, 0.5, 1, 30]
    assert metrics.fpr_at_tpr(labels, scores) == 0.5
    assert metrics.fpr_at_tpr(1 - labels, -scores) == 1


def test_one_score_column_equals_two():
    two = synthetic.classifier(500, 2)
    one = metrics.measure(dr.Outputs(probs=two.probs[:, 1], labels=two.labels))
    for name, interval in metrics.measure(two).values.items():
        assert one[name].value == pytest.approx(interval.value, abs=1e-6)


def test_saturated_logits_still_rank():
    outputs = dr.Outputs(logits=np.float32([200, 150, 100, 50]), labels=[1, 1, 0, 0])
    assert metrics.measure(outputs)["error_auroc"].value == 1


def test_a_nan_row_is_named():
    with refused("bad_value row 1"):
        metrics.ece([0.5, np.nan], [1, 0])


def test_one_class_leaves_reasons_and_wide_intervals():
    measured = metrics.measure(dr.Outputs(probs=np.linspace(0.6, 0.9, 20), labels=[1] * 20))
    assert measured.undefined["auroc"] == "only one class occurs"
    assert measured["accuracy"].value == 1
    assert max(measured[name].low for name in ("accuracy", "precision", "recall", "f1")) < 0.9
    assert measured["aurc"].high > 0.1


@pytest.mark.slow
@pytest.mark.parametrize(
    "draw",
    [
        lambda n, seed: synthetic.classifier(n, 3, seed=seed, gap=2, temperature=2),
        lambda n, seed: synthetic.regressor(n, seed=seed),
    ],
)
def test_intervals_hold_the_population_value(draw):
    truth = metrics.measure(draw(100_000, 999)).values
    samples = [metrics.measure(draw(300, seed)) for seed in range(150)]
    for name, true in truth.items():
        assert np.mean([s[name].low <= true.value <= s[name].high for s in samples]) >= 0.83, name
        assert np.mean([s[name].high - s[name].low for s in samples]) < 0.35, name
