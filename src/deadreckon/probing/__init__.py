"""Tests of a model before its release, each with a control. ``dr.probe`` runs them and writes the page."""

from deadreckon.probing._canaries import Canaries, canaries
from deadreckon.probing._canaries import membership as membership
from deadreckon.probing._conflict import conflicts as conflicts
from deadreckon.probing._context import contextual_privacy as contextual_privacy
from deadreckon.probing._corpus import ENCODER as ENCODER
from deadreckon.probing._corpus import attribution as attribution
from deadreckon.probing._decisions import discrimination as discrimination
from deadreckon.probing._finding import Finding as Finding
from deadreckon.probing._finding import corrected as corrected
from deadreckon.probing._inputs import Table as Table
from deadreckon.probing._personal import personal_data as personal_data
from deadreckon.probing._runs import FindingChange as FindingChange
from deadreckon.probing._runs import changes_between as changes_between

__all__ = ["Canaries", "canaries"]
