import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from refusals import refused
from scipy.stats import spearmanr
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.metrics import roc_auc_score
from synthetic import classifier, regressor, unlabelled

import deadreckon as dr
from deadreckon._numerics import head
from deadreckon.attribution import _influence, attribute, datamodels, label_errors
from deadreckon.attribution._patterns import sparse_regions
from deadreckon.attribution._problem import Problem
from deadreckon.attribution._representer import contrasts, representers, sparse_head
from deadreckon.outputs import concatenate

FIXTURES = Path(__file__).parents[1] / "fixtures"
MAKERS = {
    "classes": lambda n, seed: classifier(n, 3, d=5, seed=seed, gap=2),
    "values": lambda n, seed: regressor(n, seed=seed),
}


def problem_of(train):
    return Problem.of(train, rng=np.random.default_rng(0))


def test_the_heads_are_scikit_learns(monkeypatch):
    monkeypatch.setattr(head, "FREE", 1e-9)
    rows = classifier(200, 3, d=5)
    design, weights = head.with_constant(rows.embeddings), np.linspace(0.5, 2, 200)
    theta = head.fit_head(design, np.eye(3)[rows.labels], 2.0, weights=weights)
    theirs = LogisticRegression(C=0.5, tol=1e-9).fit(rows.embeddings, rows.labels, weights)
    assert head.predicted(design @ theta) == pytest.approx(theirs.predict_proba(rows.embeddings), abs=1e-3)
    sparse = head.fit_sparse_head(design, rows.logits[:, :1], 40.0)
    assert sparse[:-1, 0] == pytest.approx(Lasso(40 / 200).fit(rows.embeddings, rows.logits[:, 0]).coef_, abs=1e-3)


@pytest.mark.parametrize("task", MAKERS)
def test_influence_matches_leaving_each_row_out(task):
    train, queries = MAKERS[task](100, 0), MAKERS[task](4, 1)
    problem, scores = problem_of(train), attribute(train, queries, retrainings=2).scores

    def loss(weights):
        theta = head.fit_head(problem.design, problem.targets, problem.penalty, weights=weights, tolerance=1e-14)
        return head.losses(problem.design_of(queries) @ theta, problem.wanted(queries))

    truth = np.transpose([loss(weights) for weights in 1 - np.eye(100)] - loss(None))
    assert min(spearmanr(a, b)[0] for a, b in zip(scores, truth, strict=True)) > 0.95
    assert 0.6 < np.sum(scores * truth) / np.sum(truth**2) < 1.1


def test_conjugate_gradients_match_the_full_hessian(monkeypatch):
    train, queries = classifier(200), classifier(6, seed=1)
    dense = attribute(train, queries, retrainings=2).scores
    monkeypatch.setattr(_influence, "DENSE", 0)
    errors = np.linalg.norm(attribute(train, queries, retrainings=2).scores - dense, axis=1)
    assert (errors < 0.03 * np.linalg.norm(dense, axis=1)).all()


@pytest.mark.parametrize("task", MAKERS)
def test_representers_sum_to_the_margin(task):
    problem, queries = problem_of(MAKERS[task](150, 0)), MAKERS[task](5, 1)
    (penalty, theta), design = sparse_head(problem), problem.design_of(queries)
    signs = contrasts(design @ theta, problem.wanted(queries))
    margins = (signs * (design[:, :-1] @ theta[:-1])).sum(axis=1)
    assert representers(problem, design, signs, penalty, theta).sum(axis=1) == pytest.approx(margins, abs=0.01)


def test_the_spread_is_that_of_fresh_training_sets():
    fixed, queries = classifier(15, 3, d=5, gap=1.5), classifier(8, 3, d=5, gap=1.5, seed=99)
    trains = [concatenate([fixed, classifier(200, 3, d=5, gap=1.5, seed=seed)]) for seed in range(1, 16)]
    fresh = np.array([attribute(train, queries, retrainings=2).scores[:, :15] for train in trains[1:]])
    found = attribute(trains[0], queries)
    clear = ~found.noise[:, :15]
    assert 0.6 < np.median(found.spread[:, :15] / fresh.std(axis=0)) < 1.6
    kept = np.sign(fresh) == np.sign(found.scores[:, :15])
    assert kept[:, clear].mean() > 0.93 > kept[:, ~clear].mean()


