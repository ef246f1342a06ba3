import numpy as np
import pytest
from refusals import refused

from deadreckon.conformal import control_risk

both = pytest.mark.parametrize("method", ["ltt", "sgr"])


@pytest.mark.parametrize(("rows", "coverage"), [(58, 0), (59, 1)])
def test_one_test_without_errors_needs_59_rows(rows, coverage):
    assert control_risk(np.arange(rows), np.zeros(rows), max_risk=0.05, level=0.95).coverage == coverage


@both
@pytest.mark.parametrize(("floor", "slope", "useful"), [(0, 0.4, 0.25), (0.101, 0, 0), (0.09, 0.04, 0)])
def test_the_bound_holds_in_simulation(method, floor, slope, useful):
    rng, broken, coverage = np.random.default_rng(0), [], []
    for _ in range(300):
        u = rng.random(1000)
        rule = control_risk(u, rng.random(1000) < floor + slope * u, max_risk=0.1, method=method)
        broken.append(rule.coverage > 0 and floor + slope * rule.threshold / 2 > 0.1)
        coverage.append(rule.coverage)
    assert np.mean(broken) <= 0.1
    assert np.mean(coverage) >= useful


@both
def test_ties_go_together_in_any_order(method):
    u, wrong = np.repeat([0, 1], 200), np.arange(400) >= 300
    rules = [control_risk(u[::step], wrong[::step], max_risk=0.05, method=method) for step in (1, -1)]
    assert rules[0] == rules[1]
    assert rules[0].accepts([0, 0.5, 1]).tolist() == [True, False, False]


@both
def test_nothing_is_accepted_when_no_threshold_passes(method):
    rule = control_risk(np.arange(500), np.arange(500) % 2, max_risk=0.05, method=method)
    assert not rule.accepts([-1e300, 0]).any()
    assert np.isnan(rule.risk)


def test_early_errors_do_not_stop_the_walk():
    assert control_risk(np.arange(2000), np.arange(2000) < 10, max_risk=0.05).coverage == 1


@pytest.mark.parametrize(
    ("u", "wrong", "risk", "message"),
    [
        ([0, np.nan], [0, 1], 0.1, "bad_value row 1"),
        ([0, 1], [0, 2], 0.1, "bad_value"),
        ([0, 1], [0, 1], 5, "bad_option 0.05"),
    ],
)
def test_bad_input_is_named(u, wrong, risk, message):
    with refused(message):
        control_risk(u, wrong, max_risk=risk)
