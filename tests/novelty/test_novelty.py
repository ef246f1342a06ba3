import numpy as np
import pytest
from refusals import refused
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from scipy.stats import entropy
from synthetic import classifier

import deadreckon as dr
from deadreckon.novelty._methods import METHODS

N = dr.novelty
EVERY = pytest.mark.parametrize("method", [getattr(N, m.entry) for m in METHODS], ids=[m.name for m in METHODS])
REFERENCE, NEW = classifier(600, gap=4), classifier(300, seed=1, novel=0.3, gap=4)


@EVERY
def test_novel_rows_score_higher_and_batches_change_nothing(method):
    fitted = method().fit(REFERENCE)
    scores = fitted.score(NEW)
    assert dr.metrics.auroc(NEW.labels < 0, scores) > (0.55 if method is N.NegatedPCA else 0.85)
    np.testing.assert_allclose(fitted.score(NEW.take([7])), scores[[7]], rtol=1e-5, atol=1e-5)


def test_scores_on_logits_have_their_textbook_values():
    np.testing.assert_allclose(N.Energy().fit(REFERENCE).score(NEW), -logsumexp(NEW.logits, axis=1))
    np.testing.assert_allclose(N.Entropy().fit(REFERENCE).score(NEW), entropy(NEW.probs, axis=1), atol=1e-9)


def test_large_logits_do_not_saturate_into_ties():
    outputs = dr.Outputs(logits=[[0, 100], [0, 200], [0, 300]], labels=[1, 1, 1])
    assert (np.diff(N.MaxSoftmax().fit(outputs).score(outputs)) < 0).all()


def test_mahalanobis_distances_match_scipy():
    x, labels = REFERENCE.embeddings, REFERENCE.labels
    means = np.array([x[labels == c].mean(axis=0) for c in range(4)])
    within, overall = (np.linalg.inv(np.cov(rows.T, bias=True)) for rows in (x - means[labels], x))
    nearest = cdist(NEW.embeddings, means, "mahalanobis", VI=within).min(axis=1) ** 2
    background = cdist(NEW.embeddings, x.mean(axis=0)[None], "mahalanobis", VI=overall)[:, 0] ** 2
    np.testing.assert_allclose(N.Mahalanobis(shrinkage=0).fit(REFERENCE).score(NEW), nearest, rtol=1e-6)
    relative = N.RelativeMahalanobis(shrinkage=0).fit(REFERENCE).score(NEW)
    np.testing.assert_allclose(relative, nearest - background, atol=1e-5)
    assert np.corrcoef(N.WhitenedLikelihood().fit(REFERENCE).score(NEW), background)[0, 1] > 0.999


def test_neighbour_distance_matches_brute_force():
    unit = [o.embeddings / np.linalg.norm(o.embeddings, axis=1, keepdims=True) for o in (NEW, REFERENCE)]
    third = np.sort(cdist(*unit), axis=1)[:, 2]
    np.testing.assert_allclose(N.NearestNeighbours(k=3).fit(REFERENCE).score(NEW), third, atol=1e-6)


@pytest.mark.parametrize("method", [N.NegatedPCA(variance=0.99992), N.ViM()])
def test_residual_scores_see_only_what_leaves_the_main_axes(method):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 4)) * [10, 10, 0.1, 0.1]
    fitted = method.fit(dr.Outputs(logits=np.full((500, 2), 3.0), embeddings=x))
    centre, along, across = fitted.score(
        dr.Outputs(logits=np.full((3, 2), 3.0), embeddings=np.diag([0.0, 20, 2, 0])[:3])
    )
    assert across - centre > 20 * abs(along - centre)


def test_more_dimensions_than_rows():
    reference, new = classifier(40, d=200, gap=6), classifier(200, d=200, seed=1, novel=0.5, gap=6)
    scores = N.Mahalanobis().fit(reference).score(new)
    assert scores.min() > 0
    assert dr.metrics.auroc(new.labels < 0, scores) > 0.9


def test_p_values_of_usual_rows_are_valid():
    rates = [
        (N.Detector(rng=seed).fit(classifier(120, seed=seed)).p_values(classifier(200, seed=99 + seed)) <= 0.1).mean()
        for seed in range(40)
    ]
    assert 0.07 < np.mean(rates) < 0.115


def test_the_share_of_novel_rows():
    share = N.Detector().fit(classifier(4000, gap=4)).share(classifier(4000, seed=1, novel=0.3, gap=4))
    assert share.low < 0.3 < share.high < share.low + 0.15


def test_a_torch_device_gives_the_same_scores():
    torch = pytest.importorskip("torch")
    on_device = N.Detector(device="cuda" if torch.cuda.is_available() else "cpu").fit(REFERENCE).score(NEW)
    np.testing.assert_allclose(on_device, N.Detector().fit(REFERENCE).score(NEW), atol=1e-4)


def test_distances_need_inputs():
    with refused("missing"):
        N.Mahalanobis().fit(REFERENCE.replace(embeddings=None))
