"""Selection on raw text: DSIR (Xie et al. 2023) and ZIP-FIT (Obbad et al. 2024)."""

import gzip
import hashlib
import itertools
import re
from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array

from deadreckon._base.errors import MissingError
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.blocks import in_threads
from deadreckon.selection._pool import Picked, Pool, Rows

BUCKETS = 10_000
SMOOTHING = 10_000
"""Counts in the pool's proportions that are added to the target's, since a small target leaves most buckets empty."""
ZIP_TARGETS = 100

_TOKEN = re.compile(r"\w+|[^\w\s]+")


def _texts(rows: Rows) -> list[str]:
    if rows.texts is None:
        raise MissingError("Some rows have no texts. Save every part of the pool alike.")
    return rows.texts.tolist()


@lru_cache(2**16)
def _bucket(gram: str) -> int:
    return int.from_bytes(hashlib.sha256(gram.encode(errors="replace")).digest()) % BUCKETS


def hashed_counts(texts: list[str]) -> csr_array:
    """(texts, buckets) counts of words, punctuation and their pairs."""
    buckets: list[int] = []
    ends = [0]
    for text in texts:
        tokens = _TOKEN.findall(text.lower())
        buckets += map(_bucket, [*tokens, *map(" ".join, itertools.pairwise(tokens))])
        ends.append(len(buckets))
    return csr_array((np.ones(len(buckets)), np.array(buckets, np.int64), ends), shape=(len(texts), BUCKETS))


def dsir(pool: Pool, target: Rows, budget: int, rng: np.random.Generator) -> Picked:
    """Samples without replacement by importance weight. The score is the log weight plus its Gumbel noise."""
    raw = np.zeros(BUCKETS)
    for _, block in pool.blocks():
        raw += hashed_counts(_texts(block)).sum(axis=0)
    raw /= max(raw.sum(), 1)
    wanted = hashed_counts(_texts(target)).sum(axis=0) + SMOOTHING * raw
    ratio = np.log(wanted / max(wanted.sum(), 1) + 1e-8) - np.log(raw + 1e-8)

    def score(block: Rows) -> Array:
        counts = hashed_counts(_texts(block))
        return np.where(counts.sum(axis=1) > 0, counts @ ratio + rng.gumbel(size=len(block)), -np.inf)

    return pool.best(score, budget)


def compression_distance(joint: Array, first: Array | int, second: Array) -> Array:
    return (joint - np.minimum(first, second)) / np.maximum(first, second)


def _size(text: bytes) -> int:
    return len(gzip.compress(text, 6, mtime=0))


def zipfit(pool: Pool, target: Rows, budget: int, rng: np.random.Generator) -> Picked:
    """The score is one less the mean compression distance to each of up to 100 target texts."""
    wanted = [text.encode(errors="replace") for text in _texts(target[rng.permutation(len(target))[:ZIP_TARGETS]])]
    sizes = np.array(list(map(_size, wanted)))

    def score(text: str) -> float:
        if not (own := text.encode(errors="replace")):
            return -np.inf
        return 1 - compression_distance(np.array([_size(own + other) for other in wanted]), _size(own), sizes).mean()

    return pool.best(lambda block: np.array(in_threads(score, _texts(block))), budget)
