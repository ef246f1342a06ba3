"""Run a model on data and keep its outputs. Models from the hub and PyTorch modules need the ``torch`` extra."""

from deadreckon.models._apricot import Apricot
from deadreckon.models._ask import ask
from deadreckon.models._collect import collect
from deadreckon.models._collect import gather as gather
from deadreckon.models._collect import skipped_file as skipped_file
from deadreckon.models._entailment import Entailment
from deadreckon.models._export import with_adapted_head
from deadreckon.models._head import Head as Head
from deadreckon.models._language import Request as Request
from deadreckon.models._model import Model as Model
from deadreckon.models._model import model_on as model_on
from deadreckon.models._open_language import language_model as language_model
from deadreckon.models._rows import Columns as Columns
from deadreckon.models._runner import Runner as Runner

__all__ = ["Apricot", "Entailment", "ask", "collect", "with_adapted_head"]
