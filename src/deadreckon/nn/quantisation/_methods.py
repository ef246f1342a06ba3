"""The methods of this family."""

from deadreckon._base.methods import Method

METHODS = (
    Method("nearest", "quantise", "Weights and activations rounded to the nearest level."),
    Method("outlier_suppression", "quantise", "Outlier channels shifted and scaled down.", "Wei et al. 2023"),
    Method("rotation", "quantise", "Outliers spread by a rotation, and scaled at run time.", "Yi et al. 2024"),
    Method("resq", "quantise", "The strongest eighth of the directions kept at 8 bits.", "Saxena et al. 2024"),
    Method("norm_tweaking", "tweak_norms", "Norm layers tuned to restore each block's statistics.", "Li et al. 2024"),
)
