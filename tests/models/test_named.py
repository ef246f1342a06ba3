import json
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from refusals import refused, was_refused

import deadreckon as dr
from deadreckon.io._saved import load_object
from deadreckon.models import _chunks
from deadreckon.models._classes import as_classes, class_names
from deadreckon.models._head import Head
from deadreckon.models._images import open_image

TEXTS = ["very very good film", "bad", "good film", "very bad " * 30]


def test_timm_matches_its_own_pipeline(models, folder):
    import timm

    outputs = dr.collect(models / "timm", folder("pets", ("Cat", "dog")), layers="layer1", batch_size=5)
    model = timm.create_model(f"local-dir:{models / 'timm'}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    x = torch.stack([transform(Image.open(path)) for path in outputs.paths])
    assert np.allclose(outputs.logits, model(x).detach(), atol=1e-5)
    assert np.allclose(
        outputs.embeddings, model.forward_head(model.forward_features(x), pre_logits=True).detach(), atol=1e-5
    )
    assert outputs.label_names.tolist() == ["cat"] * 8 + ["dog"] * 8 and outputs.ids[0] == "Cat/0.png"
    assert outputs.layers["layer1"].shape == (16, 32)


def test_transformers_match_their_pipelines(models, folder):
    from transformers import pipeline

    pictures = dr.collect(models / "vit", folder("pets", ("cat", "dog"), 2))
    texts = dr.collect(models / "bert", TEXTS, labels=[1, 0, 1, 0])
    seen = pipeline("image-classification", str(models / "vit"))(pictures.paths.tolist(), function_to_apply="softmax")
    read = pipeline("text-classification", str(models / "bert"), top_k=None)(TEXTS, truncation=True, max_length=16)
    for outputs, answers in ((pictures, seen), (texts, read)):
        expected = [[{a["label"]: a["score"] for a in row}[name] for name in outputs.classes] for row in answers]
        assert np.allclose(outputs.probs, expected, atol=1e-6) and outputs.embeddings.shape == (4, 16)
    assert texts.label_names.tolist() == ["POS", "NEG"] * 2 and texts.texts.tolist() == TEXTS


def test_text_encoders_match_sentence_transformers_and_keep_layers_with_their_rows(models):
    from sentence_transformers import SentenceTransformer

    expected = SentenceTransformer(str(models / "sentences"), device="cpu").encode(TEXTS)
    bare = dr.collect(models / "encoder", TEXTS, layers="encoder.layer.0")
    assert bare.task == "embedding"
    assert np.allclose(bare.embeddings, expected, atol=1e-5) and np.allclose(
        bare.layers["encoder.layer.0"], expected, atol=1e-5
    )
    assert np.allclose(dr.collect(models / "sentences", TEXTS).embeddings, expected, atol=1e-5)


def test_two_folders_reach_a_report_with_thumbnails(models, folder, cli):
    labelled, new = folder("labelled", count=20), folder("new", seed=1)
    shutil.copy(labelled / "red" / "0.png", labelled / "red" / "copy.png")
    first = cli("collect", models / "bare", labelled, "--out", "reference.npz")
    second = cli("collect", models / "bare", new, "--out", "target.npz")
    assert "Fitted a head" in first.err and "Used the head" in second.err
    reference, target = dr.read("reference.npz"), dr.read("target.npz")
    assert len(target) == 16 and np.array_equal(target.predictions, target.labels)
    assert ("red/0.png" in reference.ids) == ("red/copy.png" in reference.ids) and len(reference) in (20, 21)
    cli("collect", models / "bare", labelled, "--out", "again.npz", "--seed", 5)
    assert np.array_equal(dr.read("again.npz").ids, reference.ids)
    assert "data:image/jpeg" in dr.audit(reference, target.replace(labels=None), show_rows=True).to_html()
    other = cli("collect", models / "timm", new, "--out", "other.npz", "--head", "bare.head")
    assert was_refused(other, "mismatch")
    dated = cli("collect", models / "bare", folder("dated", ("2024", "2025")), "--out", "dated.npz")
    assert dated.code == 2 and "--no-labels" in dated.err


def test_training_rows_that_are_in_the_reference_do_not_train(models, folder):
    train, reference = folder("train"), folder("reference", seed=1)
    shutil.copy(reference / "red" / "0.png", train / "red" / "leak.png")
    with pytest.warns(UserWarning, match="1 training rows"):
        outputs = dr.collect(models / "timm", reference, train=train, head="my.head")
    assert len(outputs) == len(load_object("my.head", Head).trained_on) == 16 and outputs.classes == ("green", "red")
    with refused("too_few"):
        dr.collect(models / "timm", folder("same"), head="my.head")


def test_a_head_of_the_first_release_still_loads():
    head = load_object(Path(__file__).parents[1] / "fixtures" / "adaptation" / "first.head", Head)
    assert head.classes == ("a", "b") and head.linear.logits(np.eye(2)).argmax(axis=1).tolist() == [0, 1]


def test_unreadable_files_are_listed_and_the_rest_go_on(models, folder, cli):
    pets = folder("pets", ("cat", "dog"), 3)
    (pets / "cat" / "empty.jpg").touch()
    (pets / "cat" / "1.png").write_bytes((pets / "cat" / "0.png").read_bytes()[:200])
    (pets / "notes.txt").touch()
    run = cli("collect", models / "timm", pets, "--out", "pets.npz", "--json")
    assert json.loads(run.out)["skipped_rows"] == 2
    assert set(json.loads(run.out)) == {"format_version", "rows", "labelled_rows", "skipped_rows", "task", "fields"}
    assert [line.split(":")[0] for line in Path("pets.npz.skipped.txt").read_text().splitlines()] == [
        "cat/1.png",
        "cat/empty.jpg",
    ]
    assert dr.read("pets.npz").label_names.tolist() == ["cat"] * 2 + ["dog"] * 3


def test_sixteen_bit_and_turned_pictures(tmp_path):
    Image.fromarray(np.full((4, 6), 2**15, np.uint16)).save(tmp_path / "deep.png")
    assert open_image(str(tmp_path / "deep.png"))[0].getpixel((0, 0)) == (128, 128, 128)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (6, 4)).save(tmp_path / "turned.jpg", exif=exif)
    assert open_image(str(tmp_path / "turned.jpg"))[0].size == (4, 6)


