import numpy as np
import pytest
import synthetic
from refusals import refused
from scipy.special import softmax

import deadreckon as dr
from deadreckon import ensembles
from deadreckon.ensembles._members import has_members
from deadreckon.ensembles._methods import METHODS
from deadreckon.io._saved import load_object, save_object

COMBINERS = [getattr(ensembles, m.entry) for m in METHODS if hasattr(getattr(ensembles, m.entry), "fit")]
SPLITS = [m.name for m in METHODS if m.entry == "decompose"]
PAIR = dr.Outputs(member_logits=np.log([[[0.9, 0.1]], [[0.5, 0.5]]]))


def noisy(noises=(0.5, 0.5, 4.0), n=600, seed=0):
    base, rng = synthetic.classifier(n, seed=seed), np.random.default_rng(seed + 100)
    return ensembles.join([base.replace(logits=base.logits + s * rng.normal(size=(n, 4))) for s in noises])


def log_loss(outputs):
    return -np.log(outputs.probs[np.arange(len(outputs)), outputs.labels]).mean()


@pytest.mark.parametrize(
    ("method", "aleatoric", "epistemic"),
    [("information", 0.509115, 0.101749), ("bregman", 0.509115, 0.111572), ("variance", 0.34, 0.08)],
)
def test_known_splits(method, aleatoric, epistemic):
    split = ensembles.decompose(PAIR, method=method)
    found = np.concatenate([split.aleatoric, split.epistemic, split.total])
    assert found == pytest.approx([aleatoric, epistemic, aleatoric + epistemic], abs=2e-6)


@pytest.mark.parametrize("method", SPLITS)
def test_splits_survive_agreement_huge_logits_and_batching(method):
    outputs = noisy(n=20_000)
    whole = ensembles.decompose(outputs, method=method)
    assert ensembles.decompose(outputs.take([7]), method=method).total == pytest.approx(whole.total[7])
    assert ensembles.decompose(noisy((0, 0)), method=method).epistemic.max() < 1e-12
    huge = dr.Outputs(member_logits=np.float32([[[1e4, 0]], [[0, 1e4]]]))
    assert 0.49 < ensembles.decompose(huge, method=method).epistemic[0] < np.inf


def test_total_variance_of_a_regression_ensemble():
    joined = ensembles.join([dr.Outputs(predictions=[1.0], std=[1.0]), dr.Outputs(predictions=[5.0], std=[7.0])])
    split = ensembles.decompose(joined)
    assert (joined.predictions[0], split.aleatoric[0], split.epistemic[0]) == (3, 25, 4)
    with refused("unsupported"):
        ensembles.decompose(joined, method="bregman")


def test_diversity_counts_distinct_classes():
    assert ensembles.diversity(PAIR) == pytest.approx([1.4])
    assert ensembles.diversity(dr.Outputs(member_logits=50 * np.eye(4)[[0, 0, 2, 3], None])) == pytest.approx([3])


def test_averages():
    assert ensembles.Average().apply(PAIR).probs[0] == pytest.approx([0.7, 0.3])
    assert ensembles.Average(of="logits").apply(PAIR).probs[0] == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize("combiner", COMBINERS)
def test_combiner_contract(combiner, tmp_path):
    reference, target = noisy(n=200), synthetic.unlabelled(noisy(n=50, seed=1))
    fitted = combiner().fit(reference)
    probs = fitted.apply(target).probs
    assert fitted.apply(target.take([3])).probs[0] == pytest.approx(probs[3])
    save_object(tmp_path / "c", fitted)
    assert np.array_equal(load_object(tmp_path / "c", combiner).apply(target).probs, probs)
    with refused("missing member_logits"):
        fitted.apply(synthetic.classifier(10))


def test_stacking_recovers_the_true_mixture():
    rng = np.random.default_rng(0)
    logits = 3 * rng.normal(size=(3, 4000, 4))
    truth = np.einsum("m,mnk->nk", [0.6, 0.3, 0.1], softmax(logits, axis=2))
    labels = rng.multinomial(1, truth).argmax(axis=1)
    fitted = ensembles.Stacking().fit(dr.Outputs(member_logits=logits, labels=labels))
    assert fitted.weights_ == pytest.approx([0.6, 0.3, 0.1], abs=0.03)
    assert fitted.loss_ < fitted.average_loss_


def test_regression_stacking_weighs_by_precision():
    rng = np.random.default_rng(0)
    outputs = dr.Outputs(member_predictions=rng.normal(size=(2, 4000)) * [[100], [200]], labels=np.zeros(4000))
    fitted = ensembles.Stacking().fit(outputs)
    assert fitted.weights_ == pytest.approx([0.8, 0.2], abs=0.03)
    assert fitted.loss_ == pytest.approx(np.mean(fitted.apply(outputs).predictions ** 2), rel=0.01)


def test_the_gate_finds_each_row_its_specialist():
    def specialists(seed):
        base = synthetic.classifier(800, seed=seed)
        mine = (np.arange(800) % 2 == 0)[:, None]
        return ensembles.join([base.replace(logits=base.logits * rows) for rows in (mine, ~mine)])

    gated, plain = (
        c().fit(specialists(0)).apply(specialists(1)) for c in (ensembles.GatedStacking, ensembles.Stacking)
    )
    assert log_loss(gated) < 0.7 * log_loss(plain)


def test_join_aligns_classes_and_refuses_other_rows():
    a = dr.Outputs(probs=[[0.9, 0.1], [0.2, 0.8]], classes=["x", "y"], labels=["x", "y"])
    b = dr.Outputs(probs=[[0.1, 0.9], [0.8, 0.2]], classes=["y", "x"], labels=["x", "y"])
    assert ensembles.join([a, b]).probs == pytest.approx(a.probs)
    assert has_members(ensembles.join([a, b])) and not has_members(a)
    with refused("mismatch"):
        ensembles.join([a, b.take([1, 0])])
    with refused("mismatch"):
        ensembles.join([a, b.take([0])])
