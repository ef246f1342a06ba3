"""Models of several labels, masks and entities whose truth is known."""

import numpy as np
from scipy.special import expit, softmax

import deadreckon as dr

LABELS = ["sport", "money", "war", "art"]
TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]


def labels(rows, seed, *, skill=2.0, sink=0.0, **fields):
    """Probabilities that are calibrated until they ``sink``."""
    rng = np.random.default_rng(seed)
    odds = skill * rng.normal(size=(rows, 4)) - [0, 1, 2, 3]
    truth = rng.random(odds.shape) < expit(odds)
    return dr.Outputs(probs=expit(odds - sink), labels=truth, classes=LABELS, task="multilabel", **fields)


def mask_arrays(rows, seed, *, noise=1.0, sink=0.0, side=16):
    """One disc an image, and images that differ in how well it is seen."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:side, :side] / side
    centres, radii = rng.uniform(0.3, 0.7, (2, rows, 1, 1)), rng.uniform(0.12, 0.3, (rows, 1, 1))
    truth = np.hypot(y - centres[0], x - centres[1]) < radii
    odds = 5 * truth - 3 + noise * (rng.normal(size=truth.shape) + rng.normal(size=(rows, 1, 1))) - sink
    return expit(odds).astype(np.float32), truth


def masks(rows, seed, fields=None, **options):
    probs, truth = mask_arrays(rows, seed, **options)
    return dr.Outputs(probs=probs, labels=truth, task="masks", **(fields or {}))


def token_lists(rows, seed, *, skill=5.0):
    rng = np.random.default_rng(seed)
    pieces = [[0], [0], [0], [1], [1, 2], [3], [3, 4]]
    tags = [np.concatenate([pieces[at] for at in rng.integers(7, size=rng.integers(2, 7))]) for _ in range(rows)]
    return [softmax(skill * np.eye(5)[own] + 1.5 * rng.normal(size=(len(own), 5)), axis=1) for own in tags], tags


def tokens(rows, seed, **options):
    probs, tags = token_lists(rows, seed, **options)
    texts = [" ".join(f"w{at}" for at in range(len(own))) for own in tags]
    return dr.Outputs(probs=probs, labels=tags, classes=TAGS, texts=texts, task="tokens")
