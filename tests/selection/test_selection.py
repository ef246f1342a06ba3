import json
import tracemalloc

import numpy as np
import ot
import pandas as pd
import pytest
from refusals import refused, was_refused
from scipy.special import log_softmax
from synthetic import classifier, regressor, unlabelled

import deadreckon as dr
from deadreckon._numerics.arrays import unit_rows
from deadreckon.selection import _betr, _dpp, _dsdm, _match, _pool, _prune, _tarot, _text, log_det_distance, select
from deadreckon.selection._select import SELECTORS

TARGETED = ["nearest", "tarot", "betr", "dpp", "dsir", "zipfit"]


def domain(n, far, seed=0):
    rng, rows = np.random.default_rng(seed), classifier(n, 3, d=8, seed=seed)
    words = ["soup fork waiter menu tasty", "battery charger screen signal phone"][far].split()
    texts = [" ".join(rng.choice(words, 12)) for _ in range(n)]
    return rows.replace(embeddings=rows.embeddings + (12 * far - 6) * np.eye(8)[-1], texts=texts)


POOL = dr.outputs.concatenate([domain(240, 0), domain(60, 1, seed=1)])
TARGET = unlabelled(domain(25, 1, seed=2))


@pytest.mark.parametrize("method", SELECTORS)
def test_every_method_fills_the_budget_whatever_the_blocks(method):
    whole = select(POOL, TARGET, budget=30, method=method)
    parts = select(
        lambda: (POOL.take(slice(at, at + 70)) for at in range(0, 300, 70)), TARGET, budget=30, method=method
    )
    assert len(set(whole.rows)) == 30
    assert np.array_equal(whole.rows, parts.rows)
    assert whole.scores == pytest.approx(parts.scores, abs=1e-4)
    if method in TARGETED:
        assert np.mean(whole.rows >= 240) > 0.75
    small = POOL.take(slice(230, 250))
    assert sorted(select(small, TARGET, budget=20, method=method).rows) == list(range(20))
    assert len(select(small, TARGET.take([0]), budget=1, method=method).rows) == 1


def test_the_default_suits_the_data():
    pairs = [(POOL, TARGET), (unlabelled(POOL), TARGET), (POOL.embeddings, None), (list(POOL.texts), TARGET)]
    assert [select(*pair, budget=5).method for pair in pairs] == ["match", "nearest", "prune", "dsir"]


def test_match_takes_the_best_greedy_steps():
    rng = np.random.default_rng(0)
    points, labels, asked, answers = (rng.normal(size=shape) for shape in ((30, 4), (30, 2), (9, 4), (9, 2)))

    def error(rows):
        theta = np.linalg.solve(points[rows].T @ points[rows] + _match.RIDGE * np.eye(4), points[rows].T @ labels[rows])
        return np.square(asked @ theta - answers).sum() / 9

    picks, gains = _match.greedy_ridge(points, labels, asked, answers, 8)
    for step in range(8):
        before = picks[:step].tolist()
        assert picks[step] == min(set(range(30)) - set(before), key=lambda row: error([*before, row]))
        assert gains[step] == pytest.approx(error(before) - error(picks[: step + 1]), abs=1e-5)


def test_match_takes_outcomes_gaps_and_a_shortlist(monkeypatch):
    monkeypatch.setattr(_match, "SAMPLE_ROWS", 40)
    rows = regressor(300)
    pool = rows.replace(embeddings=rows.features, labels=np.where(np.arange(300) % 3, rows.labels, np.nan))
    chosen = select(pool, rows.features[:20], budget=10)
    assert chosen.method == "match"
    assert (chosen.rows % 3).all()


def test_round_robin_serves_every_target_and_digs_past_overlaps():
    rng = np.random.default_rng(0)
    pool = np.vstack([[1, 0] + 0.01 * rng.normal(size=(400, 2)), [0, 1] + 0.3 * rng.normal(size=(50, 2))])
    assert np.sum(select(pool, np.eye(2), budget=20).rows >= 400) == 10
    same = select(pool, np.tile([1.0, 0.5], (300, 1)), budget=420).rows
    assert set(same) == set(np.argsort(-unit_rows(pool) @ [1, 0.5])[:420])


