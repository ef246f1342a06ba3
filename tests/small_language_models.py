"""Untrained networks of a few thousand weights a layer, behind real tokenisers."""

from functools import cache

import pytest

TOKENISERS = {"llama": "HuggingFaceTB/SmolLM2-135M-Instruct", "gpt2": "distilbert/distilgpt2"}


@cache
def tiny(kind="llama", seed=0):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    tokeniser = transformers.AutoTokenizer.from_pretrained(TOKENISERS[kind])
    shared = {"vocab_size": len(tokeniser), "eos_token_id": tokeniser.eos_token_id, "initializer_range": 0.5}
    if kind == "llama":
        sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
        config = transformers.LlamaConfig(**sizes, **shared)
    else:
        config = transformers.GPT2Config(n_embd=16, n_layer=2, n_head=2, **shared)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        return transformers.AutoModelForCausalLM.from_config(config).eval(), tokeniser
