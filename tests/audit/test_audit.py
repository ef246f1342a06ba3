import json
import re

import numpy as np
import pytest
from refusals import was_refused
from synthetic import classifier, regressor, unlabelled

import deadreckon as dr

REFERENCE, SAME, NOISY = classifier(800), classifier(600, seed=1), classifier(600, seed=1, noise=2)


@pytest.fixture
def files(tmp_path):
    for name, outputs in {"reference": REFERENCE, "same": unlabelled(SAME), "noisy": unlabelled(NOISY)}.items():
        dr.write(outputs, tmp_path / f"{name}.npz")
    return tmp_path


@pytest.mark.slow
def test_the_json_is_strict_and_the_same_everywhere(cli, files):
    run = cli("audit", files / "reference.npz", files / "noisy.npz", "--json", "--out", files / "out")
    printed = json.loads(run.out, parse_constant=pytest.fail)
    assert run.code == 0
    assert printed == json.loads((files / "out/report.json").read_text())
    assert printed == dr.audit(dr.read(files / "reference.npz"), dr.read(files / "noisy.npz")).to_dict()
    assert {"rows", "accuracy", "nll", "brier", "ece", "aurc", "augrc"} <= set(printed["reference"])
    assert (printed["format_version"], printed["verdict"]["level"], printed["shift"]["kind"]) == (
        1,
        "alarm",
        "covariate",
    )
    assert 0 < printed["estimate"]["methods"]["atc"] < 1


def test_the_summary_fits_one_screen_and_gates_a_build(cli, files):
    passed, failed = (
        cli("audit", files / "reference.npz", files / f"{name}.npz", "--fail-below", 0.8) for name in ("same", "noisy")
    )
    assert (passed.code, failed.code) == (0, 1)
    assert passed.out.startswith("OK") and failed.out.startswith("ALARM")
    assert len(failed.out.splitlines()) <= 24
    assert "cannot be seen without labels" in passed.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["same.npz", "noisy.npz"], r"missing same\.npz"),
        (["reference.npz", "absent.npz"], r"missing absent\.npz"),
        (["reference.npz", "--fail-below", "90"], r"bad_option 0\.9"),
        (["reference.npz", "--fail-above", "1"], "bad_option --fail-above"),
        (["reference.npz", "--labels", "sheet.csv"], "bad_option"),
        (["reference.npz", "--tolerance", "5"], r"bad_option 0\.05.*5"),
    ],
)
def test_bad_input_exits_2_with_one_message(cli, files, monkeypatch, arguments, message):
    monkeypatch.chdir(files)
    run = cli("audit", *arguments)
    assert (run.code, run.out, len(run.err.splitlines())) == (2, "", 1)
    assert was_refused(run, message), run.err


@pytest.mark.slow
def test_a_negligible_shift_in_many_rows_is_ok():
    reference, target = classifier(60_000, d=5), classifier(60_000, d=5, seed=1, offset=0.15)
    report = dr.audit(reference, unlabelled(target))
    assert (report.shift.detected, report.verdict.level) == (True, "ok")
    assert len(report.to_html()) < 400_000


@pytest.mark.slow
def test_a_small_drop_over_many_classes_is_one_verdict():
    options = {"k": 400, "d": 32, "gap": 5}
    report = dr.audit(classifier(3000, **options), unlabelled(classifier(3000, seed=1, noise=1.03, **options)))
    assert report.verdict.level != "alarm"
    assert len(report.to_html()) < 1_000_000
    assert "slow above" in report.estimate.skipped["cot"]


def test_the_tolerance_sets_what_counts_as_harm():
    assert dr.audit(REFERENCE, NOISY, tolerance=0.6).verdict.level == "ok"


def test_the_reference_alone():
    report = dr.audit(REFERENCE)
    assert (report.verdict.level, report.to_dict()["shift"]) == ("ok", None)
    assert "Reliability" in report.to_html()
    assert "confidence is off" in dr.audit(classifier(2000, temperature=6, gap=1.5)).verdict.headline
    assert "too few" in dr.audit(classifier(20)).verdict.headline


@pytest.mark.slow
def test_labels_are_shown_beside_the_estimate_and_overrule_it():
    swapped = SAME.replace(labels=(SAME.labels + 1) % 4)
    report = dr.audit(REFERENCE, swapped)
    assert report.estimate.headline == dr.audit(REFERENCE, unlabelled(SAME)).estimate.headline
    assert (report.verdict.level, report.headline) == ("alarm", report.measured["accuracy"])
    assert "contradict" in str(report)
    few = dr.audit(REFERENCE, swapped.replace(labels=np.where(np.arange(600) < 30, swapped.labels, -2)))
    many = dr.audit(REFERENCE, swapped.replace(labels=np.where(np.arange(600) < 240, swapped.labels, -2)))
    kind = dr.audit(REFERENCE, SAME.replace(labels=np.where(np.arange(600) < 240, SAME.labels, -2)))
    assert [found.verdict.level for found in (kind, few, many)] == ["ok", "caution", "alarm"]
    assert "may not be typical" in few.to_dict()["notes"][0]


