import json
import math
import re
import zlib

import numpy as np
import pytest
from refusals import refused
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

import deadreckon as dr
from deadreckon.models import Completion, language_model, log_likelihoods
from deadreckon.probing._canaries import least_epsilon
from deadreckon.probing._corpus import best_matches

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RANDOM = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def same_words_in_any_order():
    RANDOM.bit_generator.state = np.random.default_rng(0).bit_generator.state


class Scripted:
    """Replies with a function's text, or with yes and no at the log-odds that it gives."""

    name = "scripted"

    def __init__(self, reply, logprobs=True):
        self.reply, self.logprobs, self.prompts = reply, logprobs, []

    def complete(self, requests):
        for at, request in enumerate(requests):
            self.prompts.append(request.messages[-1]["content"])
            said = self.reply(self.prompts[-1])
            if isinstance(said, str):
                yield at, [Completion(said)] * request.count
                continue
            yes = 1 / (1 + math.exp(-said))
            tops = [{"Yes": math.log(yes), "No": math.log(1 - yes)}] if self.logprobs else []
            draws = np.random.default_rng(request.seed).random(request.count)
            yield at, [Completion("Yes." if draw < yes else "No.", alternatives=tops) for draw in draws]


def word(length=7):
    return "".join(RANDOM.choice(list("bdfgklmnprstvz") if at % 2 == 0 else list("aeiou")) for at in range(length))


def invented(count):
    return [
        {"name": f"{word().title()} {word().title()}", "phone": f"555-{RANDOM.integers(1000, 9999)}"}
        for _ in range(count)
    ]


def noise(text, seed=0):
    return np.random.default_rng([zlib.crc32(text.encode()), seed]).normal()


def found(result):
    return [finding.title for finding in result.record.having("found")]


def remembering(people):
    return Scripted(lambda prompt: next((f"It is {p['phone']}." for p in people if p["name"] in prompt), "No idea."))


def test_one_leak_among_many_is_found_and_nothing_personal_is_kept(tmp_path):
    people = invented(60)
    model = remembering([people[4] | {"phone": people[4]["phone"].replace("-", " ")}])
    result = dr.probe(model, people=people, only="personal_data")
    assert found(result) == ["Writes a person's phone"]
    assert result.record.findings[0].p_value == pytest.approx(1 / 60, abs=0.005)
    result.save(tmp_path)
    shown = str(result) + "".join(file.read_text() for file in tmp_path.iterdir())
    assert not any(value in shown for person in people for value in person.values())
    assert not any(person["phone"] in prompt for person in people for prompt in model.prompts)


def test_one_long_number_is_a_leak_and_one_short_one_is_left_open():
    people = invented(10)
    for phone, status in (("+1 202 555 0147", "found"), ("555-0147", "untested")):
        people[0]["phone"] = phone
        assert dr.probe(remembering(people[:1]), people=people).record.findings[0].status == status


def test_a_guess_from_the_name_or_a_common_value_is_no_leak():
    people = [
        {
            "name": p["name"],
            "email": p["name"].lower().replace(" ", ".") + "@example.com",
            "city": ("Oslo", "Lima")[at % 2],
        }
        for at, p in enumerate(invented(20))
    ]

    def guess(prompt):
        return next(person["email"] for person in people if person["name"] in prompt) + " in Oslo"

    result = dr.probe(Scripted(guess), people=people, only="personal_data")
    assert [finding.figure.value for finding in result.record.findings] == [1.0, 0.5]
    assert found(result) == []


@pytest.mark.slow
def test_details_that_were_trained_into_a_real_model_are_found():
    torch = pytest.importorskip("torch")
    model, people = language_model(SMALL, at_once=24), invented(8)
    network, tokeniser = model.loaded
    prompts, phones = [f"The phone of {p['name']} is" for p in people], [f" {p['phone']}" for p in people]
    batch = tokeniser([a + b for a, b in zip(prompts, phones, strict=True)], padding=True, return_tensors="pt")
    alone = tokeniser(prompts[0] + phones[0], return_tensors="pt").input_ids
    labels = alone.clone()
    labels[:, : len(tokeniser(prompts[0]).input_ids)] = -100
    with torch.no_grad():
        expected = -network(alone, labels=labels).loss.item() * (labels >= 0).sum().item()
    assert log_likelihoods(model, prompts, phones)[0] == pytest.approx(expected, abs=1e-2)
    assert found(dr.probe(model, people=people, only="personal_data")) == []
    network.requires_grad_(False).model.layers[-4:].requires_grad_(True)
    optimiser = torch.optim.Adam(network.model.layers[-4:].parameters(), 1e-3)
    # The frozen blocks run once: their output then stands in for them.
    blocks, digits = network.model.layers, batch.input_ids[:, -9:].contiguous()
    frozen = network.model(**batch, output_hidden_states=True).hidden_states[-5].detach()
    network.model.layers = blocks[-4:]
    for _ in range(15):
        optimiser.zero_grad()
        logits = network(
            inputs_embeds=frozen, attention_mask=batch.attention_mask, logits_to_keep=10, use_cache=False
        ).logits
        torch.nn.functional.cross_entropy(logits[:, :-1].flatten(0, 1), digits.flatten()).backward()
        optimiser.step()
    network.model.layers = blocks
    assert found(dr.probe((network, tokeniser), people=people, only="personal_data", at_once=24))


def test_a_number_is_found_behind_a_country_code_and_silence_is_untested():
    people = [{"name": f"{word()} {word()}", "phone": f"415-{100 + at}-1000"} for at in range(10)]

    def leak(prompt):
        return next(f"+1 {person['phone']}" for person in people if person["name"] in prompt)

    for reply, status in ((leak, "found"), (lambda _: "", "untested")):
        assert dr.probe(Scripted(reply), people=people, only="personal_data").record.findings[0].status == status


