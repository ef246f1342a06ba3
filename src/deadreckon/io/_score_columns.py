"""Which columns hold a score for each class: by their names, and by summing to 1."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from deadreckon._base.errors import AmbiguousError, MissingError, listing
from deadreckon.io._evidence import Evidence
from deadreckon.io._roles import _CLASS_COLUMN, find_column
from deadreckon.outputs import name_key

Family = dict[str, str]
"""Columns by class."""
MOST_UNRELATED = 300
"""Columns with no common prefix among which a subset that sums to 1 is sought."""
_CUTS = re.compile(r"(?<=[ _.:])(?=.)|(?<=[A-Za-z])(?=\d+$)")


def named_family(evidence: Evidence, kind: str) -> Family:
    """The columns ``prob_<class>`` or ``logit_<class>``."""
    family: Family = {}
    for column in evidence.free:
        found = _CLASS_COLUMN.fullmatch(column)
        if found and found[1].lower() == kind and family.setdefault(found[2].strip(), column) != column:
            twin = family[found[2].strip()]
            raise AmbiguousError(f"the columns {twin!r} and {column!r} mean the same. Leave one out with --ignore.")
    return in_order(family)


def given_family(evidence: Evidence, patterns: Sequence[str], names: set[str]) -> Family:
    """The columns that ``--scores`` names, one by one or by a pattern."""
    columns: list[str] = []
    for pattern in patterns:
        if find_column(pattern, evidence.header) is None and "*" in pattern:
            if not (found := [name for name in evidence.free if fnmatch.fnmatch(name.lower(), pattern.lower())]):
                raise MissingError(f"no column fits --scores {pattern!r}. They are {listing(evidence.header, 30)}.")
            columns += found
        else:
            parts = [pattern] if find_column(pattern, evidence.header) else pattern.split(",")
            columns += [str(find_column(part, evidence.header, "scores")) for part in parts]
    columns = list(dict.fromkeys(columns))
    return {"": columns[0]} if len(columns) == 1 else by_class(columns, names)


def by_class(columns: Sequence[str], names: set[str]) -> Family:
    """A class is what follows the columns' common prefix. Of several prefixes, that which leaves the known names."""
    cuts = [0, *(cut.start() for cut in _CUTS.finditer(columns[0]))]
    cuts = [cut for cut in cuts if all(name[:cut] == columns[0][:cut] and name[cut:] for name in columns)]
    best = max(cuts, key=lambda cut: (len(names & {name_key(column[cut:]) for column in columns}), cut))
    return in_order({column[best:].strip(): column for column in columns})


def in_order(family: Family) -> Family:
    """Numbered classes in the order of their numbers, and any others as the table has them."""
    numbers = numbered(list(family))
    return family if numbers is None else {name: family[name] for _, name in sorted(zip(numbers, family, strict=True))}


def numbered(classes: Sequence[str]) -> list[int] | None:
    """The numbers of classes that differ in nothing else, such as 0, 1, 2 or class_0, class_1, class_2."""
    found = [re.fullmatch(r"(\D*)(\d{1,9})(?:\.0)?", name) for name in classes]
    if not all(found) or len({match[1] for match in found if match}) != 1:
        return None
    numbers = [int(match[2]) for match in found if match]
    return numbers if len(set(numbers)) == len(numbers) else None


def summing_to_one(evidence: Evidence, columns: Sequence[str]) -> list[str]:
    """The columns if they sum to 1 in most rows, or else those of them that do, or else none."""
    shares = {column: values for column in columns if (values := evidence.shares(column)) is not None}
    if len(shares) < 2:
        return []
    matrix = np.column_stack(list(shares.values()))
    matrix = matrix[~np.isnan(matrix).any(axis=1)]
    if not len(matrix):
        return []

    def fits(chosen: np.ndarray) -> bool:
        allowed = min(0.2, 0.011 + 0.005 * chosen.sum())
        return bool(chosen.sum() > 1 and np.mean(np.abs(matrix[:, chosen].sum(axis=1) - 1) <= allowed) > 0.9)

    chosen = np.ones(len(shares), bool)
    if not fits(chosen) and len(shares) <= MOST_UNRELATED and len(matrix) > 2 * len(shares):
        # The weights that make every row sum to 1 are 1 for the scores and 0 for the rest. The small pull towards 1
        # keeps a class whose score is next to nothing in all of these rows.
        gram = matrix.T @ matrix + 1e-3 * np.eye(len(shares))
        chosen = np.linalg.solve(gram, matrix.sum(axis=0) + 1e-3) > 0.5
    return [column for column, kept in zip(shares, chosen, strict=True) if kept] if fits(chosen) else []


def found_families(evidence: Evidence, names: set[str]) -> list[Family]:
    """Each set of columns that share a prefix, sum to 1, and end in the known class names."""
    shares = [column for column in evidence.free if evidence.shares(column) is not None]
    by_prefix: dict[str, list[str]] = defaultdict(list)
    for column in shares:
        for cut in _CUTS.finditer(column):
            by_prefix[column[: cut.start()]].append(column)
    if names & set(map(name_key, shares)):
        by_prefix[""] = [column for column in shares if not _is_flag(evidence, column) or name_key(column) in names]
    families: dict[frozenset[str], Family] = {}
    for columns in by_prefix.values():
        summing = summing_to_one(evidence, columns)
        # Inputs that are coded one-hot sum to 1 as well.
        if summing and not all(_is_flag(evidence, column) for column in summing):
            family = by_class(summing, names)
            if _agree(family, names):
                families[frozenset(summing)] = family
    return list(families.values())


def _is_flag(evidence: Evidence, column: str) -> bool:
    return bool(np.isin(np.nan_to_num(np.asarray(evidence.shares(column))), (0, 1)).all())


def _agree(family: Mapping[str, str], names: set[str]) -> bool:
    """Whether most of the known names are these classes, or their numbers."""
    classes = {*map(name_key, family), *map(str, numbered(list(family)) or ())}
    return not names or 2 * len(names & classes) > len(names)
