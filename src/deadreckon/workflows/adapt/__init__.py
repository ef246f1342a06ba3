"""Can I get the lost accuracy back?"""

from deadreckon.workflows.adapt._adapt import adapt
from deadreckon.workflows.adapt._result import Adaptation
from deadreckon.workflows.adapt._result import reused as reused
from deadreckon.workflows.adapt._teaching import TeachingLabels as TeachingLabels
from deadreckon.workflows.adapt._teaching import plan_teaching

__all__ = ["Adaptation", "adapt", "plan_teaching"]
