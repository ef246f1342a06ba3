import numpy as np
import pytest

from deadreckon._numerics.neighbours import most_similar
from deadreckon._numerics.quantile import conformal_quantile, rows_needed


@pytest.mark.parametrize(("gallery", "k"), [(40, 5), (2003, 1), (2003, 12)])
def test_neighbours_are_exact(gallery, k):
    queries, items = np.split(np.random.default_rng(0).normal(size=(30 + gallery, 6)), [30])
    items[-1] = 9 * queries[0]
    positions, products = most_similar(queries, items, k)
    np.testing.assert_array_equal(positions, np.argsort(-queries @ items.T)[:, :k])
    np.testing.assert_allclose(products, -np.sort(-queries @ items.T)[:, :k])


def test_the_conformal_quantile_takes_the_right_rank():
    assert conformal_quantile(np.arange(1.0, 20), 0.9) == 18
    assert conformal_quantile(np.arange(rows_needed(0.9) - 1.0), 0.9) == np.inf


@pytest.mark.slow
def test_transport_leaves_the_callers_own_solver_whole():
    import subprocess
    import sys

    code = """
import os, sys, numpy as np
from deadreckon._numerics.transport import optimal_plan
assert optimal_plan(1 - np.eye(2), np.ones(2)).tolist() == [[0.5, 0], [0, 0.5]]
assert "torch" not in sys.modules and not any(name.startswith("POT_") for name in os.environ)
import ot, torch
assert float(ot.emd2(torch.ones(2) / 2, torch.ones(2) / 2, 2 - torch.eye(2))) == 1
assert optimal_plan(np.eye(2), np.ones(2))[0, 1] == 0.5
"""
    subprocess.run([sys.executable, "-c", code], check=True)
