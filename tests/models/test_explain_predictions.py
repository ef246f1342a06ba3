import numpy as np
import pytest
from refusals import refused

import deadreckon as dr

pytestmark = pytest.mark.filterwarnings("ignore:No attribution passed")


@pytest.mark.slow
def test_a_named_picture_is_attributed_and_another_model_is_refused(models, folder):
    name = str(models / "timm")
    reference = dr.collect(name, folder("pets", ("cat", "dog"), count=50))
    found = dr.explain(reference, model=name, rows=["dog/3.png"]).record.predictions
    assert [row.example.id for row in found.rows] == ["dog/3.png"]
    assert found.rows[0]._values.shape == (32, 32) and "grad_cam" in [check.method for check in found.checks]
    with refused("mismatch"):
        dr.explain(reference.replace(logits=-reference.logits, predictions=None), model=name)


@pytest.mark.slow
def test_each_word_of_a_text_gets_credit_and_special_tokens_get_none(models):
    words = (models / "vocab.txt").read_text().split()[-3:]
    rng, name = np.random.default_rng(0), str(models / "bert")
    texts = [" ".join(rng.choice(words, rng.integers(2, 6))) for _ in range(100)]
    reference = dr.collect(name, texts, labels=["NEG", "POS"] * 50)
    for row in dr.explain(reference, model=name).record.predictions.rows:
        assert [word for word, _ in row.tokens] == row.example.text.split()
        assert row.example.label != row.example.prediction
