from ._decisions import Decisions as Decisions
from ._decisions import typed_classes as typed_classes
from ._files import apply_to_file as apply_to_file
from ._files import decide_block as decide_block
from ._files import tally as tally
from ._fitters import FITTERS as FITTERS
from ._guard import Guard as Guard
from ._setting import Setting as Setting
