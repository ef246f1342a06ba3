"""Write SmolLM2-135M-Instruct as a GGUF file, for the tests' llama-server: python tools/write_gguf.py FILE"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def main(out: Path) -> None:
    folder = Path(snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors"], ignore_patterns=["onnx/*"]))
    config = json.loads((folder / "config.json").read_text())
    draft = out.with_suffix(".part")
    writer = gguf.GGUFWriter(draft, "llama")
    add_shape(writer, config)
    add_tokeniser(writer, folder, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(folder / "model.safetensors").items():
        values = tensor.float().numpy()
        if name.endswith("q_proj.weight"):
            values = interleaved(values, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            values = interleaved(values, config["num_key_value_heads"])
        stored = values if values.ndim == 1 else values.astype(np.float16)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    draft.replace(out)


def add_shape(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def add_tokeniser(writer: gguf.GGUFWriter, folder: Path, config: dict) -> None:
    tokeniser = json.loads((folder / "tokenizer.json").read_text())
    vocabulary, merges = tokeniser["model"]["vocab"], tokeniser["model"]["merges"]
    special = {token["content"] for token in tokeniser["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads((folder / "tokenizer_config.json").read_text())["chat_template"])


def interleaved(weights: np.ndarray, heads: int) -> np.ndarray:
    """transformers rotates a head's first half with its second, and llama.cpp rotates neighbours."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
