"""The methods of this family."""

from deadreckon._base.methods import Method

METHODS = (
    Method("crop_selection", "CropSelection", "A crop chosen by the image's content.", "Shifman and Weiss 2024"),
    Method("style_shift", "StyleShift", "An unusual style moved to the nearest known one.", "Park et al. 2023"),
)
