"""Several language models as one: from their saved logs, or live."""

from deadreckon.combining._blender import PairRanker, blend
from deadreckon.combining._cascade import Cascade, Choice
from deadreckon.combining._lens import lens_log
from deadreckon.combining._logs import Logs as Logs
from deadreckon.combining._router import Router
from deadreckon.combining._samples import pedal, self_moa
from deadreckon.combining._selector import Selector, vote
from deadreckon.combining._selector import majority as majority
from deadreckon.combining._tokens import gac, safe

__all__ = [
    "Cascade",
    "Choice",
    "PairRanker",
    "Router",
    "Selector",
    "blend",
    "gac",
    "lens_log",
    "pedal",
    "safe",
    "self_moa",
    "vote",
]
