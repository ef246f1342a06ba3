"""Attributions for a few of the reference's predictions, given the model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from deadreckon._base.errors import MismatchError, MissingError, OptionError, import_extra, listing
from deadreckon._numerics.arrays import Array
from deadreckon.io import PathLike
from deadreckon.outputs import Outputs
from deadreckon.results.explanation import AttributedRow, AttributionCheck, Predictions
from deadreckon.workflows.explain._evidence import Evidence

SHOWN = 4
CHECKED = 12
"""Random rows are added until the checks have this many."""


def predictions_of(
    evidence: Evidence, model: str, head: PathLike | None, asked: Sequence[str | int], rng: np.random.Generator
) -> Predictions:
    import_extra("captum", "explain")
    from deadreckon.models.differentiable import on_images, on_texts
    from deadreckon.nn.explanation import attribute_inputs

    reference = evidence.reference
    shown = _named(reference, asked) if asked else _surest_errors(evidence)
    rows = np.concatenate([shown, evidence.shuffled[~np.isin(evidence.shuffled, shown)]])[: max(CHECKED, len(shown))]
    if reference.paths is not None:
        beside = Path(reference.source).parent
        opened = on_images(
            model, [path if Path(path).is_file() else str(beside / path) for path in reference.paths[rows]], head
        )
    elif reference.texts is not None:
        opened = on_texts(model, reference.texts[rows].tolist(), head)
    else:
        raise MissingError(
            reference._about(
                "--model needs the rows' paths or texts, which `collect` saves. "
                "For a table, call dr.nn.explanation.attribute_inputs with the model and some rows."
            )
        )
    if not np.array_equal(opened.predictions(), reference.probs[rows].argmax(axis=1)):
        raise MismatchError(
            reference._about(f"{model} does not give these predictions. Name the model and head that made them.")
        )
    found = attribute_inputs(opened.module, opened.inputs, rng=rng)
    values = found.values.cpu().numpy()
    attributed = []
    for at, example in enumerate(evidence.examples(shown, (), len(shown))):
        if opened.tokens:
            pairs = zip(opened.tokens[at], values[at].tolist(), strict=True)
            attributed.append(AttributedRow(example, tuple(pair for pair in pairs if pair[0])))
        else:
            attributed.append(AttributedRow(example, (), opened.inputs[at].cpu().numpy(), values[at]))
    checks = (AttributionCheck(c.method, c.deletion, c.randomisation, c.passed) for c in found.checks)
    return Predictions(found.check.method, found.check.passed, len(rows), tuple(checks), tuple(attributed))


def _surest_errors(evidence: Evidence) -> Array:
    reference = evidence.reference
    rows = evidence.shuffled
    wrong = (evidence.labels >= 0) & (reference.predictions != evidence.labels)
    return rows[np.lexsort([-reference.probs.max(axis=1)[rows], ~wrong[rows]])][:SHOWN]


def _named(reference: Outputs, asked: Sequence[str | int]) -> Array:
    names = np.arange(len(reference)).astype(str) if reference.ids is None else reference.ids
    if absent := [name for name in map(str, asked) if name not in names]:
        raise OptionError(reference._about(f"there is no row {listing(absent)}. Name rows like {listing(names[:1])}."))
    return np.array([np.argmax(names == name) for name in dict.fromkeys(map(str, asked))])
