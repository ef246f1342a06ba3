"""Equal weights, and the weighted mean that every combiner ends with."""

from typing import Literal, Self

import numpy as np

from deadreckon._base.errors import OptionError
from deadreckon._base.fitted import Fitted
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.blocks import map_rows
from deadreckon._numerics.softmax import softmax_block
from deadreckon.ensembles._members import members_of
from deadreckon.outputs import Outputs, task_of


@saveable("ensembles.average")
class Average(Fitted):
    """The members' mean. It needs no labels, so ``fit`` is optional.

    The mean of ``probs`` softens where members disagree. The mean of ``logits`` stays as confident as a member.
    """

    def __init__(self, *, of: Literal["probs", "logits"] = "probs") -> None:
        if of not in ("probs", "logits"):
            raise OptionError(f"of must be 'probs' or 'logits', not {of!r}.")
        self.of = of

    def fit(self, reference: Outputs) -> Self:
        members_of(reference, "Averaging")
        return self

    def apply(self, outputs: Outputs) -> Outputs:
        members = members_of(outputs, "Averaging")
        if self.of == "logits" and task_of(outputs).has_classes:
            return outputs.replace(logits=members.mean(axis=0))
        return mixed(outputs, members, np.full((len(outputs), len(members)), 1 / len(members)))


def mixed(outputs: Outputs, members: Array, weights: Array) -> Outputs:
    """The outputs with the members' probabilities or values mixed by (rows, members) weights."""
    if not task_of(outputs).has_classes:
        return outputs.replace(predictions=np.einsum("nm,mn->n", weights, members))
    probs = map_rows(lambda z, w: np.einsum("nm,nmk->nk", w, softmax_block(z)), members.swapaxes(0, 1), weights)
    return outputs.replace(probs=probs)
