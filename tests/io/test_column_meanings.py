"""Each tool's table gives the model's true accuracy, or a message with the flag that settles it."""

import json

import numpy as np
import pandas as pd
import pytest
from refusals import refused
from scipy.special import softmax

import deadreckon as dr
from deadreckon.outputs import align

RNG = np.random.default_rng(0)
ROWS = 300


def model(classes):
    probs = softmax(3 * RNG.normal(size=(ROWS, classes)), axis=1).round(4)
    return probs, (probs.cumsum(axis=1)[:, :-1] < RNG.random((ROWS, 1))).sum(axis=1)


P2, Y2 = model(2)
P3, Y3 = model(3)
P12, Y12 = model(12)
D2, D3 = P2.argmax(axis=1), P3.argmax(axis=1)
TWO, THREE, TWELVE = np.mean(D2 == Y2), np.mean(D3 == Y3), np.mean(P12.argmax(axis=1) == Y12)
TREES, MOODS = np.array(["oak", "elm", "ash"]), np.array(["negative", "positive"])
SHARE = RNG.random(ROWS).round(3)


def wide(prefix, names=TREES, probs=P3):
    return {f"{prefix}{name}": probs[:, at] for at, name in enumerate(names)}


def vectors(rows):
    sparse = {"type": 0, "size": rows.shape[1], "indices": [2, 0, 1], "values": rows[0, [2, 0, 1]].tolist()}
    return [sparse, *({"type": 1, "size": None, "indices": None, "values": row} for row in rows[1:].tolist())]


RANKED = [[{"label": str(TREES[at]), "score": float(row[at])} for at in np.argsort(-row)] for row in P3]
READ = {
    "nannyml": ({**wide("y_pred_proba_"), "y_pred": TREES[D3], "y_true": TREES[Y3]}, {}, THREE),
    "nannyml, two classes": ({"y_pred_proba": P2[:, 1], "y_pred": D2, "y_true": Y2}, {}, TWO),
    "tidymodels": ({"tree": TREES[Y3], ".pred_class": TREES[D3], **wide(".pred_")}, {"label": "tree"}, THREE),
    "h2o": ({"predict": TREES[D3], **wide(""), "rate": SHARE, "label": TREES[Y3]}, {}, THREE),
    "h2o, numbered": ({"predict": D3, **wide("p", range(3)), "label": Y3}, {}, THREE),
    "pycaret": ({"label": TREES[Y3], "prediction_label": TREES[D3], "prediction_score": P3.max(axis=1)}, {}, THREE),
    "pycaret, raw": ({"label": Y3, "prediction_label": D3, **wide("prediction_score_", range(3))}, {}, THREE),
    "confidence as score": ({"label": Y2, "prediction": D2, "p": P2.max(axis=1)}, {"score": "p"}, TWO),
    "pipeline": ({"y": MOODS[Y2], "label": MOODS[D2], "score": P2.max(axis=1)}, {"label": "y", "score": "score"}, TWO),
    "pipeline, all classes": ({"label": TREES[Y3], "scores": RANKED}, {}, THREE),
    "pipeline, best class": ({"label": TREES[Y3], "out": [row[:1] for row in RANKED]}, {}, THREE),
    "decisions alone": ({"label": TREES[Y3], "prediction": TREES[D3]}, {}, THREE),
    "declared classes": ({"label": Y3, "prediction": D3}, {"types": {"prediction": "category"}}, THREE),
    "sorted as text": (
        {"label": Y12, **dict(sorted(wide("prob_class_", range(12), P12).items()))},
        {},
        TWELVE,
    ),
    "yes before no": ({"label": Y2 == 1, "prob_yes": P2[:, 1], "prob_no": P2[:, 0]}, {}, TWO),
    "counted columns": ({"label": Y3, **wide("prob_")}, {}, THREE),
    "an input named logit": ({"label": Y2, **wide("prob_", "01", P2), "logit_income": SHARE}, {}, TWO),
    "an input named prob": ({"label": TREES[Y3], **wide("prob_"), "prob_rain": SHARE}, {}, THREE),
    "a probability named prediction": ({"label": Y2, "prediction": P2[:, 1]}, {"score": "prediction"}, TWO),
    "named by pattern": ({"label": TREES[Y3], **wide("a_"), **wide("b_", probs=P3[::-1])}, {"scores": "a_*"}, THREE),
}


@pytest.fixture
def read(tmp_path):
    def from_columns(columns, ending="csv", **options):
        frame, path = pd.DataFrame(columns), tmp_path / f"a.{ending}"
        if ending == "jsonl":
            frame.to_json(path, orient="records", lines=True)
        else:
            getattr(frame, f"to_{ending}")(path, index=False)
        return dr.read(path, **options)

    return from_columns


def accuracy(outputs):
    assert outputs.task == "classification"
    return np.mean(outputs.labels == outputs.predictions)


@pytest.mark.slow
@pytest.mark.parametrize("tool", READ)
@pytest.mark.parametrize("ending", ["csv", "parquet", "jsonl"])
def test_the_true_accuracy_is_read_and_an_unlabelled_file_agrees(read, tool, ending):
    columns, options, truth = READ[tool]
    reference = read(columns, ending, **options)
    assert accuracy(reference) == truth
    assert set(reference.feature_names) == columns.keys() & {"rate", "logit_income", "prob_rain", *wide("b_")}
    label = options.get("label", "y_true" if "y_true" in columns else "label")
    target = align(read({k: v for k, v in reversed(columns.items()) if k != label}, ending, **options), reference)
    assert target.labels is None and (target.predictions == reference.predictions).all()
    np.testing.assert_allclose(target.probs, reference.probs)


