"""Segmentation: a class for each pixel of an image."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit, softmax

from deadreckon._base.errors import AmbiguousError, InputError, MismatchError, OptionError, UnsupportedError
from deadreckon._numerics.arrays import Array
from deadreckon.outputs._fields import SUM_TOLERANCE
from deadreckon.outputs._pictures import read_pixels
from deadreckon.outputs._row_arrays import stacked
from deadreckon.outputs.tasks._counted import BIN_SCORES, EDGES, ON_TOP, CountedTask
from deadreckon.outputs.tasks._sets import USUAL_THRESHOLD

if TYPE_CHECKING:
    from deadreckon.outputs._outputs import Outputs

BACKGROUND = "background"
"""A class of this name is not scored."""
MOST_CLASSES = 255
IGNORED = -1
WHITE = 255
AREA_THRESHOLDS = (0.01, 0.1, 0.5, 0.9)


class Masks(CountedTask):
    """A row is (h, w) probabilities of one class, or (classes, h, w) that sum to 1. Images may differ in size."""

    name = "masks"
    item = "pixels"
    rows_count_alike = True
    can_be_exact = False
    how_to_label = "Draw each image's mask, and write the path of its PNG or .npy file in the label column."

    def default_classes(self, scores: Array) -> tuple[str, ...]:
        if scores.ndim != 3 or len(scores) == 1:
            return ("foreground",)
        return (BACKGROUND, *map(str, range(1, len(scores))))

    def item_classes(self, classes: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(classes[at] for at in _scored(classes))

    def row_probs(self, scores: Array, logits: bool, classes: tuple[str, ...]) -> Array:
        scores = scores[0] if scores.ndim == 3 and len(scores) == 1 else scores
        several = len(classes) > 1
        if scores.dtype.kind not in "biuf" or scores.ndim != 2 + several or not scores.size:
            wanted = f"({len(classes)}, height, width)" if several else "(height, width)"
            raise InputError(f"an image's scores must be numbers of shape {wanted}, not {scores.shape}.")
        if several and not len(scores) == len(classes) <= MOST_CLASSES:
            raise InputError(
                f"the scores have shape {scores.shape} for {len(classes)} classes, of at most {MOST_CLASSES}. "
                "Put the classes before the height and the width."
            )
        scores = scores.astype(np.float32, copy=False)
        if logits:
            scores = softmax(scores, axis=0) if several else expit(scores)
        if not (scores.min() >= 0 and scores.max() <= 1):
            raise InputError("a probability is NaN or outside 0 to 1. If these are logits, name them logits.")
        if several and np.abs(scores.sum(axis=0) - 1).max() > SUM_TOLERANCE:
            raise InputError(
                "a pixel's probabilities do not sum to 1 over the first axis. Give (classes, height, width) with the "
                "background among the classes, or one class at a time."
            )
        return scores

    def row_items(self, probs: Array, classes: tuple[str, ...]) -> tuple[Array, Array]:
        scores = probs.reshape(len(classes), -1)
        scored = _scored(classes)
        if len(classes) == 1:
            return scores, scores >= USUAL_THRESHOLD
        return scores[scored], scores.argmax(axis=0) == scored[:, None]

    def row_truth(self, label: Array, probs: Array, classes: tuple[str, ...]) -> tuple[Array, Array] | None:
        label = label[0] if label.ndim == 3 and len(label) == 1 else label
        if label.shape != probs.shape[-2:] or label.dtype.kind not in "biuf":
            raise MismatchError(
                f"the mask has shape {label.shape}, and the scores {probs.shape[-2:]}. Give one class number a pixel, "
                "and resize the scores to the mask."
            )
        values = class_numbers(label, len(classes)).ravel()
        if not (kept := values != IGNORED).any():
            return None
        return kept, (values == 1)[None] if len(classes) == 1 else values == _scored(classes)[:, None]

    def label_in(self, text: str, row: "Outputs") -> Array:
        return read_pixels(Path(text).expanduser())

    def to_arrays(self, outputs: "Outputs") -> dict[str, Array]:
        probs = outputs.probs
        if probs.dtype == object:
            raise UnsupportedError("One file cannot hold images of several sizes. Keep a folder of probs and masks.")
        labels = np.full((len(probs), *probs.shape[-2:]), IGNORED, np.int16)
        for at, truth in enumerate(self.truths_of(outputs)):
            if truth is not None:
                labels[at] = class_numbers(truth, len(outputs.classes))
        return {"probs": probs} | ({} if outputs.labels is None else {"labels": labels})

    def with_threshold(self, outputs: "Outputs", threshold: Any, positive: int) -> "Outputs":
        if len(outputs.classes) > 1 or np.ndim(threshold) or np.float32(threshold) not in EDGES:
            raise OptionError(outputs._about("a threshold for masks is for one class, and a multiple of 0.01."))
        decided = np.float32(threshold) <= BIN_SCORES
        return outputs._evolve(_predictions=np.broadcast_to(decided, outputs._require("_probs").shape))

    def score_columns(self, outputs: "Outputs") -> Array:
        """For each class, the share of the image that is predicted, above some probabilities, and expected."""
        counts = outputs._require("_probs")
        weights = np.column_stack([ON_TOP, *(np.float32(cut) <= BIN_SCORES for cut in AREA_THRESHOLDS), BIN_SCORES])
        shares = counts @ weights.astype(np.float64) / counts.sum(axis=2, keepdims=True)
        return shares.reshape(len(counts), weights.shape[1] * counts.shape[1])

    def predicted_sets(self, outputs: "Outputs", least: float) -> tuple[Array, Array]:
        """With one class both are (n, h, w) flags. With more, they are class numbers and (n, classes, h, w) flags."""
        predictions = []
        sets = []
        for at in range(len(outputs)):
            probs, decided, kept = self.decided_items(outputs.take([at]), least)
            if probs.ndim == 2:
                predictions.append(decided.reshape(probs.shape))
                sets.append(kept.reshape(probs.shape))
                continue
            predictions.append(probs.argmax(axis=0).astype(np.uint8))
            sets.append(predictions[-1] == np.arange(len(probs))[:, None, None])
            sets[-1][_scored(outputs.classes)] = kept.reshape(-1, *probs.shape[1:])
        return stacked(predictions), stacked(sets)

    def set_columns(self, predictions: Array, sets: Array, classes: tuple[str, ...]) -> dict[str, Any]:
        columns = {"height": [mask.shape[0] for mask in predictions], "width": [mask.shape[1] for mask in predictions]}
        if len(classes) == 1:
            return columns | {"prediction": list(map(run_lengths, predictions)), "set": list(map(run_lengths, sets))}
        runs: dict[str, Any] = {}
        for at in _scored(classes):
            runs[f"prediction_{classes[at]}"] = [run_lengths(mask == at) for mask in predictions]
            runs[f"set_{classes[at]}"] = [run_lengths(masks[at]) for masks in sets]
        return columns | runs

    def write_predictions(self, outputs: "Outputs") -> Array:
        items = self.items(outputs)
        shares = (items.counts * items.decided).sum(axis=(1, 2)) / items.counts[:, 0].sum(axis=1)
        return np.array([f"{share:.2%} of the image" for share in shares], object)


def class_numbers(mask: Array, classes: int) -> Array:
    """With -1 for ignored pixels. For one class, 255 marks that class, and for several it marks ignored pixels."""
    values = np.nan_to_num(mask, nan=IGNORED) if mask.dtype.kind == "f" else mask
    numbers = values.astype(np.int16)
    white = numbers == WHITE
    if white.any():
        if classes == 1 and (numbers == 1).any():
            raise AmbiguousError(
                "the mask holds both 1 and 255. Mark the class by one of them, and ignored pixels by -1."
            )
        numbers[white] = 1 if classes == 1 else IGNORED
    if (bad := ((numbers != values) & ~white) | (numbers < IGNORED) | (numbers >= max(classes, 2))).any():
        raise InputError(
            f"the mask holds {values[bad][0]:g}, but class numbers run from 0 to {max(classes, 2) - 1}. "
            "Save masks without smoothing or lossy compression."
        )
    return numbers


def run_lengths(mask: Array) -> list[int]:
    """COCO's uncompressed encoding: the lengths of runs down the columns, starting with one of zeros."""
    flat = mask.ravel(order="F")
    starts = np.flatnonzero(np.diff(flat, prepend=False))
    return np.diff(starts, prepend=0, append=len(flat)).tolist()


def _scored(classes: tuple[str, ...]) -> Array:
    return np.flatnonzero([len(classes) == 1 or name.lower() != BACKGROUND for name in classes])
