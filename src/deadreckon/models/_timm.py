"""Image classifiers and encoders from timm."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from deadreckon._base.errors import import_extra
from deadreckon.models._network import Network
from deadreckon.models._one_output import UNDECLARED
from deadreckon.models._taps import Taps


def timm_model(folder: Path, device: torch.device) -> Network:
    timm = import_extra("timm", "torch")
    model = timm.create_model(f"local-dir:{folder}", pretrained=True)
    settings = timm.data.resolve_model_data_config(model)
    transform = timm.data.create_transform(**settings)
    grey = settings["input_size"][0] == 1
    output = "logits" if model.num_classes else "embeddings"
    if model.num_classes == 1 and len(model.pretrained_cfg.get("label_names") or ()) != 2:
        output = UNDECLARED

    def forward(batch: list[Any], _: Taps) -> dict[str, Tensor]:
        return {output: model(torch.stack(batch).to(device))}

    return Network(
        model, lambda image: transform(image.convert("L") if grey else image), forward, _classes(timm, model)
    )


def _classes(timm: Any, model: Any) -> tuple[str, ...]:
    count = 2 if model.num_classes == 1 else model.num_classes
    if (names := model.pretrained_cfg.get("label_names")) and len(names) == count:
        # JSON turns a dict's indices into text, and keeps them in the order that they were written in.
        return tuple(map(str, [names[key] for key in sorted(names, key=int)] if isinstance(names, dict) else names))
    if count and (subset := timm.data.infer_imagenet_subset(model)):
        info = timm.data.ImageNetInfo(subset)
        return tuple(f"{info.index_to_description(at)}, {info.index_to_label_name(at)}" for at in range(count))
    return tuple(map(str, range(count)))
