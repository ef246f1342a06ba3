import numpy as np
import pytest
from scipy.stats import skew, vonmises_fisher
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

import deadreckon as dr
from deadreckon.embeddings import SafeSearch, UncertaintyHead, credible_sets, measure
from deadreckon.embeddings._credible import credible_cosine


@pytest.mark.parametrize("index", ["exact", "faiss"])
def test_neighbours_match_scikit_learn(blurred, index):
    gallery, queries = blurred(300, 0), blurred(40, 1)
    distances, rows = NearestNeighbors(metric="cosine").fit(gallery.embeddings).kneighbors(queries.embeddings, 5)
    search = SafeSearch(index=index).fit(gallery)
    found = search.search(queries, k=5)
    assert np.array_equal(found.positions, rows)
    assert found.similarities == pytest.approx(1 - distances, abs=1e-5)
    assert (found.accepted, found.sets, found.shifted) == (None, None, None)
    assert search.search(queries.take([3])).uncertainty == pytest.approx(found.uncertainty[3:4], abs=1e-5)
    assert np.array_equal(np.sort(search.search(queries, k=999).positions[0]), np.arange(300))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*every query is declined")
def test_promises_hold_over_repeated_calibrations(blurred):
    gallery, new = blurred(150, 0), blurred(3000, 1)
    search = SafeSearch().fit(gallery)
    hits = gallery.labels[search.search(new, k=100).positions] == new.labels[:, None]
    broken, accepted, covered, alarms = np.zeros((4, 60))
    for trial in range(60):
        found = search.calibrate(blurred(400, 2 + trial), max_risk=0.1, coverage=0.95).search(new)
        broken[trial] = (~hits[found.accepted, 0]).sum() > 0.1 * found.accepted.sum()
        covered[trial] = np.mean(hits.argmax(axis=1) < list(map(len, found.sets)))
        accepted[trial], alarms[trial] = found.accepted.mean(), found.shifted
    assert np.mean(~hits[:, 0]) > 0.15
    assert broken.mean() <= 0.1 and accepted.mean() > 0.3
    assert 0.94 < covered.mean() < 0.965
    assert alarms.sum() <= 3


def test_sets_grow_with_uncertainty_and_a_shift_is_flagged(blurred):
    search = SafeSearch().fit(blurred(300, 0)).calibrate(blurred(600, 1), max_risk=0.15, coverage=0.95)
    found = search.search(blurred(300, 2, most=3))
    sizes = np.array(list(map(len, found.sets)))[np.argsort(found.uncertainty)]
    assert (np.diff(sizes) >= 0).all() and sizes[0] == 1 < sizes[-1]
    assert found.shifted


def test_few_labels_promise_nothing(blurred):
    with pytest.warns(UserWarning) as caught:
        found = SafeSearch().fit(blurred(100, 0)).calibrate(blurred(5, 1)).search(blurred(20, 2))
    assert len(caught) == 2 and not found.accepted.any() and found.sets is None


def test_queries_without_an_answer_count_as_errors(blurred):
    with pytest.warns(UserWarning) as caught:
        search = SafeSearch().fit(blurred(100, 0, range(5))).calibrate(blurred(300, 1, range(5, 10)))
    assert "100.0% of them wrongly" in str(caught[0].message) and search.risk_.coverage == 0


def test_refitting_forgets_the_calibration_and_the_old_index(blurred):
    search = SafeSearch().fit(blurred(300, 0)).calibrate(blurred(600, 1), max_risk=0.3)
    found = search.fit(other := blurred(20, 3)).search(other)
    assert found.accepted is None and np.array_equal(found.positions[:, 0], np.arange(20))


