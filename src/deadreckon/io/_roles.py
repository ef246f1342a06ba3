"""What each column of a table is, judged from the header and the user's options alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from deadreckon._base.errors import InputError, listing
from deadreckon.io._options import Options
from deadreckon.outputs import find_names, name_key

_NAMES = {
    "labels": ("label", "labels"),
    "predictions": ("prediction", "predictions"),
    "logits": ("logits", "logit"),
    "probs": ("probs", "prob"),
    "std": ("std",),
    "quantiles": ("quantiles",),
    "classes": ("classes",),
    "embeddings": ("embeddings", "embedding"),
    "features": ("features",),
    "feature_names": ("feature names",),
    "member_logits": ("member logits",),
    "member_predictions": ("member predictions",),
    "soft_labels": ("soft labels",),
    "groups": ("group", "groups"),
    "ids": ("id", "ids"),
    "times": ("time", "times", "timestamp", "datetime", "date"),
    "texts": ("text", "texts"),
    "paths": ("path", "paths"),
    "units": ("row:unit",),
    "weights": ("row:weight",),
    "amounts": ("row:amount",),
    "adapted_by": ("adapted by",),
}
_FIELD_OF = {name: field for field, names in _NAMES.items() for name in names}
_CLASS_COLUMN = re.compile(r"(?i)(logit|prob)(?:s|a|ability|abilities)?[ _.](.+)", re.DOTALL)
_DIMENSION = re.compile(r"(?i)emb(?:edding)?s?[ _.]?(\d+)")
_PREFIXED = re.compile(r"(group|layer|feature):(.+)", re.DOTALL)


@dataclass
class Roles:
    """Column names by what they hold. Each mapping goes from a name in the outputs to a column's name."""

    fields: dict[str, str] = field(default_factory=dict)
    clock: str | None = None
    """A column called "time", where the rows' times are taken from one called "date"."""
    score_kind: str = ""
    scores: dict[str, str] = field(default_factory=dict)
    dimensions: list[str] = field(default_factory=list)
    groups: dict[str, str] = field(default_factory=dict)
    layers: dict[str, str] = field(default_factory=dict)
    features: dict[str, str] = field(default_factory=dict)


def is_reserved(name: str) -> bool:
    """Whether a column of this name would be read as something other than a feature."""
    patterns = (_CLASS_COLUMN, _DIMENSION, _PREFIXED)
    return name_key(name) in (*_FIELD_OF, "", "index") or any(pattern.fullmatch(name) for pattern in patterns)


def find_column(name: str, columns: Sequence[str], flag: str | None = None) -> str | None:
    """The column of that name, in any letter case. With ``flag``, its absence is an error."""
    if (at := find_names([name], columns)[0]) >= 0:
        return columns[at]
    if flag:
        raise InputError(f"there is no column {name!r} for --{flag}. The columns are {listing(columns, 30)}.")
    return None


def roles_of(header: Sequence[str], options: Options) -> Roles:
    """One set of options serves labelled and unlabelled files, so label, time and ignored columns may be absent."""
    ignored = {find_column(name, header) for name in options.ignore}
    roles = Roles()
    named = {
        "labels": options.label and find_column(options.label, header),
        "times": options.time and find_column(options.time, header),
        "predictions": options.prediction and find_column(options.prediction, header, "prediction"),
        "probs": options.score and find_column(options.score, header, "score"),
        "units": options.unit and find_column(options.unit, header, "unit"),
        "weights": options.weight and find_column(options.weight, header, "weight"),
    }
    roles.fields = {role: column for role, column in named.items() if column}
    exclusive = [column for role, column in roles.fields.items() if role != "units"]  # A day can be the unit.
    if len(set(exclusive)) < len(exclusive):
        raise InputError("one column is named for two of --label, --score, --prediction and --time. Name one each.")
    settled = {role for role, column in named.items() if column} | ({"logits"} if options.score else set())
    by_class: dict[str, dict[str, str]] = {"logit": {}, "prob": {}}
    dimensions = {}
    for column in header:
        if column == named["units"] and _FIELD_OF.get(name_key(column)) == "times":
            roles.fields.setdefault("times", column)
        if column in ignored or column in named.values() or column == "index":
            continue
        if (role := _FIELD_OF.get(name_key(column))) is not None:
            if role not in settled:
                _assign(roles.fields, role, column, keep_first=role == "times")
        elif found := _CLASS_COLUMN.fullmatch(column):
            _assign(by_class[found[1].lower()], found[2].strip(), column)
        elif found := _DIMENSION.fullmatch(column):
            dimensions[column] = int(found[1])
        elif found := _PREFIXED.fullmatch(column):
            _assign(getattr(roles, f"{found[1]}s"), found[2], column)
        else:
            _assign(roles.features, column, column)
    if options.amount:  # An amount is often one of the model's inputs, so it stays a feature too.
        roles.fields["amounts"] = str(find_column(options.amount, header, "amount"))
    _pair_times(roles, [column for column in header if column not in ignored], options)
    roles.dimensions = sorted(dimensions, key=dimensions.__getitem__)
    if "groups" in roles.fields:
        roles.groups = {"group": roles.fields.pop("groups"), **roles.groups}
    for name in options.group:
        if name not in roles.groups:
            roles.groups[name] = str(find_column(name, header, "group"))
    _choose_scores(roles, by_class, options)
    if not (roles.scores or roles.dimensions or roles.fields.keys() & _OUTPUTS):
        raise InputError(
            f"no model output is among the columns {listing(header, 30)}. Name the score columns prob_<class> or "
            "logit_<class>, or give --score COLUMN for two classes, or --prediction COLUMN for regression."
        )
    return roles


_OUTPUTS = {"logits", "probs", "predictions", "embeddings", "member_logits", "member_predictions"}


def _assign(columns: dict[str, str], name: str, column: str, keep_first: bool = False) -> None:
    if columns.setdefault(name, column) != column and not keep_first:
        raise InputError(f"the columns {columns[name]!r} and {column!r} mean the same. Leave one out with --ignore.")


def _pair_times(roles: Roles, header: Sequence[str], options: Options) -> None:
    date, clock = find_column("date", header), find_column("time", header)
    if date and clock and roles.fields.get("times") in ((date,) if options.time else (date, clock)):
        roles.fields["times"], roles.clock = date, clock


def _choose_scores(roles: Roles, by_class: dict[str, dict[str, str]], options: Options) -> None:
    """Logits lose less to rounding, so they win where a table has both."""
    if options.score:
        found = _CLASS_COLUMN.fullmatch(column := roles.fields["probs"])
        roles.score_kind = "logits" if name_key(column).split()[:1] in (["logit"], ["logits"]) else "probs"
        del roles.fields["probs"]
        roles.scores = {found[2].strip() if found else "": column}
        return
    sources = [(f"{kind}s", by_class[kind], roles.fields.pop(f"{kind}s", None)) for kind in ("logit", "prob")]
    for kind, columns, single in sources:
        if single or columns:
            roles.score_kind = kind
            roles.scores = {"": single} if single and len(columns) < 2 else columns
            if set(roles.scores) == set(map(str, range(len(columns)))):
                roles.scores = {str(i): columns[str(i)] for i in range(len(columns))}
            return
