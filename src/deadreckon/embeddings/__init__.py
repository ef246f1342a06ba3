"""Uncertainty for embeddings, retrieval that can decline, and fitted maps of an embedding space. None needs PyTorch."""

from deadreckon.embeddings._axis import RankAxis
from deadreckon.embeddings._banks import DualBank, QueryBank
from deadreckon.embeddings._binding import BindingMap
from deadreckon.embeddings._credible import credible_sets
from deadreckon.embeddings._export import VectorExport
from deadreckon.embeddings._head import UncertaintyHead
from deadreckon.embeddings._inputs import label_names as label_names
from deadreckon.embeddings._inputs import some_rows as some_rows
from deadreckon.embeddings._measure import Retrieval, measure
from deadreckon.embeddings._methods import METHODS as METHODS
from deadreckon.embeddings._search import Matches, SafeSearch
from deadreckon.embeddings._whitening import PhiS, ZipfianWhitening

__all__ = [
    "BindingMap",
    "DualBank",
    "Matches",
    "PhiS",
    "QueryBank",
    "RankAxis",
    "Retrieval",
    "SafeSearch",
    "UncertaintyHead",
    "VectorExport",
    "ZipfianWhitening",
    "credible_sets",
    "measure",
]
