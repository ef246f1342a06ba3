"""Collect with a fitted scikit-learn estimator or pipeline."""

import os
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from deadreckon._base.errors import AmbiguousError, MissingError, UnsupportedError
from deadreckon._numerics.arrays import Array
from deadreckon.models._one_output import shown_by
from deadreckon.models._rows import Columns, read_rows
from deadreckon.outputs import Outputs


def collect_estimator(
    model: Any, data: Any, labels: Any, classes: Any, columns: Columns, output: str | None
) -> Outputs:
    fields: dict[str, Any] = {}
    if isinstance(data, str | os.PathLike):
        rows = read_rows(data, labels, columns)
        data = rows.items
        labels = rows.labels
        fields["ids"] = rows.ids
    elif isinstance(labels, str):
        if labels not in getattr(data, "columns", ()):
            raise MissingError(f"The data have no column {labels!r}. Give a data frame that has it, or the labels.")
        data, labels = data.drop(columns=labels), data[labels]
    try:
        fields |= _scores(model, data, labels, output) | _inputs(model, data)
    except NotFittedError:
        raise UnsupportedError(f"The {type(model).__name__} is not fitted yet: call fit first.") from None
    outputs = Outputs(**fields, labels=None if labels is False else labels)
    return outputs if classes is None else outputs.replace(classes=classes)


def _scores(model: Any, data: Any, labels: Any, output: str | None) -> dict[str, Any]:
    if not hasattr(model, "predict"):
        points = model.transform(data)
        return {"embeddings": points.toarray() if issparse(points) else points}
    kind = get_tags(model).estimator_type if isinstance(model, BaseEstimator) else None
    if kind in ("clusterer", "outlier_detector", "density_estimator"):
        raise UnsupportedError(
            f"The {type(model).__name__} is neither a classifier nor a regressor. Give one of those."
        )
    predictions = model.predict(data)
    if not hasattr(model, "classes_"):
        return {output or _meaning(model, np.asarray(predictions), labels, kind): predictions}
    if np.ndim(predictions) != 1:
        return _of_labels(model, data, predictions)
    fields = {"classes": model.classes_, "predictions": predictions}
    if hasattr(model, "predict_proba"):
        return fields | {"probs": model.predict_proba(data)}
    if hasattr(model, "decision_function"):
        if getattr(_innermost(model), "decision_function_shape", "") == "ovo" and len(model.classes_) > 2:
            raise UnsupportedError("The estimator scores pairs of classes. Set its decision_function_shape to 'ovr'.")
        return fields | {"logits": model.decision_function(data)}
    raise UnsupportedError(f"The {type(model).__name__} gives no scores. Wrap it in CalibratedClassifierCV.")


def _of_labels(model: Any, data: Any, predictions: Any) -> dict[str, Any]:
    """Some estimators give one column a label, and others a list with two columns for each."""
    probs = model.predict_proba(data) if hasattr(model, "predict_proba") else None
    if probs is None or (isinstance(probs, list) and any(list(own) != [0, 1] for own in model.classes_)):
        raise UnsupportedError("With several answers a row, each must be a label of 0 or 1, with predict_proba.")
    probs = np.column_stack([own[:, 1] for own in probs]) if isinstance(probs, list) else probs
    predictions = predictions.toarray() if issparse(predictions) else predictions
    return {"probs": probs, "predictions": predictions, "task": "multilabel"}


def _innermost(model: Any) -> Any:
    """The estimator whose scores a pipeline, a search or another wrapper passes on."""
    if isinstance(model, Pipeline):
        return _innermost(model[-1])
    if isinstance(model, FrozenEstimator):
        return _innermost(model.estimator)
    inner = (getattr(model, name, None) for name in ("best_estimator_", "final_estimator_", "estimator_"))
    return next((_innermost(found) for found in inner if found is not None), model)


def _meaning(model: Any, values: Array, labels: Any, kind: str | None) -> str:
    """The field that ``predict`` fills. A booster or a network without ``classes_`` may return probabilities."""
    if kind == "regressor" or values.dtype.kind != "f":
        return "predictions"
    if type(model).__module__.startswith("lightgbm") and hasattr(model, "dump_model"):
        objective = model.dump_model(num_iteration=1).get("objective", "custom").split()[0]
        if objective != "custom":
            return "probs" if objective in ("binary", "multiclass", "cross_entropy") else "predictions"
    if values.min() < 0 or values.max() > 1:
        return "predictions"
    shown = "classes" if values.shape[1:] not in ((), (1,)) else shown_by(labels)
    if shown is None:
        raise AmbiguousError("predict gives numbers from 0 to 1. Say what they are: output='probs' or 'predictions'.")
    return "probs" if shown == "classes" else "predictions"


def _inputs(model: Any, data: Any) -> dict[str, Any]:
    """Tables are kept as features. For texts, a pipeline's last dense representation serves as embeddings."""
    if issparse(data):
        return {}
    if not isinstance(next(iter(data)), str) or hasattr(data, "columns"):
        return {"features": data}
    points = (
        model[:-1].transform(data)
        if isinstance(model, Pipeline) and hasattr(model, "predict") and len(model) > 1
        else None
    )
    return {"texts": list(data)} | ({"embeddings": points} if isinstance(points, np.ndarray) else {})
