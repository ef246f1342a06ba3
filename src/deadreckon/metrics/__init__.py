"""How good a model is on labelled rows: pure functions on arrays, and ``measure`` for all of them with intervals."""

from deadreckon.metrics._by_task import METRICS as METRICS
from deadreckon.metrics._by_task import metric_named as metric_named
from deadreckon.metrics._calibration import Reliability, debiased_ece, ece, reliability, smooth_ece
from deadreckon.metrics._calibration import calibration_intervals as calibration_intervals
from deadreckon.metrics._classification import RATIOS as RATIOS
from deadreckon.metrics._classification import accuracy, balanced_accuracy, f1, precision, recall
from deadreckon.metrics._decision_metrics import DECISIONS as DECISIONS
from deadreckon.metrics._inputs import flags as flags
from deadreckon.metrics._inputs import shares as shares
from deadreckon.metrics._inputs import vectors as vectors
from deadreckon.metrics._intervals import positive_mean_interval as positive_mean_interval
from deadreckon.metrics._intervals import share_interval as share_interval
from deadreckon.metrics._losses import brier, mae, nll, rmse
from deadreckon.metrics._losses import brier_losses as brier_losses
from deadreckon.metrics._losses import log_losses as log_losses
from deadreckon.metrics._measure import Measurements, measure
from deadreckon.metrics._measure import confidence_odds as confidence_odds
from deadreckon.metrics._measure import measure_with as measure_with
from deadreckon.metrics._metric import Costs as Costs
from deadreckon.metrics._metric import Metric as Metric
from deadreckon.metrics._metric import MetricOptions as MetricOptions
from deadreckon.metrics._ranking import auroc, error_auroc, fpr_at_tpr
from deadreckon.metrics._ranking import auroc_influence as auroc_influence
from deadreckon.metrics._ranking import auroc_interval as auroc_interval
from deadreckon.metrics._selective import RiskCoverage, augrc, aurc, risk_coverage
from deadreckon.metrics._set_metrics import SHARES as SHARES
from deadreckon.metrics._set_metrics import class_figures as class_figures
from deadreckon.metrics._set_metrics import mistakes as mistakes
from deadreckon.metrics._set_metrics import ratio_parts as ratio_parts
from deadreckon.metrics._totals import Totals as Totals

__all__ = [
    "Measurements",
    "Reliability",
    "RiskCoverage",
    "accuracy",
    "augrc",
    "aurc",
    "auroc",
    "balanced_accuracy",
    "brier",
    "debiased_ece",
    "ece",
    "error_auroc",
    "f1",
    "fpr_at_tpr",
    "mae",
    "measure",
    "nll",
    "precision",
    "recall",
    "reliability",
    "risk_coverage",
    "rmse",
    "smooth_ece",
]
