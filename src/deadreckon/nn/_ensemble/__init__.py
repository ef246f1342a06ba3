"""Ensembles of a user's own module."""

from deadreckon.nn._ensemble._bayesianize import bayesianize
from deadreckon.nn._ensemble._build import ensemble, load_ensemble
from deadreckon.nn._ensemble._module import Ensemble
from deadreckon.nn._ensemble._module import stored as stored

__all__ = ["Ensemble", "bayesianize", "ensemble", "load_ensemble"]
