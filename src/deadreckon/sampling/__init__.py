"""How rows are grouped, split and drawn: units, folds, strata, and what a drawn sample proves."""

from deadreckon.sampling._dependence import ID_NAME, Dependence, with_units
from deadreckon.sampling._draws import Draw, Stratum, strata
from deadreckon.sampling._folds import deal, folds
from deadreckon.sampling._intervals import hits_interval, mean_interval
from deadreckon.sampling._level_jumps import level_jumps as level_jumps
from deadreckon.sampling._series import ErrorGrowth as ErrorGrowth
from deadreckon.sampling._series import are_forecasts as are_forecasts
from deadreckon.sampling._series import memory_steps as memory_steps
from deadreckon.sampling._series import series_columns as series_columns
from deadreckon.sampling._series import series_names as series_names
from deadreckon.sampling._series import usual_step as usual_step
from deadreckon.sampling._series import with_periods as with_periods
from deadreckon.sampling._strata import strata_of
from deadreckon.sampling._units import (
    design_effect,
    independent_share,
    independent_size,
    one_per_unit,
    one_per_unit_first,
    unit_codes,
    unit_correlations,
)

__all__ = [
    "ID_NAME",
    "Dependence",
    "Draw",
    "Stratum",
    "deal",
    "design_effect",
    "folds",
    "hits_interval",
    "independent_share",
    "independent_size",
    "mean_interval",
    "one_per_unit",
    "one_per_unit_first",
    "strata",
    "strata_of",
    "unit_codes",
    "unit_correlations",
    "with_units",
]
