"""What each column of a table is, from the header, the user's options and the columns of the model's output."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from deadreckon._base.errors import AmbiguousError, MissingError, OptionError, listing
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
    "times": ("timestamp", "datetime", "time", "times", "date"),
    "texts": ("text", "texts"),
    "paths": ("path", "paths"),
    "units": ("row:unit",),
    "weights": ("row:weight",),
    "amounts": ("row:amount",),
    "adapted_by": ("adapted by",),
}
VALUES = ("predicted value", ".pred")
"""Names that only a regressor's predictions have."""
DECISIONS = (
    *("prediction", "predictions", "predict", "predicted", "pred", "y pred", ".pred class", *VALUES),
    *("predicted label", "predicted class", "pred label", "pred class", "prediction label", "predictedlabel"),
)
"""What tools call the predicted class or value, as ``name_key`` spells it."""
_FIELD_OF = {name: field for field, names in _NAMES.items() for name in names}
_CLASS_COLUMN = re.compile(r"(?i)(logit|prob)(?:s|a|ability|abilities)?[ _.](.+)", re.DOTALL)
_DIMENSION = re.compile(r"(?i)emb(?:edding)?s?[ _.]?(\d+)")
_ID = re.compile(r"(?i:.+[ _.-]id|(.+[ _.-])?uuid)|.*[a-z]I[dD]")
_PREFIXED = re.compile(r"(group|layer|feature):(.+)", re.DOTALL)


@dataclass(frozen=True)
class ModelColumns:
    """The columns that hold the model's output. They are settled once, on a table's first rows."""

    kind: str = ""
    """The field that the scores fill: logits, probs or confidence."""
    scores: Mapping[str, str] = field(default_factory=dict)
    """Columns by class. A lone column's class may be empty."""
    prediction: str | None = None
    decides: bool = False
    """Whether the predictions are classes."""
    spare: tuple[str, ...] = ()
    """Columns that give the same output in another form."""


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
    return name_key(name) in (*_FIELD_OF, *DECISIONS, "y true", "", "index") or any(
        pattern.fullmatch(name) for pattern in patterns
    )


def find_column(name: str, columns: Sequence[str], flag: str | None = None) -> str | None:
    """The column of that name, in any letter case. With ``flag``, its absence is an error."""
    if (at := find_names([name], columns)[0]) >= 0:
        return columns[at]
    if flag:
        raise MissingError(f"there is no column {name!r} for --{flag}. The columns are {listing(columns, 30)}.")
    return None


def label_column(header: Sequence[str], options: Options) -> str | None:
    """Once ``--label`` is given, no other column is the truth."""
    if options.label:
        return find_column(options.label, header)
    ignored = {find_column(name, header) for name in (*options.ignore, options.prediction or "")}
    found = (find_column(name, header) for name in (*_NAMES["labels"], "y_true"))
    return next((column for column in found if column and column not in ignored), None)


def id_column(header: Sequence[str], options: Options) -> str | None:
    """That of ``--id``. Without the flag, a column called ``id``, or else the only one named like ``order_id``."""
    if options.id:
        return find_column(options.id, header)
    named = [name for name in header if _ID.fullmatch(name)]
    return find_column("id", header) or (named[0] if len(named) == 1 else None)


def roles_of(header: Sequence[str], options: Options, model: ModelColumns) -> Roles:
    """One set of options serves labelled and unlabelled files, so label, time and ignored columns may be absent."""
    roles = Roles(score_kind=model.kind)
    present = set(header)
    roles.scores = {
        name: column if column in present else _as_before(column, header) for name, column in model.scores.items()
    }
    ignored = {name if name in present else find_column(name, header) for name in (*options.ignore, *model.spare)}
    kept = [column for column in header if column not in ignored]
    named = {
        "labels": label_column(header, options),
        "times": find_column(options.time, header) if options.time else _time_column(kept),
        "predictions": _prediction_column(kept, options, model),
        "ids": options.id and find_column(options.id, header),
        "units": options.unit and find_column(options.unit, header, "unit"),
        "weights": options.weight and find_column(options.weight, header, "weight"),
    }
    roles.fields = {role: column for role, column in named.items() if column}
    # A day can be the unit.
    exclusive = [
        *(column for role, column in roles.fields.items() if role not in ("units", "ids")),
        *roles.scores.values(),
    ]
    if len(set(exclusive)) < len(exclusive):
        raise OptionError("one column is named for two of --label, --score, --prediction and --time. Name one each.")
    taken = {*roles.fields.values(), *roles.scores.values(), "index"}
    settled = {"labels", "times", "predictions", *roles.fields}
    dimensions = {}
    for column in (column for column in kept if column not in taken):
        role = _FIELD_OF.get(name_key(column))
        if role in ("labels", "predictions") and role in roles.fields and not getattr(options, role[:-1]):
            _assign(roles.fields, role, column)
        elif role is not None and role not in ("logits", "probs"):
            if role not in settled:
                _assign(roles.fields, role, column)
        elif found := _DIMENSION.fullmatch(column):
            dimensions[column] = int(found[1])
        elif found := _PREFIXED.fullmatch(column):
            _assign(getattr(roles, f"{found[1]}s"), found[2], column)
        else:
            _assign(roles.features, column, column)
    if options.amount:  # An amount is often one of the model's inputs, so it stays a feature too.
        roles.fields["amounts"] = str(find_column(options.amount, header, "amount"))
    _pair_times(roles, kept, options)
    roles.dimensions = sorted(dimensions, key=dimensions.__getitem__)
    if "groups" in roles.fields:
        roles.groups = {"group": roles.fields.pop("groups"), **roles.groups}
    for name in options.group:
        if name not in roles.groups:
            roles.groups[name] = str(find_column(name, header, "group"))
    if not (roles.scores or roles.dimensions or roles.fields.keys() & _OUTPUTS):
        raise MissingError(
            f"no model output is among the columns {listing(header, 30)}. Give --score COLUMN for two classes, "
            "--scores 'PREFIX*' for more, or --prediction COLUMN for predicted values or classes. For rows without a "
            "model, give --task anomalies."
        )
    return roles


_OUTPUTS = {"predictions", "embeddings", "member_logits", "member_predictions"}


def _as_before(column: str, header: Sequence[str]) -> str:
    if (found := find_column(column, header)) is None:
        raise MissingError(f"there is no column {column!r}, which holds scores in earlier rows. Save all parts alike.")
    return found


def _prediction_column(header: Sequence[str], options: Options, model: ModelColumns) -> str | None:
    if model.prediction and (options.prediction or model.kind in ("", "confidence")):
        return find_column(model.prediction, header, "prediction")
    if model.prediction:  # Beside scores, a part may go without decisions.
        return find_column(model.prediction, header)
    others = sorted(set(header) - set(model.scores.values()))
    return find_column("prediction", others) or find_column("predictions", others)


def _time_column(header: Sequence[str]) -> str | None:
    return next(filter(None, (find_column(name, header) for name in _NAMES["times"])), None)


def _assign(columns: dict[str, str], name: str, column: str) -> None:
    if columns.setdefault(name, column) != column:
        raise AmbiguousError(
            f"the columns {columns[name]!r} and {column!r} mean the same. Leave one out with --ignore."
        )


def _pair_times(roles: Roles, header: Sequence[str], options: Options) -> None:
    date = find_column("date", header)
    clock = find_column("time", header)
    if date and clock and roles.fields.get("times") in ((date,) if options.time else (date, clock)):
        roles.fields["times"] = date
        roles.clock = clock
