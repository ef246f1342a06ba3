"""All the tests, under one false-alarm rate."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from deadreckon._base import progress
from deadreckon._base.errors import check_fraction
from deadreckon._numerics.arrays import Seed
from deadreckon._numerics.device import Device
from deadreckon.outputs import Outputs, align, task_of
from deadreckon.sampling import one_per_unit
from deadreckon.shift._domain import domain_test
from deadreckon.shift._features import FeatureShift, feature_shifts
from deadreckon.shift._marginal import ShiftTest, chi_squared_test, ks_test
from deadreckon.shift._mmd import mmd_test

FALSE_ALARMS = 0.05


@dataclass(frozen=True)
class Detection:
    detected: bool
    p_value: float
    tests: Mapping[str, ShiftTest]
    """Each test that the outputs allow, with its own uncorrected p-value."""
    features: tuple[FeatureShift, ...]


def detect(
    reference: Outputs, target: Outputs, *, false_alarms: float = FALSE_ALARMS, device: Device = None, rng: Seed = 0
) -> Detection:
    """Run every test that applies and combine them by Bonferroni's rule.

    When both sets are independent draws from one distribution, a shift is detected at most ``false_alarms`` of
    the time. Where rows have ``units``, every test uses one random row of each.
    """
    check_fraction("false_alarms", false_alarms)
    reference, target = one_per_unit(reference), one_per_unit(align(target, reference))
    rng = np.random.default_rng(rng)
    tests: dict[str, ShiftTest] = {}
    features: tuple[FeatureShift, ...] = ()
    progress.step("Testing for a shift")
    task = task_of(reference)
    if task.predicts and task.has_model:
        tests["ks"] = ks_test(reference, target)
    if task.predicts and task.has_classes:
        tests["chi_squared"] = chi_squared_test(reference, target, rng=rng)
    if min(len(reference), len(target)) >= 4:
        tests["mmd"] = mmd_test(reference, target, permutations=499, device=device, rng=rng)
        tests["domain"] = domain_test(reference, target, rng=rng)
    if reference.features is not None and target.features is not None:
        features = feature_shifts(reference, target, rng=rng)
        strongest = min(features, key=lambda shift: shift.p_value)
        tests["features"] = ShiftTest(strongest.p_value, strongest.effect)
    p_value = joint_p_value(tests)
    return Detection(p_value <= false_alarms, p_value, tests, features)


def joint_p_value(tests: Mapping[str, ShiftTest]) -> float:
    """By Bonferroni's rule."""
    return min([1.0, *(len(tests) * test.p_value for test in tests.values())])
