"""An encoder's points, with or without a class for each. There is no prediction."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from deadreckon._base.errors import MissingError
from deadreckon._numerics.arrays import Array, as_array
from deadreckon.outputs._labels import classes_from_labels, resolve_labels, unique_names
from deadreckon.outputs.tasks._classification import Classification

if TYPE_CHECKING:
    from deadreckon.outputs._outputs import Outputs


class Embedding(Classification):
    """Labels are classes, as for a classifier. Whatever reads the scores raises an error that asks for them."""

    name = "embedding"
    predicts = False

    def recognises(self, fields: Mapping[str, Any]) -> bool:
        return fields["embeddings"] is not None

    def check(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        if not self.recognises(fields):
            raise MissingError("The task embedding needs embeddings.")
        classes = fields["classes"]
        labels = fields["labels"]
        state: dict[str, Any] = {}
        if classes is not None or labels is not None:
            names = classes_from_labels(labels) if classes is None else unique_names(classes, "classes")
            state |= {"classes": names, "_named": True}
        if labels is not None:
            numeric = classes is None or as_array(classes, "classes").dtype.kind in "iuf"
            state["labels"], state["_outside"] = resolve_labels(labels, names, numbers_are_names=numeric)
        return state

    def sort_keys(self, outputs: "Outputs") -> tuple[list[Array], list[Array]]:
        return [], []
