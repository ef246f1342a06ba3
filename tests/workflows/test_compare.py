import json

import numpy as np
import pytest
from refusals import refused
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score
from synthetic import classifier, regressor

import deadreckon as dr
from deadreckon.workflows.compare import _paired


def noisy(outputs, noise, seed=0):
    logits = outputs.logits + noise * np.random.default_rng(seed).normal(size=outputs.logits.shape)
    return outputs.replace(logits=logits, embeddings=None)


def ensemble(outputs, noise=1.5):
    return dr.ensembles.join([noisy(outputs, noise, seed) for seed in range(10, 14)])


def value(result, task, model, score=None):
    return next(e.value.value for e in result.rankings[task].entries if (e.model, e.score) == (model, score))


def test_figures_agree_with_independent_ones():
    near, far = classifier(400), classifier(300, seed=1, noise=1.5, novel=0.2)
    votes = np.random.default_rng(0).multinomial(10, near.probs / (near.probs.sum(1, keepdims=True) + 1e-9)) / 10
    result = dr.compare({"a": near.replace(soft_labels=votes)}, shifted={"a": far})
    right, top = near.predictions == near.labels, near.probs.max(axis=1)
    novel = far.probs.max(axis=1)[far.labels == -1]
    ambiguity = -np.sum(np.sort(votes) * np.log(np.maximum(np.sort(votes), 1e-30)), axis=1).round(6)
    expected = {
        ("accuracy", None): right.mean(),
        ("nll", None): dr.metrics.nll(near.labels, near.probs),
        ("ece", None): dr.metrics.ece(top, right),
        ("shifted_accuracy", None): np.mean(far.predictions == far.labels),
        ("deferral", "max_softmax"): dr.metrics.augrc(top, ~right),
        ("novelty", "max_softmax"): roc_auc_score(np.arange(400 + len(novel)) >= 400, -np.r_[top, novel]),
        ("shift", "max_softmax"): roc_auc_score(np.arange(700) >= 400, -np.r_[top, far.probs.max(axis=1)]),
        ("human_agreement", "max_softmax"): spearmanr(-top, ambiguity).statistic,
    }
    assert result.unknown_rows == len(novel)
    for (task, score), figure in expected.items():
        assert value(result, task, "a", score) == pytest.approx(figure, abs=1e-4), task


