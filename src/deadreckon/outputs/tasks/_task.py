"""What every kind of model must say about its outputs and its labels."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from deadreckon._base.errors import MissingError, OptionError, listing
from deadreckon._numerics.arrays import Array, as_array
from deadreckon._numerics.softmax import softmax

if TYPE_CHECKING:
    from deadreckon.outputs._outputs import Outputs


class Task(ABC):
    """A task holds no state. It checks the fields, turns scores into decisions, and reads and writes labels."""

    name: ClassVar[str]
    predicts: ClassVar[bool] = True
    """Whether there is a prediction to judge."""
    has_model: ClassVar[bool] = True
    """Whether the rows hold a model's output. Without one, every prediction is the same."""
    has_classes: ClassVar[bool] = False
    """Whether a row's label is one position in ``classes``."""
    no_label: ClassVar[float]
    """The stored label of a row that nobody has labelled."""
    members_field: ClassVar[str] = "member_logits"
    """The field that holds an ensemble's outputs."""
    derives_features: ClassVar[bool] = False
    """Whether ``features`` are computed from the model's output, as its scores, and are not its raw inputs."""
    task_fields: ClassVar[tuple[str, ...]] = ()
    """The names of the per-row arrays that only this task has. They go wherever their rows go."""
    text_fields: ClassVar[tuple[str, ...]] = ()
    """Those of them that hold users' raw text, which a monitor does not keep."""
    holds_counts: ClassVar[bool] = False
    """Whether rows are kept as counts of their scores, so that a stored label is bound to one model's row."""
    how_to_label: ClassVar[str] = "Write each row's true value in the label column, from the top down."

    def recognises(self, fields: Mapping[str, Any]) -> bool:
        """Whether these arguments of ``Outputs`` mean this task, when none is named."""
        return False

    @abstractmethod
    def check(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """The attributes to store for the model's output and the labels. Absent arguments are None."""

    def check_task_fields(self, given: Mapping[str, Any]) -> dict[str, Array]:
        """The task's own arrays, as they are stored."""
        if unknown := given.keys() - set(self.task_fields):
            raise MissingError(f"The task {self.name} has no field {listing(sorted(unknown))}.")
        return {name: as_array(values, name) for name, values in given.items()}

    def arguments(self, outputs: "Outputs", fields: dict[str, Any]) -> dict[str, Any]:
        """The stored fields as the arguments that build the outputs again."""
        return fields

    def as_reference(self, outputs: "Outputs") -> "Outputs":
        """The rows with the labels that being the reference implies."""
        return outputs

    def probs(self, outputs: "Outputs") -> Array:
        return outputs._probs if outputs._probs is not None else softmax(outputs._as_logits())

    def reordered(self, outputs: "Outputs", order: Array) -> dict[str, Any]:
        """The stored fields with their classes in this order, for a task whose label is not one class."""
        raise NotImplementedError

    def blank_labels(self, outputs: "Outputs", rows: int) -> Array:
        """The stored labels of so many rows that nobody has labelled."""
        return np.full(rows, self.no_label)

    @abstractmethod
    def labelled(self, labels: Array) -> Array:
        """Which rows of the stored labels have one."""

    @abstractmethod
    def predictions(self, outputs: "Outputs") -> Array:
        """The decisions that follow from the scores, for outputs that state none."""

    def with_threshold(self, outputs: "Outputs", threshold: Any, positive: int) -> "Outputs":
        """The outputs with the decisions that an owner's threshold gives."""
        raise OptionError(outputs._about(f"a threshold has no meaning for {self.name}. Leave it out."))

    @abstractmethod
    def errors(self, outputs: "Outputs") -> Array:
        """(n,) how wrong each row is, from 0 up; NaN where it has no label."""

    def as_if_right(self, outputs: "Outputs") -> "Outputs":
        """The outputs with their own predictions as labels."""
        return outputs._evolve(labels=outputs.predictions, _outside=None)

    @abstractmethod
    def sort_keys(self, outputs: "Outputs") -> tuple[list[Array], list[Array]]:
        """(n,) keys that order rows by their content: those that come before the inputs, and those after."""

    @abstractmethod
    def score_columns(self, outputs: "Outputs") -> Array:
        """(n, d) the model's output as the columns that shift tests and data checks compare."""

    def score_points(self, outputs: "Outputs", floor: float) -> Array:
        """(n, d) the model's output as points to measure distances between. ``floor`` stands for a probability of 0."""
        return self.score_columns(outputs)

    @abstractmethod
    def identity(self, outputs: "Outputs") -> bytes:
        """Bytes that tell one target from another, whichever file type or class order it is stored in."""

    def row_check(self, row: "Outputs") -> int:
        """A coarse summary of one row's output. It ties a sheet's key to that row."""
        return 0

    @abstractmethod
    def read_labels(self, values: Any, outputs: "Outputs", classes: Sequence[str]) -> Array:
        """The labels of these rows, given in Python, as they are stored. Positions refer to ``classes``."""

    @abstractmethod
    def read_label(self, text: str, outputs: "Outputs") -> Any:
        """One row's label as typed on a sheet, as it is stored. An error continues "the label of row 3 is"."""

    @abstractmethod
    def write_labels(self, labels: Array, outputs: "Outputs") -> Any:
        """Stored labels as the cells of a sheet."""

    def sheet_columns(self, rows: "Outputs") -> dict[str, Any]:
        """What a person must see of these rows to label them, if not their texts and features."""
        return {}

    @abstractmethod
    def write_predictions(self, outputs: "Outputs") -> Array:
        """The predictions as people read them: class names, or values."""
