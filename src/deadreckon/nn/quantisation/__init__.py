"""Simulated quantisation of a trained model, and remedies for what it breaks. Judge each with ``dr.diff``.

Rounded values stay in floating point, so these models show the loss in quality and save no time or memory.
"""

from deadreckon.nn.quantisation._norm_tweaking import tweak_norms
from deadreckon.nn.quantisation._quantise import quantise

__all__ = ["quantise", "tweak_norms"]
