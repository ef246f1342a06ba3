"""Changing what a causal language model writes, inside a ``with`` block. Its weights are never touched."""

from deadreckon.nn.steering._directions import Direction
from deadreckon.nn.steering._entities import EntityRecognition
from deadreckon.nn.steering._lineas import LinEAS
from deadreckon.nn.steering._precontrol import PreControl

__all__ = ["Direction", "EntityRecognition", "LinEAS", "PreControl"]
