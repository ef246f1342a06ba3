"""What every adapter shares."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from deadreckon._base.errors import MismatchError, TooFewError
from deadreckon._base.fitted import Fitted
from deadreckon._base.saveable import TAGS, saveable
from deadreckon._numerics.arrays import Array
from deadreckon.adaptation._decisions import KeptDecisions
from deadreckon.io import PathLike, load_object, save_object
from deadreckon.outputs import NEW_CLASS, UNKNOWN, Outputs, Schema, align, shareable_space
from deadreckon.shift import known_rows


class Adapter(Fitted, ABC):
    """Adapters that need points use embeddings, or else features, or else the model's log-probabilities.

    ``classes_`` names the columns of ``predict``: the reference's classes, then any that the adapter added.
    """

    needs_labels: ClassVar[bool] = False
    _keeps_unlabelled: ClassVar[bool] = False
    """Whether one that needs labels is given the unlabelled rows too."""
    _kept: KeptDecisions | None = None
    """Without it, each adapted row gets its likeliest class."""
    _shareable: bool = True
    """False if a row could be read from what was learned."""

    def fit(self, reference: Outputs, target: Outputs) -> Self:
        """Learn from the labelled reference and from the target, of which any rows may have labels."""
        target = align(target, reference)
        return self._learn(self._begin(reference, target), target)

    def predict(self, outputs: Outputs) -> Array:
        """(n, k) probabilities. A row's result does not depend on the rows beside it."""
        return self._probs(align(outputs, self.schema_))

    def apply(self, outputs: Outputs) -> Outputs:
        """The outputs with the adapter's probabilities in place of the model's scores and its members'.

        They are marked as adapted, so that no audit or guard takes them for the model's own.
        """
        outputs = self._decided(outputs)
        probs = self._probs(outputs)
        if self.classes_ == outputs.classes:
            adapted = outputs._evolve(
                task="classification", logits=None, _probs=probs, _predictions=None, member_logits=None
            )
        else:
            labels = None if outputs.labels is None else named_labels(outputs)
            adapted = outputs.replace(
                probs=probs, classes=self.classes_, labels=labels, member_logits=None, soft_labels=None
            )
        decisions = None if self._kept is None else self._kept.of(outputs, adapted)
        mark = f"{outputs.adapted_by} {type(self).__name__}-{_digest(self)[:8]}".strip()
        return adapted._evolve(_predictions=decisions, adapted_by=mark)

    def _decided(self, outputs: Outputs) -> Outputs:
        return align(outputs, self.schema_) if self._kept is None else self._kept.decided(outputs, self.schema_)

    def save(self, path: PathLike) -> None:
        """Write the fitted adapter, for use on later data."""
        self.classes_  # noqa: B018
        self._check_shareable()
        save_object(path, _File(self))

    def _check_shareable(self) -> None:
        if not self._shareable:
            raise TooFewError(
                "This adapter holds the mean of a class with under ten rows, from which those rows could be read. "
                "To save it, fit it on a target that also has unlabelled rows, or label more."
            )

    @staticmethod
    def load(path: PathLike) -> "Adapter":
        """Read an adapter of any kind that ``save`` wrote."""
        return load_object(path, _File).adapter

    def _begin(self, reference: Outputs, target: Outputs) -> Outputs:
        """The part of the fit that reads no target label, so that folds can share it. Returns the usable reference."""
        reference = known_rows(reference)
        self.schema_ = Schema.of(reference)
        self.classes_ = reference.classes
        self.space_ = shareable_space(reference, target)
        self._study(reference)
        return reference

    def _learn(self, reference: Outputs, target: Outputs) -> Self:
        if self.needs_labels:
            labelled = target._labelled_rows(type(self).__name__)
            target = target if self._keeps_unlabelled else labelled
        self._fit(reference, target)
        return self

    def _study(self, reference: Outputs) -> None:
        return None

    @abstractmethod
    def _fit(self, reference: Outputs, target: Outputs) -> None: ...

    @abstractmethod
    def _probs(self, outputs: Outputs) -> Array: ...


@saveable("adapter")
@dataclass(frozen=True)
class _File:
    adapter: Adapter


@saveable("adaptation.none")
class Unchanged(Adapter):
    """Leaves the model alone."""

    def apply(self, outputs: Outputs) -> Outputs:
        return self._decided(outputs)

    def _fit(self, reference: Outputs, target: Outputs) -> None:
        return None

    def _probs(self, outputs: Outputs) -> Array:
        return outputs.probs


def _digest(value: object) -> str:
    """Of the learned arrays, so that it is the same after saving and loading."""
    if isinstance(value, np.ndarray):
        return hashlib.sha256(np.ascontiguousarray(value).tobytes()).hexdigest()
    parts = vars(value).values() if type(value) in TAGS else ()
    return hashlib.sha256("".join(sorted(map(_digest, parts))).encode()).hexdigest() if parts else ""


def named_labels(outputs: Outputs) -> Array:
    """Each row's class name, with one name for unnamed new classes, and empty text for no label."""
    names = outputs.label_names
    return np.where((outputs.labels == UNKNOWN) & (names == ""), NEW_CLASS, names)


def teaching_rows(target: Outputs) -> Outputs:
    """The labelled rows that a head over the model's classes can learn from."""
    known = target._require("labels") >= 0
    if not known.any():
        raise MismatchError(target._about("no label is one of the model's classes. For new classes, use TEEN."))
    return target.take(known)
