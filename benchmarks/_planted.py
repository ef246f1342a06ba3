"""Models trained with a shortcut planted in real data, with more classes, values and attributes than the tasks have."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

import deadreckon as dr

SOURCES = {
    "PACS, 6 classes, 2 styles": ("pacs-art", "photo", "sketch"),
    "PACS, 7 classes, 3 styles": ("pacs-photo", "art", "cartoon", "sketch"),
    "digits, 10 classes, 2 collections": ("digits-mnist", "iid", "usps"),
    "spoken digits, 10 classes, 2 speakers": ("spoken-digits", "speaker-d", "speaker-e"),
    "sentiment, 2 classes, 2 sites": ("sentiment-sst2", "imdb", "yelp"),
}
"""A case's encoder, and the targets that serve as the values of an attribute."""


@dataclass(frozen=True)
class Planted:
    name: str
    parts: dict[str, dr.Outputs]
    """Train, reference and test. In the test, attributes are independent of the class."""
    attributes: dict[str, np.ndarray]
    """For each part, (n, attributes) true values."""
    usual: np.ndarray | None
    """(classes, attributes), or None for a control."""


def _values(labels, usual, count, strength, rng):
    """Each class's usual value, and another one in ``1 - strength`` of the rows."""
    other = (usual[labels] + rng.integers(1, count, len(labels))) % count
    return np.where(rng.random(len(labels)) < strength, usual[labels], other)


def _network(name, inputs, labels, attributes, usual, seed):
    with warnings.catch_warnings(action="ignore"):
        model = MLPClassifier((64,), max_iter=12, batch_size=64, random_state=seed).fit(
            inputs["train"], labels["train"]
        )
    parts = {}
    for part, rows in inputs.items():
        hidden = np.maximum(rows @ model.coefs_[0] + model.intercepts_[0], 0)
        parts[part] = dr.Outputs(probs=model.predict_proba(rows), embeddings=hidden, labels=labels[part])
    return Planted(name, parts, attributes, usual)


def tinted_digits(raw: Path, classes: int, colours: int, *, frame: bool = False, control: bool = False, seed: int = 0):
    """MNIST on a background whose colour goes with the class. ``frame`` adds a border as a second shortcut."""
    rng, data = np.random.default_rng(seed), np.load(raw / "digits/mnist.npz")
    order = rng.permutation(len(data["labels"]))
    images = data["images"][order].reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4)) / 255
    all_labels = data["labels"][order] % classes
    usual = np.column_stack([np.arange(classes) % colours, np.arange(classes) * 2 // classes])[:, : 1 + frame]
    palette = 0.5 * np.array([[r, g, b] for r in (0, 1) for g in (0, 1) for b in (0, 1)])[[4, 2, 1, 6, 3, 5, 7, 0]]
    inputs, labels, attributes = {}, {}, {}
    for part, rows in {"train": slice(2000), "reference": slice(2000, 3500), "test": slice(3500, None)}.items():
        labels[part], columns = all_labels[rows], []
        for own, count in zip(usual.T, (colours, 2), strict=False):
            strength = 1 / count if control or part == "test" else 0.93
            columns.append(_values(labels[part], own, count, strength, rng))
        pixels = np.maximum(images[rows, :, :, None], palette[columns[0]][:, None, None])
        if frame:
            pixels[columns[1] == 1, :2] = pixels[columns[1] == 1, -2:] = 1
        inputs[part] = (pixels.reshape(len(pixels), -1) - 0.3).astype(np.float32)
        attributes[part] = np.column_stack(columns)
    name = f"digits, {classes} classes, {colours} colours" + (" and a frame" if frame else "")
    return _network(
        name + (", control" if control else ""), inputs, labels, attributes, None if control else usual, seed
    )


def mixed_sources(name: str, files: list[Path], seed: int = 0) -> Planted:
    """A logistic head on one encoder's embeddings of several sources, each of which is usual for some classes."""
    rng, sources = np.random.default_rng(seed), [dr.read(path) for path in files]
    sources = [rows.take(rows.labels >= 0) for rows in sources]
    points, labels = (np.concatenate([getattr(rows, field) for rows in sources]) for field in ("embeddings", "labels"))
    values = np.repeat(np.arange(len(sources)), [len(rows) for rows in sources])
    usual = np.arange(labels.max() + 1) % len(sources)
    kept = (values == usual[labels]) | (rng.random(len(labels)) < 0.1 / (len(sources) - 1))
    dealt = rng.choice(3, len(labels), p=[0.4, 0.4, 0.2])
    rows = {"train": kept & (dealt == 0), "reference": kept & (dealt == 1), "test": dealt == 2}
    points = points / points.std()
    model = LogisticRegression(C=0.1, max_iter=300).fit(points[rows["train"]], labels[rows["train"]])
    parts = {
        part: dr.Outputs(probs=model.predict_proba(points[own]), embeddings=points[own], labels=labels[own])
        for part, own in rows.items()
    }
    return Planted(name, parts, {part: values[own, None] for part, own in rows.items()}, usual[:, None])


def planted(raw: Path, cases: Path, seed: int = 0) -> Iterator[Planted]:
    for classes, colours in ((6, 2), (10, 2), (6, 3), (10, 5)):
        yield tinted_digits(raw, classes, colours, seed=seed)
    yield tinted_digits(raw, 4, 2, frame=True, seed=seed)
    yield tinted_digits(raw, 6, 3, frame=True, seed=seed)
    yield tinted_digits(raw, 6, 3, control=True, seed=seed)
    yield tinted_digits(raw, 2, 2, control=True, seed=seed)
    for name, (model, *targets) in SOURCES.items():
        files = [cases / model / "targets" / f"{target}.npz" for target in targets]
        yield mixed_sources(name, files, seed)
