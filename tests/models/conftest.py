"""Tiny models of each library, built from configurations and saved as a user's would be."""

import numpy as np
import pytest
from PIL import Image

from deadreckon.nn.tensors import seeded

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "very", "film"]
SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    import sentence_transformers
    import timm
    import transformers as tf

    root = tmp_path_factory.mktemp("models")
    with seeded(0):
        for name in ("timm", "other"):
            model = timm.create_model("test_resnet", num_classes=2)
            model.pretrained_cfg |= {"input_size": (3, 32, 32)}
            (root / name).mkdir()
            timm.models._hub.save_for_hf(model, root / name, {"label_names": ["cat", "dog"]}, safe_serialization=True)
        vision = tf.ViTConfig(**SIZES, image_size=32, patch_size=16, id2label={0: "cat", 1: "dog"})
        for name, model in (
            ("vit", tf.ViTForImageClassification(vision)),
            ("bare", tf.ViTModel(vision, add_pooling_layer=False)),
        ):
            model.save_pretrained(root / name)
            tf.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(root / name)
        text = tf.BertConfig(**SIZES, vocab_size=len(WORDS), max_position_embeddings=16, id2label={0: "NEG", 1: "POS"})
        (root / "vocab.txt").write_text("\n".join(WORDS))
        for name, model in (("bert", tf.BertForSequenceClassification(text)), ("encoder", tf.BertModel(text))):
            model.save_pretrained(root / name)
            tf.BertTokenizer(str(root / "vocab.txt")).save_pretrained(root / name)
        sentence_transformers.SentenceTransformer(str(root / "encoder"), device="cpu").save(
            str(root / "sentences"), create_model_card=False
        )
    return root


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Makes a folder of noisy pictures, each class a colour."""
    monkeypatch.chdir(tmp_path)

    def make(name, classes=("red", "green"), count=8, seed=0):
        rng = np.random.default_rng(seed)
        for channel, label in enumerate(classes):
            (tmp_path / name / label).mkdir(parents=True)
            for at in range(count):
                pixels = rng.integers(60, size=(40, 48, 3)) + 180 * np.eye(3)[channel]
                Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / name / label / f"{at}.png")
        return tmp_path / name

    return make
