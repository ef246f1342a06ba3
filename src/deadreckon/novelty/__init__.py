"""How unlike the reference each row is. A larger score always means less trust.

A score has ``fit(reference)`` and ``score(outputs)``. Those that measure distances use embeddings, or else the raw
features. ``Detector`` combines several and turns the result into p-values.
"""

from deadreckon.novelty._detector import Detector
from deadreckon.novelty._detector import excess_share as excess_share
from deadreckon.novelty._gaussian import Mahalanobis, NegatedPCA, RelativeMahalanobis, WhitenedLikelihood
from deadreckon.novelty._logits import Energy, Entropy, MaxSoftmax
from deadreckon.novelty._neighbours import NearestNeighbours
from deadreckon.novelty._reconstruction import NeighbourReconstruction
from deadreckon.novelty._scaling import RobustScaling as RobustScaling
from deadreckon.novelty._score import Score as Score
from deadreckon.novelty._vim import ViM

__all__ = [
    "Detector",
    "Energy",
    "Entropy",
    "Mahalanobis",
    "MaxSoftmax",
    "NearestNeighbours",
    "NegatedPCA",
    "NeighbourReconstruction",
    "RelativeMahalanobis",
    "ViM",
    "WhitenedLikelihood",
]
