import csv
import dataclasses
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from refusals import refused
from scipy.stats import binomtest
from synthetic import classifier, regressor, unlabelled

import deadreckon as dr
from deadreckon.sampling import hits_interval

NAMES = ["Café", "=1+1", 'a"b, c', "007"]
REFERENCE, TARGET = (classifier(700, seed=s, noise=n).replace(classes=NAMES) for s, n in ((0, 1), (1, 1.5)))
RIGHT = TARGET.predictions == TARGET.labels


@pytest.fixture(scope="module")
def report():
    return dr.audit(REFERENCE, unlabelled(TARGET))


@pytest.fixture
def sheet(report, tmp_path):
    """Write a sheet, let ``edit`` change its filled rows, save it as asked, and read it back."""

    def filled(edit=lambda rows: rows, target=TARGET, **dialect):
        report.plan_labels(budget=40).save(path := tmp_path / "sheet.csv")
        rows = rows_of(path)
        save(path, edit([row | {"label": TARGET.label_names[int(row["row"])]} for row in rows]), **dialect)
        return dr.Sample.read(path, REFERENCE, unlabelled(target))

    return filled


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def save(path, rows, **dialect):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)


def outcomes():
    rng, doubt = np.random.default_rng(0), -TARGET.probs.max(axis=1)
    wrong = (TARGET.predictions + 1) % 4
    yield "the true labels", TARGET.labels
    yield "errors where the model is surest", np.where(doubt < np.quantile(doubt, 0.25), wrong, TARGET.predictions)
    yield "errors anywhere", np.where(rng.random(700) < 0.4, wrong, TARGET.predictions)
    yield "rare errors", np.where(rng.random(700) < 0.03, wrong, TARGET.predictions)


@pytest.mark.slow
@pytest.mark.parametrize("labels", [pytest.param(labels, id=name) for name, labels in outcomes()])
@pytest.mark.parametrize("budget", [12, 50])
def test_the_interval_holds_whatever_the_labels_mean(report, labels, budget):
    truth, plans = (labels == TARGET.predictions).mean(), [report.plan_labels(budget=budget, rng=s) for s in range(150)]
    samples = [plan.complete(labels[plan.rows]) for plan in plans]
    assert np.mean([s.accuracy.low <= truth <= s.accuracy.high for s in samples]) >= 0.87
    assert np.mean([s.labels_alone for s in samples]) == pytest.approx(truth, abs=0.035)


def test_one_stratum_gives_wilsons_interval_a_little_widened():
    found = hits_interval(np.array([14]), np.array([20]), np.ones(1), np.ones(1), 0.9)
    wilson = binomtest(14, 20).proportion_ci(0.9, "wilson")
    assert wilson.low - 0.012 < found.low < wilson.low and wilson.high < found.high < wilson.high + 0.012


def test_twenty_right_answers_leave_a_wide_interval(report):
    plan = report.plan_labels(budget=20)
    assert plan.complete(TARGET.predictions[plan.rows]).accuracy.low < 0.88


def test_doubtful_rows_are_favoured_and_weighted_back(report):
    plan = report.plan_labels(budget=300)
    sample = plan.complete(TARGET.label_names[plan.rows])
    assert len(set(plan.rows)) == 300 and np.ptp(sample.weights) > 0
    assert sample.weights @ RIGHT[sample.rows] == pytest.approx(sample.labels_alone)


@pytest.mark.slow
def test_two_rounds_narrow_the_interval_and_a_census_is_exact(report):
    intervals = []
    for budget, seed in [*((120, seed) for seed in range(100)), (10_000, 0)]:
        plan = report.plan_labels(budget=40, rng=seed)
        first = plan.complete(TARGET.labels[plan.rows])
        more = dataclasses.replace(report, sample=first).plan_labels(budget=budget, rng=seed)
        assert not set(more.rows) & set(plan.rows)
        intervals.append(more.complete(TARGET.labels[more.rows]).accuracy)
    assert vars(intervals.pop()) == pytest.approx(dict.fromkeys(("value", "low", "high"), RIGHT.mean()))
    assert np.mean([i.low <= RIGHT.mean() <= i.high for i in intervals]) >= 0.86
    assert intervals[0].high - intervals[0].low < 0.6 * (first.accuracy.high - first.accuracy.low)


def test_the_labels_needed_reach_the_margin(report):
    plan = report.plan_labels(budget=report.labels_needed(margin=0.05))
    interval = plan.complete(TARGET.labels[plan.rows]).accuracy
    assert (interval.high - interval.low) / 2 == pytest.approx(0.05, rel=0.25)


def test_labels_that_contradict_the_estimate_win():
    same = unlabelled(classifier(700, seed=2).replace(classes=NAMES))
    plan = dr.audit(REFERENCE, same).plan_labels()
    sample = plan.complete((same.predictions[plan.rows] + np.arange(50) % 2) % 4)
    assert sample.contradicts and sample.accuracy.value == sample.labels_alone
    assert dr.audit(REFERENCE, same, sample=sample).verdict.level == "alarm"
    with refused("mismatch"):
        dr.audit(REFERENCE, TARGET, sample=sample)


