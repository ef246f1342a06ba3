"""Two sets of outputs on the same rows: what changed, by how much, and for whom. ``diff`` and ``stress`` use it."""

from deadreckon.paired._change import Change as Change
from deadreckon.paired._change import Gate as Gate
from deadreckon.paired._change import change_from_flips as change_from_flips
from deadreckon.paired._change import margin_of as margin_of
from deadreckon.paired._change import paired_change as paired_change
from deadreckon.paired._change import row_losses as row_losses
from deadreckon.paired._examples import examples_of as examples_of
from deadreckon.paired._losers import Loser as Loser
from deadreckon.paired._losers import losing_classes as losing_classes
from deadreckon.paired._losers import losing_groups as losing_groups
from deadreckon.paired._losers import losing_slices as losing_slices
from deadreckon.paired._pair import GRADED as GRADED
from deadreckon.paired._pair import Pair as Pair
from deadreckon.paired._pair import flips as flips
from deadreckon.paired._pair import nearest_rows as nearest_rows
from deadreckon.paired._records import Difference as Difference
from deadreckon.paired._records import Example as Example
from deadreckon.paired._records import GuardCheck as GuardCheck
from deadreckon.paired._records import Move as Move
from deadreckon.paired._records import Outcomes as Outcomes
from deadreckon.paired._records import StressFindings as StressFindings
from deadreckon.paired._records import StressResult as StressResult
from deadreckon.paired._tango import tango_interval as tango_interval
