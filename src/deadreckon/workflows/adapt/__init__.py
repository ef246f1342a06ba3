"""Can I get the lost accuracy back?"""

from deadreckon.workflows.adapt._adapt import adapt
from deadreckon.workflows.adapt._result import Adaptation
from deadreckon.workflows.adapt._result import reused as reused

__all__ = ["Adaptation", "adapt"]
