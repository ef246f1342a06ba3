"""The fields of a request's rows, which follow from the guard. Nothing is guessed from a request's values."""

import fnmatch
import json
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NotRequired

import numpy as np
from pydantic import AfterValidator, Field, FiniteFloat, Strict, StrictBool, StrictInt, StrictStr
from typing_extensions import TypedDict

from deadreckon._base.errors import InputError, OptionError, UnsupportedError, listing
from deadreckon.io import Options, read, with_task
from deadreckon.outputs import Outputs, find_names, task_of, text_of
from deadreckon.workflows.guard import Guard

Row = dict[str, Any]
Number = Annotated[FiniteFloat, Strict()]
Share = Annotated[Number, Field(ge=0, le=1)]
Name = StrictStr | StrictInt | StrictBool | Number


def _iso_time(text: str) -> str:
    return datetime.fromisoformat(text).isoformat()


Time = Annotated[StrictStr, Field(pattern=r"^\d{4}-\d\d-\d\d", max_length=40), AfterValidator(_iso_time)]


def _class_or_gap(classes: Sequence[str], label: Any) -> str | None:
    if not (text := text_of(label).strip()):
        return None
    if (at := find_names([text], classes)[0]) < 0:
        raise ValueError(f"this is none of the classes {listing(classes)}")
    return classes[at]


def vector(length: int, item: Any = Number) -> Any:
    return Annotated[list[item], Field(min_length=length, max_length=length)]


@dataclass(frozen=True)
class Form:
    """One way to give the model's output."""

    argument: str
    """Of ``Outputs``."""
    columns: Mapping[str, Any]
    """Each with its type."""


@dataclass
class Contract:
    guard: Guard
    options: Options
    forms: list[Form] = field(default_factory=list)
    """A row needs one. With none, rows are read as the lines of a file are."""
    required: dict[str, Any] = field(default_factory=dict)
    optional: dict[str, Any] = field(default_factory=dict)
    arguments: dict[str, str] = field(default_factory=dict)
    """Further arguments of ``Outputs``, each with its column."""

    @classmethod
    def of(cls, guard: Guard, given: Mapping[str, Any]) -> "Contract":
        """The columns are named as they were for ``guard fit``, unless others are given."""
        stored = guard._stored
        if task_of(stored.schema).holds_counts:
            raise UnsupportedError(
                f"A guard for {stored.schema.task} cannot be served. Call guard.apply beside the model."
            )
        contract = cls(guard, Options.of(**with_task(given or stored.columns or {}, stored.schema.task)))
        if (describe := OUTPUT_FIELDS.get(stored.schema.task)) is not None:
            describe(contract)
            contract._add_inputs()
        return contract

    @property
    def id(self) -> str:
        return self.options.id or "id"

    @property
    def time(self) -> str:
        return self.options.time or "time"

    def row_type(self) -> Any:
        if not self.forms:
            return dict[str, Any]
        options = self.options
        classes = self.guard._stored.schema.classes
        # The log's reader takes these, so one bad cell would stop the monitor.
        label = Annotated[Name | None, AfterValidator(partial(_class_or_gap, classes))] if classes else Number | None
        optional: dict[str, Any] = {name: Name | None for name in (options.unit, *options.group) if name}
        optional |= {options.label or "label": label, self.id: StrictStr | StrictInt, self.time: Time}
        optional |= self.optional | {name: kind for form in self.forms for name, kind in form.columns.items()}
        required = self.required | (dict(self.forms[0].columns) if len(self.forms) == 1 else {})
        required |= {name: Number for name in (options.weight, options.amount) if name}
        return TypedDict("Row", {name: NotRequired[kind] for name, kind in optional.items()} | required)  # type: ignore[operator]

    def form_of(self, row: Row) -> Form | None:
        return next((form for form in self.forms if form.columns.keys() <= row.keys()), None)

    def missing(self, row: Row) -> tuple[str, str]:
        """For a row without a whole form, a field of the nearest form, and what to give."""
        nearest = max(self.forms, key=lambda form: len(form.columns.keys() & row.keys()))
        ways = ", or ".join(listing(form.columns, 3) for form in self.forms)
        return next(name for name in nearest.columns if name not in row), f"Give the model's output as {ways}."

    def outputs(self, rows: Sequence[Row], form: Form | None) -> Outputs:
        if form is None:
            return self._as_file(rows)
        schema = self.guard._stored.schema
        values = np.array([[row[name] for name in form.columns] for row in rows], np.float64)
        fields: dict[str, Any] = {form.argument: values[:, 0] if len(form.columns) == 1 else values}
        fields |= {name: [row[column] for row in rows] for name, column in self.arguments.items() if column in rows[0]}
        if "member_logits" in fields:
            fields["member_logits"] = np.swapaxes(fields["member_logits"], 0, 1)
        if form.argument != "embeddings" and schema.classes:
            fields["classes"] = schema.classes
            if "predictions" in fields:
                fields["predictions"] = [text_of(name) for name in fields["predictions"]]
        return Outputs(**fields, **self._features(rows))

    def _features(self, rows: Sequence[Row]) -> dict[str, Any]:
        schema = self.guard._stored.schema
        if not (names := [name for name in schema.feature_names if name in self.required]):
            return {}
        columns = []
        categories = {}
        for name in names:
            cells = [row[name] for row in rows]
            if name in schema.categories:
                codes: dict[str, int] = {}
                texts = (text_of(cell).strip() for cell in cells)
                cells = [codes.setdefault(text, len(codes)) if text else None for text in texts]
                categories[name] = tuple(codes)
            columns.append(cells)
        return {"features": np.array(columns, np.float64).T, "feature_names": names, "categories": categories}

    def _add_inputs(self) -> None:
        stored = self.guard._stored
        schema = stored.schema
        needs = stored.novelty.needs
        adapter = stored.stages.adapter
        adapted_on = None if adapter is None else adapter.space_.field
        for name in schema.feature_names:
            kind = (Name if name in schema.categories else Number) | None
            needed = name in needs.get("features", ()) or adapted_on == "features"
            (self.required if needed else self.optional)[name] = kind
        if schema.dimensions is not None:
            needed = "embeddings" in needs or adapted_on == "embeddings"
            (self.required if needed else self.optional)["embeddings"] = vector(schema.dimensions)
            self.arguments |= {"embeddings": "embeddings"} if needed else {}

    def _as_file(self, rows: Sequence[Row]) -> Outputs:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "rows.jsonl")
            path.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
            try:
                return read(path, **{name: value for name, value in vars(self.options).items() if value})
            except InputError as error:
                raise type(error)(str(error).replace(f"{path}: ", "")) from None


