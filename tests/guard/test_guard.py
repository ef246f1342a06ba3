import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from refusals import refused
from synthetic import classifier, regressor, unlabelled

import deadreckon as dr

FIXTURES = Path(__file__).parents[1] / "fixtures" / "guard"
REFERENCE = classifier(1200, temperature=2)
TARGETS = {
    "reference": classifier(1200, seed=1, temperature=2),
    "priors": classifier(1200, seed=1, temperature=2, priors=[0.8, 0.1, 0.05, 0.05]),
    "softened": classifier(1200, seed=1, temperature=2, noise=1.8),
    "novelty": classifier(1200, seed=1, temperature=2, novel=0.2),
}
FIELDS = ("predictions", "probs", "sets", "novelty", "accepted", "reasons", "low", "high")


@pytest.fixture(scope="module")
def guards():
    return {name: dr.Guard.fit(REFERENCE, unlabelled(target), max_risk=0.1) for name, target in TARGETS.items()}


def coverage(decisions, labels):
    return decisions.sets[labels >= 0, labels[labels >= 0]].mean()


def assert_same(a, b, rows=slice(None)):
    for name in FIELDS:
        if getattr(a, name) is not None:
            np.testing.assert_array_equal(getattr(a, name), getattr(b, name)[rows], err_msg=name)


@pytest.mark.parametrize("name", TARGETS)
def test_the_remedy_follows_the_shift_and_keeps_the_promises(guards, name):
    guard, target = guards[name], TARGETS[name]
    decisions, told = guard.apply(target), guard.to_dict()
    assert told["remedy"]["name"] == name
    assert {p["basis"] for p in told["promises"].values()} == {"guaranteed" if name == "reference" else "estimated"}
    if name != "softened":  # That one is only as good as the estimate of the accuracy, and is tested below.
        assert coverage(decisions, target.labels) > 0.87
        assert (decisions.predictions != target.labels)[decisions.accepted].mean() <= 0.11
    assert decisions.sets[np.arange(len(target)), decisions.predictions].all()
    assert ((decisions.reasons == "") == decisions.accepted).all()
    gain = (decisions.predictions == target.labels).mean() - (target.predictions == target.labels).mean()
    assert gain > 0.02 if name == "priors" else gain == 0


@pytest.mark.slow
def test_softening_regains_coverage_and_a_sample_the_rest(guards):
    target, guard = TARGETS["softened"], guards["softened"]
    decisions = guard.apply(target)
    assert decisions.probs.max(axis=1).mean() == pytest.approx(guard.to_dict()["accuracy"]["value"], abs=0.005)
    assert coverage(decisions, target.labels) > coverage(guards["reference"].apply(target), target.labels) + 0.05
    report, covered = dr.audit(REFERENCE, unlabelled(target)), []
    for seed in range(6):
        plan = report.plan_labels(budget=150, rng=seed)
        sample = plan.complete(target.labels[plan.rows])
        checked = dr.Guard.fit(REFERENCE, unlabelled(target), sample=sample).apply(target)
        covered.append(coverage(checked, target.labels))
        assert (checked.predictions != target.labels)[checked.accepted].sum() <= 0.08 * checked.accepted.sum()
    assert 0.885 < np.mean(covered) < 0.94


def test_novel_rows_are_deferred_as_such(guards):
    decisions, strange = guards["novelty"].apply(TARGETS["novelty"]), TARGETS["novelty"].labels < 0
    assert (decisions.reasons[strange] == "novel").mean() > 0.95
    assert (decisions.reasons[~strange] == "novel").mean() < 0.15
    assert decisions.accepted[~strange].mean() > 0.4


@pytest.mark.slow
def test_both_guarantees_hold_over_many_references():
    new = classifier(10_000, seed=999, temperature=2, gap=2.2).replace(embeddings=None)
    covered, broken, accepted = [], [], []
    for seed in range(60):
        reference = classifier(500, seed=seed, temperature=2, gap=2.2).replace(embeddings=None)
        decisions = dr.Guard.fit(reference, coverage=0.95, max_risk=0.1, rng=seed).apply(new)
        covered.append(coverage(decisions, new.labels))
        broken.append((decisions.predictions != new.labels)[decisions.accepted].sum() > 0.1 * decisions.accepted.sum())
        accepted.append(decisions.accepted.mean())
    assert 0.946 < np.mean(covered) < 0.957
    assert np.mean(broken) <= 0.1
    assert np.mean(accepted) > 0.5


