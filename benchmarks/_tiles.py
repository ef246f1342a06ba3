"""Photographs of magnetic tiles: tiles.csv with path, mask, exposure and tile (Huang, Qiu, Yuan 2018)."""

from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from PIL import Image

EXPOSURES = (1, 3, 6)


def network(**options: object) -> torch.nn.Module:
    return timm.create_model("resnet18.a1_in1k", pretrained=True, **options).eval()


def tiles(root: Path) -> tuple[pd.DataFrame, torch.Tensor, np.ndarray]:
    """The table, the images as the network takes them, and the masks."""
    table = pd.read_csv(root / "tiles.csv")
    grey = torch.tensor(np.stack([Image.open(root / path).convert("L") for path in table["path"]]))[:, None] / 255
    mean, deviation = (torch.tensor(values)[:, None, None] for values in ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)))
    empty = np.zeros(grey.shape[2:], bool)
    masks = [np.asarray(Image.open(root / path)) > 0 if isinstance(path, str) else empty for path in table["mask"]]
    return table, (grey - mean) / deviation, np.stack(masks)
