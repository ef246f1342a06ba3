"""The methods of this family."""

from deadreckon._base.methods import Method

METHODS = (
    Method("repri", "repri", "Masks from a few labelled images, refined on each new one.", "Boudiaf et al. 2021"),
    Method(
        "batch_statistics",
        "adapt_batch_statistics",
        "Batch statistics moved to new images, with the scales held near the old.",
        "Liu, Xing, Yang, El Fakhri, Woo 2021",
    ),
)
