"""Which inputs made a prediction, which inputs are needed at all, and concepts across models or versions of a row."""

from deadreckon.nn.explanation._autoencoders import ContrastiveSAE, UniversalSAE
from deadreckon.nn.explanation._calm import CALM
from deadreckon.nn.explanation._columns import DIME, MINERVA
from deadreckon.nn.explanation._faithfulness import attribute_inputs, roar

__all__ = ["CALM", "DIME", "MINERVA", "ContrastiveSAE", "UniversalSAE", "attribute_inputs", "roar"]
