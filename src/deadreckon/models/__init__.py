"""Run a model on data and keep its outputs. Models from the hub and PyTorch modules need the ``torch`` extra."""

from deadreckon.models._collect import collect
from deadreckon.models._collect import gather as gather
from deadreckon.models._collect import skipped_file as skipped_file
from deadreckon.models._rows import Columns as Columns

__all__ = ["collect"]
