"""A guard applied to files of any size, through one function for each block and a tally that adds up."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from deadreckon._base import progress
from deadreckon._base.cluster import mapper
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import binomial_interval, binomial_lower, binomial_upper
from deadreckon.io import PathLike, Piece, Source, local, pieces, read_blocks, table_writer, with_task
from deadreckon.outputs import Outputs, align, set_task_of, task_of
from deadreckon.results.guarding import DecisionTally
from deadreckon.workflows.guard._decisions import Decisions
from deadreckon.workflows.guard._fit_sets import SetRule, is_wrong
from deadreckon.workflows.guard._guard import REASONS, Guard
from deadreckon.workflows.guard._promises import describe
from deadreckon.workflows.guard._rules import ByClassRule

if TYPE_CHECKING:
    import pyarrow as pa

Decided = tuple["pa.Table", Counter[str]]

BLOCK_ROWS = 65_536
IMAGE_BLOCK_ROWS = 16
ONLY_FOR_FITTING = ("group", "unit", "weight", "amount")
UNLIKELY = 0.001
SLACK = 0.05
"""How far a share may move from what the guard was fitted for before the user is warned."""


def apply_to_file(
    guard: Guard,
    path: Source,
    out: PathLike,
    scheduler: str | None = None,
    workers: int | None = None,
    **options: Any,
) -> DecisionTally:
    """Write the decisions in the rows' order, and return their tally. The options are those of ``read``."""
    remembered = {name: value for name, value in (guard._stored.columns or {}).items() if name not in ONLY_FOR_FITTING}
    path = local(path)
    options = with_task(options or remembered, guard._stored.schema.task)
    total: Counter[str] = Counter()
    with table_writer(out) as append, mapper(scheduler, workers) as run:
        decided: Iterator[Decided]
        if scheduler is None and workers is None:
            decided = (decide_block(guard, block) for block in read_blocks(path, _block_rows(guard), **options))
        else:
            decided = chain.from_iterable(run(_decide_piece, guard, pieces(path, **options)))
        for table, counts in decided:
            append(table.add_column(0, "row", [total["rows"] + np.arange(len(table))]))
            total.update(counts)
            progress.step(f"Deciding, {total['rows']:,} rows done")
    return tally(guard, total)


def _block_rows(guard: Guard) -> int:
    return IMAGE_BLOCK_ROWS if guard._stored.schema.task == "masks" else BLOCK_ROWS


def _decide_piece(guard: Guard, piece: Piece) -> list[Decided]:
    return [decide_block(guard, block) for block in piece.blocks(_block_rows(guard))]


def decide_block(guard: Guard, block: Outputs) -> Decided:
    """The table of decisions, and the block's counts."""
    block = guard._stored.stages.apply(block)
    decisions = guard.apply(block)
    counts = Counter({str(why): int((decisions.reasons == why).sum()) for why in REASONS[1:]})
    counts.update(rows=len(block), accepted=int(decisions.accepted.sum()))
    if isinstance(rule := guard._stored.rule, SetRule):
        decided = guard._stored.objective.decide(block, guard._stored.schema)
        counts.update(_of_sets(rule, decided, decisions.accepted))
        return decisions.to_table(), counts
    if decisions.sets is not None:
        counts["members"] = int(decisions.sets.sum())
    if (labelled := block.labelled).any():
        labels = align(block, guard._stored.schema)._require("labels")
        if decisions.p_values is not None:
            judged = labels == 0
            covered = decisions.accepted
        elif decisions.confidence is not None:
            judged = covered = np.zeros(len(block), bool)
            acted = labelled & decisions.accepted
            counts.update(acted=int(acted.sum()), wrong=int(task_of(block).errors(block)[acted].sum()))
        elif decisions.sets is None:
            judged = labelled
            covered = (decisions.low <= labels) & (labels <= decisions.high)
        else:
            judged = labels >= 0
            covered = decisions.sets[np.arange(len(labels)), np.maximum(labels, 0)]
            acted = labelled & decisions.accepted
            counts.update(acted=int(acted.sum()), wrong=int((acted & (decisions.predictions != labels)).sum()))
            if isinstance(guard._stored.rule, ByClassRule):
                counts.update(_by_class(decisions, labels, acted, covered))
        counts.update(labelled=int(labelled.sum()), judged=int(judged.sum()), covered=int((judged & covered).sum()))
    return decisions.to_table(), counts


