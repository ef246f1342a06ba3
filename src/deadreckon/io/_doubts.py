"""Warnings about a table that can be read, but perhaps not as its author meant."""

import difflib
import warnings

import pyarrow as pa

from deadreckon._base.errors import listing
from deadreckon.io import _cells
from deadreckon.io._options import Options
from deadreckon.io._roles import Roles, find_column
from deadreckon.outputs import name_key


def warn_of_doubts(first: pa.Table, roles: Roles, options: Options, source: object) -> None:
    _check_spelling(first.column_names, options, source)
    _check_regression(first, roles, source)
    _check_positions(first, roles, source)


def _check_spelling(header: list[str], options: Options, source: object) -> None:
    """These columns may be absent, since one set of options serves several files, so only a near miss is reported."""
    for flag, name in (("label", options.label), ("time", options.time), *(("ignore", n) for n in options.ignore)):
        if name and not find_column(name, header) and (near := difflib.get_close_matches(name, header, 1, 0.85)):
            warnings.warn(f"{source}: there is no column {name!r} for --{flag}. Is it {near[0]!r}?", stacklevel=2)


def _check_regression(first: pa.Table, roles: Roles, source: object) -> None:
    """A classifier's table without score columns would be judged as a regression."""
    if roles.scores or "member_logits" in roles.fields or not roles.fields.keys() >= {"labels", "predictions"}:
        return
    name = roles.fields["predictions"]
    labels, predicted = ({*map(name_key, _cells.encoded(first[c][:1000])[0])} for c in (roles.fields["labels"], name))
    if predicted == {"0", "1"} or not any(map(str.isdigit, "".join(predicted))):
        return  # These cannot be a regression, and are refused when the block is read.
    few = all(map(str.isdecimal, labels | predicted)) and len(labels | predicted) <= min(20, len(first) / 5)
    if len(first) >= 20 and (labels == {"0", "1"} or few):
        warnings.warn(
            f"{source}: read as a regression, though the labels look like classes. If {name!r} is a probability, "
            f"give --score {name}. If it is a class, add a prob_<class> column for each class.",
            stacklevel=2,
        )


def _check_positions(first: pa.Table, roles: Roles, source: object) -> None:
    """Numbers beside named score columns count those columns, which someone may have moved."""
    names = list(roles.scores)
    if "labels" not in roles.fields or names in (sorted(names), sorted(names, key=name_key)):
        return
    labels = {*map(name_key, _cells.encoded(first[roles.fields["labels"]][:1000])[0])} - {"-1", *_cells.LABEL_GAPS}
    if labels and all(map(str.isdecimal, labels)) and labels.isdisjoint(map(name_key, names)):
        warnings.warn(
            f"{source}: the labels are numbers, so they count the score columns from 0: {listing(names)}. "
            "If they were numbered in another order, write the class names.",
            stacklevel=2,
        )
