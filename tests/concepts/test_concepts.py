import numpy as np
import pytest

import deadreckon as dr
from deadreckon.concepts import (
    NonNegativeDictionary,
    SparseAutoencoder,
    SparseEnsemble,
    TextToConcept,
    Vocabulary,
    dissect,
    reliance,
)

RNG = np.random.default_rng(0)
ATOMS = np.linalg.qr(RNG.normal(size=(16, 16)))[0]
CODES = RNG.permuted(np.tile(np.arange(16) < 2, (2000, 1)), axis=1) * RNG.uniform(1, 2, (2000, 16))
POINTS = CODES @ ATOMS


def error(dictionary):
    return np.mean((dictionary.decode(dictionary.encode(POINTS)) - POINTS) ** 2)


def test_an_autoencoder_recovers_planted_atoms_at_any_scale():
    model = SparseAutoencoder(32, active=2, steps=1000).fit(1000 * POINTS)
    assert np.median((ATOMS @ model.atoms_.T).max(axis=1)) > 0.95
    assert model.variance_explained(1000 * POINTS) > 0.9


def test_bagging_errs_no_more_than_its_members_and_boosting_less_than_its_first():
    bagged, boosted = (SparseEnsemble(atoms=8, active=2, boosted=boosted).fit(POINTS) for boosted in (False, True))
    assert error(bagged) <= np.mean([error(member) for member in bagged.members_])
    assert error(boosted) < 0.5 * error(boosted.members_[0])


def test_planted_atoms_recur_and_noise_does_not():
    assert len(SparseEnsemble(active=2).fit(POINTS).recurring()) >= 12
    assert len(SparseEnsemble(active=2).fit(np.random.default_rng(1).normal(size=(2000, 32))).recurring()) <= 2


def orthonormal():
    dictionary = NonNegativeDictionary(sparsity=0.25)
    dictionary.atoms_, dictionary.centre_, dictionary.scale_ = ATOMS, np.zeros(16), 1.0
    return dictionary


def test_non_negative_codes_are_soft_thresholded_and_atoms_are_learned():
    np.testing.assert_allclose(orthonormal().encode(POINTS[:20]), np.maximum(CODES[:20] - 0.25, 0), atol=1e-6)
    assert np.median((ATOMS @ NonNegativeDictionary(20).fit(POINTS[:300]).atoms_.T).max(axis=1)) > 0.95


def test_reliance_falls_on_the_one_atom_that_the_head_reads():
    found = reliance(orthonormal(), dr.Outputs(logits=2 * CODES[:, 3] - 1, embeddings=POINTS))
    spread = np.maximum(CODES[:, 3] - 0.25, 0).std()
    np.testing.assert_allclose(found.by_class, np.outer(np.arange(16) == 3, [-spread, spread]), atol=1e-4)
    assert found.linearity == pytest.approx(1) and found.changed[3] == pytest.approx(np.mean(CODES[:, 3] > 0))
    curved = dr.Outputs(logits=np.sin(9 * CODES[:, 3]), embeddings=POINTS)
    assert reliance(orthonormal(), curved).linearity < 0.2


def test_dissection_pools_counts_and_enlarges_maps():
    rng = np.random.default_rng(0)
    chance = dissect(rng.random((400_000, 1)), {"independent": rng.random(400_000) < 0.01})
    assert chance.iou[0, 0] == pytest.approx(0.005025, abs=0.002) and chance.names == (None,)
    maps, corner = rng.random((25, 2, 2, 2)), np.zeros((25, 4, 4), bool)
    maps[0, 0, 0, 0], corner[0, :2, :2] = 50, True
    assert dissect(maps, {"corner": corner}).names == ("corner", None)


def test_text_to_concept_undoes_an_affine_map():
    aligner = TextToConcept().fit(3 * POINTS + 5, CODES)
    assert aligner.r2_ == pytest.approx(1)
    np.testing.assert_array_equal(aligner.nearest(ATOMS, np.eye(16)), np.arange(16))
    cosines = CODES[:, 2] / np.linalg.norm(CODES, axis=1)
    np.testing.assert_allclose(aligner.scores(3 * POINTS + 5, np.eye(16)[[2]]), cosines, atol=1e-4)


def test_unrelated_scores_seldom_get_a_name():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in rng.integers(200, size=6)) for _ in range(600)]
    vocabulary = Vocabulary(dr.Outputs(logits=np.zeros(600), texts=texts))
    named = [vocabulary.names((rng.random(600) < 0.1) * rng.exponential(size=600)) for _ in range(300)]
    assert np.mean([bool(names) for names in named]) <= 0.02
