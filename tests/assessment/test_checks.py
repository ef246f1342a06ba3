"""A broken column is named, comes first, and is never ok. Columns that only name or count a row are no shift."""

import numpy as np
import pytest
from events import events
from synthetic import classifier, unlabelled

import deadreckon as dr
from deadreckon.assessment import Assessor, Objective

REFERENCE = events(2000, decisions=True)
ASSESSOR = Assessor(REFERENCE, Objective.of(REFERENCE))
ROWS = 1500
SOME = np.arange(ROWS) % 2 == 0


def failed(target, assessor=ASSESSOR):
    assessment = assessor.assess(target, details=False)
    assert assessment.level != "ok" or not assessment.checks
    return [(check.column, check.problem) for check in assessment.checks]


@pytest.mark.slow
@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize(
    ("column", "change", "problem"),
    [
        ("spend", None, "missing"),
        ("spend", lambda x: 0 * x, "constant"),
        ("spend", lambda x: np.where(SOME, -1, x), "constant"),
        ("channel", lambda x: np.full(ROWS, "web"), "constant"),
        ("age", lambda x: np.where(SOME, np.nan, x), "empty"),
        ("spend", lambda x: 100 * x, "rescaled"),
        ("age", lambda x: 1.609 * x, "rescaled"),
        ("age", lambda x: np.where(np.arange(ROWS) < 100, 999, x), "out_of_range"),
        ("spend", lambda x: np.char.add("$", x.astype(str)), "retyped"),
        ("age", np.round, "retyped"),
        ("channel", lambda x: np.unique(x, return_inverse=True)[1], "retyped"),
        ("channel", lambda x: np.where(SOME, "app", x), "new_categories"),
    ],
)
def test_a_broken_column(column, change, problem, labelled):
    def broken(x):
        values = x.pop(column)
        return x if change is None else x | {column: change(values)}

    target = events(ROWS, seed=1, decisions=True, broken=broken)
    assert failed(target if labelled else unlabelled(target)) == [(column, problem)]


@pytest.mark.slow
def test_the_report_leads_with_the_check():
    report = dr.audit(REFERENCE, events(ROWS, seed=1, broken=lambda x: x | {"spend": 0 * x["spend"]}))
    assert "spend" in report.verdict.headline and report.to_dict()["checks"][0]["column"] == "spend"
    page = report.to_html()
    assert page.index("Precision") < page.index("Failed data checks") < page.index("What changed")


def test_duplicates():
    target = events(ROWS, seed=1)
    assert failed(target.take(np.arange(2000) % ROWS)) == [("rows", "duplicates")]


@pytest.mark.slow
def test_sound_data_pass_every_check():
    shares = (0.01, 0.05, 0.3)
    assert not any(failed(events(size, seed=size, share=share)) for size in (15, 100, 700) for share in shares)


def test_a_stuck_score_is_scored_as_a_guess():
    reference, target = classifier(600, k=2), classifier(600, k=2, seed=1)
    report = dr.audit(reference, unlabelled(target).replace(probs=np.zeros(600)))
    assert report.verdict.level == "alarm" and report.to_dict()["checks"][0]["problem"] == "stuck_score"
    assert report.headline.low <= np.mean(target.labels == 0) <= report.headline.high < 0.7


def test_counters_ids_and_file_names_are_left_out():
    def with_bookkeeping(seed, start, name):
        extra = {
            "n": start + np.arange(ROWS),
            "file": [name] * ROWS,
            "order_id": np.arange(ROWS) * 7919 % 10007 + start,
        }
        return events(ROWS, seed=seed, broken=lambda x: x | extra)

    report = dr.audit(with_bookkeeping(0, 0, "old"), unlabelled(with_bookkeeping(1, 20_000, "new")))
    assert (report.verdict.level, report.shift.detected) == ("ok", False)
    assert report.shift._evidence.left_out == {"n": "counter", "order_id": "id", "file": "file"}


@pytest.mark.slow
def test_a_new_category_is_not_a_new_class():
    target = events(ROWS, seed=1, broken=lambda x: x | {"channel": np.where(np.arange(ROWS) % 4, x["channel"], "app")})
    report = dr.audit(REFERENCE, unlabelled(target))
    assert (report.verdict.level, report.shift.kind) == ("caution", "covariate")


@pytest.mark.slow
def test_a_text_column_of_many_levels_is_no_shift():
    def rows(seed):
        rng = np.random.default_rng(seed)
        odds = 2 * rng.normal(size=500)
        city = np.char.add("city", rng.integers(50, size=500).astype(str))
        return dr.Outputs(logits=odds, labels=1 * (odds + rng.logistic(size=500) > 0), features={"city": city})

    assert sum(dr.shift.diagnose(rows(2 * seed), rows(2 * seed + 1)).detected for seed in range(20)) <= 2


@pytest.mark.slow
@pytest.mark.parametrize("field", ["features", "embeddings"])
def test_rounding_and_flat_inputs_are_no_shift(field):
    def rows(seed, dtype):
        rng = np.random.default_rng(seed)
        odds = 2 * rng.normal(size=400)
        inputs = rng.choice([0.1, 0.2, 0.35, 0.7], (400, 1)) if field == "features" else np.full((400, 8), 0.3)
        return dr.Outputs(logits=odds, labels=1 * (odds + rng.logistic(size=400) > 0), **{field: inputs.astype(dtype)})

    pairs = [(rows(2 * seed, np.float64), rows(2 * seed + 1, np.float32)) for seed in range(20)]
    assert sum(dr.shift.diagnose(*pair).detected for pair in pairs) <= 2
