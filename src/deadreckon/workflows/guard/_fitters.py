"""How each task's guard is fitted."""

from collections.abc import Callable
from typing import Any

from deadreckon.workflows.guard._fit_classifier import fit_classifier
from deadreckon.workflows.guard._fit_regressor import fit_regressor
from deadreckon.workflows.guard._rules import Fit
from deadreckon.workflows.guard._setting import Setting

FITTERS: dict[str, Callable[[Setting], Fit[Any]]] = {"classification": fit_classifier, "regression": fit_regressor}
