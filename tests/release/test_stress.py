import json

import numpy as np
import pandas as pd
import pytest
import torch
from refusals import refused
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import deadreckon as dr

TEXTS = [f"{'<i>wonderful' if i % 2 else 'dreadful'} service, visit number {i}." for i in range(300)]
LABELS = np.arange(300) % 2


def spotter(texts):
    """Sure of every answer, and negative unless it sees one word."""
    return dr.Outputs(probs=[0.99 if "wonderful" in text.lower() else 0.01 for text in texts])


def test_typos_are_found_and_pinned_on_their_class():
    found = dr.stress(spotter, TEXTS, labels=LABELS, strengths=[4])
    results = {(result.perturbation, result.strength): result for result in found.results}
    assert {result.perturbation for result in found.breaking_points} == {"typos", "keyboard"}
    assert results["typos", 4].low < 1 - 0.3 / 2 < results["typos", 4].high
    assert [loser.name for loser in results["typos", 4].classes] == ["1"]
    assert all(r.value == 1 and not r.worse for r in found.results if r.strength == 0)
    assert {"perturbation", "strength", "value", "low", "high", "worse"} <= found.to_dict()["results"][0].keys()
    assert "service" not in found.to_html() + json.dumps(found.to_dict())
    shown = dr.stress(spotter, TEXTS, labels=LABELS, strengths=[5], perturbations=["typos"], show_rows=True)
    assert "&lt;i&gt;wonderful" in shown.to_html()


def test_a_failure_that_leaves_the_outputs_alike_is_missed_by_the_audit():
    def opposite(texts, _, seeds):
        return [("dreadful" if "wonderful" in text else "wonderful") for text in texts]

    swap = dr.perturbations.Perturbation("irony", opposite, [1])
    results = dr.stress(spotter, TEXTS, labels=LABELS, perturbations=[swap, "typos"], strengths=[1, 5]).results
    assert [result.perturbation for result in results if result.missed] == ["irony"]


def test_a_table_names_the_columns_that_matter_and_what_raises():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"used": rng.normal(size=300), "ignored": rng.integers(9, size=300)})
    frame["shop"] = pd.Categorical(rng.choice(["a", "b"], 300))
    frame["y"] = frame.used > 0
    columns = make_column_transformer(("passthrough", ["used"]), (OneHotEncoder(), ["shop"]))
    model, before = make_pipeline(columns, LogisticRegression()).fit(frame.drop(columns="y"), frame.y), frame.copy()
    found = dr.stress(model, frame, labels="y", strengths=[5])
    assert {result.perturbation for result in found.breaking_points} == {"stuck:used", "noisy:used"}
    assert found.errors.keys() == {"missing:used", "missing:shop", "new_category:shop"}
    assert all(result.flipped == 0 for result in found.results if result.perturbation.endswith(":ignored"))
    assert frame.equals(before) and "stuck:used" in str(found)


def test_the_owners_metric_and_other_tasks():
    x = np.random.default_rng(0).normal(size=(600, 2))
    labels = (x.sum(axis=1) > 0).astype(int)
    model = LogisticRegression().fit(x * [1, 0], labels)
    found = dr.stress(model, x, labels=labels, perturbations=["class_mix"], strengths=[4], metric="precision")
    assert [result.perturbation for result in found.breaking_points] == ["class_mix:0"]
    outcomes = x[:, 0] + 0.1 * x[:, 1]
    regressor = LinearRegression().fit(x * [1, 0], outcomes)
    found = dr.stress(regressor, x, labels=outcomes, perturbations=["rescaled"], strengths=[5])
    assert (found.metric, [result.perturbation for result in found.breaking_points]) == ("mae", ["rescaled:0"])


def test_variants_are_matched_by_id(tmp_path):
    data = pd.DataFrame({"id": range(300), "text": TEXTS, "label": LABELS})
    data.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "variants").mkdir()
    data[::-1].to_csv(tmp_path / "variants" / "french-1.csv", index=False)
    data.assign(text="merveilleux").to_csv(tmp_path / "variants" / "french-2.csv", index=False)
    found = dr.stress(spotter, tmp_path / "data.csv", variants=tmp_path / "variants")
    assert [(r.perturbation, r.strength, r.value) for r in found.results] == [
        ("french", 0, 1),
        ("french", 1, 1),
        ("french", 2, 0.5),
    ]


def test_a_module_gets_its_own_normalisation_back():
    labels = torch.arange(60) % 2
    images = (
        labels[:, None, None, None] * 0.6 + 0.4 * torch.rand(60, 3, 12, 12, generator=torch.manual_seed(0))
    ) * 4 - 2
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(432, 1, bias=False))
    torch.nn.init.constant_(model[1].weight, 0.01)
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(images, labels), 16, shuffle=True)
    found = dr.stress(model, loader, strengths=[5], show_rows=True)
    assert {"brightness"} <= {result.perturbation for result in found.breaking_points} <= {"brightness", "style"}
    assert not found.errors and "data:image/png" in found.to_html()


def test_a_rows_change_depends_on_its_seed_alone():
    table = np.random.default_rng(0).normal(size=(40, 2))
    images = list(torch.rand(40, 3, 16, 16, generator=torch.manual_seed(0)))
    families = dr.perturbations.for_texts(), dr.perturbations.for_table(table), dr.perturbations.for_images()
    for inputs, changes in zip((TEXTS[:40], table, images), families, strict=True):
        for change in changes:
            whole, part = change.apply(inputs, 3, range(40)), change.apply(inputs[30:], 3, range(30, 40))
            np.testing.assert_array_equal(np.array(whole[30:]), np.array(part))
            assert not np.array_equal(np.array(whole), np.array(inputs)), change.name
            assert change.apply(inputs, 0, range(40)) is inputs


@pytest.mark.parametrize(
    ("options", "cause"), [({}, "missing"), ({"labels": LABELS, "perturbations": ["fog"]}, "bad_option")]
)
def test_bad_input_names_its_cause(options, cause):
    with refused(cause):
        dr.stress(spotter, TEXTS, **options)
