"""Each tutorial runs, and finds what its text says."""

import pytest
from manual import EXAMPLES
from pictures import run


def fraud(names):
    assert (names["report"].verdict.level, names["report"].shift.kind) == ("alarm", "label")
    for interval in (names["report"].headline, names["sample"].headline):
        assert interval.low <= names["true_precision"] <= interval.high


def images(names):
    assert names["report"].shift.detected and names["adapted"].gain.value > 0


def texts(names):
    assert [result.perturbation for result in names["stressed"].breaking_points] == ["typos"]


def regression(names):
    assert names["report"].verdict.level == "alarm" and names["covered"].mean() > 0.87


def language_model(names):
    assert names["report"].headline.low <= names["new"].labels.mean() <= names["report"].headline.high


def search(names):
    assert names["answers"] == ["delivery", "declined"]


def forecasts(names):
    assert names["report"].verdict.level == "ok"
    assert names["coverage"]["online"] == pytest.approx(0.9, abs=0.02) and names["coverage"]["fixed"] < 0.86


def multilabel(names):
    assert names["report"].headline.low <= names["true_f1"]
    assert names["sample"].headline.low <= names["true_f1"] <= names["sample"].headline.high
    assert names["sets"][names["true_tags"] == 1].mean() > 0.87


def masks(names):
    assert names["sample"].headline.low <= names["true_dice"] <= names["sample"].headline.high
    assert names["sets"][names["new_masks"]].mean() > 0.87


def anomalies(names):
    assert names["report"].verdict.level == "alarm" and names["flags"].flagged[names["is_fault"]].mean() > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.stem)
def test_the_tutorial_finds_what_it_says(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check = globals()[example.stem]
    check(run(example))
