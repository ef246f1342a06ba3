"""Outputs are checked at the door, and aligned by name."""

import pickle

import numpy as np
import pandas as pd
import pytest
from refusals import refused

from deadreckon import Outputs
from deadreckon.outputs import align, concatenate

EVEN = [[0.5, 0.5], [0.5, 0.5]]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "missing"),
        ({"logits": np.empty((0, 3))}, "too_few"),
        ({"logits": [[0, 1], [np.nan, 1]]}, "bad_value row 1"),
        ({"logits": [[0, 1], [1]]}, "bad_value"),
        ({"probs": [[0.5, 0.5], [0.5, 0.2]]}, "bad_value 0.7.*row 1"),
        ({"probs": [[2.0, -1.0]]}, "bad_value"),
        ({"probs": EVEN, "logits": EVEN}, "ambiguous"),
        ({"probs": EVEN, "labels": [0]}, "mismatch"),
        ({"probs": EVEN, "labels": [1, 2]}, "bad_value 2.*row 1"),
        ({"probs": EVEN, "labels": ["a", "b"]}, "ambiguous"),
        ({"probs": EVEN, "classes": ["a", "a"]}, "bad_value 'a'"),
        ({"probs": EVEN, "times": ["2024-01-01", "01/02/2024"]}, "bad_value row 1"),
        ({"predictions": [1.0], "std": [-1.0]}, "bad_value"),
    ],
)
def test_bad_input_is_refused_with_its_cause(fields, message):
    with refused(message):
        Outputs(**fields)


def test_one_score_column_is_two():
    np.testing.assert_allclose(Outputs(probs=[0.25]).probs, [[0.75, 0.25]])
    np.testing.assert_allclose(Outputs(logits=[np.log(3)]).probs, [[0.25, 0.75]])


def test_the_name_declares_the_kind_of_score():
    np.testing.assert_allclose(Outputs(logits=[[0.0, 1.0]]).probs[0, 1], 1 / (1 + np.exp(-1)))


def test_rounding_is_renormalised_and_zeros_stay_finite():
    outputs = Outputs(probs=[[0.33, 0.33, 0.33], [1, 0, 0]])
    np.testing.assert_allclose(outputs.probs[0], 1 / 3)
    assert np.isfinite(outputs._as_logits()).all()


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_float_width_and_an_added_constant_do_not_matter(dtype):
    logits = np.random.default_rng(0).integers(-40, 40, (20, 5)) / 4
    np.testing.assert_allclose(Outputs(logits=(logits + 200).astype(dtype)).probs, Outputs(logits=logits).probs, 1e-5)


def test_labels_by_name_with_gaps_and_unknown_classes():
    outputs = Outputs(probs=[0.5] * 4, classes=["cat", "dog"], labels=pd.Series([" Dog", None, "fox", "cat"]))
    assert outputs.labels.tolist() == [1, -2, -1, 0]
    assert outputs.replace(ids=range(4)).label_names.tolist() == ["dog", "", "fox", "cat"]


def test_outputs_are_immutable_even_after_pickling():
    outputs = pickle.loads(pickle.dumps(Outputs(logits=EVEN)))
    with pytest.raises(ValueError, match="read-only"):
        outputs.logits[0, 0] = 1
    with pytest.raises(AttributeError, match="replace"):
        outputs.labels = [0, 1]


@pytest.mark.parametrize("seed", range(5))
def test_align_undoes_any_class_order(seed):
    rng = np.random.default_rng(seed)
    members, names, order = rng.normal(size=(2, 9, 4)), np.array(list("abcd")), rng.permutation(4)
    labels = rng.choice(names, 9)
    reference = Outputs(logits=members[0], member_logits=members, classes=names, labels=labels)
    moved = members[..., order]
    found = align(Outputs(logits=moved[0], member_logits=moved, classes=names[order], labels=labels), reference)
    for field in ("logits", "member_logits", "labels", "predictions"):
        np.testing.assert_array_equal(getattr(found, field), getattr(reference, field))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"probs": EVEN, "classes": ["a", "c"]}, "mismatch 'b'.*'c'"),
        ({"logits": [[1, 2, 3]]}, "mismatch 3"),
        ({"predictions": [1.0]}, "mismatch"),
        ({"probs": EVEN, "embeddings": [[1], [2]]}, "mismatch 1"),
    ],
)
def test_align_refuses_another_model(fields, message):
    with refused(message):
        align(Outputs(**fields), Outputs(probs=EVEN, classes=["a", "b"], embeddings=EVEN))


def test_categories_keep_their_codes_and_labels_may_be_absent_from_a_part():
    first = Outputs(probs=EVEN, labels=[0, 1], features={"n": [1, 2], "town": ["York", "Ely"]})
    joined = concatenate([first, Outputs(probs=EVEN, features={"town": ["Bath", "York"], "n": [3, None]})])
    assert joined.categories["town"] == ("Ely", "York", "Bath")
    np.testing.assert_array_equal(joined.features, [[1, 1], [2, 0], [3, 2], [np.nan, 1]])
    assert joined.labelled.tolist() == [True, True, False, False]
