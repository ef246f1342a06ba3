"""Token classification: a tag for each word, scored by whole entities."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import softmax

from deadreckon._base.errors import InputError, MismatchError, MissingError, TooLargeError, listing
from deadreckon._numerics.arrays import Array
from deadreckon.outputs._fields import SUM_TOLERANCE
from deadreckon.outputs._labels import find_names
from deadreckon.outputs._row_arrays import as_objects
from deadreckon.outputs.tasks._counted import BIN_SCORES, ON_TOP, CountedTask

if TYPE_CHECKING:
    from deadreckon.outputs._outputs import Outputs

MOST_WORDS = 1_024
PADDING = -1
NO_ENTITIES = "(none)"


class Tokens(CountedTask):
    """A row is (words, tags) probabilities, with tags named O, B-<type> and I-<type>.

    The items are all spans of words, once for each type. A span's score is the chance that exactly it would be decoded
    if each word's tag were drawn by itself. As in CoNLL's scorer, an I tag that continues nothing starts an entity.
    """

    name = "tokens"
    item = "entities"
    how_to_label = f"Write each row's entities in the label column, as PER: Ada Byron; LOC: London, or {NO_ENTITIES}."

    def default_classes(self, scores: Array) -> tuple[str, ...]:
        raise MissingError("Tokens need classes: the tags' names, such as O, B-PER and I-PER.")

    def item_classes(self, classes: tuple[str, ...]) -> tuple[str, ...]:
        odd = [tag for tag in classes if tag != "O" and not tag.startswith(("B-", "I-"))]
        if odd or len(classes) < 2:
            raise InputError(f"The tags must be O, B-<type> and I-<type>, and not {listing(odd or classes)}.")
        return tuple(dict.fromkeys(tag[2:] for tag in classes if tag != "O"))

    def row_probs(self, scores: Array, logits: bool, classes: tuple[str, ...]) -> Array:
        if scores.dtype.kind not in "biuf" or scores.shape[1:] != (len(classes),):
            raise InputError(f"a row's scores must be numbers of shape (words, {len(classes)}), not {scores.shape}.")
        words = np.flatnonzero(~np.isnan(scores).all(axis=1)).max(initial=-1) + 1
        if not 0 < words <= MOST_WORDS:
            raise TooLargeError(
                f"there are {words:,} words; the limits are 1 and {MOST_WORDS:,}. Give a sentence a row."
            )
        probs = scores[:words].astype(np.float32)
        probs = softmax(probs, axis=1) if logits else probs
        if not (probs.min() >= 0 and np.abs(probs.sum(axis=1) - 1).max() <= SUM_TOLERANCE):
            raise InputError("a word's probabilities do not sum to 1. Pad with NaN, and name logits as logits.")
        return probs

    def row_items(self, probs: Array, classes: tuple[str, ...]) -> tuple[Array, Array]:
        return self._span_chances(probs, classes), self._decoded(probs.argmax(axis=1), classes)

    def _span_chances(self, probs: Array, classes: tuple[str, ...]) -> Array:
        """(types, spans), with the spans in the order of ``np.triu_indices``."""
        padded = np.column_stack([probs, np.zeros(len(probs))])
        types = self.item_classes(classes)
        begins, inside = (
            padded[:, [classes.index(tag) if (tag := f"{mark}-{kind}") in classes else -1 for kind in types]].T
            for mark in "BI"
        )
        edge = np.zeros((len(types), 1))
        starts = begins + inside * (1 - np.hstack([edge, (begins + inside)[:, :-1]]))
        ends = 1 - np.hstack([inside[:, 1:], edge])
        runs = np.log(np.maximum(inside, 1e-30)).cumsum(axis=1)
        first, last = np.triu_indices(len(probs))
        return (starts[:, first] * np.exp(runs[:, last] - runs[:, first]) * ends[:, last]).clip(0, 1).astype(np.float32)

    def _decoded(self, tags: Array, classes: tuple[str, ...]) -> Array:
        return self._span_chances(np.eye(len(classes))[tags], classes) > 0.5

    def row_truth(self, label: Array, probs: Array, classes: tuple[str, ...]) -> tuple[Array, Array] | None:
        tags = _tag_numbers(label, classes)
        if not len(tags):
            return None
        if len(tags) != len(probs):
            raise MismatchError(
                f"there are {len(tags)} tags for {len(probs)} words. Give one tag and one score a word."
            )
        true = self._decoded(tags, classes)
        return np.ones(true.shape[1], bool), true

    def label_in(self, text: str, row: "Outputs") -> Array:
        """Tags with spaces between them, or entities. An entity is marked wherever its words occur."""
        if set(text.split()) <= set(row.classes):
            return np.array(text.split())
        words = words_of(row)[0]
        types = self.item_classes(row.classes)
        tags = np.full(len(words), "O", object)
        entries = [] if text.lower() in (NO_ENTITIES, "none") else [part for part in text.split(";") if part.strip()]
        for entry in sorted(entries, key=len, reverse=True):
            kind, _, phrase = entry.partition(":")
            at = find_names([kind.strip()], types)[0]
            wanted = phrase.split()
            starts = [i for i in range(len(words)) if wanted and words[i : i + len(wanted)] == wanted]
            if at < 0 or not starts:
                raise InputError(
                    f"{entry.strip()[:60]!r}. Write one of {listing(types)}, a colon and the text's words."
                )
            for span in (slice(start, start + len(wanted)) for start in starts):
                if (tags[span] == "O").all():
                    tags[span] = f"I-{types[at]}"
                    if f"B-{types[at]}" in row.classes:
                        tags[span.start] = f"B-{types[at]}"
        return tags

    def to_arrays(self, outputs: "Outputs") -> dict[str, Array]:
        rows = [row.load() for row in self.rows_of(outputs)]
        probs = np.full((len(rows), max(map(len, rows)), len(outputs.classes)), np.nan, np.float32)
        labels = np.full(probs.shape[:2], PADDING, np.int16)
        for at, (row, truth) in enumerate(zip(rows, self.truths_of(outputs), strict=True)):
            probs[at, : len(row)] = row
            if truth is not None:
                labels[at, : len(row)] = _tag_numbers(truth, outputs.classes)
        return {"probs": probs} | ({} if outputs.labels is None else {"labels": labels})

    def score_columns(self, outputs: "Outputs") -> Array:
        """For each type the predicted and the expected number of entities, and last the row's expected mistakes."""
        counts = outputs._require("_probs")
        scores = BIN_SCORES.astype(np.float64)
        mistakes = (counts @ np.where(ON_TOP, 1 - scores, scores)).sum(axis=1)
        return np.column_stack([counts @ ON_TOP, counts @ scores, mistakes])

    def predicted_sets(self, outputs: "Outputs", least: float) -> tuple[Array, Array]:
        """For each row, a list of ``(type, first word, word after the last)``. A set's entities may overlap."""
        types = self.item_classes(outputs.classes)
        predictions = []
        sets = []
        for at in range(len(outputs)):
            probs, decided, kept = self.decided_items(outputs.take([at]), least)
            predictions.append(_spans(decided, len(probs), types))
            sets.append(_spans(kept, len(probs), types))
        return as_objects(predictions), as_objects(sets)

    def true_spans(self, outputs: "Outputs") -> list[list[tuple[str, int, int]] | None]:
        classes = outputs.classes
        types = self.item_classes(outputs.classes)
        tags = [None if truth is None else _tag_numbers(truth, classes) for truth in self.truths_of(outputs)]
        return [None if own is None else _spans(self._decoded(own, classes), len(own), types) for own in tags]

    def set_columns(self, predictions: Array, sets: Array, classes: tuple[str, ...]) -> dict[str, Any]:
        sides = {"prediction": predictions, "set": sets}
        return {name: [["{}:{}-{}".format(*span) for span in row] for row in rows] for name, rows in sides.items()}

    def write_predictions(self, outputs: "Outputs") -> Array:
        """Counts by type, since the entities' words are the user's own text."""
        items = self.items(outputs)
        types = self.item_classes(outputs.classes)
        counts = (items.counts * items.decided).sum(axis=2)
        texts = (", ".join(f"{n} {kind}" for n, kind in zip(row, types, strict=True) if n) for row in counts)
        return np.array([text or NO_ENTITIES for text in texts], object)


def words_of(outputs: "Outputs") -> list[list[str]]:
    return [str(text).split() for text in outputs._require("texts", "Finding entities by their words")]


def _spans(flags: Array, words: int, types: tuple[str, ...]) -> list[tuple[str, int, int]]:
    first, last = np.triu_indices(words)
    return [(types[kind], int(first[span]), int(last[span]) + 1) for span, kind in np.argwhere(flags.T)]


def _tag_numbers(label: Array, classes: tuple[str, ...]) -> Array:
    """Without the padding at the end."""
    if label.ndim != 1:
        raise InputError(f"a row's labels must be one tag a word, but have shape {label.shape}.")
    if label.dtype.kind in "USO":
        names = [name for name in label.astype(str).tolist() if name]
        if ((tags := find_names(names, classes)) < 0).any():
            raise InputError(f"the tag {names[tags.argmin()]!r} is not among {listing(classes, 12)}.")
        return tags
    tags = label[: np.flatnonzero(label >= 0).max(initial=-1) + 1]
    if not np.isin(tags, np.arange(len(classes))).all():
        raise InputError(
            f"tags run from 0 to {len(classes) - 1}. Leave out special tokens and all but the first piece of each word."
        )
    return tags.astype(np.int64)
