"""For each kind of model, ``collect`` gives what the model's own library does, whatever the batch size."""

import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from refusals import refused
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import deadreckon as dr
from deadreckon.models._images import open_image
from deadreckon.nn.tensors import seeded

WORDS = ["<s>", "<pad>", "</s>", "<unk>", "good", "bad", "very", "film"]
TEXTS = ["very very good film", "bad", "good film </s>", "very bad " * 30]
SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
TEXT = {"vocab_size": len(WORDS), "initializer_range": 0.5}
VISION = {**SIZES, "image_size": 32, "patch_size": 16}


def saved(folder, build, **tokens):
    import tokenizers
    import transformers as tf

    with seeded(0):
        (model := build(tf).eval()).save_pretrained(folder)
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: at for at, word in enumerate(WORDS)}, "<unk>"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    names = ["input_ids", "attention_mask"]
    tokeniser = tf.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="</s>", model_input_names=names, **tokens)
    tokeniser.save_pretrained(folder)
    (processor := tf.ViTImageProcessor(size={"height": 32, "width": 32})).save_pretrained(folder)
    return model, tokeniser, processor


def gpt2(tf):
    return tf.GPT2ForSequenceClassification(tf.GPT2Config(**TEXT, n_embd=16, n_layer=1, n_head=2, n_positions=16))


CLASSIFIERS = {
    "roberta without a length": (
        lambda tf: tf.RobertaForSequenceClassification(tf.RobertaConfig(**SIZES, **TEXT, max_position_embeddings=18)),
        {"pad_token": "<pad>"},
        16,
    ),
    "xlnet": (
        lambda tf: tf.XLNetForSequenceClassification(
            tf.XLNetConfig(**TEXT, d_model=16, n_layer=1, n_head=2, d_inner=8)
        ),
        {"pad_token": "<pad>"},
        100,
    ),
    "gpt-2 without a pad token": (gpt2, {}, 16),
    "gpt-2 padded on the left": (gpt2, {"pad_token": "</s>", "padding_side": "left"}, 16),
    "fnet, which has no mask": (
        lambda tf: tf.FNetForSequenceClassification(tf.FNetConfig(**SIZES, **TEXT, max_position_embeddings=16)),
        {"pad_token": "<pad>"},
        16,
    ),
}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_text_classifiers(tmp_path, name):
    from transformers import pipeline

    build, tokens, longest = CLASSIFIERS[name]
    model, tokeniser, _ = saved(tmp_path, build, **tokens)
    run = pipeline("text-classification", model, tokenizer=tokeniser, top_k=None, function_to_apply="none")
    answers = run(TEXTS, truncation=True, max_length=longest)
    expected = [[a["score"] for a in sorted(row, key=lambda a: a["label"])] for row in answers]
    for size in (1, 4):
        np.testing.assert_allclose(dr.collect(tmp_path, TEXTS, batch_size=size).logits, expected, atol=1e-4)


TOWER = {**SIZES, "vocab_size": len(WORDS), "max_position_embeddings": 16, "eos_token_id": 2, "pad_token_id": 1}


def pooler(result):
    return getattr(result, "pooler_output", result)


@pytest.mark.parametrize("family", ["CLIP", "Siglip"])
def test_two_tower_encoders(tmp_path, folder, family):
    def build(tf):
        return getattr(tf, f"{family}Model")(getattr(tf, f"{family}Config")(text_config=TOWER, vision_config=VISION))

    model, tokeniser, processor = saved(tmp_path / "model", build, pad_token="<pad>")
    pictures, padding = folder("pictures", count=2), "max_length" if family == "Siglip" else False
    alone = [tokeniser(text, padding=padding, truncation=True, max_length=16, return_tensors="pt") for text in TEXTS]
    texts = torch.cat([pooler(model.get_text_features(**inputs)) for inputs in alone]).detach()
    for size in (1, 4):
        seen = dr.collect(tmp_path / "model", pictures, batch_size=size)
        inputs = processor(list(map(Image.open, seen.paths)), return_tensors="pt")
        np.testing.assert_allclose(seen.embeddings, pooler(model.get_image_features(**inputs)).detach(), atol=1e-4)
        np.testing.assert_allclose(dr.collect(tmp_path / "model", TEXTS, batch_size=size).embeddings, texts, atol=1e-4)


