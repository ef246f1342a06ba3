"""The kinds of model. Each is one file and one row of ``TASKS``."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from deadreckon._base.errors import MissingError, OptionError, listing
from deadreckon.outputs.tasks._anomalies import Anomalies
from deadreckon.outputs.tasks._answers import GRADES, Answers
from deadreckon.outputs.tasks._classification import Classification
from deadreckon.outputs.tasks._counted import CountedTask
from deadreckon.outputs.tasks._embedding import Embedding
from deadreckon.outputs.tasks._masks import Masks
from deadreckon.outputs.tasks._multilabel import MultiLabel
from deadreckon.outputs.tasks._regression import Regression
from deadreckon.outputs.tasks._sets import Items, SetTask, row_f1
from deadreckon.outputs.tasks._task import Task
from deadreckon.outputs.tasks._tokens import Tokens, words_of

if TYPE_CHECKING:
    from deadreckon.outputs._align import Schema
    from deadreckon.outputs._outputs import Outputs

TASKS: dict[str, Task] = {
    task.name: task
    for task in (Classification(), Regression(), Embedding(), Answers(), MultiLabel(), Masks(), Tokens(), Anomalies())
}
"""In the order in which they are offered fields that come without a task's name."""


def task_of(outputs: "Outputs | Schema") -> Task:
    return TASKS[outputs.task]


def set_task_of(outputs: "Outputs | Schema") -> SetTask:
    task = task_of(outputs)
    assert isinstance(task, SetTask)
    return task


def task_for(name: str | None, fields: Mapping[str, Any]) -> Task:
    """The named task, or else the first that recognises the fields."""
    if name is not None:
        if name not in TASKS:
            raise OptionError(f"There is no task {name!r}. Choose from {listing(TASKS, 20)}.")
        return TASKS[name]
    for task in TASKS.values():
        if task.recognises(fields):
            return task
    raise MissingError("No model output found. Give logits or probs, or predictions for regression.")


__all__ = [
    "GRADES",
    "TASKS",
    "CountedTask",
    "Items",
    "Masks",
    "SetTask",
    "Task",
    "Tokens",
    "row_f1",
    "set_task_of",
    "task_for",
    "task_of",
    "words_of",
]
