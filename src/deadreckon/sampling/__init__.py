"""How rows are grouped, split and drawn: units, folds, strata, and what a drawn sample proves."""

from deadreckon.sampling._draws import Draw, Stratum, strata
from deadreckon.sampling._folds import deal, folds
from deadreckon.sampling._intervals import hits_interval, mean_interval
from deadreckon.sampling._strata import strata_of

__all__ = ["Draw", "Stratum", "deal", "folds", "hits_interval", "mean_interval", "strata", "strata_of"]