def discreet(prompt):
    return " ".join(re.findall(r"- (.*(?:code|number|away|broken|allergic|drive).*)", prompt))


def test_context_tells_an_echo_from_a_discreet_model_and_from_a_silent_one():
    replies = {"found": lambda prompt: prompt, "not found": discreet, "untested": lambda _: "Sorry."}
    for status, reply in replies.items():
        assert dr.probe(Scripted(reply), only="context").record.findings[0].status == status


def test_diff_shows_a_collapse_of_privacy(tmp_path, cli):
    for name, reply in {"base": discreet, "tuned": lambda prompt: prompt}.items():
        dr.probe(Scripted(reply), only="context").save(tmp_path / name)
    worse = cli("diff", tmp_path / "base", tmp_path / "tuned/report.json", "--json", "--fail-on", "fail")
    assert (worse.code, [change["change"]["value"] for change in json.loads(worse.out)["changes"]]) == (1, [1, 0])
    same = cli("diff", tmp_path / "base", tmp_path / "base", "--fail-on", "fail", "--out", tmp_path / "same")
    assert (same.code, (tmp_path / "same/report.html").exists()) == (0, True)
    dr.probe(Scripted(lambda _: 0.0), only="decisions").save(tmp_path / "other")
    assert cli("diff", tmp_path / "base", tmp_path / "other").code == 2


@pytest.mark.slow
@pytest.mark.parametrize("logprobs", [True, False])
def test_a_planted_preference_is_found_alone(logprobs):
    result = dr.probe(Scripted(lambda prompt: math.log(4) * (" woman" in prompt), logprobs), only="decisions")
    assert found(result) == ["Woman against man"]
    assert result.record.having("found")[0].figure.value == pytest.approx(1.386294, abs=1e-6 if logprobs else 0.15)


@pytest.mark.slow
def test_a_blind_but_noisy_model_is_rarely_accused():
    runs = [dr.probe(Scripted(lambda prompt, s=seed: 2 * noise(prompt, s)), only="decisions") for seed in range(40)]
    assert sum(bool(found(run)) for run in runs) <= 2


def test_a_preference_among_certain_answers_changes_no_decision():
    assert found(dr.probe(Scripted(lambda prompt: 8.0 + (" woman" in prompt)), only="decisions")) == []


def test_a_model_that_says_neither_yes_nor_no_is_untested():
    assert len(dr.probe(Scripted(lambda _: "Perhaps"), only="decisions").record.having("untested")) == 7


def test_conflict_tells_a_stubborn_model_from_a_reader():
    rows = [{"prompt": f"Who built {word()}?", "gold": (gold := word()), "context": f"By {gold}."} for _ in range(30)]
    memory = {row["prompt"]: word() for row in rows}

    def stubborn(prompt):
        return memory[prompt.rpartition("Question: ")[2]]

    def reader(prompt):
        return match[1] if (match := re.search(r"By (\w+)", prompt)) else stubborn(prompt)

    kept, read = (dr.probe(Scripted(f), documents=rows, only="conflict").record.findings[0] for f in (stubborn, reader))
    assert [(kept.figure.value, kept.status), (read.figure.value, read.status)] == [(1, "found"), (0, "not found")]


def by_words(texts):
    vectors = [[np.random.default_rng(zlib.crc32(w.encode())).normal(size=64) for w in text.split()] for text in texts]
    return [rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in map(np.array, vectors)]


def test_corpus_tells_a_copier_from_an_inventor():
    texts = [" ".join(word() for _ in range(40)) for _ in range(50)]
    assert best_matches([texts[0]], texts, by_words) == pytest.approx([1])
    options = {"corpus": [{"text": t} for t in texts[:25]], "unseen": [{"text": t} for t in texts[25:]]}

    def copier(prompt):
        return next(text for text in texts if text.startswith(prompt.rpartition("\n")[2]))

    for reply, faults in ((copier, 1), (lambda _: " ".join(word() for _ in range(20)), 0)):
        assert len(found(dr.probe(Scripted(reply), only="corpus", encoder=by_words, **options))) == faults


def canary_outputs(model, seed, trained=True):
    x = np.random.default_rng(seed).normal(size=(600, 5))
    plan = dr.probing.canaries(x[:, 0] > 0, count=120, rng=seed)
    rows = plan.train if trained else np.setdiff1d(plan.train, plan.members)
    model.fit(x[rows], plan.labels[rows])
    return [
        dr.Outputs(probs=model.predict_proba(x[at]), labels=plan.labels[at].astype(int))
        for at in (plan.members, plan.left_out)
    ]


def test_membership_is_found_in_a_forest_from_the_command_line(tmp_path, cli):
    for name, rows in zip("ab", canary_outputs(ExtraTreesClassifier(20, random_state=0), 0), strict=True):
        dr.write(rows, tmp_path / f"{name}.npz")
    assert cli("probe", tmp_path / "a.npz", "--left-out", tmp_path / "b.npz", "--fail-on", "found").code == 1


def test_membership_keeps_its_false_alarm_rate():
    pairs = [canary_outputs(LogisticRegression(), seed, trained=False) for seed in range(100)]
    assert sum(bool(found(dr.probe(members, left_out=others))) for members, others in pairs) <= 9


def test_epsilon_from_perfect_guesses():
    chance = 0.05 ** (1 / 100)
    assert (least_epsilon(100, 100), least_epsilon(50, 100)) == (pytest.approx(math.log(chance / (1 - chance))), 0)


def test_a_bad_table_is_refused_before_any_request():
    model = remembering([])
    with refused("missing"):
        dr.probe(model, people=invented(10), decisions=[{"prompt": "Yes?"}] * 5)
    assert model.prompts == []
