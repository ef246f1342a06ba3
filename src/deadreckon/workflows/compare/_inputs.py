"""Several models' outputs, named, on the same rows and with the same labels."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np

from deadreckon._base.errors import MismatchError, MissingError, OptionError, listing
from deadreckon.ensembles import on_same_rows
from deadreckon.outputs import Outputs, align

Models = Mapping[str, Outputs] | Sequence[Outputs]


def named(models: Models) -> dict[str, Outputs]:
    given = _listed(models)
    names = [str(name) for name in models] if isinstance(models, Mapping) else _names([m.source for m in given])
    return dict(zip(names, _sharing_labels(on_same_rows(given)), strict=True))


def shifted_like(familiar: dict[str, Outputs], shifted: Models) -> dict[str, Outputs]:
    given = _listed(shifted)
    if len(given) != len(familiar):
        raise MismatchError(
            f"There are {len(familiar)} models but {len(given)} shifted outputs. Give one for each, in order."
        )
    if isinstance(shifted, Mapping):
        by_name = {str(name): outputs for name, outputs in shifted.items()}
        if missing := [name for name in familiar if name not in by_name]:
            raise MissingError(f"There are no shifted outputs for {listing(missing)}. Use the same names for both.")
        given = [by_name[name] for name in familiar]
    aligned = [align(outputs, own) for outputs, own in zip(given, familiar.values(), strict=True)]
    return dict(zip(familiar, _sharing_labels(on_same_rows(aligned)), strict=True))


def _listed(models: Any) -> list[Outputs]:
    given = (
        [models] if isinstance(models, Outputs) else list(models.values() if isinstance(models, Mapping) else models)
    )
    if not given or not all(isinstance(outputs, Outputs) for outputs in given):
        raise OptionError("Give each model's Outputs, in a list or in a dict by name. dr.read makes them from files.")
    return given


def _names(sources: list[str]) -> list[str]:
    """The shortest names that tell the files apart: their stems, or their folders, or numbers."""
    paths = [PurePath(source) for source in sources]
    for names in ([p.stem for p in paths], [p.parent.name for p in paths], [str(p) for p in paths]):
        if all(sources) and all(names) and len(set(names)) == len(names):
            return names
    return [f"model {at + 1}" for at in range(len(sources))]


def _sharing_labels(models: list[Outputs]) -> list[Outputs]:
    """Labels and votes belong to the rows, so one file's serve for all."""
    labels = None
    for model in (model for model in reversed(models) if model.labels is not None):
        labels = model.labels if labels is None else np.where(model.labelled, model._require("labels"), labels)
    votes = next((model.soft_labels for model in models if model.soft_labels is not None), None)
    return [model._evolve(labels=labels, soft_labels=votes, _outside=None) for model in models]
