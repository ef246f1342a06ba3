from ._format import number as number
from ._format import percent as percent
from ._terminal import as_text as as_text
from ._terminal import show as show
from ._terminal import table as table