@pytest.mark.parametrize("method", ["influence", "representer", "datamodels"])
def test_a_mislabelled_twin_is_the_most_harmful_row(method):
    rows = classifier(60, 3, d=5, gap=4)
    labels = list(rows.label_names)
    labels[0], labels[7] = "", "c1" if labels[7] == "c0" else "c0"
    retrainings = 150 if method == "datamodels" else 5
    found = attribute(rows.replace(labels=labels), rows.take([7]), method=method, retrainings=retrainings)
    assert found.scores.argmin() == 7
    assert not found.noise[0, 7]
    assert found.scores[0, 0] == 0


def planted(positions, seed):
    signal = np.isin([2, 5], positions) @ [3.0, -2.0]
    return np.random.default_rng(seed).normal(size=2) * 0.5 + [signal, 0]


def test_datamodels_recover_planted_effects_and_mark_the_rest_as_noise():
    found = datamodels(planted, 100, models=400)
    assert found.scores[0, [2, 5]] == pytest.approx([3, -2], abs=0.2)
    assert found.spread[0, 0] == pytest.approx(0.5 / np.sqrt(400 / 4), rel=0.3)
    assert not found.noise[0, [2, 5]].any()
    assert (~found.noise).sum() - 2 < 0.05 * 198
    assert found.explained[0] > 0.85 > 0.1 > found.explained[1]


def test_datamodels_resume_and_run_in_parallel(tmp_path):
    calls = []

    def fragile(positions, seed):
        calls.append(seed)
        if len(calls) == 13:
            raise KeyboardInterrupt
        return planted(positions, seed)

    with pytest.raises(KeyboardInterrupt):
        datamodels(fragile, 10, models=30, resume=tmp_path)
    resumed = datamodels(fragile, 10, models=30, resume=tmp_path)
    assert len(calls) == 31
    parallel = datamodels(lambda positions, seed: [len(positions), seed % 7], 10, models=30, workers=2)
    serial = datamodels(lambda positions, seed: [len(positions), seed % 7], 10, models=30)
    assert np.array_equal(parallel.scores, serial.scores)
    assert np.array_equal(resumed.scores, datamodels(planted, 10, models=30).scores)
    for change in ({"key": "other data"}, {"rng": 1}):
        with refused("mismatch"):
            datamodels(planted, 10, models=30, resume=tmp_path, **change)


def test_a_saved_run_is_still_used(tmp_path):
    (tmp_path / "run-0.saved").write_bytes((FIXTURES / "datamodel-run-1.saved").read_bytes())
    calls = []
    datamodels(lambda positions, seed: calls.append(seed) or [1.0], 10, models=20, resume=tmp_path)
    assert len(calls) == 19


def test_flipped_labels_and_wild_outcomes_rank_first():
    rows, wrong = classifier(300, gap=4), np.arange(300) < 30
    found = label_errors(rows.replace(labels=(rows.labels + wrong) % 4))
    assert roc_auc_score(wrong, found.doubt) > 0.99
    assert np.mean(found.suggested[wrong] == rows.labels[wrong]) > 0.9
    values = regressor(300)
    assert roc_auc_score(wrong, label_errors(values.replace(labels=values.labels + 6 * wrong)).doubt) > 0.98


def test_thin_regions_are_found_and_not_invented():
    rng = np.random.default_rng(0)
    assert not any(sparse_regions(*rng.normal(size=(2, 200, 4)), rng) for _ in range(20))
    train, queries = rng.normal(size=(2, 200, 4))
    queries[:30] += 8
    [region] = sparse_regions(train, queries, rng)
    assert len(region.queries) >= 15
    assert region.queries.max() < 30
    assert region.training_rows == 0


