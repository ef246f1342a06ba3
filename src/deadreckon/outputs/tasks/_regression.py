"""One number a row."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from deadreckon._base.errors import InputError, MissingError
from deadreckon._numerics.arrays import Array, as_floats, row_name, same_rows
from deadreckon.outputs.tasks._task import Task

if TYPE_CHECKING:
    from deadreckon.outputs._outputs import Outputs

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?")


class Regression(Task):
    name = "regression"
    no_label = math.nan
    members_field = "member_predictions"

    def recognises(self, fields: Mapping[str, Any]) -> bool:
        return fields["predictions"] is not None or fields["member_predictions"] is not None

    def check(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        if not self.recognises(fields):
            raise MissingError("Regression needs predictions.")
        state: dict[str, Any] = {}
        predictions = fields["predictions"]
        if fields["member_predictions"] is not None:
            members = as_floats(fields["member_predictions"], "member_predictions", ndim=(2,), row_axis=1)
            same_rows(member_predictions=members)
            state["member_predictions"] = members
            predictions = members.mean(axis=0) if predictions is None else predictions
        state["_predictions"] = _values(predictions, "predictions")
        if fields["std"] is not None:
            state["std"] = _values(fields["std"], "std")
            if (bad := state["std"] < 0).any():
                raise InputError(
                    f"std is negative in {row_name(bad.argmax())}. Give standard deviations, not their logs."
                )
        if fields["quantiles"] is not None:
            state["quantiles"] = np.sort(as_floats(fields["quantiles"], "quantiles", ndim=(2,)), axis=1)
            if state["quantiles"].shape[1] != 2:
                raise InputError("quantiles must have two columns: a lower and an upper quantile.")
        if fields["labels"] is not None:
            state["labels"] = _values(fields["labels"], "labels", gaps=True)
        return state

    def labelled(self, labels: Array) -> Array:
        return ~np.isnan(labels)

    def predictions(self, outputs: "Outputs") -> Array:
        return outputs._require("_predictions")

    def errors(self, outputs: "Outputs") -> Array:
        if outputs.labels is None:
            return np.full(len(outputs), np.nan)
        return np.abs(outputs.labels - outputs.predictions)

    def sort_keys(self, outputs: "Outputs") -> tuple[list[Array], list[Array]]:
        return [outputs.predictions], []

    def score_columns(self, outputs: "Outputs") -> Array:
        return outputs.predictions[:, None]

    def identity(self, outputs: "Outputs") -> bytes:
        return outputs.predictions.astype("<f4").tobytes()

    def read_labels(self, values: Any, outputs: "Outputs", classes: Sequence[str]) -> Array:
        return as_floats(values, "labels", ndim=(1,), gaps=True)

    def read_label(self, text: str, outputs: "Outputs") -> float:
        if not NUMBER.fullmatch(text):
            raise InputError(f"{text[:60]!r}. Write a number, or leave it empty.")
        return float(text)

    def write_labels(self, labels: Array, outputs: "Outputs") -> Array:
        return labels.astype(np.float64)

    def write_predictions(self, outputs: "Outputs") -> Array:
        return outputs.predictions


def _values(values: Any, name: str, gaps: bool = False) -> Array:
    array = as_floats(values, name, ndim=(1, 2), gaps=gaps)
    if array.ndim == 2 and array.shape[1] != 1:
        raise InputError(f"{name} has shape {array.shape}, not one value a row. Class scores go in logits or probs.")
    return array.ravel().astype(np.float64, copy=False)
