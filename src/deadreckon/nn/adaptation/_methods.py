"""The methods of this family."""

from deadreckon._base.methods import Method

METHODS = (
    Method(
        "alpha_bn", "Online", "Normalise with a mix of the stored statistics and the batch's.", "You, Li, Zhao 2021"
    ),
    Method("core", "Online", "Mixed statistics, and a step against confusion between classes.", "You, Li, Zhao 2021"),
    Method(
        "tent",
        "Online",
        "Batch statistics, and a step that lowers the entropy.",
        "Wang, Shelhamer, Liu, Olshausen, Darrell 2021",
    ),
    Method("rotta", "Online", "A teacher and a student that learn from a class-balanced memory.", "Yuan, Xie, Li 2023"),
    Method(
        "unmix_tns",
        "Online",
        "Normalise each row with a slowly moving mixture of statistics.",
        "Tomar, Vray, Thiran, Bozorgtabar 2024",
    ),
    Method(
        "recap",
        "Online",
        "Raise the confidence in a region around each reliable row's features.",
        "Hu, Hu, Li, Tang, Duan 2025",
    ),
    Method(
        "sf_dap",
        "source_free_agreement",
        "Agreement with a copy adapted to the target.",
        "Lee, Woo, Moon, Lee 2023",
    ),
)
