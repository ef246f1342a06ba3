"""Random rows of both sets, as points in one space."""

from dataclasses import dataclass

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon.outputs import Outputs, Space, align, drawn_rows


@dataclass(frozen=True)
class Points:
    before: Array
    after: Array
    target_rows: Array
    field: str

    def pooled(self) -> Array:
        """Both sets, reference first, centred and in single precision."""
        points = np.concatenate([self.before, self.after])
        return (points - points.mean(axis=0, dtype=np.float64).astype(points.dtype)).astype(np.float32, copy=False)


def drawn_points(reference: Outputs, target: Outputs, most: int, rng: np.random.Generator) -> Points:
    target = align(target, reference)
    space = Space().fit(reference, target)
    rows = drawn_rows(reference, most, rng), drawn_rows(target, most, rng)
    return Points(space.points(reference.take(rows[0])), space.points(target.take(rows[1])), rows[1], space.field)
