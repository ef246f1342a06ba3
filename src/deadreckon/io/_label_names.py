"""How the labels of a table name its score columns, and whether they are labels at all."""

import numpy as np

from deadreckon._base.errors import AmbiguousError, listing
from deadreckon._base.notes import warn
from deadreckon._numerics.arrays import Array
from deadreckon.io._binary import PAIRS
from deadreckon.io._evidence import Evidence
from deadreckon.io._roles import ModelColumns
from deadreckon.io._score_columns import numbered
from deadreckon.outputs import name_key

TRUTHS = ("truth", "y true", "actual", "target", "gold", "outcome", "ground truth", "true label", "true class", "y")
TELLING_ERRORS = 10
"""Errors that the scores lead one to expect, for none at all to be suspect."""


def translation(evidence: Evidence, model: ModelColumns) -> dict[str, str]:
    """The class that each label stands for, by ``name_key``, where it is not the class's own name."""
    classes = list(model.scores)
    if len(classes) < 2:
        return {}
    keys = [name_key(name) for name in classes]
    pair = next((pair for pair in PAIRS if set(pair) == set(keys)), None)
    if pair is not None:
        sides = [classes[keys.index(key)] for key in pair]
        seen = evidence.names(evidence.label, model.prediction)
        spellings = [other for other in PAIRS if other[0] != "-1" or seen == {"-1", "1"}]
        return {key: side for other in spellings for key, side in zip(other, sides, strict=True)}
    column = next((c for c in (evidence.label, model.prediction) if c and _counts(evidence.names(c), keys)), None)
    if column is None:
        return {}
    numbers = numbered(classes)
    seen = evidence.names(column) - {"-1"}
    if numbers is not None and seen <= set(map(str, numbers)):
        return dict(zip(map(str, numbers), classes, strict=True))
    if max(map(int, seen)) >= len(classes):
        return {}
    if numbers is None and classes not in (sorted(classes), sorted(classes, key=name_key)):
        _check_positions(evidence, model, column)
    return {str(at): name for at, name in enumerate(classes)}


def _counts(names: set[str], classes: list[str]) -> bool:
    """Whether these are numbers, beside classes that are not."""
    names = names - {"-1"}
    return bool(names) and all(map(str.isdecimal, names)) and not any(map(str.isdecimal, classes))


def _check_positions(evidence: Evidence, model: ModelColumns, column: str) -> None:
    """Numbers count the score columns, unless they were given out in alphabetical order, as encoders do."""
    classes = list(model.scores)
    top = _top_classes(evidence, model)
    numbers = evidence.numbers(column)
    if top is not None and numbers is not None:
        as_they_stand = top[0] == numbers
        alphabetical = np.argsort(np.argsort(classes))[top[0]] == numbers
        wins = (as_they_stand & ~alphabetical).sum()
        losses = (alphabetical & ~as_they_stand).sum()
        if wins > losses + 2 * np.sqrt(wins + losses):
            return
    raise AmbiguousError(
        f"{column!r} holds numbers, which could count the classes as their columns stand ({listing(classes)}) or in "
        "another order. Write the class names, or put the score columns in the numbers' order and call them "
        "prob_0, prob_1 and so on."
    )


def _top_classes(evidence: Evidence, model: ModelColumns) -> tuple[Array, Array] | None:
    """Each row's likeliest class, and its probability."""
    columns = [evidence.numbers(column) for column in model.scores.values()]
    if not columns or model.kind == "confidence" or any(column is None for column in columns):
        return None
    scores = np.nan_to_num(np.column_stack([column for column in columns if column is not None]))
    if scores.shape[1] == 1:
        scores = np.column_stack([1 - scores if model.kind == "probs" else 0 * scores, scores])
    if model.kind == "logits":
        scores = np.exp(np.maximum(scores, -1e30) - scores.max(axis=1, keepdims=True))
    return scores.argmax(axis=1), scores.max(axis=1) / np.maximum(scores.sum(axis=1), 1e-12)


def check_truth(evidence: Evidence, model: ModelColumns, source: object) -> None:
    """A column that is only called ``label`` may hold the model's own decisions."""
    if evidence.options.label or evidence.label is None or (top := _top_classes(evidence, model)) is None:
        return
    labels = evidence.keys(evidence.label)
    known = labels != ""
    pairs = set(zip(labels[known].tolist(), top[0][known].tolist(), strict=True))
    one_to_one = len(pairs) == len({label for label, _ in pairs}) == len({at for _, at in pairs}) > 1
    if not one_to_one or (1 - top[1][known]).sum() < TELLING_ERRORS:
        return
    names = evidence.names(evidence.label)
    suspicion = f"{evidence.label!r} is the likeliest class in every row, so it may be the model's own decision"
    for column in (column for column in evidence.free if column not in model.scores.values()):
        named = name_key(column) in TRUTHS or not any(map(str.isdecimal, names))
        if named and (own := evidence.names(column)) and own <= names:
            raise AmbiguousError(f"{suspicion}, and {column!r} may be the truth. Name the true labels with --label.")
    warn(f"{source}: {suspicion}. If so, give --prediction {evidence.label}.")
