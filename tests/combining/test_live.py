import numpy as np
import pytest
from small_language_models import tiny

import deadreckon as dr
from deadreckon import combining as C
from deadreckon.combining._blender import margins
from deadreckon.combining._tokens import Member, Union, _checked, sharpened
from deadreckon.models import Completion, Runner, language_model

PROMPTS = ["Name a colour.", "Why is the sky blue?"]


class Recording:
    name = "recording"

    def __init__(self):
        self.prompts = []

    def complete(self, requests):
        for at, request in enumerate(requests):
            self.prompts.append(request.messages[0]["content"])
            yield at, [Completion(f"reply {len(self.prompts)} sample {n}") for n in range(request.count)]


def test_the_union_joins_tokens_by_their_text():
    union = Union([["a", "b"], ["b", "c", None]], None)
    mixture = union.mixture([union.spread(0, np.array([0.6, 0.4])), union.spread(1, np.array([0.4, 0.4, 0.2]))])
    assert dict(zip(union.texts, mixture, strict=True)) == pytest.approx({"a": 0.3, "b": 0.45, "c": 0.25})


def test_copies_of_one_model_decode_as_it_does_alone():
    model = tiny()
    alone = Runner(language_model(model)).texts(PROMPTS, 8)
    assert C.gac([model, model], PROMPTS, max_tokens=8) == alone
    assert C.safe([model, model], PROMPTS, max_tokens=8) == alone
    assert C.gac([model, tiny("gpt2")], PROMPTS, max_tokens=8, threshold=0) == alone
    assert C.gac([model, tiny("gpt2")], PROMPTS, max_tokens=8) != alone


def test_the_length_of_a_draft_does_not_change_a_first_disagreement():
    models = [tiny(), tiny(seed=1)]
    assert C.safe(models, PROMPTS, max_tokens=1) == C.gac(models, PROMPTS, max_tokens=1)


def test_a_verifier_abstains_inside_its_own_token_and_rolls_its_cache_back():
    member = Member(tiny("gpt2"))
    views = _checked(member, "Say:", " hello", [" wor", "ld", " again"])
    assert [view is None for view in views] == [False, True, False]
    ids = member.prompt("Say:") + member.encode(" hello there")
    np.testing.assert_allclose(member.probabilities(ids), Member(tiny("gpt2")).probabilities(ids), atol=1e-5)


def test_sharpening_gathers_longer_tokens_under_their_prefix():
    texts, mixture = ["In", "Incorrect", "Correct"], np.array([0.3, 0.3, 0.4])
    assert sharpened(mixture, np.array([0.6, 0.0, 0.4]), texts) == pytest.approx([0.6, 0, 0.4])


def test_the_last_layer_of_the_lens_is_the_model_itself():
    torch = pytest.importorskip("torch")
    network, tokeniser = tiny("gpt2")
    (row,) = dr.answers.records_of(C.lens_log((network, tokeniser), [{"prompt": "A or B?"}], "AB"))
    with torch.no_grad():
        probs = network(**tokeniser("A or B?", return_tensors="pt")).logits[0, -1].softmax(dim=0)
    a, b = (float(probs[tokeniser.encode(x) + tokeniser.encode(f" {x}")].sum()) for x in "AB")
    assert (row["answer"], len(row["signals"])) == ("A" if a > b else "B", 4)
    assert row["signals"]["layer_1_choice_1"] == pytest.approx(max(a, b) / (a + b), abs=1e-4)


def test_twelve_samples_are_merged_in_three_calls():
    model = Recording()
    C.self_moa(model, ["q"], samples=12)
    assert len(model.prompts) == 1 + 3
    assert all(any(f"reply 1 sample {n}\n" in prompt for prompt in model.prompts) for n in range(12))
    assert model.prompts[-1].count("reply 3 sample 0") == 3


def test_pedal_varies_its_examples_and_pays_once_for_identical_ones():
    varied, same = Recording(), Recording()
    C.pedal(varied, ["q"], [(f"q{at}", f"a{at}") for at in range(20)])
    C.pedal(same, ["q"], [("q0", "a0")], shots=1)
    assert (len(set(varied.prompts)), len(same.prompts)) == (3 + 1, 1 + 1)


def test_margins_recover_quality_whatever_the_bias_to_the_first():
    quality = np.array([1.0, 4.0, -2.0])
    assert margins(quality[:, None] - quality + 7) == pytest.approx(2 * (quality - quality.mean()))


def test_the_ranker_learns_which_answer_is_better_and_the_fuser_sees_the_best():
    pytest.importorskip("transformers")
    rows = {"a": ("good", 1), "b": ("bad", 0)}
    logs = {
        name: dr.answers.outputs({"prompt": f"q{at}", "answer": text, "correct": right} for at in range(4))
        for name, (text, right) in rows.items()
    }
    ranker, fuser = C.PairRanker(steps=15).fit(logs), Recording()
    assert C.blend(ranker, ["q9"] * 2, [["bad", "good"], ["good", "bad"]]) == ["good", "good"]
    C.blend(ranker, ["q9"], [["bad", "good"]], fuser=fuser, top=1)
    assert ("good" in fuser.prompts[0], "bad" in fuser.prompts[0]) == (True, False)