def test_a_run_resumes_and_redoes_only_what_changed(models, folder, monkeypatch):
    pets, computed, real = folder("pets", ("cat", "dog")), [], _chunks._computed

    def counting(job, items):
        computed.append(items)
        if len(computed) == 4:
            raise KeyboardInterrupt
        assert pickle.loads(pickle.dumps(job)) == job
        return real(job, items)

    monkeypatch.setattr(_chunks, "_computed", counting)
    monkeypatch.setitem(_chunks.CHUNK_ROWS, "image", 4)
    with pytest.raises(KeyboardInterrupt):
        dr.collect(models / "timm", pets, out="pets.npz", batch_size=4)
    assert not Path("pets.npz").exists()
    Image.new("RGB", (9, 9)).save(pets / "cat" / "0.png")
    resumed = dr.collect(models / "timm", pets, out="pets.npz", batch_size=4)
    assert computed[4:] == [computed[0], computed[3]] and not Path(".pets.npz.chunks").exists()
    assert np.array_equal(resumed.logits, dr.collect(models / "timm", pets, batch_size=4).logits)


def test_tables_of_texts_and_of_paths(models, folder, cli):
    folder("data/pets", ("cat", "dog"), 1)
    Path("data/list.csv").write_text("file,kind\npets/dog/0.png,dog\npets/cat/0.png,\n")
    assert dr.collect(models / "timm", "data/list.csv", labels="kind").label_names.tolist() == ["dog", ""]
    Path("t.csv").write_text(
        "id,said,label,shop,day\na,good,pos,x,2024-01-02\nb,,neg,x,2024-01-03\nc,bad,neg,y,2024-01-04\n"
    )
    assert "--column" in cli("collect", models / "bert", "t.csv", "--out", "t.npz").err
    cli(
        "collect",
        models / "bert",
        "t.csv",
        "--out",
        "t.parquet",
        "--column",
        "said",
        "--group",
        "shop",
        "--time",
        "day",
    )
    outputs = dr.read("t.parquet")
    assert (
        outputs.ids.tolist() == ["a", "c"]
        and outputs.groups.ravel().tolist() == ["x", "y"]
        and outputs.labels.tolist() == [1, 0]
    )
    assert str(outputs.times[1]).startswith("2024-01-04")
    assert "also an input" in cli("collect", models / "bert", "t.csv", "--out", "t.csv").err


def test_labels_are_matched_to_classes_only_when_they_are_the_classes():
    described = ["tench, Tinca tinca, n01", "crane, n02", "crane, n03", *(f"thing {at}" for at in range(27))]
    assert class_names(described)[:3] == ("tench", "crane, n02", "crane, n03")
    assert as_classes(np.array(["n03", "Tinca_tinca", ""]), described).tolist() == ["crane, n03", "tench", ""]
    assert as_classes(np.array(list("0123456789")), described) is None
    assert as_classes(np.array(["tench", "horse"]), described) is None


@pytest.mark.parametrize("library", ["bert", "sentences"])
def test_a_models_own_code_is_not_run(models, tmp_path, library):
    model = shutil.copytree(models / library, tmp_path / "model")
    (model / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    if library == "bert":
        (model / "config.json").write_text(json.dumps({"model_type": "custom", "auto_map": {"AutoConfig": "custom.C"}}))
    else:
        (model / "modules.json").write_text(json.dumps([{"idx": 0, "name": "0", "path": "", "type": "custom.M"}]))
    with refused("unsupported --trust-remote-code"):
        dr.collect(model, TEXTS)
    assert not (tmp_path / "ran").exists()


def test_bad_input(models, folder, tmp_path, monkeypatch):
    pets = folder("pets", ("cat", "dog"), 1)
    headless = shutil.copytree(models / "bert", tmp_path / "headless")
    shutil.copy(models / "encoder" / "model.safetensors", headless)
    for model, data, options, message in [
        (models / "bert", pets, {}, "mismatch"),
        (models / "timm", TEXTS, {}, "mismatch"),
        (models / "timm", pets, {"layers": "layr1"}, "bad_option 1"),
        (models / "timm", pets, {"out": "pets.pkl"}, "bad_option"),
        (models / "timm", "nowhere", {}, "missing"),
        ("./nowhere", pets, {}, "missing"),
        (pets, pets, {}, "unsupported"),
        (headless, TEXTS, {}, "missing"),
    ]:
        with refused(message):
            dr.collect(model, data, **options)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install.*torch"):
        dr.collect(models / "timm", pets)
