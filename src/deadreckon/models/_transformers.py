"""Image and text classifiers, and bare encoders, from transformers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from deadreckon._base.errors import MissingError, UnsupportedError, import_extra, listing
from deadreckon.models._network import Network
from deadreckon.models._one_output import declared_output, declared_task
from deadreckon.models._padding import Tokenise
from deadreckon.models._rows import Kind, check_kind
from deadreckon.models._tagging import Words
from deadreckon.models._taps import Taps, pooled

LOADERS = {"ForImageClassification": "image", "ForSequenceClassification": "text", "ForTokenClassification": "text"}


def transformer(folder: Path, kind: Kind, device: torch.device, trust_remote_code: bool) -> Network:
    library = import_extra("transformers", "torch")
    trust = {"trust_remote_code": trust_remote_code}
    with quiet():
        config = library.AutoConfig.from_pretrained(folder, **trust)
        task = next((task for task in LOADERS if any(task in name for name in config.architectures or ())), "")
        if any("Segmentation" in name for name in config.architectures or ()):
            raise UnsupportedError('it is a segmentation model. Load it, and give it to dr.collect with task="masks".')
        output = declared_output(config) if task else "embeddings"
        if config.model_type == "vit_mae":
            config.mask_ratio = 0.0
        model, loading = _loader(library, config, task).from_pretrained(
            folder, config=config, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **trust
        )
        if lacking := sorted(key for key in loading["missing_keys"] if task or "pooler" not in key):
            raise MissingError(f"the weights lack {listing(lacking, 3)}, which would be left random. Save it again.")
        if not task and config.is_encoder_decoder:
            model = model.get_encoder()
        towers = not task and hasattr(model, "get_image_features") and hasattr(model, "get_text_features")
        if not towers:
            check_kind(kind, "image" if model.main_input_name == "pixel_values" else "text")
        prepare, collate = (_for_images if kind == "image" else _for_texts)(library, folder, model, trust)
    call = getattr(model, f"get_{kind}_features") if towers else model
    paired = towers or config.model_type.startswith(("clip", "siglip"))
    own_pooling = paired or (kind == "image" and not loading["missing_keys"])

    words = Words(collate.tokeniser, collate.longest) if declared_task(config) == "tokens" else None

    def forward(batch: list[Any], taps: Taps) -> dict[str, Tensor]:
        inputs = {name: values.to(model.device) for name, values in collate(batch).items()}
        taps.mask = inputs.get("attention_mask")
        if config.model_type == "vit_mae":  # Even with no patch masked, it would shuffle them at random.
            count = inputs["pixel_values"][0, 0].numel() // config.patch_size**2
            patches = torch.arange(count, dtype=torch.float32, device=model.device)
            inputs["noise"] = patches.expand(len(batch), -1)
        result = call(**inputs)
        if words is not None:
            return {output: words.logits(batch, result.logits, taps.mask)}
        return {output: result.logits if task else _embeddings(result, taps.mask, own_pooling)}

    def probed(texts: list[str]) -> Tensor:
        found = forward(texts, Taps(model, ()))[output]
        return found if words is None else found[:, 0]

    model.to(device).eval()
    with quiet():
        pads = kind == "image" or collate.choose_side(probed)
    names = [config.id2label[at] for at in range(config.num_labels)] if task and config.num_labels > 1 else ["0", "1"]
    classes = tuple(map(str, names)) if task else ()
    prepare = prepare if words is None else words.checked
    return Network(model, prepare, forward, classes, pads=pads, task=declared_task(config) if task else None)


def _loader(library: Any, config: Any, task: str) -> Any:
    """``AutoModel`` would drop the projection of one tower of CLIP."""
    projected = [name for name in config.architectures or () if name.endswith("WithProjection")]
    return getattr(library, projected[0] if projected and hasattr(library, projected[0]) else f"AutoModel{task}")


def _embeddings(result: Any, mask: Tensor | None, own_pooling: bool) -> Tensor:
    if isinstance(result, Tensor):
        return result
    for name in ("image_embeds", "text_embeds", "pooler_output") if own_pooling else ():
        if result.get(name) is not None:
            return pooled(result[name])
    return pooled(result.last_hidden_state, mask)


def _for_images(library: Any, folder: Path, model: Any, trust: dict[str, bool]) -> tuple[Callable[..., Any], Any]:
    processor = library.AutoImageProcessor.from_pretrained(folder, **trust)
    return (
        lambda image: processor(images=image, return_tensors="pt")["pixel_values"],
        lambda batch: {"pixel_values": torch.cat(batch)},
    )


def _for_texts(library: Any, folder: Path, model: Any, trust: dict[str, bool]) -> tuple[Callable[..., Any], Any]:
    tokeniser = library.AutoTokenizer.from_pretrained(folder, **trust)
    if len(tokeniser) <= len(tokeniser.all_special_ids):
        raise MissingError("the tokeniser is missing. Save it into the model's folder.")
    return str, Tokenise(tokeniser, model)


@contextmanager
def quiet() -> Iterator[None]:
    """Hold back the library's bars and loading report, since missing weights are checked here."""
    logging = import_extra("transformers", "torch").utils.logging
    level = logging.get_verbosity()
    bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
