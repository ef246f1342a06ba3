import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax
from sklearn.isotonic import IsotonicRegression
from synthetic import classifier, regressor, unlabelled

import deadreckon as dr
from deadreckon.estimation._expected import expected_auroc
from deadreckon.estimation._methods import METHODS

E = dr.estimation
CLASSES = [
    getattr(E, m.entry) for m in METHODS if m.name not in ("default", "direct_loss") and m.entry != "AnswerConfidence"
]
EVERY = pytest.mark.parametrize("method", CLASSES)
SKEW = [0.7, 0.1, 0.1, 0.1]


def accuracy(outputs):
    return (outputs.predictions == outputs.labels).mean()


def with_members(outputs, seed=0):
    noise = np.random.default_rng(seed).normal(size=(4, *outputs.logits.shape))
    return outputs._evolve(member_logits=outputs.logits + noise)


def perfect(probs):
    """A reference without errors, which leaves the temperature at 1."""
    return dr.Outputs(probs=probs, labels=np.argmax(probs, axis=1))


REFERENCE, SAME = with_members(classifier(1500, temperature=2)), with_members(classifier(1500, seed=1, temperature=2))


@EVERY
def test_without_a_shift_the_estimate_is_close(method):
    assert method().fit(REFERENCE).estimate(unlabelled(SAME)) == pytest.approx(accuracy(SAME), abs=0.03)


@EVERY
def test_a_fading_signal_lowers_the_estimate(method):
    faded = classifier(1500, seed=1, gap=1.2)
    faded = with_members(faded.replace(logits=2 * 2.5 * faded.embeddings[:, :4]))
    assert method().fit(REFERENCE).estimate(faded) < accuracy(REFERENCE) - 0.01


@EVERY
def test_row_order_class_order_labels_and_added_constants_change_nothing(method):
    fitted, target = method().fit(REFERENCE.take(slice(400))), SAME.take(slice(300))
    other = target.take(slice(None, None, -1))
    other = dr.Outputs(
        logits=other.logits[:, ::-1] + 7,
        member_logits=other.member_logits[..., ::-1],
        classes=other.classes[::-1],
        embeddings=other.embeddings,
    )
    assert fitted.estimate(other) == pytest.approx(fitted.estimate(target), abs=1e-4)


def test_atc_returns_the_references_accuracy_even_with_ties():
    tied = REFERENCE.replace(probs=REFERENCE.probs.round(2), member_logits=None)
    for reference in (REFERENCE, tied):
        assert E.ATC().fit(reference).estimate(reference) == pytest.approx(accuracy(reference))


def test_difference_of_confidence():
    reference, target = perfect([[0.95, 0.05], [0.05, 0.95]]), dr.Outputs(probs=[0.8, 0.2])
    assert E.DifferenceOfConfidence().fit(reference).estimate(target) == pytest.approx(0.85)
    assert E.AverageConfidence().fit(reference).estimate(target) == pytest.approx(0.8)


def test_cot_is_the_best_assignment():
    assert E.COT().fit(perfect(np.eye(2))).estimate(dr.Outputs(probs=[0.1, 0.2])) == pytest.approx(0.55)
    probs = softmax(np.random.default_rng(0).normal(size=(30, 3)), axis=1)
    slots = np.repeat(probs, 10, axis=1)
    best = slots[linear_sum_assignment(-slots)].mean()
    assert E.COT().fit(perfect(np.eye(3) * 0.7 + 0.1)).estimate(dr.Outputs(probs=probs)) == pytest.approx(best)


def test_cott_returns_the_references_accuracy():
    assert E.COTT().fit(REFERENCE).estimate(REFERENCE) == pytest.approx(accuracy(REFERENCE))


def test_soft_transport_runs_from_confidence_to_forced_shares():
    reference, target = perfect([[0.9, 0.1], [0.1, 0.9]]), dr.Outputs(probs=[0.9] * 50_000)
    reference = reference.take([0, 1] * 25_000)
    assert E.SoftTransport(firmness=0).fit(reference).estimate(target) == pytest.approx(1)
    assert E.SoftTransport(firmness=1).fit(reference).estimate(target) == pytest.approx(0.6, abs=1e-3)


def test_cbpe_adds_up_calibrated_scores_for_the_models_own_decisions():
    target = dr.Outputs(probs=[0.9, 0.6, 0.2])
    assert E.CBPE().fit(perfect([[0.9, 0.1], [0.1, 0.9]])).estimate(target) == pytest.approx(23 / 30)
    reference = classifier(2000, k=2, temperature=4, gap=1)
    mapped = (
        IsotonicRegression(out_of_bounds="clip").fit(reference.probs[:, 1], reference.labels).predict([0.9, 0.6, 0.2])
    )
    strict = target.replace(predictions=[1, 0, 0])
    assert E.CBPE().fit(reference).estimate(strict) == pytest.approx((mapped[0] + 2 - mapped[1] - mapped[2]) / 3)


