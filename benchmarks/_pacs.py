"""A ResNet-18 for the seven classes of PACS, and the pictures of each style."""

from pathlib import Path

import timm
import torch
from sklearn.linear_model import LogisticRegression
from torchvision import datasets
from torchvision.transforms import v2

import deadreckon as dr

Labelled = tuple[torch.Tensor, torch.Tensor]


def pictures(raw: Path, style: str) -> Labelled:
    steps = [
        v2.ToImage(),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    ]
    folder = datasets.ImageFolder(raw / "pacs-small" / style, v2.Compose(steps))
    return torch.stack([image for image, _ in folder]), torch.tensor(folder.targets)


def resnet_for_photos(raw: Path) -> tuple[torch.nn.Module, torch.Tensor, Labelled]:
    """The model, the half of the photos that its head was fitted on, and the other half."""
    model = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True, num_classes=7).eval()
    photos, labels = pictures(raw, "photo")
    head = LogisticRegression(max_iter=500).fit(dr.collect(model, photos[::2]).embeddings, labels[::2])
    model.fc.weight.data = torch.tensor(head.coef_, dtype=torch.float32)
    model.fc.bias.data = torch.tensor(head.intercept_, dtype=torch.float32)
    return model, photos[::2], (photos[1::2], labels[1::2])
