import json
from pathlib import Path

import numpy as np
import pytest
from refusals import refused
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from synthetic import classifier, unlabelled

import deadreckon as dr
from deadreckon import adaptation as ad
from deadreckon._numerics.softmax import log_softmax
from deadreckon.adaptation._gsr import _errors, influence
from deadreckon.adaptation._linear import fit_softmax, probe, with_constant
from deadreckon.adaptation._methods import METHODS

FIXTURES = Path(__file__).parents[1] / "fixtures" / "adaptation"
EVERY = pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)


def rich(n, seed, **shift):
    rows = classifier(n, 3, d=6, seed=seed, **shift)
    return rows.replace(layers={"early": rows.embeddings[:, :4]}, groups=rows.embeddings[:, 5] > 0)


def fitted(method):
    reference, target = rich(60, 0), rich(40, 1, offset=1.0)
    styled = (
        {"styled": [reference.replace(embeddings=reference.embeddings + np.eye(6)[4])]}
        if method.name == "pisco"
        else {}
    )
    return getattr(ad, method.entry)().fit(reference, target, **styled)


def accuracy(outputs):
    return np.mean(outputs.predictions == outputs.labels)


@EVERY
def test_contract(method, tmp_path):
    adapter, later = fitted(method), rich(200, 2, offset=1.0)
    probs = adapter.predict(later)
    assert np.allclose(probs.sum(axis=1), 1) and accuracy(adapter.apply(later)) > 0.7
    assert np.allclose(adapter.predict(unlabelled(later.take([7]))), probs[[7]])
    backwards = later.replace(logits=later.logits[:, ::-1], classes=later.classes[::-1], labels=None)
    assert np.allclose(adapter.predict(backwards), probs)
    adapter.save(tmp_path / "a.adapter")
    assert np.array_equal(ad.Adapter.load(tmp_path / "a.adapter").predict(later), probs)


@pytest.mark.parametrize("method", [m for m in METHODS if m.name != "pooled"], ids=lambda method: method.name)
def test_files_of_the_first_release_still_load(method):
    answers = json.loads((FIXTURES / "answers.json").read_text())
    x = np.array(answers["x"])
    rows = dr.Outputs(logits=x[:, :3], embeddings=x, layers={"early": x[:, :4]})
    assert np.allclose(
        ad.Adapter.load(FIXTURES / f"{method.name}.adapter").predict(rows), answers[method.name], atol=1e-5
    )


def test_prior_correction_finds_bayes_rule():
    priors = np.array([0.85, 0.05, 0.05, 0.05])
    target = classifier(5000, seed=1, priors=priors, gap=1.5)
    adapted = ad.PriorCorrection().fit(classifier(5000, gap=1.5), unlabelled(target)).apply(target)
    assert np.mean(adapted.predictions == (target.logits + np.log(priors)).argmax(axis=1)) > 0.98


def test_prototypes_undo_an_offset_and_hold_to_labels():
    reference, target = classifier(gap=4), classifier(seed=1, gap=4, offset=6.0)
    adapted = ad.PrototypeRefinement().fit(reference, unlabelled(target)).apply(target)
    assert accuracy(adapted) > accuracy(target) + 0.08
    swapped = target.replace(labels=(target.labels + 1) % 4)
    assert (
        accuracy(ad.PrototypeRefinement().fit(reference, swapped).apply(swapped))
        > accuracy(adapted.replace(labels=swapped.labels)) + 0.2
    )


def test_adanpc_without_growth_is_weighted_knn():
    reference, target = classifier(300), classifier(100, seed=1)
    oracle = KNeighborsClassifier(10, metric="cosine", weights=lambda distance: np.exp(-distance / 0.1))
    static = ad.AdaNPC(confidence=1.1, rows_per_centre=1).fit(reference, target)
    assert np.allclose(
        static.predict(target), oracle.fit(reference.embeddings, reference.labels).predict_proba(target.embeddings)
    )
    assert (
        len(static.memory_) == 300
        and len(ad.AdaNPC(confidence=0, rows_per_centre=1).fit(reference, target).memory_) == 400
    )


def test_softmax_fit_agrees_with_scikit_learn():
    rows = classifier(200)
    theta = fit_softmax(rows.embeddings, rows.labels, 4, np.ones(200), 0.5)
    oracle = LogisticRegression(fit_intercept=False, tol=1e-8, max_iter=1000).fit(rows.embeddings, rows.labels)
    assert np.allclose(theta.T, oracle.coef_, atol=1e-3)


def test_project_and_probe():
    reference, few = classifier(400, 2, d=8), classifier(30, 2, d=8, seed=1)
    full = ad.ProjectAndProbe(rank=8).fit(reference, few)
    first = probe(reference.embeddings, reference.labels, 2).slopes @ [-1, 1]
    assert np.allclose(full.directions_.T @ full.directions_, np.eye(8))
    assert abs(full.directions_[:, 0] @ first) == pytest.approx(np.linalg.norm(first))
    assert np.allclose(
        full.predict(reference), probe(few.embeddings, few.labels, 2).probs(reference.embeddings), atol=1e-2
    )


