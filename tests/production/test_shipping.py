"""What leaves the building: one file with adapter and guard, an exported head, and scikit-learn estimators."""

import importlib
import inspect

import numpy as np
import pytest
from refusals import refused
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression
from synthetic import classifier, unlabelled

import deadreckon as dr
from deadreckon._base.fitted import Fitted
from deadreckon.io import save_object


@pytest.mark.slow
def test_a_guard_is_calibrated_after_its_adapter():
    """With 60 labels in 100 dimensions the adapter gets its own labels all right, and new rows far less often."""
    covered = []
    for seed in range(2):
        reference = classifier(300, d=100, seed=seed)
        target, later = (classifier(n, d=100, offset=8, noise=1.5, seed=seed + n) for n in (300, 2000))
        plan = dr.audit(reference, unlabelled(target)).plan_labels(budget=60)
        sample = plan.complete(target.labels[plan.rows])
        adapter = dr.adapt(reference, target, sample=sample, method="project_probe").adapter
        dr.Guard.fit(reference, target, sample=sample, adapter=adapter).save("a.guard")
        guard = dr.Guard.load("a.guard")
        decisions = guard.apply(later)
        np.testing.assert_array_equal(decisions.predictions, adapter.apply(later).predictions)
        np.testing.assert_array_equal(decisions.sets, guard.apply(adapter.apply(later)).sets)
        assert guard.to_dict()["promises"]["coverage"]["basis"] == "estimated"
        covered.append(decisions.sets[np.arange(2000), later.labels].mean())
    assert 0.87 < np.mean(covered) < 0.99


def test_a_guard_with_a_head_takes_embeddings():
    train, rows = classifier(200), classifier(400, seed=1)
    save_object(
        "a.head", head := dr.models.Head.fit("m", np.ones(1), train.embeddings, train.label_names, np.arange(200))
    )
    reference = rows.replace(logits=head.linear.logits(rows.embeddings))
    guard = dr.Guard.fit(reference, head="a.head")
    np.testing.assert_array_equal(guard.apply(dr.Outputs(embeddings=rows.embeddings)).sets, guard.apply(reference).sets)
    with refused("mismatch"):
        dr.Guard.fit(rows, head="a.head")


@pytest.mark.slow
@pytest.mark.parametrize("library", ["timm", "transformers"])
def test_an_exported_head_gives_the_adapters_probabilities(library):
    import torch

    module = importlib.import_module(library)
    torch.manual_seed(0)
    if library == "timm":
        model, inputs = module.create_model("test_resnet", num_classes=3), torch.randn(40, 3, 32, 32)
    else:
        sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
        config = module.BertConfig(vocab_size=20, num_labels=3, initializer_range=1.0, **sizes)
        model, inputs = module.BertForSequenceClassification(config), torch.randint(1, 20, (40, 5))
    rows = dr.collect(model.eval(), inputs, labels=np.arange(40) % 3)
    adapter = dr.adaptation.ProjectAndProbe().fit(rows, rows)
    exported = dr.models.with_adapted_head(model, adapter)
    np.testing.assert_allclose(dr.collect(exported, inputs, labels=False).probs, adapter.predict(rows), atol=1e-3)
    np.testing.assert_allclose(dr.collect(model, inputs, labels=False).probs, rows.probs)
    with refused("unsupported"):
        dr.models.with_adapted_head(model, dr.adaptation.PriorCorrection().fit(rows, rows))


@pytest.mark.parametrize("classes", [[10, 20, 30], ["1", "2", "x"], [False, True]])
def test_a_wrapped_estimator_clones_and_keeps_its_classes(classes):
    rows = classifier(400, k=len(classes))
    x, y = rows.embeddings, np.array(classes)[rows.labels]
    model = LogisticRegression().fit(x[:200], y[:200])
    wrapped = clone(dr.Guard.wrap(model, x[200:], y[200:])).set_params(coverage=0.8).fit(x[200:], y[200:])
    assert is_classifier(wrapped) and wrapped.guard.to_dict()["promises"]["coverage"]["value"] == 0.8
    assert wrapped.predict(x).dtype == y.dtype and wrapped.score(x, y) == model.score(x, y)
    np.testing.assert_array_equal(wrapped.classes_[wrapped.predict_proba(x).argmax(axis=1)], model.predict(x))
    written = wrapped.apply(x).to_table()["prediction"].to_pylist()
    assert written == model.predict(x).tolist() and type(written[0]) is type(classes[0])


def test_every_estimator_survives_clone():
    families = [
        "adaptation",
        "calibration",
        "conformal",
        "embeddings",
        "ensembles",
        "estimation",
        "evaluation",
        "groups",
        "novelty",
    ]
    members = (getattr(getattr(dr, name), item) for name in families for item in getattr(dr, name).__all__)
    kinds = [
        kind for kind in members if inspect.isclass(kind) and issubclass(kind, Fitted) and not inspect.isabstract(kind)
    ]
    assert len(kinds) > 30
    for kind in kinds:
        parameters = inspect.signature(kind).parameters.values()
        if all(p.default is not p.empty for p in parameters):
            assert repr(clone(kind())) == repr(kind()), kind
