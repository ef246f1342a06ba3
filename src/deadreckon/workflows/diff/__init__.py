"""What did the new version break?"""

from deadreckon.workflows.diff._diff import Diff, diff
from deadreckon.workflows.diff._labels import DiffPlan

__all__ = ["Diff", "DiffPlan", "diff"]
