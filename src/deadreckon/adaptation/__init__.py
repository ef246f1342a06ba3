"""New class probabilities from a classifier's saved outputs, fitted to the data that it now meets.

An adapter has ``fit(reference, target)``, ``predict(outputs)`` for (n, k) probabilities and ``apply(outputs)`` for
Outputs. Those whose ``needs_labels`` is true learn from the target's labelled rows. None checks that it helps:
``deadreckon.adapt`` does.
"""

from deadreckon.adaptation._adanpc import AdaNPC
from deadreckon.adaptation._adapter import Adapter, Unchanged
from deadreckon.adaptation._adapter import named_labels as named_labels
from deadreckon.adaptation._decisions import KeptDecisions as KeptDecisions
from deadreckon.adaptation._decisions import threshold_flagging as threshold_flagging
from deadreckon.adaptation._gsr import GSR
from deadreckon.adaptation._layers import Concatenated, IntermediateLayer
from deadreckon.adaptation._linear import Linear as Linear
from deadreckon.adaptation._linear import folds as folds
from deadreckon.adaptation._linear import held_out_logits as held_out_logits
from deadreckon.adaptation._linear import merit as merit
from deadreckon.adaptation._linear import probe as probe
from deadreckon.adaptation._methods import METHODS as METHODS
from deadreckon.adaptation._methods import SAVED_METHODS as SAVED_METHODS
from deadreckon.adaptation._naive_bayes import NaiveBayes
from deadreckon.adaptation._pisco import PISCO
from deadreckon.adaptation._pooled import PooledOpinions
from deadreckon.adaptation._prior import PriorCorrection
from deadreckon.adaptation._project import ProjectAndProbe
from deadreckon.adaptation._prototypes import PrototypeRefinement
from deadreckon.adaptation._repaired import GroupHead as GroupHead
from deadreckon.adaptation._repaired import RepairedHead as RepairedHead
from deadreckon.adaptation._settings import SETTINGS as SETTINGS
from deadreckon.adaptation._teaching import TEACHERS as TEACHERS
from deadreckon.adaptation._teen import TEEN

__all__ = [
    "GSR",
    "PISCO",
    "TEEN",
    "AdaNPC",
    "Adapter",
    "Concatenated",
    "IntermediateLayer",
    "NaiveBayes",
    "PooledOpinions",
    "PriorCorrection",
    "ProjectAndProbe",
    "PrototypeRefinement",
    "Unchanged",
]
