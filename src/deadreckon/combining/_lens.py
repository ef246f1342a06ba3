"""LENS's inputs: the options' probabilities at every layer of a language model (Guo 2025)."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from deadreckon import answers
from deadreckon._base import progress
from deadreckon._base.errors import UnsupportedError, import_extra
from deadreckon.combining._tokens import causal_model
from deadreckon.models import said_by_user
from deadreckon.outputs import Outputs

FINAL_NORMS = ("norm", "ln_f", "final_layer_norm", "final_layernorm")


def lens_log(model: Any, questions: Iterable[Mapping[str, Any]], options: Sequence[str] = "ABCD") -> Outputs:
    """A model's answers to multiple-choice questions, with the logit lens of each layer as signals.

    Give several models' logs to ``Selector(agreement=False)``. Each question has a ``prompt`` that asks for one of the
    ``options``, and maybe ``id`` and ``gold``. The model is a causal one, named as for ``dr.probe``.
    """
    torch = import_extra("torch", "torch")
    hub = causal_model(model)
    network, tokeniser = hub.loaded
    body = network.get_decoder()
    norm = next((getattr(body, name) for name in FINAL_NORMS if hasattr(body, name)), None)
    tokens = [[tokeniser.encode(gap + option, add_special_tokens=False)[0] for gap in ("", " ")] for option in options]
    if norm is None or len({token for pair in tokens for token in pair}) < 2 * len(options):
        raise UnsupportedError(f"{hub.name} needs a final normalisation, and a first token of its own for each option.")
    rows = []
    for question in progress.track([answers.checked(row) for row in questions], "Reading the layers"):
        ids = torch.tensor([hub.encoded(said_by_user(question["prompt"]))], device=network.device)
        with torch.inference_mode():
            states = torch.stack([state[0, -1] for state in body(ids, output_hidden_states=True).hidden_states[1:]])
            # The last state has been normalised already.
            logits = network.get_output_embeddings()(torch.cat([norm(states[:-1]), states[-1:]]))
            probs = logits[:, torch.tensor(tokens)].float().logsumexp(dim=-1).softmax(dim=-1)
        # The options go in the order of the final answer, so that a weight means the same whichever it is.
        order = probs[-1].argsort(descending=True)
        signals = {
            f"layer_{layer}_choice_{rank + 1}": chance
            for layer, chances in enumerate(probs[:, order].tolist())
            for rank, chance in enumerate(chances)
        }
        kept = {key: question[key] for key in ("id", "prompt", "gold") if key in question}
        rows.append(kept | {"answer": options[int(order[0])], "signals": signals})
    return answers.outputs(rows)