def test_naive_bayes_agrees_with_scikit_learn_given_one_variance():
    rows = classifier(4000, 3, d=5)
    oracle = GaussianNB().fit(rows.embeddings, rows.labels)
    oracle.var_[:] = oracle.class_prior_ @ oracle.var_
    assert np.allclose(ad.NaiveBayes().fit(rows, rows).predict(rows), oracle.predict_proba(rows.embeddings), atol=2e-3)


def test_teen_known_answer():
    reference = dr.Outputs(probs=[0.1, 0.9], embeddings=[[2, 0, 0], [3, 0, 0]], labels=[0, 1], classes=["a", "b"])
    new = dr.Outputs(probs=[0.5] * 2, embeddings=[[0, 5, 0], [0, 0, 1]], labels=["fox", "-1"], classes=["a", "b"])
    teen = ad.TEEN().fit(reference, new)
    assert teen.classes_ == ("a", "b", "fox", "new class")
    assert np.allclose(teen.prototypes_[2], [0.5**0.5, 0.5**0.5, 0])
    assert np.allclose(ad.TEEN(lean=0).fit(reference, new).prototypes_[2], [0, 1, 0])
    assert accuracy(ad.TEEN(lean=0.1).fit(reference, new).apply(new)) == 1


@pytest.mark.parametrize("zero_shot", [False, True])
def test_the_layer_that_survives_the_shift_is_chosen(zero_shot):
    reference, target = classifier(300), classifier(60, seed=1)
    broken = target.replace(
        embeddings=np.random.default_rng(0).normal(size=(60, 16)), layers={"early": target.embeddings}
    )
    adapter = ad.IntermediateLayer(zero_shot=zero_shot).fit(
        reference.replace(layers={"early": reference.embeddings}), broken
    )
    assert adapter.layer_ == "early"
    with refused("missing 'early'"):
        adapter.predict(target)


def test_concatenation_uses_both_parts_whatever_their_scale():
    rows = classifier(600, 4, d=6, gap=4)
    halves = rows.replace(embeddings=rows.embeddings[:, :1], layers={"rest": 1e-4 * rows.embeddings[:, 1:]})
    assert accuracy(ad.Concatenated().fit(halves, halves.take(slice(100))).apply(halves)) > 0.95


def test_influence_is_the_derivative_of_the_target_loss():
    rows, other = classifier(40, 3, d=4), classifier(30, 3, d=4, seed=1)
    design, shifted, weights = with_constant(rows.embeddings), with_constant(other.embeddings), np.full(40, 1 / 40)

    def loss(nudge):
        theta = fit_softmax(design, rows.labels, 3, weights + nudge * (np.arange(40) == 3), 0.1, tolerance=1e-10)
        return -log_softmax(shifted @ theta)[np.arange(30), other.labels].sum(), theta

    theta = loss(0)[1]
    found = influence(design, rows.labels, weights, theta, 0.1, shifted.T @ _errors(shifted, other.labels, theta))[3]
    assert -found == pytest.approx((loss(1e-3)[0] - loss(-1e-3)[0]) / 2e-3, rel=1e-2)


def spurious(n, agreement, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=n)
    cue = np.where(rng.random(n) < agreement, labels, 1 - labels)
    x = np.column_stack([2 * labels, 4 * cue]) + rng.normal(size=(n, 2))
    return dr.Outputs(logits=x.sum(axis=1) - 3, embeddings=x, labels=labels, groups=cue)


def test_gsr_lifts_the_worst_group():
    reference, few, test = spurious(500, 0.95, 0), spurious(200, 0.5, 1), spurious(2000, 0.5, 2)
    minority = test.groups.ravel().astype(int) != test.labels
    plain, robust = (ad.GSR(rounds=rounds).fit(reference, few).apply(test).take(minority) for rounds in (1, 100))
    assert accuracy(plain) < 0.4 < 0.7 < accuracy(robust)


def test_pisco_drops_a_style_and_is_pca_at_zero_strength():
    reference, test = spurious(500, 0.95, 0), spurious(1000, 0.5, 1)
    styled = [reference.replace(embeddings=reference.embeddings + np.array([0, 4]))]
    assert (
        accuracy(test)
        < 0.7
        < 0.8
        < accuracy(ad.PISCO(keep=1, strength=50).fit(reference, test, styled=styled).apply(test))
    )
    axis = np.linalg.svd(np.vstack([reference.embeddings, styled[0].embeddings]), full_matrices=False)[2][0]
    assert abs(ad.PISCO(keep=1, strength=0).fit(reference, test, styled=styled).content_[:, 0] @ axis) == pytest.approx(
        1
    )