def _of_sets(rule: SetRule, rows: Outputs, accepted: Array) -> dict[str, Any]:
    """Coverage is counted in true items, or for masks in images, each with the share of it that is held."""
    if not rows.labelled.any():
        return {}
    task = set_task_of(rows)
    acted = rows.labelled & accepted
    held, true = task.held(rows, rule.least)
    counts = {"labelled": int(rows.labelled.sum()), "judged": float(true.sum()), "covered": float(held.sum())}
    return counts | (
        {"acted": int(acted.sum()), "wrong": int(is_wrong(rows)[acted].sum())} if task.can_be_exact else {}
    )


def _by_class(decisions: Decisions, labels: Array, acted: Array, covered: Array) -> dict[str, int]:
    wrong = acted & (decisions.predictions != labels)
    counts: dict[str, int] = {}
    for position in range(len(decisions.classes)):
        own = labels == position
        decided = decisions.predictions == position
        masks = {
            "judged": own,
            "covered": own & covered,
            "kept": own & ~wrong,
            "acted": decided & acted,
            "wrong": decided & wrong,
        }
        counts |= {f"{name} {position}": int(mask.sum()) for name, mask in masks.items()}
    return counts


def tally(guard: Guard, counts: Counter[str]) -> DecisionTally:
    classifier = guard._stored.schema.task == "classification"
    measured: dict[str, Any] = {"rows": counts["labelled"]}
    measured["coverage"] = binomial_interval(counts["covered"], counts["judged"])
    promises = describe(guard._stored).promises
    if "risk" in promises:
        measured["risk"] = binomial_interval(counts["wrong"], counts["acted"])
    if isinstance(guard._stored.rule, ByClassRule):
        measured["classes"] = [
            {
                "class": name,
                "coverage": binomial_interval(counts[f"covered {at}"], counts[f"judged {at}"]),
                "kept": binomial_interval(counts[f"kept {at}"], counts[f"judged {at}"]),
                "risk": binomial_interval(counts[f"wrong {at}"], counts[f"acted {at}"]),
            }
            for at, name in enumerate(guard._stored.schema.classes)
        ]
    return DecisionTally(
        rows=counts["rows"],
        accepted=counts["accepted"],
        deferred={str(why): counts[why] for why in REASONS[1:]},
        set_size=counts["members"] / counts["rows"] if classifier else None,
        measured=measured if counts["labelled"] else None,
        promises=promises,
        notes=tuple(_warnings(guard, counts)),
    )


def _warnings(guard: Guard, counts: Counter[str]) -> Iterator[str]:
    record = guard._stored.record
    accepted, novel = (binomial_interval(counts[name], counts["rows"], 1 - UNLIKELY) for name in ("accepted", "novel"))
    moved = not accepted.low - SLACK <= record.accepted <= accepted.high + SLACK or novel.low > record.novel + SLACK
    if moved and task_of(guard._stored.schema).has_model:
        yield (
            f"Of the rows that the guard was fitted for, {record.accepted:.0%} were accepted and {record.novel:.0%} "
            "novel. These differ, so its promises may not hold. Fit it again with them as the --target."
        )
    if binomial_upper(counts["covered"], counts["judged"], UNLIKELY) < record.coverage - SLACK / 5:
        yield f"The labelled rows are covered less often than the {100 * record.coverage:g}% that was asked for."
    if binomial_lower(counts["wrong"], counts["acted"], UNLIKELY) > max(record.max_risk, 1 - (record.precision or 1)):
        yield f"The accepted rows with labels are wrong more often than the {100 * record.max_risk:g}% allowed."
