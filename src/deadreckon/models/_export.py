"""An adapted linear head, put back into its network."""

import copy
from typing import Any

from deadreckon._base.errors import UnsupportedError
from deadreckon.adaptation import GSR, PISCO, Adapter, NaiveBayes, ProjectAndProbe
from deadreckon.io import PathLike

LINEAR = (ProjectAndProbe, NaiveBayes, GSR, PISCO)


def with_adapted_head(model: Any, adapter: Adapter | PathLike) -> Any:
    """A copy of a timm or transformers classifier whose last layer is the adapter's. Save it as that library does.

    The adapter must be one linear head on this model's embeddings: ``project_probe``, ``naive_bayes``, ``gsr`` or
    ``pisco``. The copy's softmax is the adapter's ``predict``, in the order of its ``classes_``.
    """
    import torch

    adapter = adapter if isinstance(adapter, Adapter) else Adapter.load(adapter)
    if not isinstance(adapter, LINEAR) or adapter.space_.field != "embeddings":
        raise UnsupportedError(
            f"This {type(adapter).__name__} is not one linear head on embeddings. Adapt with --method project_probe, "
            "or ship it inside a guard with `guard fit --adapter`."
        )
    model = copy.deepcopy(model)
    (width, classes) = adapter.head_.slopes.shape
    if hasattr(model, "reset_classifier"):
        model.reset_classifier(classes)
        layer = model.get_classifier()
        name = next((name for name, module in model.named_modules() if module is layer), "")
        model.pretrained_cfg = {**getattr(model, "pretrained_cfg", {}), "label_names": list(adapter.classes_)}
    else:
        linear = [name for name, module in model.named_modules() if isinstance(module, torch.nn.Linear)]
        name = next((name for name in linear[-1:] if name.startswith("classifier") and hasattr(model, "config")), "")
    if not name or getattr(old := model.get_submodule(name), "in_features", None) != width:
        raise UnsupportedError(
            f"The model does not end in one linear classifier of {width} inputs, as the adapter does."
        )
    new = torch.nn.Linear(width, classes, device=old.weight.device, dtype=old.weight.dtype)
    # A class that is never predicted has a huge negative offset, which half precision cannot hold.
    offsets = torch.tensor(adapter.head_.offsets).clamp(min=max(torch.finfo(old.weight.dtype).min / 2, -1e30))
    new.load_state_dict({"weight": torch.tensor(adapter.head_.slopes.T), "bias": offsets})
    parent, _, child = name.rpartition(".")
    setattr(model.get_submodule(parent), child, new)
    if hasattr(model, "config"):
        model.config.id2label = dict(enumerate(adapter.classes_))
        model.config.label2id = {label: at for at, label in enumerate(adapter.classes_)}
        model.num_labels = classes
    return model
