"""The Outputs class."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any, NoReturn

import numpy as np

from deadreckon._base.errors import InputError, MissingError, UnsupportedError
from deadreckon._numerics.arrays import Array, as_floats, same_rows
from deadreckon._numerics.blocks import map_rows
from deadreckon._numerics.softmax import probability_floor
from deadreckon.outputs import _fields
from deadreckon.outputs._labels import as_texts
from deadreckon.outputs.tasks import task_for, task_of

ROW_FIELDS = (
    *("logits", "_probs", "_predictions", "std", "quantiles", "labels", "_outside", "soft_labels", "embeddings"),
    *("features", "groups", "ids", "times", "texts", "paths", "units", "weights", "amounts"),
)
MEMBER_FIELDS = ("member_logits", "member_predictions")
NAMED_FIELDS = ("layers", "task_fields")
"""Each maps names to arrays with one entry a row."""
SHARED_FIELDS = (
    *("task", "classes", "feature_names", "categories", "group_names"),
    *("source", "notes", "adapted_by", "_named", "_top_only"),
)


class Outputs:
    """A model's outputs on some rows, with whatever else is known about those rows.

    Only the output is required: ``logits`` or ``probs`` for a classifier, ``predictions`` for a regressor, or
    ``embeddings`` for an encoder. ``features`` alone are rows to find anomalies in. Fields take arrays, tensors, lists
    or data frames, and are checked here, once. They are read-only views, so leave the arrays you passed unchanged.

    Args:
        logits, probs: (n, k), or (n,) for the second of two classes. The name declares which it is.
        predictions: (n,) values for regression. For a classifier, its own decisions: beside scores if they are not
            the top class, or alone if it gives no scores.
        confidence: (n,) the score of the decided class, for a classifier that gives no other.
        std, quantiles: for regression, (n,) spreads and (n, 2) lower and upper quantiles.
        labels: (n,) outcomes, or class names or positions. Position -1, or a name outside ``classes``, is a class
            that the model lacks. None, NaN and empty text mean "not labelled". Numbers are positions, unless
            ``classes`` are numbers too.
        classes: (k,) names in column order. Two sets of outputs are aligned by them.
        embeddings, layers: (n, d) features of a network, and those of further layers by name.
        features, feature_names, categories: (n, f) raw inputs, numeric or text, gaps allowed. ``categories`` maps
            a column that holds codes to the names of those codes.
        member_logits, member_predictions: an ensemble's (m, n, k) logits or (m, n) values. Alone, their mean is
            the model's output.
        soft_labels: (n, k) shares of votes.
        groups, group_names: (n,) or (n, g) attributes to break results down by.
        ids, times, texts, paths: (n,) identifiers, times, input texts and input images' paths.
        units: (n,) the user, session or video of each row, where rows that share one are not independent.
        weights: (n,) how much each row counts in every metric.
        amounts: (n,) the money at stake in each row, for costs that depend on it.
        task: ``"multilabel"``, ``"masks"``, ``"tokens"`` or ``"anomalies"``, where the fields do not show it.
        task_fields: arrays by name, with one entry a row, that only this task has.
        adapted_by: the mark of the adapter that made these scores. It is empty for a model's own.
        source: where the rows came from, for messages and reports.

    >>> outputs = Outputs(probs=[0.9, 0.2], labels=["spam", "spam"], classes=["ham", "spam"])
    >>> outputs.predictions, outputs.labels
    (array([1, 0]), array([1, 1]))
    """

    task: str
    logits: Array | None
    std: Array | None
    quantiles: Array | None
    labels: Array | None
    """Class positions (``UNKNOWN`` and ``UNLABELLED`` are negative), or outcomes with NaN for gaps."""
    classes: tuple[str, ...]
    embeddings: Array | None
    layers: Mapping[str, Array]
    features: Array | None
    """Floats, with NaN for gaps. Columns named in ``categories`` hold codes."""
    feature_names: tuple[str, ...]
    categories: Mapping[str, tuple[str, ...]]
    member_logits: Array | None
    member_predictions: Array | None
    soft_labels: Array | None
    groups: Array | None
    group_names: tuple[str, ...]
    ids: Array | None
    times: Array | None
    texts: Array | None
    paths: Array | None
    units: Array | None
    weights: Array | None
    amounts: Array | None
    task_fields: Mapping[str, Array]
    adapted_by: str
    source: str
    notes: tuple[str, ...]
    """For outputs from a file: which columns were taken for what, then each warning that reading gave."""
    _probs: Array | None
    _predictions: Array | None
    _outside: Array | None
    _named: bool
    _top_only: bool
    """Whether the probabilities were made up from a classifier's decisions and its confidence in them."""

    def __init__(
        self,
        *,
        logits: Any = None,
        probs: Any = None,
        predictions: Any = None,
        confidence: Any = None,
        std: Any = None,
        quantiles: Any = None,
        labels: Any = None,
        classes: Any = None,
        embeddings: Any = None,
        layers: Mapping[str, Any] | None = None,
        features: Any = None,
        feature_names: Any = None,
        categories: Mapping[str, Sequence[str]] | None = None,
        member_logits: Any = None,
        member_predictions: Any = None,
        soft_labels: Any = None,
        groups: Any = None,
        group_names: Any = None,
        ids: Any = None,
        times: Any = None,
        texts: Any = None,
        paths: Any = None,
        units: Any = None,
        weights: Any = None,
        amounts: Any = None,
        task: str | None = None,
        task_fields: Mapping[str, Any] | None = None,
        adapted_by: str = "",
        source: str = "",
    ) -> None:
        state: dict[str, Any] = dict.fromkeys((*ROW_FIELDS, *MEMBER_FIELDS))
        state |= {"classes": (), "feature_names": (), "categories": {}, "group_names": (), "_named": False}
        given = {
            "logits": logits,
            "probs": probs,
            "predictions": predictions,
            "confidence": confidence,
            "std": std,
            "quantiles": quantiles,
            "labels": labels,
            "classes": classes,
            "embeddings": embeddings,
            "features": features,
            "member_logits": member_logits,
            "member_predictions": member_predictions,
            "soft_labels": soft_labels,
        }
        found = task_for(task, given)
        state |= {"task": found.name, "task_fields": found.check_task_fields(task_fields or {}), **found.check(given)}
        if embeddings is not None:
            state["embeddings"] = _fields.check_embeddings(embeddings)
        state["layers"] = {str(k): _fields.check_embeddings(x, f"layer {k!r}") for k, x in (layers or {}).items()}
        if features is not None:
            checked = _fields.check_features(features, feature_names, categories)
            state |= dict(zip(("features", "feature_names", "categories"), checked, strict=True))
        if groups is not None:
            state |= _fields.check_groups(groups, group_names)
        if times is not None:
            state["times"] = _fields.check_times(times)
        for name, values in (("ids", ids), ("texts", texts), ("paths", paths), ("units", units)):
            state[name] = None if values is None else as_texts(values, name)
        if weights is not None:
            state["weights"] = _fields.check_weights(weights)
        if amounts is not None:
            state["amounts"] = as_floats(amounts, "amounts", ndim=(1,)).astype(np.float64, copy=False)
        same_rows(
            **{name.lstrip("_"): state[name] for name in ROW_FIELDS if state[name] is not None},
            **{name: state[name][0] for name in MEMBER_FIELDS if state[name] is not None},
            **{f"layer {name!r}": x for name, x in state["layers"].items()},
            **state["task_fields"],
        )
        self.__setstate__(state | {"source": str(source), "notes": (), "adapted_by": str(adapted_by)})

    def __getstate__(self) -> dict[str, Any]:
        state = {name: getattr(self, name) for name in (*ROW_FIELDS, *MEMBER_FIELDS, *SHARED_FIELDS)}
        return state | {name: dict(getattr(self, name)) for name in (*NAMED_FIELDS, "categories")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = {"task_fields": {}, "_top_only": False} | state
        vars(self).update({name: _read_only(value) for name, value in state.items()})

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"Outputs cannot be changed. Use outputs.replace({name}=...).")

    def __len__(self) -> int:
        return next(len(rows) for name in ROW_FIELDS if (rows := getattr(self, name)) is not None)

    def __repr__(self) -> str:
        classes = f", {len(self.classes):,} classes" if self.classes else ""
        return f"<Outputs: {self.task}, {len(self):,} rows{classes}; {', '.join(self.fields())}>"

    @cached_property
    def probs(self) -> Array:
        """(n, k) class probabilities, as given or as the softmax of the logits."""
        return _read_only(task_of(self).probs(self))

    @cached_property
    def predictions(self) -> Array:
        """Predicted values, or predicted class positions."""
        if self._predictions is not None:
            return self._predictions
        return _read_only(task_of(self).predictions(self))

    @property
    def labelled(self) -> Array:
        """Which rows have a label."""
        if self.labels is None:
            return np.zeros(len(self), bool)
        return task_of(self).labelled(self.labels)

    @property
    def label_names(self) -> Array:
        """Each row's class name, also for classes that the model lacks; empty where there is none."""
        names = np.array([*self.classes, "", ""])[self._require("labels")]
        return names if self._outside is None else np.where(self._outside == "", names, self._outside)

    def _as_logits(self, floor: float | None = None) -> Array:
        """The logits, or else the logarithm of the probabilities after raising them to ``floor``.

        The default floor is half the smallest positive probability where there are exact zeros. A fitted method
        keeps the floor of its reference, so that batching never changes a result.
        """
        if self.logits is not None:
            return self.logits
        if self._probs is None:
            raise MissingError(self._about("This needs a classifier's scores: give logits or probs."))
        if not task_of(self).has_classes:
            raise UnsupportedError(self._about(f"This needs one class a row, and these are {self.task} outputs."))
        lowest = probability_floor(self._probs) if floor is None else floor
        return map_rows(lambda p: np.log(np.maximum(p, lowest)), self._probs)

    def _require(self, field: str, purpose: str = "This") -> Array:
        """An optional field that must be present."""
        if (values := getattr(self, field)) is None:
            raise MissingError(self._about(f"{purpose} needs {field}, and there are none. Add them to the outputs."))
        return values

    def _require_prediction(self) -> None:
        if not task_of(self).predicts:
            raise MissingError(
                self._about(
                    "embeddings alone are not a prediction. Add the model's output, or name the task anomalies."
                )
            )

    def _require_task(self, purpose: str, *tasks: str) -> None:
        if self.task not in tasks:
            self._require_prediction()
            raise UnsupportedError(
                self._about(f"{purpose} is for {' or '.join(tasks)}, and these are {self.task} outputs.")
            )

    def _labelled_rows(self, purpose: str = "This") -> "Outputs":
        """The rows that have a label, of which there must be some."""
        if not (labelled := self.labelled).any():
            raise MissingError(
                self._about(f"{purpose} needs labels, and no row has one. In a table, name the column with --label.")
            )
        return self if labelled.all() else self.take(labelled)

    def take(self, rows: Any) -> "Outputs":
        """Some rows, chosen by positions, a slice or a mask."""
        state = self.__getstate__()
        changes = {name: state[name][rows] for name in ROW_FIELDS if state[name] is not None}
        changes |= {name: state[name][:, rows] for name in MEMBER_FIELDS if state[name] is not None}
        changes |= {field: {name: x[rows] for name, x in state[field].items()} for field in NAMED_FIELDS}
        return self._evolve(**changes)

    def fields(self) -> dict[str, Any]:
        """The fields that are present, as the arguments that build these outputs again."""
        state = self.__getstate__()
        if self._outside is not None:
            assert self.labels is not None
            state["labels"] = np.where((self.labels == -1) & (self._outside == ""), "-1", self.label_names)
        if not self._named:
            state["classes"] = None
        skipped = ("task", "source", "notes", "_named", "_top_only", "_outside")
        fields = {k.lstrip("_"): v for k, v in state.items() if k not in skipped and v is not None and len(v)}
        return task_of(self).arguments(self, fields)

    def replace(self, **changes: Any) -> "Outputs":
        """A copy with some fields changed, or removed by None. New scores displace the old scores and decisions."""
        fields = self.fields()
        if changes.get("logits") is not None or changes.get("probs") is not None:
            fields |= dict.fromkeys(("logits", "probs", "predictions"))
        if "features" in changes:
            fields |= dict.fromkeys(("feature_names", "categories"))
        if "groups" in changes:
            fields["group_names"] = None
        gains_model = any(changes.get(name) is not None for name in ("logits", "probs", "predictions"))
        if not self._shows_task() or not (task_of(self).has_model or gains_model):
            fields["task"] = self.task
        changed = Outputs(**{**fields, "source": self.source, **changes})
        same_scores = changes.keys().isdisjoint(("logits", "probs"))
        return changed._evolve(notes=self.notes, _top_only=changed._top_only or (self._top_only and same_scores))

    def _shows_task(self) -> bool:
        """Whether the fields alone say which task this is."""
        fields = defaultdict(lambda: None, self.fields())
        own = task_of(self)
        return not self.task_fields and own.recognises(fields) and task_for(None, fields) is own

    def _evolve(self, **changes: Any) -> "Outputs":
        """A copy with stored fields swapped for values that are known to be valid."""
        copy = object.__new__(Outputs)
        copy.__setstate__(self.__getstate__() | changes)
        return copy

    def _about(self, message: str) -> str:
        return f"{self.source}: {message}" if self.source else message


def check_outputs(**arguments: object) -> None:
    """Refuse an argument that is not ``Outputs``. All but the first may be None."""
    for position, (name, value) in enumerate(arguments.items()):
        if not isinstance(value, Outputs) and (value is not None or position == 0):
            raise InputError(f"{name} must be Outputs, not {type(value).__name__}. Use dr.read or dr.Outputs.")


def _read_only(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    elif isinstance(value, Mapping):
        value = MappingProxyType({key: _read_only(item) for key, item in value.items()})
    return value
