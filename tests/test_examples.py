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


@pytest.mark.slow
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.stem)
def test_the_tutorial_finds_what_it_says(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check = globals()[example.stem]
    check(run(example))
