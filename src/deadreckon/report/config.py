"""The commented deadreckon.toml that ``init`` writes."""

import json
from collections.abc import Mapping
from typing import Any

from deadreckon._base.errors import listing
from deadreckon._base.text import printable
from deadreckon.assessment import Objective
from deadreckon.io import Proposal

COLUMNS = {
    "label": "The true outcome.",
    "score": "For two classes, the probability of the positive one. For more, write scores = [...].",
    "prediction": "The model's own decision or value.",
    "id": "Your key of each row. Late labels are joined by it, and a row that arrives twice counts once.",
    "time": "When the prediction was made.",
    "unit": "Users or sessions with several rows each.",
}
REST = """\
# target = "today.parquet"  # For audit.
# log = "${DATABASE_URL}#SELECT * FROM predictions"  # For monitor. Files and s3:// URLs work too.
# outcomes = "outcomes.csv"  # Ids and labels that arrived later.

[monitor]
every = "week"
state = "monitor.state"

[outputs]
out = "report"
# fail_on = "alarm"
# webhook = "${SLACK_WEBHOOK}"
# markdown = "summary.md"
# mlflow = "sqlite:///mlflow.db"
"""


def config_text(
    source: str | None, proposal: Proposal, options: Mapping[str, Any], objective: Objective | None, problem: str
) -> str:
    lines = ["# Defaults for deadreckon's commands in this folder. A flag overrides its setting."]
    lines += ["# Paths are relative to this file, and ${NAME} is taken from the environment."]
    lines += [f"# {printable(problem)}"] if problem else []
    lines += ["", "[columns]"]
    lines += [f"# The table has {printable(listing(proposal.columns, 40))}."] if proposal.columns else []
    for name, meaning in COLUMNS.items():
        guess = " A guess: check it." if name in proposal.guessed else ""
        lines += [f"# {meaning}{guess}", _entry(name, options.get(name), "column")]
    lines += ["# Columns to break results down by.", _entry("group", options.get("group"), proposal.groups[:3])]
    lines += [_entry(name, value) for name, value in options.items() if name not in (*COLUMNS, "group", "positive")]
    metrics = ["accuracy"] if objective is None else objective.metrics
    lines += ["", "[objective]", "# What to judge by. The first is the headline.", _entry("metric", None, metrics)]
    lines += ["# The score from which a row is flagged. Without it, it is read off the predictions."]
    lines += [_entry("threshold", None, (objective and objective.threshold) or 0.5)]
    lines += [_entry("positive", options.get("positive"), (objective and objective.positive) or "class")]
    lines += ["", "[sources]", "# Labelled rows that the model was not trained on."]
    lines += [_entry("reference", source, "${REFERENCE_URL}")]
    return "\n".join([*lines, REST])


def _entry(name: str, value: Any, example: Any = None) -> str:
    """Without a value, an example behind a comment mark. JSON's texts, numbers and lists are valid TOML."""
    written = json.dumps(example if value is None else value, ensure_ascii=False).replace("\x7f", "\\u007f")
    return f"# {name} = {written}" if value is None else f"{name} = {written}"
