"""What the user is told about how a table was read."""

import difflib
from collections.abc import Sequence

from deadreckon._base.errors import listing
from deadreckon._base.notes import warn
from deadreckon.io._options import Options
from deadreckon.io._roles import ModelColumns, Roles, find_column


def check_spelling(header: list[str], roles: Roles, options: Options, source: object) -> None:
    """These columns may be absent, since one set of options serves several files, so only a near miss is reported."""
    named = [("label", options.label), ("time", options.time), ("id", options.id)]
    named += [*(("ignore", name) for name in options.ignore), *(("type", name) for name in options.types)]
    # The score is often named after the label, and is no misspelling of it.
    rivals = [column for column in header if column not in roles.scores.values()]
    for flag, name in named:
        if name and not find_column(name, header) and (similar := difflib.get_close_matches(name, rivals, 1, 0.85)):
            warn(f"{source}: there is no column {name!r} for --{flag}. Is it {similar[0]!r}?")


def reading(
    roles: Roles, model: ModelColumns, classes: Sequence[str] | None, features: Sequence[str], listed: bool
) -> str:
    """One sentence on what was taken for what. ``listed`` says that a lone score column holds lists."""
    parts = [f"{roles.fields['labels']!r} as labels" if "labels" in roles.fields else "no labels"]
    scores = listing(roles.scores.values(), 3)
    if model.kind == "confidence":
        parts.append(f"{scores} as the confidence in the predicted class")
    elif len(roles.scores) == 1 and classes is not None:
        parts.append(f"{scores} as the {'logit' if model.kind == 'logits' else 'probability'} of {classes[1]!r}")
    elif len(roles.scores) == 1 and not listed:
        parts.append(f"{scores} as the {'logit' if model.kind == 'logits' else 'probability'} of the second class")
    elif roles.scores:
        parts.append(f"{scores} as {'logits' if model.kind == 'logits' else 'probabilities'}")
    if column := roles.fields.get("predictions"):
        parts.append(f"{column!r} as predicted {'classes' if model.decides else 'values'}")
    others = ("ids", "times", "units", "weights", "amounts")
    parts += [f"{roles.fields[role]!r} as {role}" for role in others if role in roles.fields]
    if features:
        parts.append(f"{listing(features, 3)} as {'inputs' if len(features) > 1 else 'an input'}")
    return f"Read {'; '.join(parts)}."
