"""Run a model on data and keep its outputs. Models from the hub and PyTorch modules need the ``torch`` extra."""

from deadreckon.models._apricot import Apricot
from deadreckon.models._ask import ask
from deadreckon.models._collect import collect
from deadreckon.models._collect import gather as gather
from deadreckon.models._collect import skipped_file as skipped_file
from deadreckon.models._entailment import Entailment
from deadreckon.models._export import with_adapted_head
from deadreckon.models._generating import HubModel as HubModel
from deadreckon.models._head import Head as Head
from deadreckon.models._language import Completion as Completion
from deadreckon.models._language import LanguageModel as LanguageModel
from deadreckon.models._language import Refused as Refused
from deadreckon.models._language import Request as Request
from deadreckon.models._language import said_by_user as said_by_user
from deadreckon.models._likelihood import log_likelihoods as log_likelihoods
from deadreckon.models._model import Model as Model
from deadreckon.models._model import model_on as model_on
from deadreckon.models._open_language import language_model
from deadreckon.models._pretrained import pretrained as pretrained
from deadreckon.models._rows import Columns as Columns
from deadreckon.models._runner import Runner as Runner

__all__ = ["Apricot", "Entailment", "ask", "collect", "language_model", "with_adapted_head"]
