"""Logs as they really come: with empty answers, missing rows, new ids and other meanings of a key."""

import json

import numpy as np
import pandas as pd
import pytest
from refusals import refused

import deadreckon as dr


def rows(count, seed=0):
    rng = np.random.default_rng(seed)
    chances = rng.uniform(0.6, 1, count)
    return [
        {"id": at, "prompt": f"Question {seed} {at}?", "answer": "yes", "judge": p, "correct": rng.random() < p}
        for at, p in enumerate(chances)
    ]


def without(key, log):
    return [{name: value for name, value in row.items() if name != key} for row in log]


def test_empty_answers_count_as_wrong():
    new = without("correct", rows(500, 1))
    new[:200] = [row | {"answer": None, "judge": None} for row in new[:200]]
    estimate = dr.audit(dr.answers.outputs(rows(500)), dr.answers.outputs(new)).headline
    assert estimate.value == pytest.approx(0.6 * 0.8, abs=0.04)
    assert dr.answers.outputs([{"answer": None, "gold": "4"}]).labels.tolist() == [0]


def test_diff_fails_on_lost_grades_though_the_texts_are_equal_or_absent():
    old = rows(400)
    new = [row | {"correct": row["correct"] and row["id"] % 2} for row in old]
    for versions in ((old, new), (without("answer", old), without("answer", new))):
        assert dr.diff(*map(dr.answers.outputs, versions)).gate == "fail"
    ungraded = dr.answers.outputs(without("correct", without("answer", old)))
    assert dr.diff(ungraded, ungraded).gate == "undecided"


def test_rows_that_the_new_version_dropped_hold_back_a_pass():
    old = dr.answers.outputs(rows(1000))
    assert [dr.diff(old, old.take(slice(dropped, None))).gate for dropped in (0, 2, 300)] == [
        "pass",
        "pass",
        "undecided",
    ]


def test_logs_with_new_ids_are_matched_by_question():
    old = rows(300)
    new = [row | {"id": f"reply-{row['id']}"} for row in old[::-1]]
    logs = {"old": dr.answers.outputs(old), "new": dr.answers.outputs(new)}
    assert dr.diff(*logs.values()).flipped == 0
    assert len(dr.combining.Logs.of(logs)) == 300


def test_label_beside_gold_is_refused_until_it_is_named(tmp_path):
    path = tmp_path / "log.jsonl"
    path.write_text(json.dumps({"answer": "negative", "gold": "negative", "label": 0}))
    with refused("ambiguous --ignore"):
        dr.read(path, task="answers")
    assert dr.read(path, task="answers", ignore=["label"]).labels.tolist() == [1]
    assert dr.read(path, task="answers", label="label").labels.tolist() == [0]
    assert dr.read(path, task="answers", label="absent").labels is None


def test_lists_as_pandas_writes_them(tmp_path):
    pd.DataFrame({"answer": ["York"], "gold": [["Eboracum, the old city", "York"]]}).to_csv(tmp_path / "log.csv")
    assert dr.read(tmp_path / "log.csv", task="answers").labels.tolist() == [1]


def test_a_confidence_from_one_to_ten_is_refused():
    with refused("ambiguous stated_confidence"):
        dr.answers.outputs({"answer": "a", "stated_confidence": value} for value in range(1, 11))
