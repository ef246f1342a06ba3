"""A model that gives one number a row: a classifier's score of the second class, or a regressor's value."""

from typing import Any

import numpy as np

from deadreckon._base.errors import UnsupportedError
from deadreckon.outputs import classes_from_labels, name_key

UNDECLARED = "one output"
"""The field of such a number, until its meaning is settled."""


def shown_by(labels: Any) -> str | None:
    """``"classes"`` for labels of 0 and 1, ``"values"`` for other numbers, and None where they show neither."""
    if labels is None or labels is False:
        return None
    names = {name_key(name) for name in classes_from_labels(np.ravel(labels))}
    if names and names <= {"0", "1"}:
        return "classes"
    try:
        return "values" if len({float(name) for name in names}) > 2 else None
    except ValueError:
        return None


def declared_output(config: Any) -> str:
    """What a transformers configuration says that the model returns."""
    kind = getattr(config, "problem_type", None)
    width = getattr(config, "num_labels", 2)
    if width > 1 and kind == "regression":
        raise UnsupportedError("it gives several values a row, and a regressor with only one is supported.")
    if kind == "regression":
        return "predictions"
    return "logits" if width > 1 or kind else UNDECLARED


def declared_task(config: Any) -> str | None:
    """The task of a transformers configuration, where the outputs' fields would not show it."""
    if any("ForTokenClassification" in name for name in getattr(config, "architectures", None) or ()):
        return "tokens"
    several = getattr(config, "problem_type", None) == "multi_label_classification" and config.num_labels > 1
    return "multilabel" if several else None