def test_positions_follow_the_targets_own_class_order():
    target = TARGET.replace(logits=TARGET.logits[:, ::-1], classes=NAMES[::-1], labels=TARGET.label_names)
    plan = dr.audit(REFERENCE, unlabelled(target)).plan_labels(budget=700)
    assert plan.complete(target.labels[plan.rows]).labels_alone == pytest.approx(RIGHT.mean())


@pytest.mark.slow
def test_regression_intervals_hold(tmp_path):
    reference, target = regressor(500), regressor(600, seed=1, offset=0.7)
    report, truth = dr.audit(reference, unlabelled(target)), np.abs(target.labels - target.predictions).mean()
    plans = [report.plan_labels(budget=40, rng=seed) for seed in range(200)]
    samples = [plan.complete(target.labels[plan.rows]) for plan in plans]
    assert np.mean([s.mae.low <= truth <= s.mae.high for s in samples]) >= 0.86
    plans[0].save(path := tmp_path / "sheet.csv")
    rows = [{"key": r["key"], "label": f"{target.labels[int(r['row'])]:.6f}".replace(".", ",")} for r in rows_of(path)]
    save(path, rows, delimiter=";")
    assert dr.Sample.read(path, reference, target).labels_alone == pytest.approx(samples[0].labels_alone, abs=1e-5)


def test_a_sheet_survives_sorting_and_another_spreadsheets_habits(report, sheet):
    plan = report.plan_labels(budget=40)
    expected = plan.complete(TARGET.labels[plan.rows]).labels_alone

    def untidy(rows):
        rows = sorted([*rows, rows[0]], key=lambda row: row["label"])
        return [{"Notes": "", " LABEL": f" {row['label'].upper()} ", "Key": row["key"]} for row in rows]

    assert sheet().labels_alone == pytest.approx(expected)
    assert sheet(untidy, delimiter=";").labels_alone == pytest.approx(expected)


def test_a_partly_filled_sheet_gives_a_wider_interval(sheet):
    full, half = sheet().accuracy, sheet(lambda rows: [*rows[:20], *(row | {"label": ""} for row in rows[20:])])
    assert len(half.rows) == 20 and half.accuracy.high - half.accuracy.low > full.high - full.low
    lone = sheet(lambda rows: rows[:1]).accuracy
    assert lone.high - lone.low > 0.75


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda rows: [rows[0] | {"label": "Cafee"}, *rows[1:]], "bad_value 'Café'"),
        (lambda rows: [row | {"label": ""} for row in rows], "missing"),
        (lambda rows: [*rows, rows[0] | {"label": "new class"}], "bad_value"),
        (lambda rows: [row | {"row": other["row"]} for row, other in zip(rows, rows[::-1], strict=True)], "mismatch"),
        (lambda rows: [*rows, rows[0] | {"key": ""}], "bad_value"),
        (lambda rows: [{"row": row["row"], "label": row["label"]} for row in rows], "missing 'key'"),
    ],
)
def test_a_damaged_sheet_is_refused_with_the_cause(sheet, edit, message):
    with refused(message):
        sheet(edit)


def test_a_sheet_for_another_file_is_refused(sheet):
    with refused("mismatch"):
        sheet(target=TARGET.take(slice(None, None, -1)))


@pytest.mark.slow
def test_the_commands_go_through_excel_twice(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dr.write(REFERENCE, "r.npz")
    dr.write(unlabelled(TARGET).replace(ids=[f"=A{i}" for i in range(700)]), "t.npz")

    def fill(path):
        book = openpyxl.load_workbook(path)
        for row, name, label, _ in book.active.iter_rows(min_row=2):
            assert (name.value, name.data_type) == (f"=A{row.value}", "s")
            label.value, label.data_type = label.value or TARGET.label_names[row.value], "s"
        book.save(path)

    assert cli("label", "r.npz", "t.npz", "--budget", 30, "--out", "1.xlsx").code == 0
    fill("1.xlsx")
    assert "may hold someone's labels" in cli("label", "r.npz", "t.npz", "--out", "1.xlsx").err
    assert cli("label", "r.npz", "t.npz", "--labels", "1.xlsx", "--budget", 20, "--out", "2.xlsx").code == 0
    fill("2.xlsx")
    run = cli("audit", "r.npz", "t.npz", "--labels", "2.xlsx", "--out", "report")
    assert "50 drawn labels" in run.out and "Labels needed" in Path("report/report.html").read_text()


def test_a_sheet_of_the_first_format_still_reads():
    target = dr.Outputs(probs=np.linspace(0.02, 0.97, 60), classes=["ham", "spam"])
    sample = dr.Sample.read(Path(__file__).parents[1] / "fixtures/sheet-1.csv", target, target)
    assert len(sample.rows) == 20
    assert sample.weights @ (sample.outputs.labels == 1) == pytest.approx(1)
