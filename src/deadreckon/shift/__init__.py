"""Whether the data changed, and how.

Every function takes the reference and the target as ``Outputs``, and none reads the target's labels. So a change
in what the labels mean, with the inputs unchanged, cannot be seen here.
"""

from deadreckon.shift._baseline import PULL as PULL
from deadreckon.shift._baseline import Baseline as Baseline
from deadreckon.shift._baseline import Evidence as Evidence
from deadreckon.shift._baseline import shared_fields as shared_fields
from deadreckon.shift._baseline import with_features as with_features
from deadreckon.shift._detect import FALSE_ALARMS as FALSE_ALARMS
from deadreckon.shift._detect import Detection, detect
from deadreckon.shift._diagnosis import Diagnosis, diagnose
from deadreckon.shift._diagnosis import diagnosis_of as diagnosis_of
from deadreckon.shift._domain import DomainDesign as DomainDesign
from deadreckon.shift._domain import DomainTest, domain_test
from deadreckon.shift._domain import fit_sides as fit_sides
from deadreckon.shift._features import NAMED_ROWS as NAMED_ROWS
from deadreckon.shift._features import FeatureShift, feature_shifts
from deadreckon.shift._marginal import ShiftTest, chi_squared_test, ks_test
from deadreckon.shift._marginal import ks_gaps as ks_gaps
from deadreckon.shift._mmd import mmd_test
from deadreckon.shift._priors import Priors, bbse, elsa, mlls
from deadreckon.shift._priors import corrected as corrected
from deadreckon.shift._priors import known_rows as known_rows
from deadreckon.shift._priors import likeliest_priors as likeliest_priors
from deadreckon.shift._stability import Stability, population_stability
from deadreckon.shift._stability import stability_of as stability_of
from deadreckon.shift._transport import Explanation, Move, cluster_transport, sparse_transport

__all__ = [
    "Detection",
    "Diagnosis",
    "DomainTest",
    "Explanation",
    "FeatureShift",
    "Move",
    "Priors",
    "ShiftTest",
    "Stability",
    "bbse",
    "chi_squared_test",
    "cluster_transport",
    "detect",
    "diagnose",
    "domain_test",
    "elsa",
    "feature_shifts",
    "ks_test",
    "mlls",
    "mmd_test",
    "population_stability",
    "sparse_transport",
]