def test_tarot_ignores_linear_maps_and_takes_copies_first():
    rng = np.random.default_rng(0)
    pool, mixing = rng.normal(size=(200, 5)), rng.normal(size=(5, 5)) + 3 * np.eye(5)
    plain, mixed = (select(x, x[:12], budget=30, method="tarot").rows for x in (pool, pool @ mixing + 4))
    assert set(plain[:12]) == set(range(12))
    assert set(plain) == set(mixed)


def test_potentials_are_sinkhorns_and_lowest_where_mass_is_wanted(monkeypatch):
    monkeypatch.setattr(_tarot, "BLUR", 0.1)
    costs = np.random.default_rng(0).random((6, 9))
    theirs = 0.1 * ot.sinkhorn(ot.unif(6), ot.unif(9), costs, 0.1, method="sinkhorn_log", log=True)[1]["log_u"]
    assert np.ptp(_tarot.potentials(costs) - theirs) < 0.01
    assert _tarot.potentials(np.abs(np.subtract.outer([0.0, 0, 0, 1], [0.0, 1]))).argmin() == 3


def test_tarot_finds_a_budget_within_the_targets_domain():
    rows = select(POOL, domain(60, 1, seed=3), budget=None).rows
    assert 20 < len(rows) < 120
    assert np.mean(rows >= 240) > 0.6


def test_best_ranks_are_per_target():
    points = unit_rows(np.array([[1, 0], [1, 0.1], [1, 0.2], [-1, 1]]))
    for target in (np.eye(2), np.eye(2)[[0, 1, 1]]):
        assert _betr.best_ranks(points, target)[0].tolist() == [1, 2, 2, 1]


def test_trak_matches_explicit_gradients():
    rng = np.random.default_rng(0)
    design, logits, wanted = rng.normal(size=(40, 4)), rng.normal(size=(40, 3)), rng.normal(size=(4, 3))
    labels = np.eye(3)[rng.integers(3, size=40)]

    def log_odds(z):
        own = log_softmax(z, axis=1)[labels > 0]
        return own - np.log1p(-np.exp(own))

    slopes = np.column_stack([(log_odds(logits + 1e-6 * step) - log_odds(logits)) / 1e-6 for step in np.eye(3)])
    assert _dsdm.log_odds_slopes(logits, labels) == pytest.approx(slopes, abs=1e-4)
    gradients = (design[:, :, None] * slopes[:, None]).reshape(40, -1)
    expected = np.linalg.solve(gradients.T @ gradients + _dsdm.DAMPING * np.eye(12), wanted.ravel())
    assert _dsdm.trak_direction(design, slopes, wanted).ravel() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("method", ["match", "dsdm"])
def test_methods_that_learn_avoid_wrong_labels(method):
    rows, wrong = classifier(400, 3, gap=4), np.arange(400) < 100
    pool = rows.replace(labels=(rows.labels + wrong) % 3)
    assert wrong[select(pool, classifier(100, 3, gap=4, seed=1), budget=40, method=method).rows].mean() < 0.1


def test_dpp_gains_sum_to_the_log_determinant_and_skip_copies():
    points = unit_rows(np.random.default_rng(0).normal(size=(12, 5)))
    picks, gains = _dpp.greedy_map(points, np.zeros(12), 7)
    assert gains.sum() == pytest.approx(np.linalg.slogdet(_dpp.kernel(points[picks], points[picks]))[1])
    with pytest.warns(UserWarning, match="After 12 rows"):
        assert len(set(select(np.tile(points, (3, 1)), budget=20, method="dpp").rows % 12)) == 12
    diverse = POOL.embeddings[select(POOL, budget=40, method="dpp").rows]
    assert log_det_distance(diverse) < log_det_distance(POOL.embeddings[::7][:40])


def test_pruning_quotas_and_kept_rows():
    assert _prune.quotas(np.array([0.7, 0.2, 0.1]), np.array([50, 100, 100]), 100).tolist() == [50, 30, 20]
    assert sorted(_prune.quotas(np.full(3, 1 / 3), np.full(3, 99), 100)) == [33, 33, 34]
    rng = np.random.default_rng(0)
    pool = np.vstack([1 + 0.01 * rng.normal(size=(900, 6)), rng.normal(size=(100, 6))])
    assert np.mean(select(pool, budget=50).rows >= 900) > 0.7


