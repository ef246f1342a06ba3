import json
from pathlib import Path

import numpy as np
import pytest
from refusals import refused
from shortcut_data import planted, worst_group

import deadreckon as dr

TRAIN, REFERENCE, TEST = planted()


@pytest.mark.slow
def test_the_whole_job_without_group_labels(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, outputs in {"train": TRAIN, "reference": REFERENCE, "test": TEST}.items():
        dr.write(outputs.replace(groups=None), f"{name}.npz")
    found = json.loads(cli("explain", "reference.npz", "--train", "train.npz", "--json").out)["shortcuts"]
    against = REFERENCE.groups.astype(int) != REFERENCE.labels
    assert found[0]["share_against"] == pytest.approx(against.mean(), abs=0.005)

    unasked = cli("repair", "reference.npz", "--out", "fixed")
    assert unasked.code == 2 and "--shortcut" in unasked.err and not Path("fixed").exists()
    assert cli("repair", "reference.npz", "--shortcut", 2).code == 2
    run = cli("repair", "reference.npz", "--train", "train.npz", "--shortcut", 1, "--out", "fixed", "--json")
    assert cli("adapt", "fixed/repaired.adapter", "test.npz", "--out", "new.npz").code == 0
    truth, promised = worst_group(dr.read("new.npz").replace(groups=TEST.groups)), json.loads(run.out)["worst_after"]
    assert truth > 0.8 and promised["after"]["value"] == pytest.approx(truth, abs=0.1)


def test_findings_are_named_by_words_and_columns_which_stay_text():
    site = REFERENCE.groups.astype(int)
    texts = [
        f"<script>{('phone', 'pizza')[s]} {('bad', 'good')[y]}" for s, y in zip(site, REFERENCE.labels, strict=True)
    ]
    reference = REFERENCE.replace(groups=None, texts=texts, features=site[:, None], feature_names=["site"])
    result = dr.explain(reference)
    names = {frozenset(value.names) for value in result.record.shortcuts[0].values}
    assert names == {frozenset({"site = 0", "“phone”"}), frozenset({"site = 1", "“pizza”"})}
    assert "<script>" not in result.to_html() and "&lt;script&gt;pizza" in result.to_html()


@pytest.mark.slow
def test_concepts_shift_only_when_the_target_does():
    def shifted(target):
        return [concept for concept in dr.explain(REFERENCE, target=target).record.concepts.found if concept.shifted]

    assert not shifted(TRAIN.replace(labels=None))
    assert shifted(TRAIN.take(TRAIN.groups == "0").replace(labels=None))


def test_a_repair_is_judged_on_rows_that_it_did_not_see():
    rng = np.random.default_rng(0)
    labels, points = rng.integers(2, size=200), rng.normal(size=(200, 150))
    noise = dr.Outputs(logits=points[:, 0], embeddings=points, labels=labels, groups=rng.integers(2, size=200))
    adapter = dr.repair(noise)
    assert np.mean(adapter.apply(noise).predictions == labels) > 0.8
    assert adapter.report.record.original_mix.after.value < 0.62


def test_a_saved_repair_predicts_alike_and_holds_no_report(tmp_path):
    adapter = dr.repair(REFERENCE, method="generative")
    adapter.save(tmp_path / "a.adapter")
    loaded = dr.adaptation.Adapter.load(tmp_path / "a.adapter")
    np.testing.assert_array_equal(loaded.predict(TEST), adapter.predict(TEST))
    assert loaded.report is None and loaded.apply(TEST).adapted_by == adapter.apply(TEST).adapted_by


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: dr.explain(REFERENCE.replace(embeddings=None)), "missing"),
        (lambda: dr.explain(REFERENCE.replace(labels=None)), "missing"),
        (lambda: dr.explain(REFERENCE.take(slice(50))), "too_few 100"),
        (lambda: dr.explain(dr.Outputs(predictions=[0.5, 1.5], labels=[0.4, 1.7])), "unsupported"),
        (lambda: dr.repair(REFERENCE, train=TRAIN.replace(groups=None)), "missing"),
        (lambda: dr.repair(REFERENCE, train=REFERENCE), "mismatch"),
        (lambda: dr.repair(REFERENCE.replace(groups=np.arange(700))), "too_large"),
        (lambda: dr.repair(REFERENCE.take(REFERENCE.labels == 0)), "too_few"),
        (lambda: dr.repair(REFERENCE, shortcut=1), "bad_option"),
        (lambda: dr.repair(REFERENCE, method="magic"), "bad_option"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with refused(cause):
        call()


@pytest.mark.slow
def test_an_attribute_that_is_just_the_prediction_is_marked_as_such():
    mirrored = REFERENCE.replace(probs=np.eye(2)[REFERENCE.groups.astype(int)], predictions=None, groups=None)
    found = dr.explain(mirrored)
    assert found.record.shortcuts[0].mirrors_decision
    assert dr.repair(mirrored, shortcut=found.shortcuts[0]).report.record.mirrors_decision
    assert not dr.repair(REFERENCE).report.record.mirrors_decision
