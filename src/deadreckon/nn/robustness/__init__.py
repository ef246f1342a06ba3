"""Remedies at test time for what ``stress`` finds in an image model. The model that you pass is never changed."""

from deadreckon.nn.robustness._crop_selection import CropSelection
from deadreckon.nn.robustness._style_shift import StyleShift

__all__ = ["CropSelection", "StyleShift"]