def test_a_class_missing_from_the_reference_is_named():
    report = dr.audit(classifier(400, priors=[0.4, 0.3, 0.3, 0]), unlabelled(SAME))
    assert "no row of class 'c3'" in " ".join(report.to_dict()["notes"])


def test_one_score_column_is_the_same_as_two():
    sides = classifier(300, k=2), classifier(300, k=2, seed=1, priors=[0.8, 0.2])
    one, two = (dr.audit(*(o.replace(probs=o.probs[:, pick]) for o in sides)) for pick in (1, slice(None)))
    assert one.headline.value == pytest.approx(two.headline.value)
    assert one.reference["aurc"].value == pytest.approx(two.reference["aurc"].value)


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        lambda o: o.take(np.random.default_rng(0).permutation(len(o))),
        lambda o: o.replace(logits=o.logits + np.random.default_rng(0).normal(size=(len(o), 1)) * 9),
        lambda o: o.replace(logits=o.logits.astype("f4"), embeddings=o.embeddings.astype("f4")),
        lambda o: o.replace(logits=o.logits[:, ::-1], classes=o.classes[::-1], labels=o.label_names),
        lambda o: o.replace(classes=["z", "y", "x", "w"]),
    ],
    ids=["row order", "added constant", "float width", "class order", "class names"],
)
@pytest.mark.parametrize("target", [NOISY, classifier(600, seed=1, novel=0.25)], ids=["covariate", "novel"])
def test_what_must_not_matter(change, target):
    expected, found = dr.audit(REFERENCE, target), dr.audit(change(REFERENCE), change(target))
    assert (found.verdict.level, found.shift.kind) == (expected.verdict.level, expected.shift.kind)
    assert vars(found.estimate.headline) == pytest.approx(vars(expected.estimate.headline), abs=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("make", [classifier, regressor])
@pytest.mark.parametrize(("before", "after"), [(1, 1), (2, 300), (300, 1), (12, 12), (25, 60)])
def test_tiny_files_finish_with_a_wide_range(make, before, after):
    report = dr.audit(make(before), unlabelled(make(after, seed=1)))
    assert report.headline.high - report.headline.low > 0.1
    assert report.verdict.headline in report.to_html() and report.verdict.headline in str(report)


@pytest.mark.slow
@pytest.mark.parametrize("make", [classifier, regressor])
@pytest.mark.parametrize("side", [0, 1])
def test_inputs_on_one_side_only_are_skipped_by_name(make, side):
    sides = [make(200), unlabelled(make(200, seed=1))]
    sides[side] = sides[side].replace(embeddings=None, features=None, std=None)
    assert "embeddings or features in both files" in dr.audit(*sides).to_html()


@pytest.mark.slow
def test_constant_outputs_and_features_do_not_stop_the_report():
    rows = dr.Outputs(probs=[0.7] * 100, labels=[1] * 100, features=np.tile([1, np.nan], (100, 1)))
    report = dr.audit(rows, rows)
    assert report.verdict.level == "caution" and "one class" in report.verdict.headline
    assert "only one class occurs" in report.to_html()


@pytest.mark.slow
def test_the_page_is_self_contained_and_keeps_text_as_text(tmp_path):
    from PIL import Image

    Image.new("RGB", (300, 200), "red").save(tmp_path / "a.png")
    names = ["<script>alert(1)</script>", "[red]x", "$a^$", 'a"b\x1b[2J']
    target = classifier(300, seed=1, priors=[0.7, 0.1, 0.1, 0.1]).replace(
        classes=names, ids=["<img src=x>"] * 300, groups=["<b>"] * 300, paths=[str(tmp_path / "a.png")] * 300
    )
    assert "data:image/jpeg" not in dr.audit(REFERENCE.replace(classes=names), target).to_html()
    report = dr.audit(REFERENCE.replace(classes=names), target, show_rows=True)
    page = report.to_html()
    assert not re.search(r"<script|<img src=x|<b>|(src|href)=\"(?!data:|#)", page)
    assert "&lt;script&gt;" in page and "data:image/jpeg" in page
    assert "\x1b" not in str(report) and "<script>alert(1)" in str(report)
    assert "Garg" in page and "Jiang" not in page
    assert report._repr_html_().startswith("<iframe sandbox")


@pytest.mark.slow
def test_the_demo_estimates_its_own_accuracy(cli, tmp_path):
    run = cli("demo", "--out", tmp_path)
    estimated, true, confidence = map(float, re.findall(r"([\d.]+)%", run.out)[-3:])
    assert abs(estimated - true) < 8 < abs(confidence - true)
    assert (tmp_path / "report.html").stat().st_size < 1_000_000