def test_spark_vectors_and_zero_shot_lists(read):
    spark = {"label": 1.0 * Y3, "rawPrediction": vectors(20 * P3), "probability": vectors(P3), "prediction": 1.0 * D3}
    outputs = read(spark | {"features": vectors(P3[::-1])}, "parquet")
    np.testing.assert_allclose(outputs.probs, P3, atol=1e-3)
    assert accuracy(outputs) == THREE and outputs.features.shape == (ROWS, 3)
    lists = {key + "s": [[pair[key] for pair in row] for row in RANKED] for key in ("label", "score")}
    assert accuracy(read(lists | {"label": TREES[Y3]}, "jsonl")) == THREE


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"label": Y2, "prediction": P2[:, 1]}, {}, "ambiguous --score"),
        ({"label": Y3, "prediction": D3}, {}, "ambiguous --type.*prediction=category"),
        ({"label": Y2, "score": P2[:, 1], "prob_rain": SHARE}, {}, "ambiguous 'prob_rain'.*'score'.*--score"),
        ({"label": Y2, "p": P2.max(axis=1)}, {"score": "p"}, "ambiguous --confidence"),
        ({"label": Y2, **wide("logit_", "01", P2), "logit_income": SHARE}, {}, "ambiguous 'logit_income'.*--scores"),
        ({"label": TREES[Y3], **wide("a_"), **wide("b_")}, {}, "ambiguous --scores"),
        ({"label": 2 - Y3, **wide("prob_")}, {}, "ambiguous"),
        ({"truth": MOODS[Y2], "label": MOODS[D2], "prob": P2[:, 1]}, {}, "ambiguous 'truth'.*--label"),
        ({"label": TREES[Y3], "scores": [row[:2] for row in RANKED]}, {}, "bad_value top_k=None"),
    ],
)
def test_two_readings_are_refused_with_the_flag(read, columns, options, message):
    with refused(message):
        read(columns, **options)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"label": Y2, "prob": P2[:, 0]}, "mismatch --positive"),
        ({"label": TREES[(Y3 + 1) % 3], **wide("prob_")}, "mismatch"),
    ],
)
def test_a_reference_that_ranks_backwards_is_refused(read, columns, message):
    with refused(message):
        dr.audit(read(columns))


def test_once_the_label_is_named_no_other_column_is_the_truth(read):
    assert read({"label": MOODS[D2], "prob": P2[:, 1]}, label="truth").labels is None


def test_decisions_that_lack_a_class_join_the_reference(read):
    reference = read({"label": TREES[Y3], "prediction": TREES[D3], "confidence": P3.max(axis=1)})
    target = align(read({"prediction": ["elm"], "confidence": [0.6]}), reference)
    np.testing.assert_allclose(target.probs, [[0.2, 0.6, 0.2]])


def test_a_regressor_keeps_inputs_that_look_like_scores(read, tmp_path):
    outputs = read({"label": SHARE, "prediction": SHARE, "prob_rain": SHARE, **wide("mix_")})
    assert (outputs.task, len(outputs.feature_names)) == ("regression", 4)
    dr.write(dr.Outputs(predictions=1.0 * D3, labels=1.0 * Y3), tmp_path / "counts.csv")
    assert dr.read(tmp_path / "counts.csv").task == "regression"


def test_arrays_with_signs_zeros_and_infinities(tmp_path):
    np.savez(tmp_path / "a.npz", probs=P2[:, 1], labels=2 * Y2 - 1)
    assert accuracy(dr.read(tmp_path / "a.npz")) == TWO
    with refused(r"ambiguous classes=\[-1.*1\]"):
        dr.Outputs(probs=P2, labels=2 * Y2 - 1)
    np.savez(tmp_path / "a.npz", logits=[[-np.inf, 0, 0]], features=[[np.inf]])
    with pytest.warns(match="Infinite cells"):
        outputs = dr.read(tmp_path / "a.npz")
    np.testing.assert_allclose(outputs.probs, [[0, 0.5, 0.5]], atol=1e-30)
    assert np.isnan(outputs.features).all() and "1 in 'x0'" in outputs.notes[-1]


def test_the_flags_reach_the_reader(cli, tmp_path):
    pd.DataFrame({"label": TREES[Y3], **wide("a_"), **wide("b_"), "zip": Y12}).to_csv(path := tmp_path / "a.csv")
    run = cli("audit", path, "--scores", "a_oak,a_elm,a_ash", "--type", "zip=category", "--json")
    assert json.loads(run.out)["reference"]["rows"] == ROWS
    outputs = dr.read(path, scores="a_*", types={"zip": "category"})
    assert len(outputs.categories["zip"]) == 12
    assert outputs.notes[0].startswith("Read 'label' as labels; 'a_oak', 'a_elm', 'a_ash' as probabilities")


def test_an_input_named_like_a_logit_is_no_class(tmp_path):
    import pandas as pd

    rng = np.random.default_rng(0)
    cat, income = rng.normal(size=(2, 200))
    columns = {"logit_cat": cat, "logit_dog": -cat, "logit_income": income, "label": np.where(cat > 0, "cat", "dog")}
    pd.DataFrame(columns).to_csv(tmp_path / "a.csv")
    with refused("ambiguous logit_income.*--scores"):
        dr.read(tmp_path / "a.csv")
    outputs = dr.read(tmp_path / "a.csv", scores="logit_cat,logit_dog")
    assert (outputs.classes, outputs.feature_names) == (("cat", "dog"), ("logit_income",))
