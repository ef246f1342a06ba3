"""Choose the rows of a pool that are worth training on: like a target, or diverse. Pools are read in blocks."""

from deadreckon.selection._dpp import log_det_distance
from deadreckon.selection._pool import Pool as Pool
from deadreckon.selection._pool import Rows as Rows
from deadreckon.selection._select import TARGET_ROWS as TARGET_ROWS
from deadreckon.selection._select import Selection, select
from deadreckon.selection._select import select_from as select_from

__all__ = ["Selection", "log_det_distance", "select"]