def test_pape_sees_a_region_where_the_score_means_less():
    def rows(seed, hard_share):
        rng = np.random.default_rng(seed)
        hard, said = rng.random(3000) < hard_share, rng.random(3000) < 0.5
        right = rng.random(3000) < np.where(hard, 0.6, 0.95)
        return dr.Outputs(probs=np.where(said, 0.9, 0.1), labels=(said == right) * 1, features=hard[:, None] * 1.0)

    reference, target = rows(0, 0.2), rows(1, 0.8)
    assert E.PAPE().fit(reference).estimate(target) == pytest.approx(0.67, abs=0.03)
    assert E.CBPE().fit(reference).estimate(target) > 0.85


def test_mano_scores_uniform_and_one_hot_rows():
    fitted = E.MaNo().fit(dr.Outputs(logits=40 * np.eye(4), labels=[0, 1, 2, 3]))
    assert fitted.score(dr.Outputs(logits=np.zeros((2, 4)))) == pytest.approx(1 / 4)
    assert fitted.score(dr.Outputs(logits=40 * np.eye(4))) == pytest.approx(4**-0.25)
    mild = dr.Outputs(logits=[[1, 0, -1]], labels=[0])
    assert E.MaNo().fit(mild).score(mild) == pytest.approx(((5**4 + 2**4 + 1) / 8**4 / 3) ** 0.25)


def test_prior_correction_follows_a_hard_class_where_transport_cannot():
    def rows(seed, priors):
        outputs = classifier(3000, seed=seed, priors=priors)
        return outputs.replace(logits=outputs.logits - [3, 0, 0, 0])

    reference, target = rows(0, None), rows(1, SKEW)
    assert accuracy(target) < accuracy(reference) - 0.08
    assert E.PriorCorrected().fit(reference).estimate(target) == pytest.approx(accuracy(target), abs=0.02)


def test_ensemble_agreement_counts_pairs():
    reference = dr.Outputs(member_logits=np.tile([[0, 1.0]], (3, 2, 1)), labels=[1, 1])
    target = dr.Outputs(member_logits=[[[0, 1], [0, 1]], [[0, 1], [0, 1]], [[0, 1], [1, 0]]])
    assert E.EnsembleAgreement().fit(reference).estimate(target) == pytest.approx((1 + 1 / 3) / 2)


@pytest.mark.parametrize("method", [E.ClusterAgreement, E.NeighbourAgreement, E.NearestAgreement, E.LinearAgreement])
def test_structure_finds_confident_errors(method):
    reference, target = classifier(800, gap=6), classifier(800, seed=1, gap=6)
    broken = target.replace(logits=np.where(np.arange(800)[:, None] % 4, target.logits, np.roll(target.logits, 1, 1)))
    assert E.ATC().fit(reference).estimate(broken) > 0.95
    assert method().fit(reference).estimate(broken) == pytest.approx(accuracy(broken), abs=0.09)


def test_direct_loss_follows_the_noise():
    target = regressor(3000, seed=1, offset=0.8).replace(std=None)
    fitted = E.DirectLoss().fit(regressor(3000).replace(std=None))
    assert fitted.estimate(target) == pytest.approx(np.abs(target.labels - target.predictions).mean(), rel=0.1)
    squared = np.square(target.labels - target.predictions).mean()
    assert fitted.predict(target, squared=True).mean() == pytest.approx(squared, rel=0.25)


def test_expected_auroc_is_the_usual_one_when_labels_are_certain():
    scores, labels = np.array([1, 2, 2, 3, 4.0]), np.array([0, 1, 0, 0, 1.0])
    assert expected_auroc(scores, labels[None])[0] == pytest.approx(dr.metrics.auroc(labels == 1, scores))


def test_mano_falls_with_the_confidence_of_two_classes():
    rng = np.random.default_rng(0)
    odds = rng.normal(0, 8, 2000)
    reference = dr.Outputs(logits=odds, labels=(odds + rng.logistic(size=2000) > 0).astype(int))
    fitted = E.MaNo().fit(reference)
    assert fitted.estimate(dr.Outputs(logits=odds / 3)) < fitted.accuracy_ - 0.05
    assert fitted.score(dr.Outputs(logits=odds / 3)) < fitted.score(reference)
