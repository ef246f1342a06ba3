"""Outputs as the columns of a table that reads back the same."""

from typing import Any

import numpy as np
import pyarrow as pa

from deadreckon._base.errors import UnsupportedError
from deadreckon._base.limits import MAX_COLUMNS
from deadreckon.io._roles import is_reserved
from deadreckon.io._task_tables import COLUMNS, own_columns
from deadreckon.outputs import UNKNOWN, Outputs, task_of


def to_columns(outputs: Outputs) -> dict[str, Any]:
    if outputs.task_fields:
        raise UnsupportedError(f"A table cannot hold {outputs.task} outputs. Write a .npz file.")
    fields = outputs.fields()
    columns = {name[:-1]: fields[name] for name in ("ids", "times", "texts", "paths") if name in fields}
    columns |= {f"row:{name[:-1]}": fields[name] for name in ("units", "weights", "amounts") if name in fields}
    if outputs.adapted_by:
        columns["adapted_by"] = pa.repeat(outputs.adapted_by, len(outputs))
    if outputs.task in COLUMNS:
        columns |= own_columns(outputs)
    elif outputs.labels is not None:
        columns["label"] = _label_names(outputs) if task_of(outputs).has_classes else outputs.labels
    if "predictions" in fields and outputs.task not in COLUMNS:
        # Whole numbers alone could be classes.
        whole = not outputs.classes and not (outputs.predictions % 1).any()
        columns["predicted_value" if whole else "prediction"] = task_of(outputs).write_predictions(outputs)
    for kind in fields.keys() & {"logits", "probs"}:
        if len(outputs.classes) <= MAX_COLUMNS // 2:
            columns |= {f"{kind[:-1]}_{name}": fields[kind][:, i] for i, name in enumerate(outputs.classes)}
        else:
            columns[kind] = fields[kind]
            columns |= {"classes": pa.repeat(list(outputs.classes), len(outputs))} if "classes" in fields else {}
    columns |= {name: fields[name] for name in ("std", "quantiles", "soft_labels", "embeddings") if name in fields}
    columns |= {name: fields[name].swapaxes(0, 1) for name in ("member_logits", "member_predictions") if name in fields}
    columns |= {f"layer:{name}": values for name, values in outputs.layers.items()}
    for i, name in enumerate(outputs.group_names):
        columns[name if name == "group" else f"group:{name}"] = fields["groups"].reshape(len(outputs), -1)[:, i]
    for i, name in enumerate(outputs.feature_names):
        values = fields["features"][:, i]
        if name in outputs.categories:
            codes = pa.array(values, from_pandas=True).cast(pa.int64())
            values = pa.array(outputs.categories[name], pa.string()).take(codes)
        columns[f"feature:{name}" if is_reserved(name) else name] = values
    return columns


def _label_names(outputs: Outputs) -> pa.Array:
    names = outputs.label_names
    unknown = "unknown class" if "-1" in outputs.classes else "-1"
    names = np.where((outputs.labels == UNKNOWN) & (names == ""), unknown, names)
    return pa.array(names, mask=names == "")
