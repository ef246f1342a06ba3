"""What a classifier wrongly relies on, found without group labels, and new heads that rely on it less.

``deadreckon.explain`` and ``deadreckon.repair`` run these and add the evidence.
"""

from deadreckon.shortcuts._find import Shortcut, find_shortcuts
from deadreckon.shortcuts._held_out import HeldOutTest as HeldOutTest
from deadreckon.shortcuts._refit import Chosen as Chosen
from deadreckon.shortcuts._refit import Refitting as Refitting
from deadreckon.shortcuts._refit import refit
from deadreckon.shortcuts._slices import FINDERS as FINDERS
from deadreckon.shortcuts._slices import ErrorSlice as ErrorSlice
from deadreckon.shortcuts._slices import error_slice

__all__ = ["Shortcut", "error_slice", "find_shortcuts", "refit"]
