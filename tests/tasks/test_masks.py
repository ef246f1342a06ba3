import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from set_data import TAGS, mask_arrays, masks, token_lists, tokens

import deadreckon as dr
from deadreckon.outputs import Tokens
from deadreckon.outputs.tasks._masks import run_lengths
from deadreckon.workflows.guard._fit_sets import controlling


def test_known_dice_and_iou():
    found = dr.metrics.measure(dr.Outputs(probs=[[[0.9, 0.8, 0.5, 0.1]]], labels=[[[0, 0, 1, 1]]], task="masks"))
    assert [found[name].value for name in ("dice", "iou", "pixel_recall")] == pytest.approx([0.4, 0.25, 0.5])


def test_empty_images_ignored_pixels_and_several_sizes():
    probs, truth = [np.zeros((2, 2)), np.array([[0.9, 0.9, 0.1]])], [np.zeros((2, 2)), np.array([[1, -1, 0]])]
    rows = dr.Outputs(probs=probs, labels=truth, task="masks")
    assert dr.metrics.measure(rows)["dice"].value == 1 and rows.probs[1].shape == (1, 3)


def test_several_classes_leave_out_the_background():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=(60, 8, 8))
    logits = 2 * np.moveaxis(np.eye(3)[truth], -1, 1) + rng.normal(size=(60, 3, 8, 8))
    truth[:, 0], said = 255, logits.argmax(axis=1)
    sides = [((said == c)[:, 1:], (truth == c)[:, 1:]) for c in (1, 2)]
    dice = np.mean([2 * (p & y).sum(axis=(1, 2)) / (p.sum(axis=(1, 2)) + y.sum(axis=(1, 2))) for p, y in sides])
    rows = dr.Outputs(logits=logits, labels=truth, task="masks")
    assert dr.audit(rows).headline.value == pytest.approx(dice)
    decisions = dr.Guard.fit(rows).apply(rows)
    assert (decisions.predictions == said).all() and decisions.sets[:, 1][truth == 1].mean() > 0.88


@pytest.mark.parametrize(("miss", "threshold"), [(0.35, 0.15), (0.45, 0.25), (0.19, 0.0)])
def test_known_thresholds_of_risk_control(miss, threshold):
    probs = np.array([[[0.45, 0.4]], [[0.35, 0.15]], [[0.3, 0.25]], [[0.47, 0.1]]])
    rows = dr.Outputs(probs=probs, labels=np.ones((4, 1, 2)), task="masks")
    assert controlling(rows, np.ones(4), 1 - miss) == pytest.approx(threshold)


def test_sets_hold_their_share_when_all_scores_sink():
    probs, truth = mask_arrays(200, 1, sink=2)
    target = dr.Outputs(probs=probs, task="masks")
    fixed, adapted = (dr.Guard.fit(masks(200, 0), side, coverage=0.8).apply(target).sets for side in (None, target))
    assert fixed[truth].mean() < 0.6 and adapted[truth].mean() > 0.78 and adapted.mean() < 0.3


def test_a_threshold_decides_as_on_the_pixels():
    probs, truth = mask_arrays(50, 0)
    rows, said = dr.Outputs(probs=probs, labels=truth, task="masks"), probs >= np.float32(0.3)
    dice = 2 * (said & truth).sum(axis=(1, 2)) / (said.sum(axis=(1, 2)) + truth.sum(axis=(1, 2)))
    assert dr.audit(rows, threshold=0.3).headline.value == pytest.approx(dice.mean())
    assert (dr.Guard.fit(rows, threshold=0.3).apply(rows).predictions == said).all()
    with pytest.raises(dr.InputError):
        dr.audit(rows, threshold=0.333)


@pytest.mark.parametrize("mask", [[[0, 128]], [[1, 255]], [[0, 0.5]], [[0, 1, 1]]])
def test_ambiguous_masks_are_refused(mask):
    with pytest.raises(dr.InputError):
        dr.Outputs(probs=[[[0.1, 0.9]]], labels=[mask], task="masks")