def _of_classifier(contract: Contract) -> None:
    stored = contract.guard._stored
    options = contract.options
    classes = stored.schema.classes
    decision = options.prediction or "prediction"
    if options.score:
        logit = options.score.lower().startswith("logit")
        contract.forms = [Form("logits" if logit else "probs", {options.score: Number if logit else Share})]
    elif options.scores:
        contract.forms = [Form("probs", dict.fromkeys(_score_columns(options.scores, classes), Share))]
    elif options.confidence:
        contract.forms = [Form("confidence", {options.confidence: Share})]
    else:
        for argument, kind in (("logits", Number), ("probs", Share)):
            contract.forms.append(Form(argument, {f"{argument[:-1]}_{name}": kind for name in classes}))
            contract.forms.append(Form(argument, {argument: vector(len(classes), kind)}))
        if len(classes) == 2:
            contract.forms.append(Form("probs", {f"prob_{classes[1]}": Share}))
    if stored.stages.head is not None:
        contract.forms.append(Form("embeddings", {"embeddings": vector(len(stored.stages.head.slopes))}))
    needed = options.confidence or stored.objective.needs_predictions
    (contract.required if needed else contract.optional)[decision] = Name
    contract.arguments["predictions"] = decision
    if members := getattr(stored.rule, "members", 0):
        contract.required["member_logits"] = vector(members, vector(len(classes)))
        contract.arguments["member_logits"] = "member_logits"


def _score_columns(patterns: Sequence[str], classes: Sequence[str]) -> list[str]:
    """In the order of the classes, which are what the columns' names end in."""
    given = [part for pattern in patterns for part in pattern.split(",")]
    if len(given) == 1 and given[0].endswith("*"):
        return [given[0][:-1] + name for name in classes]
    columns = [min(fnmatch.filter(given, f"*{name}"), key=len, default="") for name in classes]
    if not all(columns):
        raise OptionError(f"--scores must name one column for each of {listing(classes)}, or be a prefix and a *.")
    return columns


def _of_regressor(contract: Contract) -> None:
    contract.forms = [Form("predictions", {contract.options.prediction or "prediction": Number})]
    if (spread := contract.guard._stored.rule.band.field) is not None:  # type: ignore[union-attr]
        if spread not in ("std", "quantiles"):
            contract.forms = []
        contract.required[spread] = Number if spread == "std" else vector(2)
        contract.arguments[spread] = spread


OUTPUT_FIELDS: dict[str, Callable[[Contract], None]] = {"classification": _of_classifier, "regression": _of_regressor}
"""A task without a row is served too, more slowly, and its schema names no fields."""
