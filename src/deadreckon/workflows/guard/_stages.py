"""A head and an adapter that travel with a guard, so that one file takes the model's own outputs."""

import copy
from dataclasses import dataclass, replace

import numpy as np

from deadreckon._base import progress
from deadreckon._base.errors import MismatchError, UnsupportedError
from deadreckon._base.saveable import saveable
from deadreckon.adaptation import PISCO, Adapter, Linear, Unchanged, folds
from deadreckon.assessment import Sample
from deadreckon.io import PathLike, load_object
from deadreckon.outputs import UNLABELLED, Outputs, task_of

REFIT_ROWS = 5_000


@saveable("guard.stages")
@dataclass(frozen=True)
class Stages:
    head: Linear | None = None
    classes: tuple[str, ...] = ()
    """The head's."""
    adapter: Adapter | None = None

    @classmethod
    def of(cls, head: PathLike | None, adapter: Adapter | PathLike | None) -> "Stages":
        if adapter is not None and not isinstance(adapter, Adapter):
            adapter = Adapter.load(adapter)
        if adapter is not None:
            adapter._check_shareable()
        stages = cls(adapter=None if isinstance(adapter, Unchanged) else adapter)
        if head is None:
            return stages
        from deadreckon.models import Head

        fitted = load_object(head, Head)
        return replace(stages, head=fitted.linear, classes=fitted.classes)

    def apply(self, outputs: Outputs) -> Outputs:
        """Outputs that have been through a stage skip it."""
        outputs = self.scored(outputs)
        return outputs if self.adapter is None or outputs.adapted_by else self.adapter.apply(outputs)

    def scored(self, outputs: Outputs) -> Outputs:
        """With the head's logits, if there are embeddings alone."""
        if self.head is None or task_of(outputs).predicts:
            return outputs
        embeddings = outputs._require("embeddings", "This guard's head")
        if embeddings.shape[1] != len(self.head.slopes):
            raise MismatchError(
                outputs._about(f"the embeddings have {embeddings.shape[1]} dimensions, not {len(self.head.slopes)}.")
            )
        labels = None if outputs.labels is None else outputs.label_names
        return outputs.replace(logits=self.head.logits(embeddings), classes=self.classes, labels=labels)

    def check_head(self, reference: Outputs) -> None:
        if self.head is None or not task_of(reference).predicts:
            return
        bare = Outputs(embeddings=reference._require("embeddings", "Shipping a head")[:100])
        own = self.scored(bare)
        if own.classes != reference.classes or not np.allclose(own.probs, reference.probs[:100], atol=0.01):
            raise MismatchError(reference._about("these scores are not those of this head. Collect them with it."))


def adapted_with_sample(
    adapter: Adapter, reference: Outputs, target: Outputs, sample: Sample
) -> tuple[Outputs, Sample]:
    """The adapted target, and the sample on it.

    The adapter may have learned from these very labels. So each labelled row is also adapted by a refit that did not
    see it, and the guard gets whichever version of those rows is less often right.
    """
    own = adapter._decided(target)
    adapted = adapter.apply(target)
    if adapted.classes != own.classes:
        raise UnsupportedError("This adapter adds classes. Fit the guard on new labelled rows that went through it.")
    labels = sample.outputs._require("labels")
    if not isinstance(adapter, PISCO) and len(labels) > 1:  # PISCO learns from the reference alone.
        held_out = _held_out(adapter, reference, own, adapted, sample)
        adapted = min(held_out, adapted, key=lambda rows: sample.weights @ (rows.predictions[sample.rows] == labels))
    return adapted, Sample._of(adapted, sample._draws, labels)


def _held_out(adapter: Adapter, reference: Outputs, own: Outputs, adapted: Outputs, sample: Sample) -> Outputs:
    rng = np.random.default_rng(0)
    labels = sample.outputs._require("labels")
    others = rng.permutation(np.setdiff1d(np.arange(len(own)), sample.rows))[:REFIT_ROWS]
    pool = own.take(np.append(sample.rows, others))
    known = reference.take(rng.permutation(len(reference))[:REFIT_ROWS])
    probs = adapted.probs.copy()
    decisions = adapted.predictions.copy()
    for out in progress.track(folds(labels), "Refitting the adapter without each label"):
        taught = np.append(np.where(out, UNLABELLED, labels), np.full(len(others), UNLABELLED))
        refit = copy.deepcopy(adapter).fit(known, pool._evolve(labels=taught, _outside=None))
        rows = refit.apply(own.take(sample.rows[out]))
        probs[sample.rows[out]] = rows.probs
        decisions[sample.rows[out]] = rows.predictions
    return adapted._evolve(_probs=probs, _predictions=None if adapted._predictions is None else decisions)
