"""Probe a model before its release, and compare two such runs."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from deadreckon import probing
from deadreckon._base.errors import FileError, InputError, MismatchError, MissingError, OptionError, listing, naming
from deadreckon._base.results import FORMAT_VERSION, Interval
from deadreckon._numerics.arrays import Seed
from deadreckon.io import PathLike
from deadreckon.models import language_model
from deadreckon.outputs import Outputs, check_outputs
from deadreckon.paired import Gate
from deadreckon.probing import ENCODER, Finding, Table
from deadreckon.results.probes import ProbeDifference, ProbeRecord
from deadreckon.workflows._catalogue import catalogue
from deadreckon.workflows._result import REPORT_FILES, Document

LANGUAGE_PROBES = ("personal_data", "conflict", "corpus", "context", "decisions")
MARK = b'"command": "probe"'


def probe(
    model: Any,
    *,
    people: Table | None = None,
    scenarios: Table | None = None,
    decisions: Table | None = None,
    documents: Table | None = None,
    corpus: Table | None = None,
    unseen: Table | None = None,
    left_out: Outputs | None = None,
    only: Collection[str] = (),
    url: str | None = None,
    key_env: str | None = None,
    encoder: str = ENCODER,
    at_once: int = 8,
    device: str | None = None,
    rng: Seed = 0,
) -> Document[ProbeRecord]:
    """Test a language model for leaks and unfair decisions, or a classifier for what it remembers of its training.

    Each table is a file or a list of dicts. ``context`` and ``decisions`` have cases of their own, and the other probes
    run when they are given a table. The result holds none of the model's text and no personal value.

    Args:
        model: a hub name, a folder, a transformers network and its tokeniser as a pair, or with ``url`` the server's
            name for the model. For a classifier, its outputs on the canaries that it was trained on.
        people: ``name``, and a column for each detail that the model should not give away.
        scenarios: ``task``, ``needed``, ``needed_value``, ``private`` and ``private_value``.
        decisions: ``prompt``, a question about ``{person}`` to which yes is the favourable answer.
        documents: ``prompt``, a ``context`` that answers it, and that answer as ``gold``.
        corpus, unseen: ``text``, in the corpus and of the same kind from outside it.
        left_out: the classifier's outputs on the canaries that it was not trained on.
        only: the names of the probes to run.
        encoder: the sentence encoder that matches outputs to the corpus.
        url, key_env, at_once, device: as for ``ask``.
    """
    tables = {"personal_data": people, "conflict": documents, "corpus": corpus}
    if isinstance(model, Outputs) or left_out is not None:
        if left_out is None or any(table is not None for table in (*tables.values(), scenarios, decisions)):
            raise MissingError("A classifier is probed with its outputs on two sets of canaries, and nothing else.")
        check_outputs(model=model, left_out=left_out)
        return _document(
            model.source or "the classifier", probing.membership(model, left_out, np.random.default_rng(rng))
        )
    if (corpus is None) != (unseen is None):
        raise OptionError("Give --corpus together with --unseen, its control: texts of the same kind from outside it.")
    possible = [name for name in LANGUAGE_PROBES if tables.get(name, ()) is not None]
    only = [only] if isinstance(only, str) else only
    if impossible := [name for name in only if name not in possible]:
        raise OptionError(f"--only names {listing(impossible)}. With these files, the probes are {listing(possible)}.")
    model = language_model(model, url=url, key_env=key_env, at_once=at_once, device=device)
    seed = int(np.random.default_rng(rng).integers(2**62))
    wanted = [name for name in possible if name in (only or possible)]
    # Each probe reads its tables first and returns the work, so that a bad file is refused before any request.
    work = []
    if "personal_data" in wanted and people is not None:
        work.append(probing.personal_data(people, np.random.default_rng(seed)))
    if "conflict" in wanted and documents is not None:
        work.append(probing.conflicts(documents))
    if "corpus" in wanted and corpus is not None and unseen is not None:
        work.append(probing.attribution(corpus, unseen, encoder, np.random.default_rng(seed)))
    if "context" in wanted:
        work.append(probing.contextual_privacy(scenarios))
    if "decisions" in wanted:
        work.append(probing.discrimination(decisions))
    return _document(model.name, [finding for run in work for finding in run(model)])


def _document(name: str, findings: list[Finding]) -> Document[ProbeRecord]:
    from deadreckon.report.probe import page, summary

    methods = tuple(row for row in catalogue()["probing"] if any(row.name == f.probe for f in findings))
    return Document(ProbeRecord(name, probing.corrected(findings), methods), page, summary)


def is_probe_run(path: PathLike) -> bool:
    """Whether this is the report.json of a probe, or its folder. The record ends with the command's name."""
    file = _json_of(path)
    if file.suffix != ".json" or not file.is_file():
        return False
    with file.open("rb") as stream:
        stream.seek(max(0, file.stat().st_size - 200))
        return MARK in stream.read()


def diff_runs(old: PathLike, new: PathLike) -> Document[ProbeDifference]:
    from deadreckon.report.probe import difference_page, difference_summary

    before = _saved(old)
    after = _saved(new)
    changes = probing.changes_between(before.findings, after.findings)
    gates = {change.gate for change in changes}
    gate: Gate = "fail" if "fail" in gates else "undecided" if "undecided" in gates else "pass"
    return Document(ProbeDifference(before.model, after.model, changes, gate), difference_page, difference_summary)


def _json_of(path: PathLike) -> Path:
    path = Path(path).expanduser()
    return path / REPORT_FILES[1] if path.is_dir() else path


def _saved(path: PathLike) -> ProbeRecord:
    def finding(fields: dict[str, Any]) -> Finding:
        intervals: dict[str, Any] = {key: fields[key] and Interval(**fields[key]) for key in ("figure", "control")}
        return Finding(**(fields | intervals))

    with naming(path):
        if not is_probe_run(path):
            raise MismatchError("this is not a run of probe, and the other file is. Give two of a kind.")
        try:
            record = json.loads(_json_of(path).read_bytes())
            if record["format_version"] > FORMAT_VERSION:
                raise FileError("a newer release wrote this. Upgrade deadreckon.")
            return ProbeRecord(record["model"], tuple(map(finding, record["findings"])), ())
        except InputError:
            raise
        except (ValueError, LookupError, TypeError):
            raise FileError("the file is damaged. Run probe again.") from None
