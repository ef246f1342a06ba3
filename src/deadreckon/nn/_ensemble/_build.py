"""From a model, or a saved file, to an ensemble."""

import copy
import inspect
import json
from collections.abc import Sequence
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import nn

from deadreckon._base.errors import FileError, MismatchError, OptionError, UnsupportedError, listing, naming
from deadreckon._numerics.arrays import Seed
from deadreckon.io import PathLike
from deadreckon.nn._ensemble._constructions import CONSTRUCTIONS
from deadreckon.nn._ensemble._draft import Draft
from deadreckon.nn._ensemble._module import FORMAT_VERSION, HEADER, Ensemble, stored
from deadreckon.nn.tensors import assign, check_alike, seeded, tensors


def ensemble(
    model: nn.Module | Sequence[nn.Module],
    *,
    method: str = "deep",
    members: int | None = None,
    head: str | None = None,
    batched: bool = True,
    rng: Seed = 0,
    **options: Any,
) -> Ensemble:
    """An ensemble of a plain, timm or transformers model, which is left as it was. The output is (members, batch, ...).

    Train it on ``objectives.member_loss``, and predict with the mean of the members' probabilities.

    Methods, and the options of each:

    - ``deep``: whole copies, initialised anew; frozen layers stay shared. ``pretrained=True`` keeps the weights and
      draws only the heads (Lakshminarayanan et al. 2017).
    - ``dropout``: the model's dropout layers stay on, at their own ``rate`` unless one is given. A model without any
      gets one of 0.1 before its head (Gal and Ghahramani 2016).
    - ``packed``: narrow copies, initialised anew, that together are ``width=2`` times as wide as the model. For MLPs
      and convolutional networks; without the paper's subgroups (Laurent et al. 2023).
    - ``lora``: a frozen model, and for each member a head and updates of ``rank=8`` to the attention projections, or
      to every layer where there is no attention. ``gain=10`` scales their initial draw (Halbheer et al. 2024).
    - ``singular``: a frozen model, and for each member a head, biases and singular values, which start with relative
      ``noise=0.01`` (Turkoglu et al. 2026).
    - ``batch``: shared weights times private rank-one factors of random sign, and private heads (Wen et al. 2020).
    - ``tabm``: the same, but only the first layer's input signs are random (Gorishniy et al. 2025).

    The last four take ``layers``: names or wildcards of the layers to adapt. With ``lora`` and ``singular`` every
    member starts from the model's head; ``new_heads=True`` draws them apart, as the papers do.

    Args:
        model: a module, or a list of modules of one architecture, which become the members as they are.
        members: 4, unless a list is given.
        head: the output layer's name. By default it is the last linear layer or convolution that the model defines.
        batched: run all members in one pass, with ``torch.vmap``. False runs them in turn, which recurrent layers
            and forward passes that branch on their activations need.

    >>> import torch
    >>> model = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.ReLU(), torch.nn.Linear(32, 3))
    >>> dr.nn.ensemble(model, method="packed", members=4)(torch.zeros(5, 8)).shape
    torch.Size([4, 5, 3])
    """
    if method not in CONSTRUCTIONS:
        raise OptionError(f"method must be one of {listing(CONSTRUCTIONS, 9)}, not {method!r}.")
    if isinstance(model, list | tuple):
        if method != "deep" or options or members not in (None, len(model)):
            raise OptionError("A list of models is an ensemble already. Leave out method, members and the options.")
        return _stacked(list(model), batched)
    if not isinstance(model, nn.Module) or isinstance(model, Ensemble):
        raise UnsupportedError(f"model must be one PyTorch module or a list of them, not {type(model).__name__}.")
    members = 4 if members is None else members
    if not isinstance(members, int) or members < 1:
        raise OptionError(f"members must be a whole number of at least 1, not {members!r}.")
    call = inspect.signature(CONSTRUCTIONS[method])
    defaults = {name: p.default for name, p in call.parameters.items() if p.kind is p.KEYWORD_ONLY}
    if unknown := options.keys() - defaults.keys():
        raise OptionError(f"The {method} method has no option {listing(unknown)}. It takes {listing(defaults)}.")
    if isinstance(options.get("layers"), str):
        options["layers"] = [options["layers"]]
    with seeded(rng):
        draft = Draft(model, members, head)
        CONSTRUCTIONS[method](draft, **options)
    recipe = {"method": method, "head": head, **defaults, **options}
    built = Ensemble(draft.network, draft.finish(), members, recipe, batched)
    return built.to(next((parameter.device for parameter in model.parameters()), "cpu"))


def _stacked(models: list[nn.Module], batched: bool) -> Ensemble:
    check_alike(models)
    network = copy.deepcopy(models[0])
    sources = [tensors(model) for model in models]
    private = {name: tensor for name, tensor in stored(network).items() if tensor.is_floating_point()}
    for name, tensor in private.items():
        assign(tensor, torch.stack([source[name] for source in sources]))
    return Ensemble(network, private, len(models), {}, batched)


def load_ensemble(path: PathLike, model: nn.Module) -> Ensemble:
    """The ensemble that ``Ensemble.save`` wrote, in evaluation mode. ``model`` gives the architecture, not weights."""
    with naming(path):
        about, saved = _read(path)
        members = about["members"]
        recipe = about["recipe"]
        private = about["private"]
        network = (
            ensemble(model, members=members, batched=False, **recipe).member(0) if recipe else copy.deepcopy(model)
        )
        held = stored(network)
        shapes = {name: tensor.shape[name in private :] for name, tensor in saved.items()}
        if odd := [name for name in held | saved if name not in held or held[name].shape != shapes.get(name)]:
            raise MismatchError(
                f"the model differs from the saved one in {listing(odd, 3)}. Give the same architecture."
            )
    for name, tensor in held.items():
        assign(tensor, saved[name])
    return Ensemble(network, private, members, recipe, about["batched"]).eval()


def _read(path: PathLike) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    try:
        with safe_open(path, "pt") as file:
            about = json.loads((file.metadata() or {})[HEADER])
            if about["format_version"] > FORMAT_VERSION:
                raise FileError("a newer release of deadreckon wrote this file. Upgrade to read it.")
            return about, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, json.JSONDecodeError):
        raise FileError("this is not a whole file written by Ensemble.save.") from None
