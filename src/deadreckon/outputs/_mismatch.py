"""Labels that plainly belong to other score columns than those that they were matched to."""

import numpy as np

from deadreckon._base.errors import MismatchError
from deadreckon.outputs._outputs import Outputs

FEWEST_ROWS = 10
MOST_CLASSES = 200
"""Rows for each class, and classes, within which a better matching cannot be luck."""
INVERTED = 0.3
BETTER_BY = 0.25


def check_matching(reference: Outputs) -> None:
    """Refuse a reference from a file on which the model ranks backwards, or does far better with other names.

    A target is never refused for this, since there it may be the very harm to report.
    """
    if not reference.notes or reference.task != "classification" or reference.labels is None:
        return
    known = reference.labels >= 0
    classes = reference.classes
    if known.sum() < 2 * FEWEST_ROWS * len(classes) or len(classes) > MOST_CLASSES:
        return
    labels = reference.labels[known]
    if len(classes) == 2:
        first, second = (np.sort(reference.probs[known, 1][labels == at]) for at in (0, 1))
        if min(len(first), len(second)) < 2 * FEWEST_ROWS:
            return
        below = np.searchsorted(first, second, "left") + np.searchsorted(first, second, "right")
        if (auroc := below.mean() / 2 / len(first)) < INVERTED:
            raise MismatchError(
                reference._about(
                    f"the score of class {classes[1]!r} is lower on that class's own rows (AUROC {auroc:.2f}), so it "
                    "seems to be the other class's. Name the class of a single score with --positive, or swap the "
                    "names of two score columns."
                )
            )
        return
    from scipy.optimize import linear_sum_assignment

    counts = np.zeros((len(classes), len(classes)))
    np.add.at(counts, (labels, reference.predictions[known]), 1)
    # Recalls, unlike counts, cannot be raised by renaming the commonest decision after the commonest label.
    recalls = counts / np.maximum(counts.sum(axis=1, keepdims=True), FEWEST_ROWS)
    rows, columns = linear_sum_assignment(recalls, maximize=True)
    if recalls[rows, columns].mean() > recalls.diagonal().mean() + BETTER_BY:
        worst = (recalls[rows, columns] - recalls.diagonal()).argmax()
        raise MismatchError(
            reference._about(
                f"the labels do not fit the score columns: rows labelled {classes[worst]!r} are predicted as "
                f"{classes[columns[worst]]!r}. Accuracy is {counts.trace() / known.sum():.0%}, and would be "
                f"{counts[rows, columns].sum() / known.sum():.0%} in another order. Use the class names in both."
            )
        )
