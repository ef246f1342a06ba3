"""Gaussian embeddings with planted attributes, and a head that has learned them."""

import numpy as np
from sklearn.linear_model import LogisticRegression

import deadreckon as dr


def planted(classes=2, values=(2,), *, rarity=0.08, noise=0.0, signal=2.0, rows=700, seed=0):
    """Train, reference and test outputs, whose ``groups`` are the attributes. In the test they say nothing."""
    rng, parts = np.random.default_rng(seed), []
    for share in (rarity, rarity, None):
        labels = rng.integers(classes, size=rows)
        points, attributes = rng.normal(size=(rows, 20)), []
        points[np.arange(rows), labels] += signal
        for at, count in enumerate(values):
            against = rng.random(rows) < (1 - 1 / count if share is None else share)
            attributes.append((labels + against * rng.integers(1, count, rows)) % count)
            points[np.arange(rows), 10 + 5 * at + attributes[-1]] += 6
        labels = np.where(rng.random(rows) < noise, (labels + 1) % classes, labels)
        parts.append((points, labels, np.column_stack(attributes)))
    head = LogisticRegression(C=0.002).fit(*parts[0][:2])
    return [dr.Outputs(probs=head.predict_proba(x), embeddings=x, labels=y, groups=a) for x, y, a in parts]


def worst_group(outputs):
    cells = np.unique(np.column_stack([outputs.labels, outputs.groups]), axis=0, return_inverse=True)[1].ravel()
    return (np.bincount(cells, outputs.predictions == outputs.labels) / np.bincount(cells)).min()
