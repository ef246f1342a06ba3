"""How each task's guard is fitted."""

from collections.abc import Callable
from typing import Any

from deadreckon.workflows.guard._fit_anomalies import fit_anomalies
from deadreckon.workflows.guard._fit_answers import fit_answers
from deadreckon.workflows.guard._fit_by_class import fit_by_class
from deadreckon.workflows.guard._fit_classifier import fit_classifier
from deadreckon.workflows.guard._fit_regressor import fit_regressor
from deadreckon.workflows.guard._fit_sets import fit_sets
from deadreckon.workflows.guard._rules import Fit
from deadreckon.workflows.guard._setting import Setting


def _for_classifier(setting: Setting) -> Fit[Any]:
    promised = setting.precision is not None or setting.recall is not None
    macro = setting.objective.metrics != ("accuracy",)
    return fit_by_class(setting) if setting.objective.keeps_decisions or macro or promised else fit_classifier(setting)


FITTERS: dict[str, Callable[[Setting], Fit[Any]]] = {
    "classification": _for_classifier,
    "regression": fit_regressor,
    "answers": fit_answers,
    "anomalies": fit_anomalies,
    **dict.fromkeys(("multilabel", "masks", "tokens"), fit_sets),
}
