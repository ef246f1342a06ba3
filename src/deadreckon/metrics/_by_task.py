"""The metrics that an owner can choose from."""

import difflib

from deadreckon._base.errors import OptionError, listing
from deadreckon.metrics import _set_metrics as sets
from deadreckon.metrics._anomaly_metrics import ShareAnomalous
from deadreckon.metrics._answer_metrics import ShareRight
from deadreckon.metrics._decision_metrics import (
    F1,
    Accuracy,
    BalancedAccuracy,
    Cost,
    Flagged,
    LogLoss,
    Precision,
    Recall,
)
from deadreckon.metrics._error_metrics import MAE, MAPE, RMSE, WAPE
from deadreckon.metrics._metric import Metric
from deadreckon.metrics._ranking_metrics import AUROC, AveragePrecision

METRICS: dict[str, tuple[type[Metric], ...]] = {
    "classification": (
        Accuracy,
        BalancedAccuracy,
        Precision,
        Recall,
        F1,
        AUROC,
        AveragePrecision,
        LogLoss,
        Flagged,
        Cost,
    ),
    "regression": (MAE, RMSE, MAPE, WAPE),
    "answers": (ShareRight,),
    "anomalies": (ShareAnomalous,),
    "multilabel": (sets.MicroF1, sets.MicroPrecision, sets.MicroRecall, sets.MacroF1, sets.ExactMatch),
    "masks": (sets.Dice, sets.IoU, sets.PixelPrecision, sets.PixelRecall),
    "tokens": (sets.EntityF1, sets.EntityPrecision, sets.EntityRecall, sets.MacroF1, sets.ExactMatch),
}
"""The first of each task is its default."""

OTHER_NAMES = {
    "log_loss": "nll",
    "logloss": "nll",
    "roc_auc": "auroc",
    "auc": "auroc",
    "ap": "average_precision",
    "pr_auc": "average_precision",
    "share_flagged": "flagged",
    "money": "cost",
    "relative_error": "wape",
}


def metric_named(name: str, task: str) -> type[Metric]:
    known = {metric.name: metric for metric in METRICS[task]}
    key = str(name).strip().lower().replace("-", "_").replace(" ", "_")
    key = OTHER_NAMES.get(key, key)
    if key not in known:
        close = difflib.get_close_matches(key, known, 1, 0.75)
        hint = f"Did you mean {close[0]!r}?" if close else f"Choose from {listing(known, 20)}."
        raise OptionError(f"There is no metric {name!r} for {task}. {hint}")
    return known[key]
