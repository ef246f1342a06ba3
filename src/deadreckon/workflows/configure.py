"""A first deadreckon.toml, from a look at one table."""

import os
import warnings
from pathlib import Path
from typing import Any

from deadreckon._base.errors import InputError
from deadreckon.assessment import Objective
from deadreckon.io import ARRAY_KINDS, Copied, PathLike, Proposal, kind_of, propose, read_blocks, shards
from deadreckon.report.config import config_text


def starting_config(file: PathLike, folder: Path, given: dict[str, Any]) -> tuple[str, str]:
    """The file's text, and what still keeps the table from being read, if anything."""
    proposal = Proposal((), {}, ()) if kind_of(shards(file)[0]) in ARRAY_KINDS else propose(file, given)
    options = proposal.guessed | given
    objective = None
    problem = ""
    try:
        with warnings.catch_warnings(action="ignore"):
            rows = next(read_blocks(file, None, **options))
        rows._labelled_rows("A reference")
        objective = Objective.of(rows, None, positive=given.get("positive"))
    except InputError as error:
        problem = f"It needs an edit before use: {error}"
    source = None if isinstance(file, Copied) else os.path.relpath(file, folder)
    return config_text(source, proposal, options, objective, problem), problem
