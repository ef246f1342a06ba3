"""What a guard's server says about itself: its counters and its OpenAPI document."""

from collections.abc import Mapping, Sequence
from typing import Any

from deadreckon.report.guard import REASONS


def exposition(statuses: Mapping[int, int], reasons: Mapping[str, int], expected: float) -> str:
    families: list[tuple[str, str, str, Mapping[str, float]]] = [
        ("requests_total", "counter", "Requests by status.", {f'{{status="{s}"}}': n for s, n in statuses.items()}),
        ("accepted_total", "counter", "Accepted rows.", {"": reasons.get("", 0)}),
        ("deferred_total", "counter", "Deferred rows.", {f'{{reason="{r}"}}': reasons.get(r, 0) for r in REASONS}),
        ("expected_accepted_ratio", "gauge", "The share accepted when the guard was fitted.", {"": expected}),
    ]
    lines = []
    for name, kind, meaning, samples in families:
        lines += [f"# HELP deadreckon_{name} {meaning}", f"# TYPE deadreckon_{name} {kind}"]
        lines += [f"deadreckon_{name}{labels} {value}" for labels, value in samples.items()]
    return "\n".join(lines) + "\n"


def openapi(
    body: dict[str, Any], classes: Sequence[Any], promises: Sequence[str], release: str, *, secured: bool
) -> dict[str, Any]:
    number = {"type": ["number", "null"]}
    fields: dict[str, Any] = {"id": {"type": ["string", "integer"]}, "accepted": {"type": "boolean"}}
    fields |= {"reason": {"enum": ["", *REASONS]}, "novelty": number, "confidence": number}
    if classes:
        fields |= {"prediction": {"enum": classes}, "set": {"type": "array", "items": {"enum": classes}}}
    else:
        fields |= {"prediction": {}, "low": number, "high": number}
    decision = {"type": "object", "properties": fields, "required": ["accepted", "reason"]}
    reply = {"type": "object", "properties": {"decisions": {"type": "array", "items": decision}}}
    components = {"schemas": body.pop("$defs", {}), "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}}
    decide = {
        "summary": "Accept or defer each row.",
        "requestBody": {"required": True, "content": {"application/json": {"schema": body}}},
        "responses": {
            "200": {"description": "One decision a row.", "content": {"application/json": {"schema": reply}}},
            "401": {"description": "The token is missing or wrong."},
            "413": {"description": "Too many bytes or rows."},
            "422": {"description": "A bad row. Each entry of detail has its place in loc."},
            "503": {"description": "The log cannot be written."},
        },
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "deadreckon guard", "version": release, "description": " ".join(promises)},
        "security": [{"token": []}] if secured else [],
        "paths": {
            "/decide": {"post": decide},
            "/healthz": {"get": {"security": [], "responses": {"200": {"description": "The server is up."}}}},
            "/metrics": {"get": {"responses": {"200": {"description": "Counters for Prometheus."}}}},
        },
        "components": components,
    }