def test_dsir_draws_in_proportion_to_its_weights(monkeypatch):
    monkeypatch.setattr(_text, "SMOOTHING", 0)
    picks = [select(["a", "b", "c"], ["a"] * 6 + ["b"] * 3 + ["c"], budget=1, rng=seed).rows[0] for seed in range(500)]
    assert np.bincount(picks) / 500 == pytest.approx([0.6, 0.3, 0.1], abs=0.05)
    assert _text.hashed_counts(["Hello, hello"]).sum() == 5


def test_zipfit_has_its_known_values():
    assert _text.compression_distance(150, 100, 120) == pytest.approx(0.416667, abs=1e-6)
    text = "the quick brown fox jumps over the lazy dog"
    assert select([text[::-1], text, ""], [text], budget=3, method="zipfit").rows.tolist() == [1, 0, 2]


@pytest.mark.parametrize("method", ["nearest", "tarot", "prune"])
def test_memory_does_not_grow_with_the_pool(method, monkeypatch):
    monkeypatch.setattr(_prune, "SAMPLE_ROWS", 500)
    monkeypatch.setattr(_pool, "BLOCK_ROWS", 1000)

    def peak(blocks):
        def pool():
            return (np.random.default_rng(at).standard_normal((1000, 32), np.float32) for at in range(blocks))

        tracemalloc.start()
        select(pool, np.eye(32), budget=50, method=method)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(4) * 1.5 > peak(40)


@pytest.mark.parametrize(("given", "written"), [("npz", "npz"), ("npz", "csv"), ("parquet", "jsonl"), ("csv", "npz")])
@pytest.mark.filterwarnings("ignore")
def test_the_command_writes_the_chosen_rows(given, written, cli, tmp_path):
    dr.write(POOL, pool := tmp_path / f"pool.{given}")
    dr.write(TARGET, target := tmp_path / "target.npz")
    done = cli(
        "select",
        pool,
        "--like",
        target,
        "--budget",
        "10%",
        "--method",
        "nearest",
        "--out",
        out := tmp_path / f"out.{written}",
        "--json",
    )
    expected, chosen = POOL.take(select(POOL, TARGET, budget=30, method="nearest").rows), dr.read(out)
    assert chosen.embeddings == pytest.approx(expected.embeddings, abs=1e-5)
    assert chosen.label_names.tolist() == expected.label_names.tolist()
    assert json.loads(done.out)["target"] == {"source": str(target), "rows": len(TARGET)}
    figures = json.loads(done.out)["fidelity"]
    assert figures["chosen"]["precision"] > figures["random"]["precision"]


@pytest.mark.slow
def test_the_command_takes_raw_text_and_keeps_other_columns(cli, tmp_path):
    table = pd.DataFrame({"Review": POOL.texts, "code": [f"{at:04}" for at in range(300)], "note": "=1+1"})
    table.to_csv(pool := tmp_path / "pool.csv", sep=";", encoding="utf-8-sig")
    (target := tmp_path / "target.txt").write_text("\n\n".join(TARGET.texts))
    arguments = "select", pool, "--like", target, "--budget", 20, "--out", tmp_path / "out.csv"
    assert "--text" in cli(*arguments).err
    assert "for --text." in cli(*arguments, "--text", "reveiw").err
    assert cli(*arguments, "--text", "review").code == 0
    chosen = pd.read_csv(tmp_path / "out.csv", dtype={"code": str})
    assert chosen.code.tolist() == [f"{row:04}" for row in chosen.pool_row]
    assert (chosen.pool_row >= 240).all()
    assert (chosen.note == "'=1+1").all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--budget", 301], "bad_option 300"),
        (["--budget", "0.1"], "bad_option 10%"),
        (["--budget", 5, "--method", "tarot"], "missing --like"),
        (["--budget", 5, "--method", "best"], "bad_option"),
        (["--budget", 5, "--like", "narrow.npz"], "mismatch 8.*3"),
        (["--budget", 5, "--out", "pool.npz"], "would_overwrite"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(options, message, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dr.write(POOL, "pool.npz")
    np.savez("narrow.npz", embeddings=np.eye(3))
    done = cli("select", "pool.npz", *options)
    assert done.code == 2
    assert was_refused(done, message), done.err
    assert len(list(tmp_path.iterdir())) == 2


def test_outcomes_are_not_taken_for_classes():
    pool = dr.Outputs(embeddings=POOL.embeddings, labels=POOL.embeddings[:, 0])
    with refused("too_large"):
        select(pool, TARGET.embeddings, budget=10)