def test_a_folder_and_a_sheet_of_drawn_masks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    probs, truth = mask_arrays(20, 1)
    for folder in ("new/probs", "drawn"):
        (tmp_path / folder).mkdir(parents=True)
    for at in range(20):
        np.save(f"new/probs/{at:02}.npy", probs[at])
        Image.fromarray(255 * truth[at].astype(np.uint8)).save(f"drawn/{at:02}.png")
    reference, target, sample = masks(60, 0), dr.read("new"), None
    for _ in range(2):
        dr.audit(reference, target, sample=sample).plan_labels(budget=10).save("sheet.csv")
        sheet = pd.read_csv("sheet.csv", dtype=str)
        sheet.assign(label=sheet["label"].fillna("drawn/" + sheet["id"] + ".png")).to_csv("sheet.csv", index=False)
        sample = dr.Sample.read("sheet.csv", reference, target)
    (tmp_path / "drawn").rename("new/masks")
    exact = dr.metrics.measure(dr.Outputs(probs=probs, labels=truth, task="masks"))["dice"].value
    assert dr.audit(reference, dr.read("new")).headline.value == pytest.approx(exact)
    assert len(sample.rows) == 20 and sample.headline.value == pytest.approx(exact, abs=0.03)


def test_a_table_of_paths_is_monitored_as_its_masks_are_drawn(tmp_path):
    probs, truth = mask_arrays(40, 1)
    for at in range(40):
        np.save(tmp_path / f"p{at}.npy", probs[at])
        np.save(tmp_path / f"m{at}.npy", truth[at])
    table = pd.DataFrame({"id": range(40), "probs": [f"p{at}.npy" for at in range(40)], "time": "2024-01-01"})
    for drawn, basis in ((5, "estimated"), (40, "measured")):
        table.assign(mask=[f"m{at}.npy" if at < drawn else "" for at in range(40)]).to_csv(tmp_path / "log.csv")
        timeline = dr.monitor(masks(40, 0), tmp_path / "log.csv", every="day", task="masks", state=tmp_path / "state")
        assert [(one["rows"], one["verdict"]["basis"]) for one in timeline.to_dict()["windows"]] == [(40, basis)]


@pytest.mark.slow
def test_a_file_is_never_held_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("deadreckon.io._from_arrays.BLOCK_CELLS", 2**16)
    probs, truth = mask_arrays(100, 0, side=128)
    np.savez(tmp_path / "masks.npz", probs=probs, labels=truth)
    tracemalloc.start()
    rows = dr.read(tmp_path / "masks.npz", task="masks")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < probs.nbytes / 2 and (pickle.loads(pickle.dumps(rows)).take([70, 3]).probs == probs[[70, 3]]).all()


def test_diff_shares_the_masks():
    old, new = masks(100, 0), masks(100, 0, sink=2)
    change = dr.diff(old, new.replace(labels=None))
    before, after = (dr.metrics.measure(side)["dice"].value for side in (old, new))
    assert change.change.value == pytest.approx(after - before) and dr.diff(old, old).flipped == 0


def test_run_lengths_are_cocos():
    assert run_lengths(np.array([[1, 0], [1, 1]], bool)) == [0, 2, 1, 1]


def test_entities_count_whole():
    said = [["B-PER", "I-PER", "O", "B-LOC"], ["I-LOC", "B-PER", "B-PER"]]
    true = [["B-PER", "O", "O", "B-LOC"], ["B-LOC", "B-PER", "B-PER"]]
    probs = [np.eye(5)[[TAGS.index(tag) for tag in row]] for row in said]
    found = dr.metrics.measure(dr.Outputs(probs=probs, labels=true, classes=TAGS, task="tokens"))
    assert (found["entity_f1"].value, found["exact_match"].value) == (0.8, 0.5)


def test_a_spans_score_is_its_chance_of_being_decoded():
    task, probs = Tokens(), token_lists(1, 3, skill=1)[0][0][:3]
    chances = 0
    for tags in np.ndindex(5, 5, 5):
        chances = chances + probs[np.arange(3), tags].prod() * task.row_items(np.eye(5)[list(tags)], tuple(TAGS))[1]
    assert task.row_items(probs, tuple(TAGS))[0] == pytest.approx(chances, abs=1e-6)


def test_entities_as_typed_on_a_sheet():
    row = tokens(1, 0).replace(probs=[np.eye(5)[[1, 2, 0, 3]]], labels=None, texts=["Ada Byron of London"])
    label = Tokens().read_label("per: Ada Byron; LOC: London", row)
    assert dr.metrics.measure(row._evolve(labels=label[None]))["entity_f1"].value == 1
    with pytest.raises(dr.InputError):
        Tokens().read_label("PER: Ada Lovelace", row)
