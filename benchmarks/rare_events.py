"""Precision, recall and F1 of rare-event models without labels, and the settings behind them.

    python benchmarks/rare_events.py RARE CASES

RARE holds models of rare events with their thresholds. Each model of CASES gives one more: its second class against
the rest, thinned to a tenth of the rows. Every unshifted target is also resampled to other shares of the event.
"""

import dataclasses
import itertools
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from _cases import cases

import deadreckon as dr
from deadreckon.assessment import Assessor, Objective
from deadreckon.estimation._events import SETTINGS, EventEstimator
from deadreckon.shift import diagnosis_of

METRICS = ("precision", "recall", "f1")
CHOICES = {"prior_spread": (0.75, 1.25, 2), "unchanged": (0.5, 0.8, 0.95), "unseen_change": (0.25, 0.5, 0.75)}
CHOICES["unfamiliar_errors"] = (0.0, 0.5, 0.8)
FEWEST_EVENTS = 25


def rare_models(root: Path) -> Iterator[tuple[str, float, dr.Outputs, list[tuple[str, dr.Outputs]]]]:
    for path in sorted(root.glob("*/case.json")):
        about = json.loads(path.read_text())
        targets = [(t["kind"], dr.read(path.parent / f"targets/{name}.npz")) for name, t in about["targets"].items()]
        yield path.parent.name, about["threshold"], dr.read(path.parent / "reference.npz"), targets


def thinned_models(root: Path, rng) -> Iterator[tuple[str, float, dr.Outputs, list[tuple[str, dr.Outputs]]]]:
    def one_class(rows, kept):
        event = rows.labels == 1
        embeddings = None if rows.embeddings is None else rows.embeddings[:, :32]
        outputs = dr.Outputs(probs=rows.probs[:, 1], labels=1 * event, features=rows.features, embeddings=embeddings)
        return outputs.take(~event | (rng.random(len(rows)) < kept))

    for model, group in itertools.groupby(cases(root), lambda case: case.model):
        group = list(group)
        share = np.mean(group[0].reference.labels == 1)
        kept = min(1, (1 - share) / max(9 * share, 1e-9))
        reference = one_class(group[0].reference, kept)
        if reference.labels.sum() >= FEWEST_EVENTS:
            threshold = float(np.quantile(reference.probs[:, 1], 1 - 1.2 * reference.labels.mean()))
            if 0 < threshold < 1:
                yield model, threshold, reference, [(case.kind, one_class(case.truth, kept)) for case in group]


def resampled(rows, factor, rng):
    """With the event's odds multiplied by ``factor``, by dropping rows of one class."""
    kept = np.where(rows.labels == 1, min(1, factor), min(1, 1 / factor))
    return rows.take(rng.random(len(rows)) < kept)


def scores(estimates, truths):
    """Mean error, share held, width and interval score, in points."""
    value, low, high = np.array([dataclasses.astuple(figure) for figure in estimates]).T
    missed = np.maximum(0, low - truths) + np.maximum(0, truths - high)
    return 100 * np.mean([abs(value - truths), missed == 0, high - low, high - low + 20 * missed], axis=1)


def main(rare: Path, others: Path) -> None:
    rng, table, unchanged = np.random.default_rng(0), {}, {}
    variants = [SETTINGS] + [
        dataclasses.replace(SETTINGS, **{name: value})
        for name, values in CHOICES.items()
        for value in values
        if value != getattr(SETTINGS, name)
    ]
    sources = [("rare", rare_models(rare)), ("thinned", thinned_models(others, rng))]
    for source, (model, threshold, reference, targets) in ((s, m) for s, models in sources for m in models):
        assessor = Assessor(reference, Objective.of(reference, metric=METRICS, threshold=threshold))
        estimators = [EventEstimator(assessor.baseline, assessor.metrics, settings) for settings in variants]
        before = np.array([metric.measure(assessor.reference).value for metric in assessor.metrics])
        unshifted = [rows for kind, rows in targets if kind == "none"]
        targets += [("label", resampled(rows, factor, rng)) for rows in unshifted for factor in (0.4, 2.5)]
        for at, (kind, rows) in enumerate(targets):
            rows = assessor.decide(rows)
            if min(rows.labels.sum(), rows.predictions.sum()) < 15 or rows.labels.mean() > 0.6:
                continue
            truths = np.array([metric.measure(rows).value for metric in assessor.metrics])
            diagnosis = diagnosis_of(assessor.baseline.observe(rows))
            found = [estimator.estimate(diagnosis, details=False) for estimator in estimators]
            key = (source, model.split("-")[0], kind if kind in ("none", "label") else "other", model, at)
            table[key] = np.array([scores([estimate[name] for name in METRICS], truths) for estimate in found])
            unchanged[key] = 100 * np.abs(before - truths).mean()

    def show(title, keys, rows):
        error, held, width, score = np.mean(rows, axis=0)
        baseline = np.mean([unchanged[key] for key in keys])
        print(f"{title:34}{len(keys):5}{error:8.1f}{baseline:10.1f}{held:7.0f}%{width:7.1f}{score:7.1f}")

    print(f"{'':34}{'count':>5}{'error':>8}{'no change':>10}{'held':>8}{'width':>7}{'score':>7}")
    for source, kind in itertools.product(("rare", "thinned"), ("none", "label", "other", "")):
        keys = [key for key in table if key[0] == source and kind in (key[2], "")]
        show(f"{source}, {kind or 'all'}", keys, [table[key][0] for key in keys])
    for at, settings in enumerate(variants):
        changed = [f"{k}={v}" for k, v in vars(settings).items() if v != getattr(SETTINGS, k)]
        show(changed[0] if changed else "shipped", list(table), [rows[at] for rows in table.values()])
    left_out = []
    for key, rows in table.items():
        elsewhere = np.mean([other[:, 3] for name, other in table.items() if name[1] != key[1]], axis=0)
        left_out.append(rows[elsewhere.argmin()])
    show("chosen on the other data sets", list(table), left_out)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
