"""How much of a row its nearest normal rows cannot reproduce."""

import numpy as np

from deadreckon._base.errors import OptionError
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.blocks import PRODUCT_CELLS, row_blocks
from deadreckon._numerics.device import Device
from deadreckon._numerics.neighbours import nearest
from deadreckon.novelty._scaling import RobustScaling
from deadreckon.novelty._score import Score
from deadreckon.outputs import Outputs, Space


@saveable("novelty.reconstruction")
class NeighbourReconstruction(Score):
    """The distance from a row to its ridge reconstruction from the ``k`` nearest fitting rows.

    A step along the directions in which those rows vary costs little, and one across them costs its full length. It is
    a variant of the local hyperplane distance of Vincent and Bengio 2002, whose penalty is ``ridge`` times the
    neighbours' mean squared distance from their centre. It misses anomalies that lie among the normal rows.
    """

    def __init__(self, *, k: int = 20, ridge: float = 1.0, device: Device = None) -> None:
        if k < 1 or ridge <= 0:
            raise OptionError(f"k must be at least 1 and ridge above 0, not {k} and {ridge:g}.")
        self.k = k
        self.ridge = ridge
        self.device = device

    @property
    def space_(self) -> Space:
        return self.scaling_.space

    def _fit(self, reference: Outputs) -> None:
        self.scaling_ = RobustScaling(reference, self)
        self.bank_ = self.scaling_.points(reference)

    def _score(self, outputs: Outputs) -> Array:
        return np.linalg.norm(self._residuals(self.scaling_.points(outputs)), axis=1)

    def _left_out_scores(self) -> Array:
        """Of the fitting rows, each without itself among the neighbours."""
        return np.linalg.norm(self._residuals(self.bank_, skip_self=True), axis=1)

    def _column_shares(self, outputs: Outputs) -> Array:
        """(n, features) each feature's share of the squared score."""
        squares = np.square(self._residuals(self.scaling_.points(outputs)))
        columns = self.scaling_.columns()
        shares = np.zeros((len(self.space_.names), len(outputs)))
        np.add.at(shares, columns, squares.T)
        return shares.T / np.maximum(squares.sum(axis=1, keepdims=True), 1e-300)

    def _residuals(self, points: Array, skip_self: bool = False) -> Array:
        # A flag that no fitting row has is the same for all of them, so its whole value is left over.
        varying = np.ptp(self.bank_, axis=0) > 0
        residuals = points - self.bank_[0]
        if not varying.any():
            return residuals
        points = points[:, varying]
        bank = self.bank_[:, varying]
        found = nearest(points, bank, self.k, skip_self=skip_self, device=self.device)[0]
        for block in row_blocks(len(points), found.shape[1] * bank.shape[1], PRODUCT_CELLS // 8):
            residuals[block, varying] = _unexplained(points[block], bank[found[block]], self.ridge)
        return residuals


def _unexplained(points: Array, neighbours: Array, ridge: float) -> Array:
    """``neighbours`` is (n, k, d)."""
    centres = neighbours.mean(axis=1)
    spokes = neighbours - centres[:, None]
    offsets = points - centres
    count = neighbours.shape[1]
    products = spokes @ spokes.swapaxes(1, 2)
    penalties = ridge * np.einsum("nii->n", products) / count + 1e-9
    weights = np.linalg.solve(products + penalties[:, None, None] * np.eye(count), spokes @ offsets[..., None])
    return offsets - (weights * spokes).sum(axis=1)
