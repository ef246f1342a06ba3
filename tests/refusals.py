"""Assertions on refused input. They name the error's code and the values in its message, and never its wording.

An expectation is a code, and then perhaps a pattern for those values, as in ``"missing --label"``.
"""

import re
from contextlib import contextmanager

import pytest

import deadreckon as dr


@contextmanager
def refused(expectation):
    code, _, values = expectation.partition(" ")
    with pytest.raises(dr.InputError, match=values or None) as caught:
        yield caught
    assert caught.value.code == code, caught.value


def was_refused(run, expectation):
    """For a run of the ``cli`` fixture."""
    code, _, values = expectation.partition(" ")
    return run.code == 2 and f"[{code}]" in run.err and re.search(values, run.err) is not None
