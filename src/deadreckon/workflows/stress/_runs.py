"""The model's outputs on changed copies of the rows, each compared with the unchanged ones."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np

from deadreckon._base.errors import MismatchError, OptionError, UnsupportedError, naming
from deadreckon._numerics.arrays import Array
from deadreckon.assessment import Objective
from deadreckon.io import PathLike
from deadreckon.models import Model
from deadreckon.outputs import Outputs, concatenate, task_of
from deadreckon.paired import Example, StressResult, examples_of, flips, losing_classes, paired_change
from deadreckon.perturbations import Perturbation, class_mix_weights

CLASS_MIX = "class_mix"
MIX_SHARES = (0.2, 0.4, 0.6, 0.8, 0.9)
MOST_MIXES = 10
FEWEST_OF_A_CLASS = 10
BLOCK_ROWS = {"image": 128, "text": 1024, "table": 100_000}
EXAMPLES = 4
VARIANT = re.compile(r"(.+?)(?:[-_](\d+))?")


@dataclass(frozen=True)
class Run:
    result: StressResult
    outputs: Outputs
    """With labels, and the owner's decisions."""
    rows: Array
    """Their positions among the clean rows."""
    weights: Array | None = None
    """For a new mix of classes."""


class Runner:
    def __init__(self, model: Model, rows: Array, objective: Objective, show_rows: bool, seed: int) -> None:
        self.model = model
        self.rows = rows
        self.objective = objective
        self.show_rows = show_rows
        self.seed = seed
        self.errors: dict[str, str] = {}
        self.clean = objective.decide(model.outputs.take(rows), model.outputs)
        names = self.clean.ids if self.clean.ids is not None else model.positions[rows]
        self.seeds = np.array([zlib.crc32(str(name).encode(errors="replace"), seed) for name in names])
        if self.clean.paths is not None and model.kind == "image":
            # Pictures are scaled to the model's size before a change, so the unchanged ones must be too.
            self.clean = self._outputs(Perturbation("none", lambda inputs, *_: inputs, ()), 0)

    def perturbed(self, change: Perturbation, strengths: Sequence[int]) -> list[Run]:
        runs = [self._compared(change.name, 0, change.describe(0), change.remedy, self.clean)]
        for strength in (strength for strength in strengths if strength <= len(change.settings)):
            try:
                outputs = self._outputs(change, strength)
            except (ValueError, TypeError, KeyError) as error:  # A model that refuses a gap is a finding.
                self.errors[change.name] = f"{type(error).__name__}: {str(error).partition(chr(10))[0][:160]}"
                return runs if len(runs) > 1 else []
            run = self._compared(change.name, strength, change.describe(strength), change.remedy, outputs)
            examples = tuple(self._example(example, change, strength) for example in run.result.examples)
            runs.append(replace(run, result=replace(run.result, examples=examples)))
        return runs

    def class_mixes(self, strengths: Sequence[int]) -> Iterator[list[Run]]:
        """Towards each of the commonest classes in turn. The rows are reweighted, so the model need not run."""
        clean = self.clean
        if not task_of(clean).has_classes:
            return
        labels = clean._require("labels")
        counts = np.bincount(labels[labels >= 0], minlength=len(clean.classes))
        for favoured in np.argsort(-counts, kind="stable")[:MOST_MIXES]:
            if not FEWEST_OF_A_CLASS <= counts[favoured] < len(clean):
                continue
            name = f"{CLASS_MIX}:{clean.classes[favoured]}"
            runs = [self._compared(name, 0, "unchanged", "class_mix", clean)]
            for strength in strengths:
                weights = class_mix_weights(labels, favoured, MIX_SHARES[strength - 1])
                setting = f"the class is {np.average(labels == favoured, weights=weights):.0%} of rows"
                mixed = clean._evolve(weights=weights if clean.weights is None else weights * clean.weights)
                runs.append(
                    replace(self._compared(name, strength, setting, "class_mix", mixed), outputs=clean, weights=weights)
                )
            yield runs

    def variants(self, folder: PathLike) -> Iterator[list[Run]]:
        """Each entry of the folder is laid out like the data, and is named NAME or NAME-STRENGTH."""
        if self.model.read is None:
            raise UnsupportedError(
                "A folder of variants needs a model that reads files: a named one, or one for texts."
            )
        if not Path(folder).is_dir():
            raise OptionError(f"{folder} is not a folder of variants.")
        ladders: dict[str, list[tuple[int, Path]]] = defaultdict(list)
        for path in sorted(Path(folder).iterdir()):
            found = VARIANT.fullmatch(path.name if path.is_dir() else path.name.partition(".")[0])
            if found and not path.name.startswith("."):
                ladders[found[1]].append((int(found[2] or 1), path))
        for name, ladder in ladders.items():
            runs = [self._compared(name, 0, "unchanged", "augmentation", self.clean)]
            for strength, path in sorted(ladder):
                with naming(path):
                    outputs, rows = self._matched(self.model.read(path))
                run = self._compared(name, strength, path.name, "augmentation", outputs, rows)
                examples = tuple(self._example(example) for example in run.result.examples)
                runs.append(replace(run, result=replace(run.result, examples=examples)))
            yield runs

    def _matched(self, variant: Outputs) -> tuple[Outputs, Array]:
        def keys(outputs: Outputs) -> list[str]:
            """A generator may save its pictures in another format."""
            names = outputs._require("ids").tolist()
            is_file = self.model.kind == "image"
            return [str(PurePosixPath(name).with_suffix("")) if is_file else name for name in names]

        where = {key: at for at, key in enumerate(keys(variant))}
        rows = np.array([at for at, key in enumerate(keys(self.clean)) if key in where], int)
        if len(rows) < 2 or len(where) < len(variant):
            raise MismatchError("its rows do not match the data's one to one. Use the same file names or ids.")
        clean = self.clean.take(rows)
        return self._like(variant.take([where[key] for key in keys(clean)]), clean), rows

    def _outputs(self, change: Perturbation, strength: int) -> Outputs:
        parts = []
        size = BLOCK_ROWS[self.model.kind]
        for block in (slice(start, start + size) for start in range(0, len(self.rows), size)):
            inputs = self.model.inputs(self.rows[block])
            parts.append(self.model.run(change.apply(inputs, strength, self.seeds[block].tolist())))
        return self._like(concatenate(parts), self.clean)

    def _like(self, outputs: Outputs, clean: Outputs) -> Outputs:
        known = {name: getattr(clean, name) for name in ("labels", "_outside", "ids", "units", "weights", "amounts")}
        return self.objective.decide(outputs, self.model.outputs)._evolve(**known)

    def _compared(
        self, name: str, strength: int, setting: str, remedy: str, outputs: Outputs, rows: Array | None = None
    ) -> Run:
        rows = np.arange(len(self.clean)) if rows is None else rows
        clean = self.clean.take(rows)
        changes = tuple(paired_change(self.objective, metric, clean, outputs) for metric in self.objective.metrics)
        first = changes[0]
        changed = flips(clean, outputs)
        assert first.old is not None and first.new is not None
        worse = any(change.gate == "fail" for change in changes)
        # At strength 0 the figure is the clean one by construction.
        ends = first.old + np.array([first.change.low, first.change.high]) * (strength > 0)
        low, high = np.clip(ends, 0, 1).tolist() if first.is_share else ends.tolist()
        examples = examples_of(clean, outputs, changed, EXAMPLES, show_rows=self.show_rows) if worse else ()
        result = StressResult(
            *(name, strength, setting, first.new, low, high, worse, changes, float(changed.mean()), remedy),
            classes=losing_classes(clean, outputs) if worse else (),
            examples=tuple(replace(example, row=int(rows[example.row])) for example in examples),
        )
        return Run(result, outputs, rows)

    def _example(self, example: Example, change: Perturbation | None = None, strength: int = 0) -> Example:
        """With its position in the data, and its inputs if they were asked for."""
        row = self.rows[[example.row]]
        inputs = []
        if self.show_rows and self.model.kind != "table":
            inputs = self.model.inputs(row)
            if change is not None:
                inputs = [*inputs, *change.apply(inputs, strength, [int(self.seeds[example.row])])]
        return replace(example, row=int(self.model.positions[row[0]]), _inputs=tuple(inputs))
