"""Nearest neighbours by cosine: exact, or through faiss's HNSW graph."""

import numpy as np

from deadreckon._base.errors import import_extra
from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon._numerics.neighbours import most_similar

LINKS = 32
BREADTH = 128


class Index:
    def __init__(self, gallery: Array, kind: str) -> None:
        self.items = unit_rows(gallery)
        self.graph = None
        if kind == "faiss":
            faiss = import_extra("faiss", "faiss")
            self.graph = faiss.IndexHNSWFlat(gallery.shape[1], LINKS, faiss.METRIC_INNER_PRODUCT)
            self.graph.add(self.items)
            self.graph.hnsw.efSearch = BREADTH

    def search(self, queries: Array, k: int) -> tuple[Array, Array]:
        """Positions and cosines for queries of unit length, best first."""
        if self.graph is None:
            return most_similar(queries, self.items, k)
        # One breadth for every small k, so that calibration and search see the same ranking.
        cosines, positions = self.graph.search(queries, min(max(k, BREADTH), len(self.items)))
        if (short := (positions < 0).any(axis=1)).any():
            positions[short], cosines[short] = most_similar(queries[short], self.items, positions.shape[1])
        return positions[:, :k].copy(), cosines[:, :k].copy()

    def search_own(self, rows: Array, k: int) -> tuple[Array, Array]:
        """The neighbours of some of the items. Each is left out of its own by position, so a duplicate still counts."""
        positions, cosines = self.search(self.items[rows], k + 1)
        others = np.argsort(positions == rows[:, None], axis=1, kind="stable")[:, :-1]
        return np.take_along_axis(positions, others, axis=1), np.take_along_axis(cosines, others, axis=1)
