"""The concepts that recur across seeds: what they look like, which classes use them, and which ones shifted."""

import numpy as np
from scipy.stats import fisher_exact

from deadreckon._numerics.arrays import Array
from deadreckon.concepts import SparseEnsemble, Vocabulary, reliance
from deadreckon.outputs import Outputs, drawn_rows
from deadreckon.results.explanation import Concept, Concepts
from deadreckon.sampling import independent_share
from deadreckon.workflows.explain._evidence import EXAMPLES, Evidence

MOST_ROWS = 5_000
LINEAR = 0.9
"""Below this share of the logits' variance, a linear head does not speak for the model."""
FALSE_SHIFTS = 0.05


def concepts_of(evidence: Evidence, target: Outputs | None, rng: np.random.Generator) -> Concepts:
    """The dictionary learns from both sides alike, so that it favours neither and can hold concepts that are new."""
    positions = evidence.shuffled[:MOST_ROWS]
    reference = evidence.reference.take(positions)
    sides = [reference] if target is None else [reference, target.take(drawn_rows(target, MOST_ROWS, rng))]
    points = [side._require("embeddings", "Learning concepts") for side in sides]
    pooled = np.concatenate(points)
    out = np.arange(len(pooled)) % 5 == 0
    ensemble = SparseEnsemble(rng=rng).fit(pooled[~out])
    sets = ensemble.recurring()
    codes = [ensemble.encode(side) for side in points]
    relied = reliance(ensemble, reference, concepts=sets)
    vocabulary = Vocabulary(reference)
    is_linear = relied.linearity >= LINEAR
    found = []
    for number, at in enumerate(np.argsort(-np.linalg.norm(relied.by_class, axis=1), kind="stable"), 1):
        active = [np.asarray(side[:, sets[at]].any(axis=1)) for side in codes]
        strength = codes[0][:, sets[at]].sum(axis=1)
        strongest = np.argsort(-strength, kind="stable")[: (strength > 0).sum()]
        names = vocabulary.names(strength)
        found.append(
            Concept(
                number=number,
                names=names,
                share=float(active[0].mean()),
                target_share=None if target is None else float(active[1].mean()),
                shifted=target is not None and _p_value(sides, active) <= FALSE_SHIFTS / len(sets),
                reliance=dict(zip(reference.classes, relied.by_class[at].tolist(), strict=True)) if is_linear else None,
                changed=float(relied.changed[at]) if is_linear else None,
                examples=evidence.examples(positions[strongest], names, 2 * EXAMPLES),
            )
        )
    return Concepts(
        variance_explained=ensemble.variance_explained(pooled[out]),
        recurring_atoms=sum(map(len, sets)) / len(ensemble.atoms_),
        linearity=relied.linearity,
        unexplained=relied.unexplained,
        found=tuple(found),
    )


def _p_value(sides: list[Outputs], active: list[Array]) -> float:
    counts = [independent_share(side) * np.bincount(own, minlength=2) for side, own in zip(sides, active, strict=True)]
    return float(fisher_exact(np.round(counts).astype(np.int64)).pvalue)
