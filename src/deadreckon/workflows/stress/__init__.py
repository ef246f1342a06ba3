"""How will the model fail?"""

from deadreckon.workflows.stress._stress import Stress, stress

__all__ = ["Stress", "stress"]