@pytest.mark.parametrize("with_head", [False, True])
def test_dropping_removes_blurred_items_and_keeps_positions(blurred, with_head):
    gallery = blurred(300, 0)
    head = UncertaintyHead(hidden=16).fit(blurred(500, 1)) if with_head else None
    search = SafeSearch(head=head, drop=0.2).fit(gallery)
    blur = gallery.embeddings[:, -1]
    assert len(search.kept_) == 240 and np.delete(blur, search.kept_).mean() > blur.mean() + 0.15
    assert np.array_equal(search.search(gallery.take(search.kept_)).positions[:, 0], search.kept_)


def test_bad_input_is_refused(blurred):
    gallery = blurred(50, 0)
    search = SafeSearch().fit(gallery)
    for message, call in {
        "rows of the gallery": lambda: search.calibrate(gallery),
        "gallery with class labels": lambda: SafeSearch().fit(gallery.embeddings).calibrate(blurred(50, 1)),
        "3 dimensions where 9": lambda: search.search(np.ones((2, 3))),
        "all zeros in row 1": lambda: search.search(np.outer([1, 0], np.ones(9))),
        "write 0.1": lambda: SafeSearch(drop=10),
        "at least 2 items": lambda: SafeSearch().fit([[1, 2]]),
        "No query shares": lambda: measure(blurred(20, 0, [0]), blurred(20, 0, [1])),
    }.items():
        with pytest.raises(dr.InputError, match=message):
            call()


def test_figures_match_their_definitions(blurred):
    items = blurred(120, 0)
    x, y, given = items.embeddings, items.labels, items.embeddings[:, -1]
    order = NearestNeighbors(n_neighbors=119, metric="cosine").fit(x).kneighbors(return_distance=False)
    hits = y[order] == y[:, None]
    precisions = [sum(row[: i + 1].mean() for i in range(row.sum()) if row[i]) / row.sum() for row in hits]
    scored = measure(items, uncertainty=given)
    assert [scored.recall[k].value for k in (1, 5, 10)] == [hits[:, :k].any(axis=1).mean() for k in (1, 5, 10)]
    assert scored.map_at_r.value == pytest.approx(np.mean(precisions))
    assert scored.r_auroc["given"].value == pytest.approx(roc_auc_score(~hits[:, 0], given))
    assert scored.hubness == pytest.approx(skew(np.bincount(order[:, :10].ravel(), minlength=120)))


def test_duplicates_count_and_unlabelled_rows_do_not():
    items = dr.Outputs(embeddings=[[1, 0], [1, 0], [0, 1], [0, 1], [0, 1]], labels=["a", "b", None, "c", "c"])
    scored = measure(items)
    assert scored.rows.tolist() == [0, 1, 3, 4] and scored.wrong.tolist() == [True, True, False, False]
    assert np.isfinite(scored.uncertainty).all()


def test_labels_are_matched_by_name():
    gallery = dr.Outputs(embeddings=np.eye(3), labels=["a", "b", "c"])
    scored = measure(gallery, dr.Outputs(embeddings=np.eye(3)[[2, 1, 0]] + 0.1, labels=["c", "b", "z"]))
    assert scored.wrong.tolist() == [False, False, True]


@pytest.mark.parametrize(("dimensions", "cosine"), [(2, 0.9027), (3, 0.850213), (10, 0.6170)])
def test_credible_cosine_known_answers(dimensions, cosine):
    assert credible_cosine([20], dimensions, level=0.95) == pytest.approx([cosine], abs=2e-4)


@pytest.mark.parametrize("dimensions", [2, 16, 256])
def test_credible_sets_hold_their_share_of_draws_although_the_posterior_is_too_sure(dimensions):
    mode = np.eye(dimensions)[0]
    draws, matches = np.split(vonmises_fisher(mode, 50).rvs(6000, random_state=0), [4000])
    held_out = np.tile(mode, (2000, 1)), np.full(2000, 500), matches
    own, vague = credible_sets([mode, mode], [500, 50], draws, held_out=held_out, level=0.9)
    assert len(own) / 4000 == pytest.approx(0.9, abs=0.02) and set(own) < set(vague)
    with pytest.raises(ValueError, match="held_out="):
        credible_sets([mode], [50], draws)
