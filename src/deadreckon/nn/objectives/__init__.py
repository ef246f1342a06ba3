"""Losses and batch transforms for your own training loop. Each loss returns one number, a mean over rows."""

from deadreckon.nn.objectives._calibrated import calibration_penalty
from deadreckon.nn.objectives._dropout import large_dropout
from deadreckon.nn.objectives._evidential import (
    Evidence,
    class_evidence,
    evidential_loss,
    evidential_regression_loss,
    value_evidence,
)
from deadreckon.nn.objectives._members import SEDLoss, distillation_loss, member_loss
from deadreckon.nn.objectives._mixing import MixupMP, RegMixup

__all__ = [
    "Evidence",
    "MixupMP",
    "RegMixup",
    "SEDLoss",
    "calibration_penalty",
    "class_evidence",
    "distillation_loss",
    "evidential_loss",
    "evidential_regression_loss",
    "large_dropout",
    "member_loss",
    "value_evidence",
]
