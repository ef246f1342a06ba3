"""The demonstration's models: of scikit-learn's optical digits (Alpaydin, Kaynak 1998), and of invented payments."""

import warnings

import numpy as np

from deadreckon._base import progress
from deadreckon._numerics.arrays import Array
from deadreckon.outputs import Outputs

FRAUD_THRESHOLD = 0.15


def digits(seed: int) -> dict[str, Outputs]:
    """A small network's outputs on its training rows, on a reference, and on smudged rows with and without labels."""
    from scipy.ndimage import gaussian_filter, shift
    from sklearn.datasets import load_digits
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    progress.step("Training a small model")
    rng = np.random.default_rng(seed)
    pixels, labels = load_digits(return_X_y=True)
    images = pixels.reshape(-1, 8, 8) / 16
    train, reference, target = np.split(rng.permutation(len(labels)), [600, 1100])
    network = MLPClassifier((48,), learning_rate_init=0.01, max_iter=60, random_state=int(rng.integers(2**31)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        network.fit(images[train].reshape(-1, 64), labels[train])

    def outputs(name: str, pictures: Array, known: Array | None) -> Outputs:
        hidden = np.maximum(pictures.reshape(-1, 64) @ network.coefs_[0] + network.intercepts_[0], 0)
        logits = hidden @ network.coefs_[1] + network.intercepts_[1]
        return Outputs(logits=logits, embeddings=hidden, labels=known, source=f"{name}.npz")

    smudged = gaussian_filter(shift(images[target], (0, 0.3, 0.45), order=1), (0, 0.5, 0.5))
    smudged += rng.normal(0, 0.08, smudged.shape)
    return {
        "train": outputs("train", images[train], labels[train]),
        "reference": outputs("reference", images[reference], labels[reference]),
        "target": outputs("target", smudged, None),
        "target-labelled": outputs("target-labelled", smudged, labels[target]),
    }


def payments(seed: int) -> dict[str, Outputs]:
    """A fraud model's outputs on invented payments: a reference, and a month in which fraud has become rarer."""
    from scipy.special import expit
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(seed)

    def drawn(rows: int, share: float) -> tuple[dict[str, Array], Array]:
        fraud = rng.random(rows) < share
        columns = {
            "amount": rng.lognormal(3.5 + 0.9 * fraud, 1).round(2),
            "account_age_days": rng.gamma(np.where(fraud, 1.2, 4), 200).round(),
            "distance_km": rng.lognormal(2 + 1.2 * fraud, 1.2).round(1),
        }
        return columns, fraud

    def inputs(columns: dict[str, Array]) -> Array:
        return np.log1p(np.column_stack(list(columns.values())))

    columns, fraud = drawn(20_000, 0.04)
    model = LogisticRegression().fit(inputs(columns), fraud)

    def outputs(name: str, share: float) -> Outputs:
        columns, fraud = drawn(8_000, share)
        scores = expit(model.decision_function(inputs(columns))).round(5)
        classes = np.array(["legit", "fraud"])
        return Outputs(
            probs=scores,
            predictions=classes[1 * (scores >= FRAUD_THRESHOLD)],
            labels=classes[1 * fraud],
            classes=classes,
            features=columns,
            source=f"{name}.csv",
        )

    reference = outputs("fraud-reference", 0.04)
    later = outputs("fraud-target-labelled", 0.01)
    return {
        "fraud-reference": reference,
        "fraud-target": later.replace(labels=None, source="fraud-target.csv"),
        "fraud-target-labelled": later,
    }
