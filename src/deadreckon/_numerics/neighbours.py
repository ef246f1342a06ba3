"""Exact nearest neighbours by blocked matrix products."""

from typing import Any

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon._numerics.blocks import CACHE_CELLS, PRODUCT_CELLS, map_rows, row_blocks
from deadreckon._numerics.device import Device, fetch, resolve, send

GROUP = 16


def squared_distances(a: Array, b: Array) -> Array:
    """All squared Euclidean distances. Centre the rows first when they lie far from the origin."""
    distances = a @ b.T
    distances *= -2
    distances += np.einsum("ij,ij->i", a, a)[:, None]
    distances += np.einsum("ij,ij->i", b, b)
    return np.maximum(distances, 0, out=distances)


def largest(scores: Array, k: int) -> Array:
    """The columns of each row's ``k`` largest scores, largest first."""
    if k == 1:
        return scores.argmax(axis=1)[:, None]

    def block(part: Array) -> Array:
        columns = np.sort(np.argpartition(part, -k, axis=1)[:, -k:], axis=1)
        order = np.argsort(-np.take_along_axis(part, columns, axis=1), axis=1, kind="stable")
        return np.take_along_axis(columns, order, axis=1)

    def screened(part: Array) -> Array:
        # The k largest lie in the k groups with the largest maxima, and maxima are far cheaper than a partition.
        groups = part.shape[1] // GROUP
        best = np.argpartition(part[:, : groups * GROUP].reshape(len(part), GROUP, groups).max(axis=1), -k)[:, -k:]
        members = (np.sort(best)[:, None] + groups * np.arange(GROUP)[:, None]).reshape(len(part), -1)
        rest = np.arange(groups * GROUP, part.shape[1])
        columns = np.hstack([members, np.broadcast_to(rest, (len(part), len(rest)))])
        return np.take_along_axis(columns, block(np.take_along_axis(part, columns, axis=1)), axis=1)

    return map_rows(screened if scores.shape[1] >= 8 * GROUP * k else block, scores, cells=8 * CACHE_CELLS)


def most_similar(
    queries: Array, gallery: Array, k: int, *, skip_self: bool = False, device: Device = None
) -> tuple[Array, Array]:
    """Positions and inner products of each query's ``k`` best gallery rows, best first.

    With ``skip_self`` the queries are the gallery's first rows, and none finds itself.
    """
    k = min(k, len(gallery) - skip_self)
    positions = np.empty((len(queries), k), np.int64)
    products = np.empty((len(queries), k), np.result_type(queries, gallery))
    device = resolve(device)
    bank = send(gallery.astype(products.dtype, copy=False), device)
    # With few dimensions the product is limited by memory, and is faster in blocks that stay in cache.
    narrow = device is None and gallery.shape[1] <= 256
    height = 64 if gallery.shape[1] <= 64 else 256
    blocks = row_blocks(
        len(queries), len(gallery), max(4 * CACHE_CELLS, height * len(gallery)) if narrow else 4 * PRODUCT_CELLS
    )
    # One buffer for all blocks saves the system from mapping fresh pages for each.
    buffer = np.empty((blocks[0].stop if blocks and device is None else 0, len(gallery)), products.dtype)
    for block in blocks:
        some = send(queries[block].astype(products.dtype, copy=False), device)
        scores: Any = np.matmul(some, bank.T, out=buffer[: len(some)]) if device is None else some @ bank.T
        if skip_self:
            own = np.arange(block.start, min(block.stop, len(gallery)))
            scores[own - block.start, own] = -np.inf
        if device is None:
            positions[block] = largest(scores, k)
            products[block] = np.take_along_axis(scores, positions[block], axis=1)
        else:
            products[block], positions[block] = map(fetch, scores.topk(k, dim=1))
    return positions, products


def nearest(
    queries: Array, gallery: Array, k: int, *, skip_self: bool = False, device: Device = None
) -> tuple[Array, Array]:
    """Positions and Euclidean distances of each query's ``k`` nearest gallery rows, nearest first."""
    centre = gallery.mean(axis=0)
    queries = queries - centre
    gallery = gallery - centre
    # Appending -|g|^2 / 2 to the gallery and 1 to the queries makes the largest product the smallest distance.
    lifted = np.column_stack([gallery, -np.einsum("ij,ij->i", gallery, gallery) / 2])
    ones = np.ones(len(queries), queries.dtype)
    positions, products = most_similar(np.column_stack([queries, ones]), lifted, k, skip_self=skip_self, device=device)
    return positions, np.sqrt(np.maximum(np.einsum("ij,ij->i", queries, queries)[:, None] - 2 * products, 0))