@pytest.mark.slow
def test_the_command_finds_a_poisoned_cluster(cli, tmp_path):
    rng, clean = np.random.default_rng(0), classifier(200, 3, d=8, gap=5)
    corner = 5 * np.eye(8)[0] + 9 * np.eye(8)[7] + 0.3 * rng.normal(size=(14, 8))
    Image.new("RGB", (9, 9), "red").save(tmp_path / "red.png")
    train = dr.Outputs(
        embeddings=np.vstack([corner[:8], clean.embeddings]),
        labels=["c1"] * 8 + list(clean.label_names),
        texts=["=1+1 <script>\x1b[2J"] * 208,
        paths=["red.png"] * 208,
    )
    dr.write(train, tmp_path / "train.parquet")
    dr.write(dr.Outputs(embeddings=corner[8:], labels=["c0"] * 6, ids=list("abcdef")), tmp_path / "queries.csv")
    done = cli("attribute", tmp_path / "train.parquet", tmp_path / "queries.csv", "--out", tmp_path / "out")
    assert "linear head refitted" in done.out
    [group] = json.loads((tmp_path / "out/report.json").read_text())["shared_failures"]
    assert len(group["queries"]) == 6
    assert sum(row["row"] < 8 for row in group["harmful"]) >= 7
    assert group["loss_without"] < group["loss"] / 4
    page = (tmp_path / "out/report.html").read_text()
    assert "data:image/jpeg" in page
    assert "<script>" not in page
    assert pd.read_csv(tmp_path / "out/label-errors.csv").text.str.startswith("'=").sum() == 208
    assert set(pd.read_csv(tmp_path / "out/scores.csv").query_id) == set("abcdef")
    named = cli("attribute", tmp_path / "train.parquet", tmp_path / "queries.csv", "--query", "e, b", "--json")
    assert [query["row"] for query in json.loads(named.out)["queries"]] == [4, 1]


@pytest.mark.parametrize(
    ("train", "queries", "options", "expected"),
    [
        (classifier(80), unlabelled(classifier(30, seed=1)), [], "10 least sure"),
        (regressor(80), regressor(30, seed=1), [], "3 largest errors"),
        (classifier(80), classifier(1, seed=1), ["--query", 0], "1 chosen prediction"),
        (classifier(80), classifier(30, novel=1.0), [], "10 least sure"),
        (regressor(80), unlabelled(regressor(30)), [], "needs its true value"),
        (*[dr.Outputs(embeddings=np.eye(40), labels=np.arange(40) / 7)] * 2, [], "add the model's predictions"),
        (unlabelled(classifier(80)), classifier(30), [], "labelled training rows"),
        (classifier(80), classifier(30).replace(embeddings=None), [], "needs embeddings"),
        (classifier(80), classifier(30), ["--query", 30], "positions from 0 to 29"),
    ],
)
def test_the_command_explains_or_says_why_not(train, queries, options, expected, cli, tmp_path):
    dr.write(train, tmp_path / "a.npz")
    dr.write(queries, tmp_path / "b.npz")
    done = cli("attribute", tmp_path / "a.npz", tmp_path / "b.npz", "--retrainings", 2, "--out", tmp_path, *options)
    assert expected in (done.err if done.code else done.out)
    assert (tmp_path / "report.html").exists() == (expected[0].isdigit())


@pytest.mark.parametrize("form", ["names", "positions", "outcomes"])
def test_training_rows_need_no_scores(form, cli, tmp_path):
    if form == "outcomes":
        train, queries = regressor(80), regressor(30, seed=1)
        train, queries = (
            o.replace(embeddings=o.features if o.embeddings is None else o.embeddings) for o in (train, queries)
        )
    else:
        train, queries = classifier(120), classifier(40, seed=1)
        train = train.take(train.labels != 1)
    bare = dr.Outputs(embeddings=train.embeddings, labels=train.label_names if form == "names" else train.labels)
    expected = dr.attribution.attribute(train, queries).scores
    assert dr.attribution.attribute(bare, queries).scores == pytest.approx(expected, rel=1e-3, abs=1e-6)
    for name, rows in {"whole": train, "bare": bare, "queries": queries}.items():
        dr.write(rows, tmp_path / f"{name}.npz")
    first, second = (
        json.loads(cli("attribute", tmp_path / name, tmp_path / "queries.npz", "--json").out)["queries"]
        for name in ("whole.npz", "bare.npz")
    )
    assert [(q["row"], q["prediction"]) for q in first] == [(q["row"], q["prediction"]) for q in second]


def test_queries_without_scores_keep_the_meaning_of_their_labels():
    train, queries = classifier(80), classifier(10, seed=1)
    bare = dr.Outputs(embeddings=queries.embeddings, labels=queries.labels)
    assert dr.attribution.attribute(train, bare).scores == pytest.approx(
        dr.attribution.attribute(train, queries).scores
    )
    with refused("missing"):
        dr.attribution.attribute(regressor(80), bare)
