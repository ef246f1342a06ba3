"""What to do with an ensemble's saved outputs: combine the members, and read their disagreement.

Everything here takes ``Outputs`` that hold ``member_logits`` or ``member_predictions``, and needs no PyTorch.
A combiner has ``fit(reference)`` and ``apply(outputs)``, which returns outputs with the combined scores.
"""

from deadreckon.ensembles._average import Average
from deadreckon.ensembles._members import has_members as has_members
from deadreckon.ensembles._members import join
from deadreckon.ensembles._members import members_of as members_of
from deadreckon.ensembles._members import on_same_rows as on_same_rows
from deadreckon.ensembles._stacking import GatedStacking, Stacking
from deadreckon.ensembles._uncertainty import Split as Split
from deadreckon.ensembles._uncertainty import Uncertainty, decompose, diversity

__all__ = ["Average", "GatedStacking", "Stacking", "Uncertainty", "decompose", "diversity", "join"]
