"""Graded, realistic changes to images, texts and tables. ``dr.stress`` applies them."""

from deadreckon.perturbations._class_mix import class_mix_weights as class_mix_weights
from deadreckon.perturbations._images import for_images
from deadreckon.perturbations._perturbation import STRENGTHS as STRENGTHS
from deadreckon.perturbations._perturbation import Perturbation
from deadreckon.perturbations._tables import for_table
from deadreckon.perturbations._texts import for_texts

__all__ = ["Perturbation", "for_images", "for_table", "for_texts"]
