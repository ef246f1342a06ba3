"""Collecting from models of several labels, tags and masks."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

import deadreckon as dr
from deadreckon.nn.tensors import seeded

torch, tf = pytest.importorskip("torch"), pytest.importorskip("transformers")
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "##ly", "film", "("]


def saved(folder, kind, names, **options):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = tf.BertConfig(
        **sizes, vocab_size=10, max_position_embeddings=16, id2label=dict(enumerate(names)), **options
    )
    with seeded(0):
        model = kind(config).eval()
    model.save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(WORDS))
    tokeniser = tf.BertTokenizer(str(folder / "vocab.txt"))
    tokeniser.save_pretrained(folder)
    return lambda text: model(**tokeniser(text, return_tensors="pt")).logits[0].detach()


def test_a_multi_label_model(tmp_path):
    logits = saved(tmp_path, tf.BertForSequenceClassification, "abc", problem_type="multi_label_classification")
    pd.DataFrame({"text": ["good film", "bad", "film"], "label": ["a; c", "(none)", ""]}).to_csv(tmp_path / "rows.csv")
    dr.collect(tmp_path, tmp_path / "rows.csv", out=tmp_path / "out.npz")
    found = dr.read(tmp_path / "out.npz")
    assert found.task == "multilabel" and found.labels.tolist() == [[1, 0, 1], [0, 0, 0], [-1, -1, -1]]
    assert found.probs[0] == pytest.approx(logits("good film").sigmoid().numpy(), abs=1e-5)


def test_a_token_classifier_scores_each_words_first_piece(tmp_path):
    logits = saved(tmp_path, tf.BertForTokenClassification, ["O", "B-X", "I-X"])
    texts = ["badly (good  film", "film", "good " * 30]
    with pytest.warns(UserWarning):
        dr.collect(tmp_path, texts, labels=["O B-X I-X", "X: film", ""], out=tmp_path / "out.npz")
    found = dr.read(tmp_path / "out.npz")
    assert found.probs[0] == pytest.approx(logits(texts[0])[[1, 4, 5]].softmax(1).numpy(), abs=1e-5)
    assert len(found) == 2 and found.labelled.all() and found.probs[1].shape == (1, 3)


def test_a_modules_masks_are_as_large_as_its_images():
    images = torch.randn(6, 1, 8, 8)
    found = dr.collect(torch.nn.Conv2d(1, 3, 2, 2), [(images, (images[:, 0] > 0).long())], task="masks")
    assert found.probs.shape == (6, 3, 8, 8) and found.labelled.all()


@pytest.mark.parametrize(
    "model", [OneVsRestClassifier(LogisticRegression()), RandomForestClassifier(4, random_state=0)]
)
def test_scikit_learns_multi_label_estimators(model):
    x = np.random.default_rng(0).normal(size=(60, 3))
    found = dr.collect(model.fit(x, (x > 0).astype(int)), x, labels=x > 0)
    assert found.task == "multilabel" and (found.predictions == model.predict(x)).all()