@pytest.mark.slow
def test_labels_reveal_a_change_that_the_inputs_hide():
    target = TARGETS["reference"]
    labels = np.where(np.random.default_rng(0).random(len(target)) < 0.3, (target.labels + 1) % 4, target.labels)
    report, covered = dr.audit(REFERENCE, unlabelled(target)), []
    for seed in range(5):
        plan = report.plan_labels(budget=150, rng=seed)
        guard = dr.Guard.fit(REFERENCE, unlabelled(target), sample=plan.complete(labels[plan.rows]))
        assert guard.to_dict()["remedy"]["name"] == "sample"
        assert guard.to_dict()["promises"]["risk"]["basis"] == "estimated"
        covered.append(coverage(guard.apply(target), labels))
        assert guard.apply(target).accepted.mean() < 0.05
    assert 0.87 < np.mean(covered) < 0.95


def test_a_sample_that_agrees_keeps_the_guarantee_and_must_match_its_target():
    target = TARGETS["reference"]
    plan = dr.audit(REFERENCE, unlabelled(target)).plan_labels(budget=100)
    sample = plan.complete(target.labels[plan.rows])
    assert dr.Guard.fit(REFERENCE, target, sample=sample).to_dict()["promises"]["coverage"]["basis"] == "guaranteed"
    with refused("mismatch"):
        dr.Guard.fit(REFERENCE, TARGETS["priors"], sample=sample)
    with refused("missing"):
        dr.Guard.fit(REFERENCE, sample=sample)


def test_target_labels_are_never_read(guards):
    target = TARGETS["softened"]
    assert_same(dr.Guard.fit(REFERENCE, target, max_risk=0.1).apply(target), guards["softened"].apply(target))


@pytest.mark.parametrize("name", TARGETS)
def test_batches_threads_and_saving_change_nothing(guards, name, tmp_path):
    guard, target = guards[name], TARGETS[name]
    target = target.replace(logits=target.logits.astype("f4"), embeddings=np.asfortranarray(target.embeddings, "f4"))
    whole = guard.apply(target)
    guard.save(tmp_path / "g")
    loaded = dr.Guard.load(tmp_path / "g")
    assert loaded.to_dict() == guard.to_dict()
    parts = [*([row] for row in range(30)), slice(7, 300), slice(None, None, -1)]
    with ThreadPoolExecutor(4) as pool:
        for rows, decisions in zip(parts, pool.map(lambda rows: loaded.apply(target.take(rows)), parts), strict=True):
            assert_same(decisions, whole, rows)


def test_regression_intervals_follow_the_spread_and_ignore_the_batch():
    target = regressor(1500, seed=1, offset=1.0)
    decisions = (guard := dr.Guard.fit(regressor(), unlabelled(target))).apply(target)
    assert 0.88 < ((decisions.low <= target.labels) & (target.labels <= decisions.high)).mean() < 0.97
    assert np.corrcoef(decisions.high - decisions.low, target.std)[0, 1] > 0.99
    assert guard.to_dict()["promises"]["coverage"]["basis"] == "estimated"
    for row in range(20):
        assert_same(guard.apply(target.take([row])), decisions, [row])


@pytest.mark.slow
def test_a_sample_resizes_regression_intervals():
    target = regressor(1000, seed=1)
    labels = target.predictions + 3 * (target.labels - target.predictions)
    plan = dr.audit(regressor(), unlabelled(target)).plan_labels(budget=150)
    decisions = dr.Guard.fit(regressor(), target, sample=plan.complete(labels[plan.rows])).apply(target)
    assert 0.85 < ((decisions.low <= labels) & (labels <= decisions.high)).mean() < 0.97


def test_members_sharpen_the_deferral():
    def ensemble(seed):
        rows = classifier(3000, seed=seed, gap=3)
        members = rows.logits + 3 * np.random.default_rng(seed).normal(size=(6, *rows.logits.shape))
        return rows.replace(logits=members[0], member_logits=members, embeddings=None)

    reference, new = ensemble(0), ensemble(1)
    guard, alone = (
        dr.Guard.fit(reference, max_risk=0.02),
        dr.Guard.fit(reference.replace(member_logits=None), max_risk=0.02),
    )
    assert guard.apply(new).accepted.mean() > alone.apply(new).accepted.mean() + 0.05
    with refused("mismatch 3"):
        guard.apply(new.replace(member_logits=new.member_logits[:3]))


