"""Exact optimal transport."""

import importlib.util
import os
import sys
import threading
from collections.abc import Callable
from functools import cache

import numpy as np

from deadreckon._numerics.arrays import Array

SWITCHES = tuple(f"POT_BACKEND_DISABLE_{library}" for library in ("PYTORCH", "JAX", "CUPY", "TENSORFLOW"))
_IMPORTING = threading.Lock()


def optimal_plan(costs: Array, columns: Array) -> Array:
    """The cheapest plan that sends equal mass from each row, and mass in proportion to ``columns`` to the columns."""
    with _IMPORTING:
        solve = _solver()
    rows = np.full(len(costs), 1 / len(costs))
    return solve(rows, columns / columns.sum(dtype=np.float64), np.ascontiguousarray(costs, np.float64), 10**8)


@cache
def _solver() -> Callable[..., Array]:
    """POT imports scikit-learn and every array library that it finds, which takes seconds. Its solver needs none.

    A copy without them would fail on the caller's own tensors, so ours is not left where ``import ot`` finds it.
    """
    if "ot" in sys.modules:
        return sys.modules["ot"].emd
    unset = [name for name in SWITCHES if name not in os.environ]
    os.environ.update(dict.fromkeys(unset, "1"))
    try:
        if (package := importlib.util.find_spec("ot")) is not None:
            sys.modules["ot"] = importlib.util.module_from_spec(package)  # Its __init__ is not run.
        return importlib.import_module("ot.lp").emd
    finally:
        for name in unset:
            del os.environ[name]
        for name in [name for name in list(sys.modules) if name.partition(".")[0] == "ot"]:
            del sys.modules[name]
