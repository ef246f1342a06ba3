"""Files that get passed on hold no row and name no rare category."""

import errno

import numpy as np
import pytest
import safetensors.numpy
from refusals import refused
from scipy.spatial.distance import cdist
from synthetic import classifier

import deadreckon as dr
from deadreckon._numerics.summaries import group_centres, merged_means
from deadreckon.workflows._result import Document


def nearest_cosine(path, rows):
    stored = [a for a in safetensors.numpy.load_file(path).values() if a.ndim == 2 and a.shape[1] == rows.shape[1]]
    return 1 - cdist(np.concatenate(stored), rows, "cosine").min()


def test_centres_stand_for_ten_rows_or_more():
    centres = group_centres(np.eye(47))
    assert sorted((centres > 0).sum(axis=1)) == [10, 10, 10, 17] and ((centres > 0).sum(axis=0) == 1).all()
    assert merged_means(np.array([[0.0], [11], [100]]), np.array([10, 1, 10])).ravel().tolist() == [1, 100]


@pytest.mark.parametrize(
    "fit",
    [
        dr.Guard.fit,
        lambda rows: dr.adaptation.AdaNPC().fit(rows, rows),
        lambda rows: dr.embeddings.UncertaintyHead(hidden=4).fit(rows),
    ],
)
def test_no_embedding_can_be_read(tmp_path, fit):
    rows = classifier(400).replace(embeddings=np.random.default_rng(0).normal(size=(400, 48)))
    fit(rows).save(tmp_path / "a")
    assert nearest_cosine(tmp_path / "a", rows.embeddings) < 0.9


def test_rare_categories_are_not_named_and_decisions_stay(tmp_path):
    rng = np.random.default_rng(0)
    mail = np.array([f"user{n}@example.org" for n in range(400)], object)
    mail[60:] = rng.choice(["sales", "web"], 340)
    rows = classifier(400).replace(embeddings=None, features={"mail": mail, "x": rng.normal(size=400)})
    (guard := dr.Guard.fit(rows)).save(tmp_path / "guard")
    (adapter := dr.adaptation.PrototypeRefinement().fit(rows, rows)).save(tmp_path / "adapter")
    for name in ("guard", "adapter"):
        saved = (tmp_path / name).read_bytes()
        assert b"example.org" not in saved and b"sales" in saved
    np.testing.assert_array_equal(dr.Guard.load(tmp_path / "guard").apply(rows).novelty, guard.apply(rows).novelty)
    np.testing.assert_array_equal(dr.adaptation.Adapter.load(tmp_path / "adapter").predict(rows), adapter.predict(rows))


def test_a_full_disk_leaves_the_old_tables_beside_the_old_report(tmp_path, monkeypatch):
    def save(number):
        Document({"n": number}, str, str, {"items.csv": {"n": [number]}}).save(tmp_path)

    save(1)
    before, calls = {path: path.read_bytes() for path in tmp_path.iterdir()}, []

    def full_at_the_third(_):
        calls.append(1)
        if len(calls) == 3:
            raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr("os.fsync", full_at_the_third)
    with pytest.raises(OSError, match="No space"):
        save(2)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("kind", [dr.adaptation.TEEN, dr.adaptation.NaiveBayes])
def test_a_class_of_one_row_cannot_be_read(tmp_path, kind):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(300, 48))
    reference = dr.Outputs(probs=[0.5] * 300, embeddings=points[::-1] + 0.1, labels=[0, 1] * 150, classes=["a", "b"])
    target = reference.replace(embeddings=points, labels=["a", "b", "new"] + [""] * 297)
    kind().fit(reference, target).save(tmp_path / "a")
    arrays = [a for a in safetensors.numpy.load_file(tmp_path / "a").values() if a.ndim == 2]
    stored = np.concatenate([a if a.shape[1] == 48 else a.T for a in arrays])
    assert 1 - cdist(stored, points[:3], "cosine").min() < 0.85
    with refused("too_few"):
        kind().fit(reference, target.take(slice(3))).save(tmp_path / "b")
