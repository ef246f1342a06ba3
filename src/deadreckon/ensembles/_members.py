"""Getting members out of outputs, and into them."""

from collections.abc import Sequence

import numpy as np

from deadreckon._base.errors import MismatchError, MissingError, TooFewError, UnsupportedError
from deadreckon._numerics.arrays import Array, row_name
from deadreckon.outputs import Outputs, SetTask, align, task_of


def has_members(outputs: Outputs) -> bool:
    """Whether the outputs hold two members or more, as every method of this family needs."""
    members = getattr(outputs, task_of(outputs).members_field)
    return members is not None and len(members) > 1


def members_of(outputs: Outputs, purpose: str) -> Array:
    """(m, n, k) logits or (m, n) values."""
    members = outputs._require(task_of(outputs).members_field, purpose)
    if len(members) < 2:
        raise TooFewError(outputs._about(f"{purpose} needs at least two members, and there is one."))
    return members


def on_same_rows(models: Sequence[Outputs]) -> list[Outputs]:
    """Several models' outputs in the first one's class order, refused if their ids or labels show other rows."""
    first = models[0]
    if not all(task_of(model).predicts for model in models):
        raise MissingError("Embeddings alone are not a prediction. Give each model's logits, probs or predictions.")
    if isinstance(task_of(first), SetTask):
        raise UnsupportedError(
            f"Models of the task {first.task} cannot be ranked or combined. To compare two, use diff."
        )
    # Each model has its own embedding space, so widths may differ.
    aligned = [first, *(align(model._evolve(embeddings=None), first) for model in models[1:])]
    for model in aligned[1:]:
        if len(model) != len(first):
            raise MismatchError(
                model._about(
                    f"there are {len(model):,} rows, but {first.source or 'the first model'} has {len(first):,}. "
                    "Run every model on the same rows."
                )
            )
    for field in ("ids", "labels"):
        holders = [model for model in aligned if getattr(model, field) is not None]
        for model in holders[1:]:
            differs = getattr(model, field) != getattr(holders[0], field)
            if field == "labels":
                differs &= model.labelled & holders[0].labelled
            if differs.any():
                raise MismatchError(
                    model._about(
                        f"the {field} differ from those of {holders[0].source or 'an earlier model'} in "
                        f"{row_name(differs.argmax())}. Give every model the same rows in the same order."
                    )
                )
    return aligned


def join(models: Sequence[Outputs]) -> Outputs:
    """Several models' outputs on the same rows, as the members of one ensemble whose output is their mean.

    Labels, embeddings and the other fields come from the first model. A regressor's ``std`` becomes the root of
    the members' mean variance, if all have one.

    >>> a, b = dr.Outputs(probs=[[0.9, 0.1]]), dr.Outputs(probs=[[0.5, 0.5]])
    >>> join([a, b]).probs.round(2)
    array([[0.7, 0.3]])
    """
    if len(models) < 2:
        raise TooFewError("An ensemble needs at least two models.")
    first, *_ = models = on_same_rows(models)
    if task_of(first).has_classes:
        members = np.stack([model._as_logits() for model in models])
        return first.replace(logits=None, probs=None, predictions=None, member_logits=members)
    spreads = [model.std for model in models if model.std is not None]
    std = np.sqrt(np.mean(np.square(spreads), axis=0)) if len(spreads) == len(models) else None
    members = np.stack([model.predictions for model in models])
    return first.replace(predictions=None, quantiles=None, std=std, member_predictions=members)
