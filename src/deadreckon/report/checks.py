"""Failed data checks in plain words."""

from typing import Any

from deadreckon.assessment import Check
from deadreckon.report._format import number, percent, short

TITLES = {
    "missing": "Missing",
    "retyped": "Type changed",
    "empty": "Empty",
    "constant": "Constant",
    "rescaled": "Rescaled",
    "out_of_range": "Out of range",
    "new_categories": "New categories",
    "stuck_score": "Stuck score",
    "collapsed_predictions": "Collapsed predictions",
    "swapped": "Swapped",
    "level_jump": "Jump in level",
    "duplicates": "Duplicates",
    "unreadable": "No output",
}


def check_json(check: Check) -> dict[str, Any]:
    return vars(check) | {"evidence": evidence_of(check)}


def evidence_of(check: Check) -> str:
    """One sentence that names the column and what was seen."""
    column = f"Column {short(check.column, 60)}"
    values = [_value(value) for value in check.values]
    rows = _rows(check.target)
    against = f"against {_share(check.reference)} on the reference"
    match check.problem:
        case "missing":
            return f"{column} is in the reference, but not in the new data."
        case "retyped":
            return f"{column} held {values[0]}, and now holds {values[1]} in {rows}."
        case "empty":
            return f"{column} is empty in {rows}, {against}."
        case "constant":
            return f"{column} is constant at {values[0]} in {rows}, {against}."
        case "rescaled":
            sizes = f"from {number(check.reference)} to {number(check.target)}"
            return f"{column} is rescaled, as by a change of units: its typical size went {sizes}."
        case "out_of_range":
            return f"{column} is outside the reference's range of {values[0]} to {values[1]} in {rows}."
        case "new_categories":
            such_as = f", such as {', '.join(values)}" if values else ""
            return f"{column} has new categories in {rows}{such_as}."
        case "stuck_score":
            return f"The model's score is constant at {values[0]} in {rows}, {against}."
        case "collapsed_predictions":
            subject = "No row is" if check.target == 0 else f"{percent(check.target, 0)} of rows are"
            return f"{subject} predicted as {values[0]}, {against}."
        case "swapped":
            return f"{column} and {values[0]} exchanged their mean scores. They may be swapped, or their mix changed."
        case "level_jump":
            return f"In {rows}, the forecasts jump far from their series' last outcomes."
        case "duplicates":
            return f"{_share(check.target)} of rows are copies of another row, {against}."
        case "unreadable":
            return f"{_share(check.target)} of rows have no usable score, and were left out."


def _value(value: str | float) -> str:
    return short(value, 40) if isinstance(value, str) else f"{value:.4g}"


def _share(share: float) -> str:
    if share == 0:
        return "none"
    return "under 0.1%" if share < 0.001 else percent(share, 0 if 0.1 <= share <= 0.99 else 1)


def _rows(share: float) -> str:
    return "every row" if share == 1 else f"{_share(share)} of rows"
