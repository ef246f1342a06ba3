import csv
import json

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import deadreckon as dr
from deadreckon.estimation import AnswerConfidence


def log(count, seed, *, skill=1.5, topic="cat", graded=True):
    """The chance of being right is expit(x), and the judge sees x. Right answers are long, which means nothing."""
    rng = np.random.default_rng(seed)
    x = rng.normal(skill, 2, count)
    right = rng.random(count) < expit(x)
    rows = [
        {
            "id": f"{seed}-{at}",
            "prompt": f"Which {topic} is secret{seed}x{at}?",
            "answer": "<b>private</b>" + " word" * int(3 * right[at] + rng.integers(3)),
            "judge": x[at],
            "stated_confidence": rng.random(),
            "group": "ab"[at % 2],
        }
        for at in range(count)
    ]
    return [row | {"correct": bool(label)} for row, label in zip(rows, right, strict=True)] if graded else rows, right


def outputs(*arguments, **options):
    return dr.answers.outputs(log(*arguments, **options)[0])


def saved(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture(scope="module")
def reference():
    return outputs(600, 0)


def test_the_combination_is_a_logistic_regression_without_length(reference):
    model = AnswerConfidence(signals=["judge"]).fit(reference)
    x = reference.features[:, [reference.feature_names.index("judge")]]
    x = (x - x.mean()) / x.std()
    oracle = LogisticRegression(C=2, tol=1e-8).fit(x, reference.labels).predict_proba(x)[:, 1]
    assert model.predict(reference) == pytest.approx(oracle, abs=1e-3)
    assert "answer_words" not in AnswerConfidence().fit(reference).names_


def test_only_a_judge_may_count_backwards():
    rows = [{"stated_confidence": at % 2, "judge": at % 2, "correct": 1 - at % 2} for at in range(40)]
    assert AnswerConfidence().fit(dr.answers.outputs(rows)).names_ == ("judge",)


def test_a_fall_in_accuracy_is_not_mistaken_for_a_surer_detector(reference):
    rows, right = log(400, 1, skill=-2.5, topic="dog", graded=False)
    report = dr.audit(reference, dr.answers.outputs(rows))
    assert report.verdict.level == "alarm"
    assert report.headline.value == pytest.approx(right.mean(), abs=0.05)
    document = report.to_dict()
    assert (document["prompts_changed"], document["signals"][0]["name"], document["checks"]) == (True, "judge", [])
    assert set(document["estimate"]["groups"]["group"]) == {"a", "b"}
    assert "private" not in json.dumps(document) and "secret" not in json.dumps(document)


def test_a_target_without_the_signal_gets_a_wide_range(reference):
    rows = [row | {"judge": None} for row in log(200, 1, graded=False)[0]]
    report = dr.audit(reference, dr.answers.outputs(rows))
    assert report.headline.high - report.headline.low > 0.4
    assert report.verdict.level != "ok"


def test_the_page_marks_weak_tokens_and_unsupported_sentences_as_text(reference):
    rows = log(60, 1, graded=False)[0]
    rows[7] |= {"judge": -30, "context": "It is red.", "answer": "It is red. <i>Cats</i> fly."}
    rows[7] |= {"tokens": [" It", " is", " red", ". <i>Cats</i> fly."], "token_logprobs": [0, 0, -3, 0]}
    page = dr.audit(reference, dr.answers.outputs(rows), show_rows=True).to_html()
    assert '<span class="weak "> red</span>' in page
    assert '<span class=" unsupported">&lt;i&gt;Cats&lt;/i&gt; fly.</span>' in page


def test_labels_correct_a_judge_that_has_turned(reference):
    rows, right = log(500, 2, skill=2.5, graded=False)
    report = dr.audit(reference, dr.answers.outputs(rows))
    plans = [report.plan_labels(budget=60, rng=seed) for seed in range(40)]
    found = [plan.complete(~right[plan.rows]).headline for plan in plans]
    assert np.mean([figure.low <= 1 - right.mean() <= figure.high for figure in found]) >= 0.85
    assert np.mean([figure.value for figure in found]) == pytest.approx(1 - right.mean(), abs=0.03)


@pytest.mark.slow
def test_the_guard_holds_its_risk():
    new = outputs(1500, 99)
    chance = expit(new.features[:, new.feature_names.index("judge")])
    risks, accepted = [], []
    for seed in range(15):
        rows = [{key: row[key] for key in ("judge", "stated_confidence", "correct")} for row in log(600, seed)[0]]
        decisions = dr.Guard.fit(dr.answers.outputs(rows), max_risk=0.1).apply(new)
        accepted.append(decisions.accepted.mean())
        risks.append((1 - chance)[decisions.accepted].sum() / max(decisions.accepted.sum(), 1))
    assert np.mean(np.array(risks) > 0.1) <= 0.1
    assert np.mean(accepted) > 0.3


def test_a_guard_defers_a_row_without_its_signal_and_drops_unsupported_sentences(tmp_path):
    rows = [
        row
        | {"context": f"It is red {at}.", "answer": "It is red. Cats fly." if row["judge"] < 0 else "It is red. It is."}
        for at, row in enumerate(log(300, 0)[0])
    ]
    rows = [row | {"correct": None, "sentence_correct": [1, row["judge"] >= 0]} for row in rows]
    dr.Guard.fit(dr.answers.outputs(rows)).save(tmp_path / "guard")
    guard = dr.Guard.load(tmp_path / "guard")
    good, bad = (next(row for row in rows if row["sentence_correct"][1] == true) for true in (True, False))
    decisions = guard.apply(dr.answers.outputs([good, bad, good | {"judge": None}]))
    assert decisions.accepted.tolist() == [True, False, False]
    assert decisions.supported[:2].tolist() == ["It is red. It is.", "It is red."]
    assert guard.to_dict()["promises"]["factuality"]["basis"] == "guaranteed"
    assert b"secret" not in (tmp_path / "guard").read_bytes()


@pytest.mark.slow
def test_from_a_sheet_to_a_guard(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows, right = log(300, 1, skill=0, topic="dog", graded=False)
    files = saved(tmp_path / "reference.jsonl", log(600, 0)[0]), saved(tmp_path / "new.jsonl", rows)
    assert "right or wrong" in cli("label", *files, "--out", "sheet.csv").err
    with (tmp_path / "sheet.csv").open(encoding="utf-8-sig") as file:
        sheet = list(csv.DictReader(file))
    assert list(sheet[0]) == ["row", "id", "prompt", "answer", "label", "key"]
    with (tmp_path / "sheet.csv").open("w") as file:
        writer = csv.DictWriter(file, list(sheet[0]))
        writer.writeheader()
        writer.writerows(row | {"label": "Right" if right[int(row["row"])] else "0"} for row in sheet)
    sample = json.loads(cli("audit", *files, "--labels", "sheet.csv", "--json").out)["sample"]["accuracy"]
    assert sample["low"] <= right.mean() <= sample["high"]
    fit = ["guard", "fit", files[0], "--target", files[1], "--labels", "sheet.csv", "--max-risk", 0.2]
    assert cli(*fit, "--out", "guard").code == 0
    saved(files[1], log(300, 1, skill=0, topic="dog")[0])
    tally = json.loads(cli("guard", "apply", "guard", files[1], "--out", "decisions.csv", "--json").out)
    assert tally["accepted"] > 30 and tally["measured"]["risk"]["value"] <= 0.2


def test_the_monitor_finds_the_week_and_keeps_no_text(tmp_path, cli):
    weeks = [log(150, 1, graded=False)[0], log(150, 2, skill=-2.5, graded=False)[0]]
    rows = [row | {"time": f"2024-01-{1 + 7 * week:02}T10:00"} for week in (0, 1) for row in weeks[week]]
    files = saved(tmp_path / "reference.jsonl", log(300, 0)[0]), saved(tmp_path / "new.jsonl", rows)
    runs = [cli("monitor", *files, "--every", "week", "--state", tmp_path / "state", "--json") for _ in range(2)]
    for run in runs:
        assert [window["verdict"]["level"] == "alarm" for window in json.loads(run.out)["windows"]] == [False, True]
    assert b"secret" not in (tmp_path / "state").read_bytes()


def test_files_that_number_their_rows_alike_lose_none(tmp_path):
    for name in ("maths", "law"):
        saved(tmp_path / f"{name}.jsonl", [{"id": at, "prompt": f"{name} {at}?", "answer": "A"} for at in range(3)])
    assert len(dr.read(tmp_path)) == 6
