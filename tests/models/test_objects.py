import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from refusals import refused
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import deadreckon as dr
from deadreckon.models._images import Unreadable, open_image
from deadreckon.nn.tensors import seeded

X = np.random.default_rng(0).normal(size=(20, 4))
Y = np.arange(20) % 3


def network(outputs=3):
    with seeded(0):
        return nn.Sequential(nn.Linear(4, 8), nn.ReLU(inplace=True), nn.Dropout(), nn.Linear(8, outputs))


def test_a_module_with_a_loader_is_left_as_found():
    model, x = network(), torch.tensor(X).float()
    outputs = dr.collect(model, DataLoader(TensorDataset(x, torch.tensor(Y)), 6), layers="0", classes=["a", "b", "c"])
    assert model[2].training and not model[0]._forward_hooks and not model[3]._forward_pre_hooks
    with torch.no_grad():
        for found, expected in (
            (outputs.logits, model.eval()),
            (outputs.embeddings, model[:3]),
            (outputs.layers["0"], model[0]),
        ):
            assert np.allclose(found, expected(x), atol=1e-6)
    assert np.array_equal(outputs.labels, Y)


def test_regressors_and_ensembles():
    assert dr.collect(network(1), X, labels=X[:, 0], output="predictions").task == "regression"
    ensemble = dr.nn.ensemble(network(), method="deep", members=2).eval()
    outputs = dr.collect(ensemble, X, batch_size=7)
    assert np.allclose(outputs.member_logits, ensemble(torch.tensor(X).float()).detach(), atol=1e-6)
    assert outputs.embeddings.shape == (20, 8)


def test_labels_are_never_paired_with_shuffled_rows():
    with refused("unsupported"):
        dr.collect(network(), DataLoader(torch.tensor(X), 5, shuffle=True), labels=Y)


def test_a_pipeline_on_a_data_frame():
    frame = pd.DataFrame({"size": X[:, 0], "town": list("ab") * 10, "y": np.array([5, 1, 2])[Y]})
    encoder = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    model = make_pipeline(encoder, LogisticRegression()).fit(frame[["size", "town"]], frame.y)
    outputs = dr.collect(model, frame, labels="y")
    assert np.allclose(outputs.probs, model.predict_proba(frame))
    assert outputs.label_names.tolist() == list(map(str, frame.y)) and outputs.feature_names == ("size", "town")


def test_other_estimators():
    assert np.allclose(dr.collect(ridge := Ridge().fit(X, X[:, 0]), X).predictions, ridge.predict(X))
    assert np.allclose(dr.collect(margin := RidgeClassifier().fit(X, Y), X).logits, margin.decision_function(X))
    texts = ["good film", "bad film", "very good", "very bad"]
    model = make_pipeline(CountVectorizer(), TruncatedSVD(2, random_state=0), LogisticRegression()).fit(
        texts, [1, 0, 1, 0]
    )
    outputs = dr.collect(model, texts)
    assert outputs.texts.tolist() == texts and outputs.embeddings.shape == (4, 2)
    with refused("unsupported"):
        dr.collect(Ridge(), X)


def test_estimators_whose_output_would_be_misread_are_refused():
    x, y = load_iris(return_X_y=True)
    with refused("unsupported"):
        dr.collect(make_pipeline(SVC(decision_function_shape="ovo")).fit(x, y), x)
    with refused("unsupported"):
        dr.collect(KMeans(3, random_state=0).fit(x), x)
    assert np.mean(dr.collect(SVC().fit(x, y), x).probs.argmax(axis=1) == y) > 0.9


@pytest.mark.parametrize(("width", "last"), [(3, torch.nn.Softmax(1)), (1, torch.nn.Sigmoid())])
def test_probabilities_read_as_logits_are_pointed_out(width, last):
    with pytest.warns(UserWarning, match="output='probs'"):
        dr.collect(torch.nn.Sequential(torch.nn.Linear(4, width), last), torch.ones(30, 4))


def test_an_image_without_a_fixed_range_is_not_turned_black(tmp_path):
    Image.fromarray(np.full((4, 4), 0.5, np.float32)).save(tmp_path / "scan.tiff")
    with pytest.raises(Unreadable, match="no fixed range"):
        open_image(str(tmp_path / "scan.tiff"))