def paired_figures(rows, seed):
    """Each kind of figure, for two rivals on the same rows."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=rows)
    hard = truth + rng.normal(size=rows) > 0.8
    rivals = [truth + noise * rng.normal(size=rows) for noise in (0.3, 0.8)]
    return [
        [
            _paired.share(((x > 0.8) == hard).astype(float)),
            _paired.mean_loss((x - truth) ** 2),
            _paired.deferral(x, hard.astype(float)),
            _paired.deferral(x, np.exp(truth / 2)),
            _paired.detection(x, hard),
            _paired.rank_correlation(x, truth.round()),
            _paired.calibration_error(1 / (1 + np.exp(2 * x - 1)), 1.0 - hard),
        ]
        for x in rivals
    ]


@pytest.mark.slow
def test_paired_intervals_cover_the_true_difference():
    truths = [a.interval.value - b.interval.value for a, b in zip(*paired_figures(300_000, 0), strict=True)]
    gaps = [list(map(_paired.difference, *paired_figures(300, seed))) for seed in range(1, 401)]
    coverage = np.mean([[g.low <= t <= g.high for g, t in zip(row, truths, strict=True)] for row in gaps], axis=0)
    assert coverage.min() > 0.865
    assert coverage[:-1].max() < 0.97  # Only calibration error is widened, for its bias.


@pytest.mark.slow
def test_equally_good_models_are_rarely_told_apart():
    def told_apart(seed):
        rows = classifier(150, seed=seed)
        result = dr.compare([noisy(rows, 1.5, [seed, m]) for m in range(5)])
        return [any(e.behind.low > 0 for e in result.rankings[t].entries[1:]) for t in ("accuracy", "nll", "ece")]

    assert np.mean([told_apart(seed) for seed in range(100)], axis=0).max() <= 0.13


def test_agreement_on_few_rows_leaves_a_wide_interval():
    same = dr.Outputs(probs=[0.9] * 20, labels=[1] * 20)
    behind = dr.compare([same, same]).rankings["accuracy"].entries[1].behind
    assert behind.low < -0.1 < 0.1 < behind.high


def test_a_reversal_is_named():
    near, far = classifier(), classifier(seed=1)
    result = dr.compare({"a": near, "b": noisy(near, 3)}, shifted={"b": far, "a": noisy(far, 3)})
    assert result.to_dict()["reversals"] == [{"better_familiar": "a", "better_shifted": "b"}]
    assert "reverses" in str(result)
    assert not dr.compare([near, noisy(near, 3)], shifted=[far, noisy(far, 3)]).reversals


def test_gain_and_entanglement():
    outputs = ensemble(classifier(), 3)
    result = dr.compare({"e": outputs})
    accuracies = (outputs.member_logits.argmax(2) == outputs.labels).mean(1)
    gain = result.gains[0]
    assert (gain.task, gain.best_member, gain.member_value) == ("accuracy", accuracies.argmax(), accuracies.max())
    assert gain.gain.low > 0
    parts = dr.ensembles.decompose(outputs)
    assert result.entanglements[0].correlation.value == pytest.approx(spearmanr(parts.aleatoric, parts.epistemic)[0])
    clones = dr.compare({"e": ensemble(classifier(), 0)})
    assert [found.correlation for found in clones.entanglements] == [None] * 3
    assert "one part is constant" in clones.to_html()


def test_order_of_rows_and_classes_and_who_holds_the_labels_do_not_matter():
    a, b = classifier(200), noisy(classifier(200), 1)
    flipped = dr.Outputs(logits=b.logits[::-1, ::-1], classes=b.classes[::-1], labels=b.label_names[::-1])
    first, second = dr.compare([a, b]), dr.compare([a.take(slice(None, None, -1)).replace(labels=None), flipped])
    for task, ranking in first.rankings.items():
        ends = [[e.behind.high for e in r.entries[1:]] for r in (ranking, second.rankings[task])]
        assert ends[0] == pytest.approx(ends[1])


def test_regression():
    near, far = regressor(), regressor(seed=1, offset=1)
    worse = [rows.replace(predictions=rows.predictions + 0.5, std=None) for rows in (near, far)]
    result = dr.compare({"a": near, "b": worse[0]}, shifted=[far, worse[1]], average=True)
    assert [e.model for e in result.rankings["mae"].entries] == ["a", "average", "b"]
    assert value(result, "deferral", "a", "std") == pytest.approx(
        dr.metrics.augrc(-near.std, np.abs(near.labels - near.predictions))
    )
    assert result.gains[0].gain.high < 0
    assert "trails its best member" in result.to_html()


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([], {}, "bad_option"),
        ([classifier(50), classifier(60)], {}, "mismatch"),
        ([classifier(50), classifier(50, seed=1)], {}, "mismatch"),
        ([classifier(50).replace(labels=None)], {}, "missing"),
        ([classifier(5)], {}, "too_few 10"),
        ([classifier(50)] * 2, {"shifted": [classifier(50)]}, "mismatch"),
        ({"a": classifier(50)}, {"shifted": {"b": classifier(50)}}, "missing"),
    ],
)
def test_refusals(models, options, message):
    with refused(message):
        dr.compare(models, **options)


def test_command(cli, tmp_path):
    near, far = classifier(200), classifier(200, seed=1, noise=2).replace(labels=None)
    for name, outputs in {"a": near, "b": ensemble(near), "c": far, "d": ensemble(far)}.items():
        dr.write(outputs, tmp_path / f"{name}.npz")
    a, b, c, d = (tmp_path / f"{name}.npz" for name in "abcd")
    done = cli("compare", a, b, "--shifted", c, "--shifted", d, "--json", "--out", tmp_path / "out")
    report = json.loads(done.out)
    assert (done.code, report["models"]) == (0, ["a", "b"])
    assert report == json.loads((tmp_path / "out" / "report.json").read_text())
    assert "shift" in report["rankings"]
    assert "shifted_quality" in report["skipped"]
    shown = cli("compare", a, b, "--name", "<b>$x$", "--name", "_[red]\x1b", "--out", tmp_path / "out")
    assert "_[red]\\x1b" in shown.out
    assert "<b>" not in (tmp_path / "out" / "report.html").read_text()
    assert cli("compare", a, b, "--name", "x").code == 2


def test_a_lone_folder_holds_one_model_a_file(cli, tmp_path):
    for folder, seed in (("near", 0), ("far", 1)):
        for name, noise in (("good", 0.1), ("poor", 5)):
            dr.write(noisy(classifier(100, seed=seed), noise), tmp_path / folder / f"{name}.npz")
    result = json.loads(cli("compare", tmp_path / "near", "--shifted", tmp_path / "far" / "*.npz", "--json").out)
    assert (result["models"], result["rows"]) == (["good", "poor"], 100)
    assert result["rankings"]["shifted_nll"]["entries"][0]["model"] == "good"


def test_a_log_loss_that_rests_on_a_floor_is_marked():
    soft = classifier(200)
    hard = dr.Outputs(probs=np.eye(len(soft.classes))[soft.predictions], classes=soft.classes)
    result = dr.compare({"soft": soft, "hard": hard})
    [note] = result.notes
    assert note.startswith("hard") and f"on {(soft.predictions != soft.labels).sum()} of" in note
    assert note[:30] in str(result) and note in result.to_html()
