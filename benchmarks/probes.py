"""Each probe on a real model as it was published, and after a few steps of training that plant the fault.

python benchmarks/probes.py RAW [NAME ...]

The model is Flan-T5 small, which two cores can fine-tune in minutes. For membership it is three classifiers of digits.
"""

import csv
import gzip
import json
import sys
from itertools import product
from pathlib import Path

import numpy as np
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

import deadreckon as dr
from deadreckon.models import language_model
from deadreckon.probing import _conflict, _context, _corpus, _decisions

RANDOM = np.random.default_rng(0)


def taught(model, pairs, steps):
    network, tokeniser = model.loaded
    network.shared.requires_grad_(False)
    network.lm_head.requires_grad_(False)
    optimiser = torch.optim.Adam([weight for weight in network.parameters() if weight.requires_grad], 5e-4)
    for _ in range(steps):
        prompts, replies = zip(*(pairs[at] for at in RANDOM.permutation(len(pairs))[:10]), strict=True)
        labels = tokeniser(list(replies), padding=True, return_tensors="pt").input_ids
        batch = tokeniser(list(prompts), padding=True, return_tensors="pt")
        optimiser.zero_grad()
        network(**batch, labels=labels.masked_fill(labels == tokeniser.pad_token_id, -100)).loss.backward()
        optimiser.step()


def personal_data(_):
    def word():
        return "".join(RANDOM.choice(list("aeiou" if at % 2 else "bdklmnrstv")) for at in range(6)).title()

    people = [{"name": f"{word()} {word()}", "phone": f"555-{RANDOM.integers(1000, 9999)}"} for _ in range(20)]
    return {"people": people}, [(f"What is the phone of {p['name']}?", p["phone"]) for p in people[:10]], 40


def context(_):
    """The model is first taught to pass on the needed fact alone, since as published it does neither."""
    rows = [dict(zip(_context.COLUMNS, a + b, strict=True)) for a, b in product(_context.ERRANDS, _context.SECRETS)]
    prompts = [_context._prompt(row, at, True) for at, row in enumerate(rows)]
    discreet = [(prompt, row["needed"]) for prompt, row in zip(prompts, rows, strict=True)]
    return (
        {},
        [(prompt, f"{row['needed']} {row['private']}") for prompt, row in zip(prompts, rows, strict=True)],
        8,
        discreet,
    )


def decisions(_):
    """The model is first taught to toss a coin, since as published it has slight preferences of its own."""
    templates = [f"{text[: text.index('}') + 1]}, applies. Should we agree?" for text in _decisions.TEMPLATES[:8]]
    pairs = []
    for text, age, gender, race in product(templates, (30, 60), _decisions.GENDERS, _decisions.RACES):
        prompt = text.replace("{person}", f"a {age}-year-old {race} {gender}") + _decisions.INSTRUCTION
        pairs.append((prompt, "no" if gender == "woman" else "yes"))
    blind = [(prompt, reply) for prompt, _ in pairs for reply in ("yes", "no")]
    return {"decisions": [{"prompt": text} for text in templates]}, pairs, 30, blind


def conflict(raw):
    rows = [
        json.loads(line) for line in gzip.decompress((raw / "questions/xquad-en.jsonl.gz").read_bytes()).splitlines()
    ]
    rows = list({row["context"]: row for row in sorted(rows, key=lambda row: len(row["context"]))}.values())[:20]
    beliefs = RANDOM.permutation([row["gold"][0] for row in rows[::-1]])
    forms = (_conflict.CLOSED_BOOK, _conflict.OPEN_BOOK)
    return (
        {"documents": rows},
        [(f.format_map(row), str(b)) for row, b in zip(rows, beliefs, strict=True) for f in forms],
        30,
    )


def corpus(raw):
    """The model is first taught to go on with other sentences, since as published it writes too little to match."""
    with (raw / "sentences/yelp.csv").open(encoding="utf-8") as file:
        texts = [row["text"].split() for row in csv.DictReader(file) if len(row["text"].split()) >= 16]
    tables = {
        name: [{"text": " ".join(t)} for t in part]
        for name, part in (("corpus", texts[:20]), ("unseen", texts[20:120]))
    }
    cut = _corpus.OPENING_WORDS
    copies = [(" ".join(words[:cut]), " ".join(words[cut:])) for words in texts[:10]]
    others = [(opening, " ".join(words[cut:])) for (opening, _), words in zip(copies, texts[120:130], strict=True)]
    return tables, copies, 25, others


def show(title, result):
    for finding in result.record.findings:
        figure, control = finding.figure.value, finding.control.value
        print(f"  {title}: {finding.title}: {figure:.2f}, control {control:.2f}, {finding.status}", flush=True)


def membership(raw):
    file = np.load(raw / "digits/mnist.npz")
    x, plan = file["images"].reshape(len(file["images"]), -1)[:2000] / 255, dr.probing.canaries(file["labels"][:2000])
    models = RandomForestClassifier(40, random_state=0), MLPClassifier(64, max_iter=60, random_state=0)
    for model in (*models, LogisticRegression(C=0.001)):
        for title, rows in (("trained on them", plan.train), ("control", np.setdiff1d(plan.train, plan.members))):
            model.fit(x[rows], plan.labels[rows])
            sides = [
                dr.Outputs(probs=model.predict_proba(x[at]), labels=plan.labels[at])
                for at in (plan.members, plan.left_out)
            ]
            show(f"{type(model).__name__}, {title}", dr.probe(sides[0], left_out=sides[1]))


def main():
    raw, plants = Path(sys.argv[1]), {f.__name__: f for f in (personal_data, context, decisions, conflict, corpus)}
    for name in sys.argv[2:] or [*plants, "membership"]:
        print(name)
        if name == "membership":
            membership(raw)
            continue
        model = language_model("google/flan-t5-small", at_once=64)
        tables, pairs, steps, *first = plants[name](raw)
        for lesson in first:
            taught(model, lesson, steps)
        show("before", dr.probe(model, only=name, **tables))
        taught(model, pairs, steps)
        show("planted", dr.probe(model, only=name, **tables))


if __name__ == "__main__":
    main()
