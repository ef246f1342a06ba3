"""The methods of this family."""

from deadreckon._base.methods import Method

METHODS = (
    Method("spline_flow", "SplineFlow", "Anomalies as a low density under a spline flow.", "Durkan et al. 2019"),
    Method("slad", "SLAD", "Anomalies by scale learning on subsets of columns.", "Xu et al. 2023"),
    Method(
        "probabilistic_reconstruction",
        "ProbabilisticReconstruction",
        "An autoencoder's error in its own variances, with mean-shift scoring.",
        "Tan et al. 2023",
    ),
    Method(
        "patch_neighbours", "PatchNeighbours", "PatchCore: the patch farthest from normal ones.", "Roth et al. 2022"
    ),
    Method("cut_paste", "CutPaste", "Features learned from pasted defects.", "Li, Sohn, Yoon, Pfister 2021"),
)
