"""The maximum mean discrepancy test."""

import numpy as np

from deadreckon._base.errors import TooFewError
from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.blocks import row_blocks
from deadreckon._numerics.device import Device, fetch, namespace, resolve, send
from deadreckon._numerics.neighbours import squared_distances
from deadreckon.outputs import Outputs
from deadreckon.sampling import one_per_unit
from deadreckon.shift._marginal import ShiftTest, permutation_p_value
from deadreckon.shift._points import drawn_points

BANDWIDTH_ROWS = 1_000
BLOCK_ROWS = 512


def mmd_test(
    reference: Outputs,
    target: Outputs,
    *,
    permutations: int = 999,
    max_rows: int = 2_000,
    device: Device = None,
    rng: Seed = 0,
) -> ShiftTest:
    """The unbiased squared MMD under a Gaussian kernel as wide as the median distance, tested by permutation.

    It compares embeddings, else features, else log-probabilities, on at most ``max_rows`` random rows a side.
    The effect is the MMD. Gretton, Borgwardt, Rasch, Schölkopf, Smola 2012.
    """
    reference = one_per_unit(reference)
    target = one_per_unit(target)
    if min(len(reference), len(target), max_rows) < 2 or permutations < 1:
        raise TooFewError("The MMD test needs two rows on each side, and one permutation.")
    rng = np.random.default_rng(rng)
    pair = drawn_points(reference, target, max_rows, rng)
    n = len(pair.before)
    points = pair.pooled()
    sides = np.tile(np.arange(len(points)) < n, (permutations + 1, 1))
    rng.permuted(sides[1:], axis=1, out=sides[1:])
    some = points[rng.permutation(len(points))[:BANDWIDTH_ROWS]]
    distances = squared_distances(some, some)[np.triu_indices(len(some), 1)]
    apart = distances[distances > 1e-5 * distances.mean()]
    if not len(apart):
        return ShiftTest(1.0, 0.0)
    values = squared_mmds(points / np.float32(np.sqrt(np.median(apart))), sides.T, resolve(device))
    return ShiftTest(permutation_p_value(values[0], values[1:], 1e-4 * values[1:].std()), max(values[0], 0) ** 0.5)


def squared_mmds(points: Array, sides: Array, device: Device) -> Array:
    """The statistic for each column of ``sides``, which marks the first sample, under exp(-distance^2 / 2).

    Only the kernel's upper triangle is formed, a block at a time, and one product serves all the permutations.
    """
    total = len(points)
    n = int(sides[:, 0].sum())
    m = total - n
    xp = namespace(device)
    # Centred marks keep the sums small, so single precision is enough.
    marks = send(sides.astype(np.float32) - np.float32(n / total), device)
    x = send(points, device)
    halves = (x * x).sum(1) / 2
    quadratic = np.zeros(sides.shape[1])
    row_sums = np.zeros(total)
    for block in row_blocks(total, 1, BLOCK_ROWS):
        kernel = x[block] @ x[block.start :].T
        kernel -= halves[block, None]
        kernel -= halves[block.start :]
        xp.exp(xp.clip(kernel, -60, 0, out=kernel), out=kernel)
        size = block.stop - block.start
        kernel[:, :size] = xp.triu(kernel[:, :size], 1)
        quadratic += 2 * fetch((marks[block] * (kernel @ marks[block.start :])).sum(0))
        row_sums[block] += fetch(kernel.sum(1))
        row_sums[block.start :] += fetch(kernel.sum(0))
    everything = row_sums.sum()
    first = np.einsum("i,ij->j", row_sums, sides)
    within_first = quadratic + 2 * (n / total) * first - (n / total) ** 2 * everything
    across = first - within_first
    return within_first / (n * (n - 1)) + (everything - first - across) / (m * (m - 1)) - 2 * across / (n * m)
