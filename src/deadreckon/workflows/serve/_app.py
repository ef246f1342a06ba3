"""The routes."""

import hmac
from collections import Counter
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Request, Response
from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import to_json
from typing_extensions import TypedDict

from deadreckon._base.errors import InputError
from deadreckon.report.serve import exposition, openapi
from deadreckon.workflows.guard import Guard, typed_classes
from deadreckon.workflows.serve._contract import Contract, Row
from deadreckon.workflows.serve._decider import Decider
from deadreckon.workflows.serve._log import Log

MAX_BYTES = 4 * 2**20
MAX_ROWS = 10_000
MOST_ERRORS = 20


class Refused(Exception):
    def __init__(self, status: int, detail: Any) -> None:
        self.status = status
        self.detail = detail


def create_app(
    guard: Guard,
    *,
    log: Path | None = None,
    token: str | None = None,
    max_bytes: int = MAX_BYTES,
    columns: Mapping[str, Any] | None = None,
) -> FastAPI:
    """The routes are plain Starlette ones, since FastAPI's own parsing would cost more than a decision does."""
    contract = Contract.of(guard, columns or {})
    decider = Decider(contract, None if log is None else Log(log))
    statuses = Counter[int]()
    rows_type = Annotated[list[contract.row_type()], Field(max_length=MAX_ROWS)]  # type: ignore[misc,valid-type]
    body_type: TypeAdapter[Any] = TypeAdapter(TypedDict("Request", {"rows": rows_type}))  # type: ignore[operator]

    def authorise(request: Request) -> None:
        if token and not hmac.compare_digest(
            request.headers.get("authorization", "").encode(), f"Bearer {token}".encode()
        ):
            raise Refused(401, "Send the header Authorization: Bearer TOKEN.")

    async def decide(request: Request) -> Response:
        authorise(request)
        rows = _checked(await _body(request, max_bytes), body_type, contract)
        try:
            decisions = await decider.decide(rows) if rows else []
        except InputError as error:
            raise Refused(422, [_fault(contract, rows, error)]) from None
        except OSError:
            raise Refused(503, "The log cannot be written, so nothing was decided.") from None
        statuses[200] += 1
        return _json({"decisions": decisions})

    async def healthz(_: Request) -> Response:
        return _json({"status": "ok"})

    async def metrics(request: Request) -> Response:
        authorise(request)
        text = exposition(statuses, decider.reasons, guard._stored.record.accepted)
        return Response(text, media_type="text/plain; version=0.0.4")

    async def schema(request: Request) -> Response:
        authorise(request)
        promises = [promise["statement"] for promise in guard.to_dict()["promises"].values()]
        body = body_type.json_schema(ref_template="#/components/schemas/{model}")
        classes = typed_classes(guard._stored.schema.classes)
        return _json(openapi(body, classes, promises, version("deadreckon"), secured=bool(token)))

    async def refuse(_: Request, refusal: Any) -> Response:
        statuses[refusal.status] += 1
        headers = {401: {"www-authenticate": "Bearer"}, 413: {"connection": "close"}}.get(refusal.status)
        return _json({"detail": refusal.detail}, refusal.status, headers)

    app = FastAPI(openapi_url=None, exception_handlers={Refused: refuse})
    app.add_route("/decide", decide, methods=["POST"])
    for path, route in (("/healthz", healthz), ("/metrics", metrics), ("/openapi.json", schema)):
        app.add_route(path, route)
    return app


def _json(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(value, inf_nan_mode="null"), status, headers, "application/json")


async def _body(request: Request, most: int) -> bytearray:
    """A declared length that is too large is refused before any of the body is read."""
    body = bytearray()
    if int(request.headers.get("content-length", 0)) <= most:
        async for chunk in request.stream():
            body += chunk
            if len(body) > most:
                break
        else:
            return body
    raise Refused(413, f"The limit is {most:,} bytes. Send fewer rows at a time.")


def _checked(body: bytearray, body_type: TypeAdapter[Any], contract: Contract) -> list[Row]:
    try:
        rows = body_type.validate_json(body)["rows"]
    except ValidationError as error:
        faults = error.errors(include_url=False, include_input=False, include_context=False)[:MOST_ERRORS]
        if (faults[0]["type"], faults[0]["loc"]) == ("too_long", ("rows",)):
            raise Refused(413, f"The limit is {MAX_ROWS:,} rows. Send fewer at a time.") from None
        # Past the field, a location only names a member of its type.
        raise Refused(422, [{**fault, "loc": ["body", *fault["loc"][:3]]} for fault in faults]) from None
    for at, row in enumerate(rows if len(contract.forms) > 1 else ()):
        if contract.form_of(row) is None:
            name, message = contract.missing(row)
            raise Refused(422, [{"type": "missing", "loc": ["body", "rows", at, name], "msg": message}])
    return rows


def _fault(contract: Contract, rows: list[Row], error: InputError) -> dict[str, Any]:
    """The first row that fails by itself, such as one whose probabilities do not sum to 1."""
    start = 0
    stop = len(rows)
    while stop - start > 1 and contract.forms:
        middle = (start + stop) // 2
        try:
            for form in contract.forms:
                if some := [row for row in rows[start:middle] if contract.form_of(row) is form]:
                    contract.outputs(some, form)
            start = middle
        except InputError:
            stop = middle
    if (found := contract.form_of(rows[start])) is None:
        return {"type": "value_error", "loc": ["body", "rows"], "msg": str(error)}
    decision = contract.arguments.get("predictions", "")
    name = decision if decision in rows[start] and "prediction" in str(error) else next(iter(found.columns))
    return {"type": "value_error", "loc": ["body", "rows", start, name], "msg": str(error)}
