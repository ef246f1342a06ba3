"""Losses, layers and transforms for robust training in your own loop, and a fair way to compare them.

Most gain little over plain training that is tuned as much, so run ``compare_training`` before you adopt one.
"""

from deadreckon.nn.training._adversarial import adversarial_views, jensen_shannon
from deadreckon.nn.training._augmentations import cutmix, noise2net, random_field
from deadreckon.nn.training._bias import SelecMix, hsic
from deadreckon.nn.training._domains import (
    DomainMasks,
    GroupDRO,
    cad_penalty,
    coral_penalty,
    gramian_penalty,
    irm_penalty,
    vrex_penalty,
)
from deadreckon.nn.training._features import (
    FeaturePerturbation,
    RationaleInvariance,
    attention_entropy,
    gram_distance,
    moment_exchange,
)
from deadreckon.nn.training._fine_tuning import SAEFT, carot_loss
from deadreckon.nn.training._harness import compare_training
from deadreckon.nn.training._imbalance import FeatureSmoothing, balanced_logit_variation, lds_weights
from deadreckon.nn.training._unlabelled import SCONE, MeanTeacher, ShrinkMatch

__all__ = [
    "SAEFT",
    "SCONE",
    "DomainMasks",
    "FeaturePerturbation",
    "FeatureSmoothing",
    "GroupDRO",
    "MeanTeacher",
    "RationaleInvariance",
    "SelecMix",
    "ShrinkMatch",
    "adversarial_views",
    "attention_entropy",
    "balanced_logit_variation",
    "cad_penalty",
    "carot_loss",
    "compare_training",
    "coral_penalty",
    "cutmix",
    "gram_distance",
    "gramian_penalty",
    "hsic",
    "irm_penalty",
    "jensen_shannon",
    "lds_weights",
    "moment_exchange",
    "noise2net",
    "random_field",
    "vrex_penalty",
]