@pytest.mark.parametrize("name", ["projection", "masked"])
def test_image_encoders(tmp_path, folder, name):
    def build(tf):
        if name == "masked":
            return tf.ViTMAEModel(tf.ViTMAEConfig(**VISION))
        return tf.CLIPVisionModelWithProjection(tf.CLIPVisionConfig(**VISION, projection_dim=8))

    model, _, processor = saved(tmp_path / "model", build)
    model.config.mask_ratio, pictures = 0.0, folder("pictures", count=2)
    for size in (1, 4):
        seen = dr.collect(tmp_path / "model", pictures, batch_size=size)
        result = model(**processor(list(map(Image.open, seen.paths)), return_tensors="pt"))
        expected = result.last_hidden_state.mean(dim=1) if name == "masked" else result.image_embeds
        np.testing.assert_allclose(seen.embeddings, expected.detach(), atol=1e-4)


def test_one_output_is_settled_by_the_config_the_labels_or_the_user(tmp_path):
    def build(tf):
        return tf.BertForSequenceClassification(tf.BertConfig(**SIZES, **TEXT, num_labels=1))

    model, tokeniser, _ = saved(tmp_path, build, pad_token="<pad>")
    inputs = dict(tokeniser(TEXTS, padding=True, return_tensors="pt"))
    raw = model(**inputs).logits.detach()[:, 0]
    for source, data in ((tmp_path, TEXTS), (model, [inputs])):
        np.testing.assert_allclose(dr.collect(source, data, labels=[0, 1, 1, 0]).probs[:, 1], raw.sigmoid(), atol=1e-4)
        np.testing.assert_allclose(dr.collect(source, data, labels=[0.5, 1, 4, 2]).predictions, raw, atol=1e-4)
        assert dr.collect(source, data, output="predictions").task == "regression"
        with refused("ambiguous"):
            dr.collect(source, data)
    model.config.problem_type = "regression"
    assert dr.collect(model, [inputs]).task == "regression"


def test_timm_names_by_index_one_output_and_no_pickles(models, tmp_path, folder):
    import timm

    pictures, copy = folder("pictures", count=2), shutil.copytree(models / "timm", tmp_path / "model")
    config = json.loads((copy / "config.json").read_text()) | {"label_names": {1: "dog", 0: "cat"}}
    (copy / "config.json").write_text(json.dumps(config))
    assert dr.collect(copy, pictures, labels=False).classes == ("cat", "dog")
    timm.models._hub.save_for_hf(timm.create_model("test_resnet", num_classes=1), copy, safe_serialization=True)
    assert dr.collect(copy, pictures, labels=[1.5, 2, 7, 3]).task == "regression"
    (copy / "model.safetensors").rename(copy / "other.safetensors")
    (copy / "pytorch_model.bin").touch()
    with refused("unsupported"):
        dr.collect(copy, pictures, labels=False)


@pytest.mark.parametrize("classes", [2, 3])
def test_boosters_give_probabilities_and_pairwise_scores_are_refused(classes):
    import lightgbm

    x, y = make_classification(90, n_informative=4, n_classes=classes, random_state=0)
    goal = {"objective": "binary"} if classes == 2 else {"objective": "multiclass", "num_class": 3}
    booster = lightgbm.train(goal | {"verbose": -1, "num_threads": 1}, lightgbm.Dataset(x, y), 3)
    np.testing.assert_allclose(dr.collect(booster, x).probs[:, -1], booster.predict(x).reshape(90, -1)[:, -1])
    if classes == 3:
        with refused("unsupported"):
            dr.collect(FrozenEstimator(make_pipeline(SVC(decision_function_shape="ovo")).fit(x, y)), x)


@pytest.mark.filterwarnings("ignore")
def test_a_quantised_module_gives_embeddings():
    plain = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.ReLU(), torch.nn.Linear(8, 3))
    model, x = torch.ao.quantization.quantize_dynamic(plain, {torch.nn.Linear}), torch.eye(4)
    np.testing.assert_allclose(dr.collect(model, x).embeddings, model[:2](x))


@pytest.mark.parametrize(("bits", "ending"), [(8, "tiff"), (12, "png"), (16, "png")])
def test_deep_images_fill_their_range(tmp_path, bits, ending):
    ramp = np.arange(256).reshape(16, 16)
    Image.fromarray((ramp << (bits - 8)).astype(np.uint16)).save(path := tmp_path / f"a.{ending}")
    assert (np.asarray(open_image(str(path))[0])[..., 0] == ramp).all()


@pytest.mark.parametrize("ink", [0, 255])
def test_ink_on_a_transparent_ground_stays_visible(tmp_path, ink):
    Image.fromarray(np.array([[[ink] * 3 + [255], [ink] * 3 + [0]]], np.uint8)).save(tmp_path / "a.png")
    assert np.asarray(open_image(str(tmp_path / "a.png"))[0])[0, :, 0].tolist() == [ink, 255 - ink]
