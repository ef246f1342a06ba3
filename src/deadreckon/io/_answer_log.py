"""Logs of a language model's answers. A first pass checks every line and finds the keys, and a second makes blocks."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from deadreckon._base import progress
from deadreckon._base.errors import FileError, InputError, naming
from deadreckon._base.notes import warn
from deadreckon.answers import Columns, Record, as_outputs, checked, records_of
from deadreckon.io import _answer_formats as formats
from deadreckon.io._atomic import PathLike
from deadreckon.io._files import kind_of
from deadreckon.io._json_lines import objects
from deadreckon.io._options import Options
from deadreckon.io._records import rows_in, write_records
from deadreckon.outputs import Outputs

BLOCK_ROWS = 5_000
BLOCK_CHARACTERS = 2**23
OWN_KEYS = {"token_logprobs", "option_logprobs", "other_answers", "stated_confidence"}
OTHER_TOOLS_KEYS = {"custom_id", "filtered_resps", "resourceSpans"}
SCORE_KEYS = ("prob", "logit", "pred", "score", "embedding", "member_")


@dataclass(frozen=True)
class AnswerLog:
    """How to read the files of one log."""

    options: Options
    columns: Columns = field(default_factory=lambda: Columns(frozenset()))
    requests: dict[str, Record] = field(default_factory=dict)
    """What a batch's input lines say of each ``custom_id``."""

    @staticmethod
    def recognises(path: Path) -> bool:
        """Whether a file is a log of answers by its first line, and holds no other model's scores."""
        if path.suffix.lower() == ".eval":
            return True
        if path.suffix.lower() == ".json":
            try:
                return not any(key.lower().startswith(SCORE_KEYS) for key in next(objects(path), (0, {}))[1])
            except InputError:  # One object over many lines is another tool's log.
                return True
        if kind_of(path) != "jsonl":
            return False
        _, line = next(objects(path), (0, {}))
        if any(key.lower().startswith(SCORE_KEYS) for key in line):
            return False
        own = line.keys() & OWN_KEYS or ("answer" in line and line.keys() & {"prompt", "messages", "question"})
        responses = formats.is_response(line) or formats.is_response(line.get("response"))
        return bool(own or responses or line.keys() & OTHER_TOOLS_KEYS or _is_span(line))

    @classmethod
    def of(cls, files: Sequence[Path], options: Options) -> "AnswerLog":
        log = cls(options)
        seen = Counter[str]()
        answered: set[str] = set()

        def survey() -> Iterator[Record]:
            for file in files:
                with naming(file):
                    for record in log._records(file, seen, answered):
                        seen["rows"] += 1
                        seen["cut"] += record.get("finish") == "length"
                        if seen["rows"] % BLOCK_ROWS == 0:
                            progress.step(f"Checking {file}: {seen['rows']:,} answers")
                        yield record
            # A batch's input may be read after its output.
            yield from (checked(log._renamed(log.requests[name])) for name in answered & log.requests.keys())

        named = {"unit": options.unit, "weight": options.weight}
        columns = Columns.of(survey(), options.group, **named)
        seen["absent"] = len(log.requests.keys() - answered)
        for key, words in (
            ("failed", "requests failed, and are left out"),
            ("absent", "requests have no response, and are left out"),
            ("cut", "answers were cut off at the token limit"),
        ):
            if seen[key]:
                warn(f"{files[0]}: {seen[key]:,} {words}.")
        return replace(log, columns=columns)

    def blocks(self, path: Path) -> Iterator[Outputs]:
        block: list[Record] = []
        start = size = 0
        for record in self._records(path, Counter(), set()):
            block.append(record)
            size += len(record.get("context", "")) + len(record.get("prompt", ""))
            size += 100 * len(record.get("token_logprobs", ()))
            if len(block) == BLOCK_ROWS or size > BLOCK_CHARACTERS:
                yield as_outputs(block, self.columns, str(path), start)
                block, start, size = [], start + len(block), 0
        if block:
            yield as_outputs(block, self.columns, str(path), start)

    def _records(self, path: Path, seen: Counter[str], answered: set[str]) -> Iterator[Record]:
        first_filter = None
        for place, line in rows_in(path):
            if "filtered_resps" in line:  # The harness writes each document once for each of its filters.
                first_filter = first_filter or line.get("filter")
                if line.get("filter") != first_filter:
                    continue
            with _at(place):
                rows = list(self._rows(line, answered))
                records = [checked(self._renamed(row)) for row in rows if row is not None]
            seen["failed"] += len(rows) - len(records)
            yield from records

    def _rows(self, line: dict[str, Any], answered: set[str]) -> Iterator[Record | None]:
        """The rows that one line holds, with None for a request that failed."""
        if "custom_id" in line and "answer" not in line:
            name = str(line["custom_id"])
            if not line.keys() & {"response", "error"}:
                self.requests[name] = self.requests.get(name, {}) | formats.from_request(line)
                return
            answered.add(name)
            response = line.get("response") or {}
            body = response.get("body", response)
            beside = self.requests.get(name, {}) | formats.from_request(line) | {"id": name}
            yield formats.from_response(body) | beside if formats.is_response(body) else None
        elif formats.is_response(line.get("response")):
            yield formats.from_response(line["response"]) | formats.from_request(line)
        elif formats.is_response(line):
            beside = {key: value for key, value in line.items() if key not in ("choices", "output", "usage")}
            yield formats.from_response(line) | beside
        elif "filtered_resps" in line:
            yield formats.from_harness(line)
        elif "eval" in line and "status" in line:
            yield from formats.from_inspect(line)
        elif "resourceSpans" in line or _is_span(line):
            yield from filter(None, map(formats.from_span, formats.spans_in(line)))
        else:
            yield None if line.get("error") and not line.get("answer") else line

    def _renamed(self, row: Record) -> Record:
        options = self.options
        row = {key: value for key, value in row.items() if key not in options.ignore}
        names = {"correct": options.label, "answer": options.prediction, "time": options.time}
        names |= {"judge": options.score, "stated_confidence": options.confidence}
        named = {name: row[given] for name, given in names.items() if given in row}
        if options.label is not None:  # No other key takes its place.
            row = {key: value for key, value in row.items() if key not in ("correct", "label", "gold")}
        return row | named

    @staticmethod
    def write(outputs: Outputs, path: PathLike) -> None:
        write_records(records_of(outputs), path)


def _is_span(line: dict[str, Any]) -> bool:
    return "attributes" in line and bool(line.keys() & {"spanId", "span_id", "start_time", "traceId"})


@contextmanager
def _at(place: str) -> Iterator[None]:
    with naming(place):
        try:
            yield
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise FileError(f"it is not laid out as its tool writes it ({type(error).__name__}: {error}).") from None