@pytest.mark.parametrize("rows", [1, 5])
def test_a_tiny_reference_promises_nothing_it_cannot_keep(rows):
    guard = dr.Guard.fit(classifier(rows), unlabelled(classifier(rows, seed=1)))
    decisions = guard.apply(classifier(10, seed=2))
    assert decisions.sets.all()
    assert set(decisions.reasons) == {"no_threshold"}
    assert "needs 9" in " ".join(guard.to_dict()["notes"])
    assert np.isinf(dr.Guard.fit(regressor(rows)).apply(regressor(3)).high).all()


def test_other_outputs_are_refused_and_reordered_classes_are_not(guards):
    guard, target = guards["reference"], TARGETS["reference"]
    for bad, message in (
        (classifier(5, k=3), "mismatch"),
        (classifier(5, d=8), "mismatch 8"),
        (target.replace(embeddings=None), "missing"),
        (regressor(5), "mismatch"),
        (target.logits, "bad_value"),
    ):
        with refused(message):
            guard.apply(bad)
    turned = dr.Outputs(logits=target.logits[:, ::-1], classes=target.classes[::-1], embeddings=target.embeddings)
    assert_same(guard.apply(turned), guard.apply(target))


def test_damaged_foreign_and_newer_files_are_refused(tmp_path):
    data, path = (FIXTURES / "priors-1.guard").read_bytes(), tmp_path / "g"
    for content, message in (
        (data[:-10], "bad_file"),
        (data[:-1] + bytes([data[-1] ^ 1]), "bad_file"),
        (safetensors.numpy.save({"x": np.zeros(1)}), "bad_file"),
        (data.replace(b'"version":"1"', b'"version":"9"'), "bad_file"),
    ):
        path.write_bytes(content)
        with refused(message):
            dr.Guard.load(path)


@pytest.mark.parametrize("name", ["priors", "novelty", "widened"])
def test_guards_of_format_1_decide_as_they_did(name):
    case = json.loads((FIXTURES / "answers.json").read_text())[name]
    guard = dr.Guard.load(FIXTURES / f"{name}-1.guard")
    decisions = guard.apply(dr.Outputs(**case["rows"]))
    assert guard.to_dict()["remedy"]["name"] == name
    assert decisions.reasons.tolist() == case["reasons"]
    for field, expected in case["decisions"].items():
        np.testing.assert_allclose(getattr(decisions, field), expected, atol=2e-6)


@pytest.mark.slow
def test_applying_needs_no_torch():
    code = "import sys, deadreckon as dr; dr.Guard.load(sys.argv[1]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, FIXTURES / "priors-1.guard"], check=True)


def test_scikit_learn_estimators_are_wrapped():
    import pandas as pd
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.svm import LinearSVC

    rows = classifier(1500, d=5)
    inputs, labels = pd.DataFrame(rows.embeddings, columns=list("abcde")), rows.labels + 10
    for model in (LogisticRegression(), LinearSVC()):
        model.fit(inputs[:500], labels[:500])
        guarded = dr.Guard.wrap(model, inputs[500:1000], labels[500:1000], coverage=0.95)
        decisions = guarded.apply(inputs[1000:])
        assert (model.classes_[decisions.predictions] == model.predict(inputs[1000:])).all()
        assert 0.92 < coverage(decisions, rows.labels[1000:]) < 0.99
        assert guarded.apply(inputs[:1] + 50).reasons[0] == "novel"
    rows = regressor(900)
    model = Ridge().fit(rows.features[:300], rows.labels[:300])
    decisions = dr.Guard.wrap(model, rows.features[300:600], rows.labels[300:600]).apply(rows.features[600:])
    assert 0.84 < ((decisions.low <= rows.labels[600:]) & (rows.labels[600:] <= decisions.high)).mean() < 0.96


def test_a_tiny_target_is_no_check_of_the_assumption():
    def warned(rows):
        notes = dr.Guard.fit(classifier(300), classifier(rows, seed=1)).to_dict()["notes"]
        return any("promises are void" in note for note in notes)

    assert warned(3) and not warned(300)
