"""From a prediction back to the training rows behind it, and to labels that are probably wrong."""

from deadreckon.attribution._attribute import RETRAININGS as RETRAININGS
from deadreckon.attribution._attribute import attribute
from deadreckon.attribution._attribute import check_options as check_options
from deadreckon.attribution._attribute import explain as explain
from deadreckon.attribution._datamodels import datamodels
from deadreckon.attribution._label_errors import IN_DOUBT as IN_DOUBT
from deadreckon.attribution._label_errors import LabelErrors, label_errors
from deadreckon.attribution._label_errors import doubts as doubts
from deadreckon.attribution._patterns import shared_failures as shared_failures
from deadreckon.attribution._patterns import sparse_regions as sparse_regions
from deadreckon.attribution._problem import Problem as Problem
from deadreckon.attribution._problem import has_label as has_label
from deadreckon.attribution._problem import paired as paired
from deadreckon.attribution._result import Attribution

__all__ = ["Attribution", "LabelErrors", "attribute", "datamodels", "label_errors"]
