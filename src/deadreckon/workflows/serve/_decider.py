"""Requests that arrive together are decided together. A row's decision never depends on its batch."""

import asyncio
import uuid
from collections import Counter
from datetime import UTC, datetime
from typing import Any

from deadreckon._base.errors import TooFewError
from deadreckon.outputs import Outputs
from deadreckon.workflows.serve._contract import Contract, Form, Row
from deadreckon.workflows.serve._log import Log

MOST_ROUNDS = 8


class Decider:
    def __init__(self, contract: Contract, log: Log | None) -> None:
        self.contract = contract
        self.log = log
        self.reasons: Counter[str] = Counter()
        """Rows by why they were deferred. The empty reason counts the accepted ones."""
        self._waiting: list[tuple[list[Row], asyncio.Future[list[Row]]]] = []

    def decide(self, rows: list[Row]) -> "asyncio.Future[list[Row]]":
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._gather, 0, 0)
        self._waiting.append((rows, future := loop.create_future()))
        return future

    def _gather(self, seen: int, rounds: int) -> None:
        """Let the loop turn for as long as that brings more requests. A lone request waits for no timer."""
        if (len(self._waiting) > seen or rounds < 2) and rounds < MOST_ROUNDS:
            asyncio.get_running_loop().call_soon(self._gather, len(self._waiting), rounds + 1)
            return
        waiting = self._waiting
        self._waiting = []
        # Rows that are read as a file is could change how their neighbours are read.
        for requests in [waiting] if self.contract.forms else [[request] for request in waiting]:
            self._answer(requests)

    def _answer(self, requests: list[tuple[list[Row], "asyncio.Future[list[Row]]"]]) -> None:
        try:
            decisions = iter(self._decided([row for rows, _ in requests for row in rows]))
        except Exception as error:  # It is raised again in the request that it belongs to.
            if len(requests) > 1:
                for request in requests:
                    self._answer([request])
            elif not requests[0][1].done():
                requests[0][1].set_exception(error)
            return
        for rows, future in requests:
            own = [next(decisions) for _ in rows]
            if not future.done():
                future.set_result(own)

    def _decided(self, rows: list[Row]) -> list[Row]:
        contract = self.contract
        alike: dict[tuple[Any, ...], list[int]] = {}
        for at, row in enumerate(rows):
            kind = id(contract.form_of(row)), *(column in row for column in contract.arguments.values())
            alike.setdefault(kind, []).append(at)
        decisions: list[Row] = [{}] * len(rows)
        seen = list(rows)
        for positions in alike.values():
            some = [rows[at] for at in positions]
            form = contract.form_of(some[0])
            outputs = contract.guard._stored.stages.scored(contract.outputs(some, form))
            found = contract.guard.apply(outputs).to_table().to_pylist()
            if len(found) != len(some):
                raise TooFewError(f"Only {len(found):,} of the {len(some):,} rows could be read.")
            logged = some if self.log is None else self._in_one_form(some, form, outputs)
            for at, decision, row in zip(positions, found, logged, strict=True):
                decisions[at] = decision
                seen[at] = row
        if self.log is not None:
            now = datetime.now(UTC).isoformat()
            seen = [{contract.id: row.get(contract.id) or uuid.uuid4().hex, contract.time: now} | row for row in seen]
            self.log.append(seen)
        self.reasons.update(decision["reason"] for decision in decisions)
        return [
            {"id": row[contract.id], **decision} if contract.id in row else decision
            for row, decision in zip(seen, decisions, strict=True)
        ]

    def _in_one_form(self, rows: list[Row], form: Form | None, outputs: Outputs) -> list[Row]:
        """A log has the same score columns in every line, however the requests gave them."""
        contract = self.contract
        if form is None:
            return rows
        # The monitor would take the lines that lack an optional decision for rows without an output.
        dropped = {contract.arguments.get("predictions", "")} - contract.required.keys()
        if len(contract.forms) == 1:
            return [{name: value for name, value in row.items() if name not in dropped} for row in rows]
        dropped |= {name for form in contract.forms if form.argument != "embeddings" for name in form.columns}
        names = [f"prob_{name}" for name in outputs.classes]
        return [
            {name: value for name, value in row.items() if name not in dropped} | dict(zip(names, probs, strict=True))
            for row, probs in zip(rows, outputs.probs.tolist(), strict=True)
        ]
