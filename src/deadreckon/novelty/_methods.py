"""The methods of this family."""

from deadreckon._base.methods import Method

METHODS = (
    Method("max_softmax", "MaxSoftmax", "Novelty as a low top probability.", "Hendrycks, Gimpel 2017"),
    Method("entropy", "Entropy", "Novelty as the entropy of the class probabilities."),
    Method("energy", "Energy", "Novelty as the free energy of the logits.", "Liu, Wang, Owens, Li 2020"),
    Method("mahalanobis", "Mahalanobis", "Mahalanobis distance to the nearest class.", "Lee, Lee, Lee, Shin 2018"),
    Method(
        "relative_mahalanobis",
        "RelativeMahalanobis",
        "Mahalanobis distance to the nearest class, less that to all rows.",
        "Ren et al. 2021",
    ),
    Method("neighbours", "NearestNeighbours", "Distance to the k-th nearest known row.", "Sun, Ming, Zhu, Li 2022"),
    Method(
        "reconstruction",
        "NeighbourReconstruction",
        "What a row's nearest known rows cannot reproduce.",
        "Vincent, Bengio 2002",
    ),
    Method("vim", "ViM", "A virtual logit from what the main axes leave over.", "Wang, Li, Feng, Zhang 2022"),
    Method("negated_pca", "NegatedPCA", "Distance along the axes of least variance.", "Rippel, Mertens, Merhof 2020"),
    Method("whitened", "WhitenedLikelihood", "Likelihood of the whitened embedding.", "Betser, Levi, Gilboa 2025"),
    Method("detector", "Detector", "Novelty scores combined, with conformal p-values.", "Bates et al. 2023"),
)
