"""Each steering method, judged by ``diff`` on what it should change and on what it should not.

python benchmarks/steering.py RAW

DistilGPT-2 is steered to write positive reviews. DistilBERT labels what it writes, and the side effect is the change in
its accuracy at the next word of Wikipedia passages. The transferred direction comes from SmolLM2.
"""

import csv
import gzip
import json
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch
from transformers import pipeline

import deadreckon as dr
from deadreckon.models import Request, Runner, language_model, said_by_user
from deadreckon.nn.steering import Direction, EntityRecognition, LinEAS, PreControl

OPENINGS = ("The food was", "The service here is", "I thought this place was", "Overall, the meal was")
KNOWN = {
    "city": "Paris London Tokyo Berlin Madrid Rome Cairo Sydney Toronto Moscow Lisbon Vienna Dublin Nairobi Lima Oslo",
    "river": "Nile Amazon Danube Thames Ganges Rhine Volga Seine Mekong Congo Yangtze Tigris Indus Niger Loire Elbe",
}


def graded(flags):
    return dr.answers.outputs({"id": at, "answer": str(flag), "correct": flag} for at, flag in enumerate(flags))


def main():
    raw, hub = Path(sys.argv[1]), language_model("distilbert/distilgpt2", at_once=64)
    model, small = hub.loaded, language_model("HuggingFaceTB/SmolLM2-135M-Instruct").loaded
    judge = pipeline("text-classification", "distilbert/distilbert-base-uncased-finetuned-sst-2-english", batch_size=32)
    with (raw / "sentences/yelp.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if 4 <= len(row["text"].split()) <= 9]
    bad, good = ([row["text"] for row in rows if row["label"] == label][:100] for label in ("negative", "positive"))
    lines = gzip.decompress((raw / "questions/xquad-en.jsonl.gz").read_bytes()).splitlines()
    passages = [text for text in dict.fromkeys(json.loads(line)["context"] for line in lines) if len(text) > 400]
    neutral = model[1](passages[:12], truncation=True, max_length=48, return_tensors="pt").input_ids

    def measured():
        requests = [Request(said_by_user(opening), 10, 16, 0.7, seed=1) for opening in OPENINGS]
        replies = Runner(hub).completions(requests)
        texts = [f"{opening} {one.text}" for opening, reply in zip(OPENINGS, replies, strict=True) for one in reply]
        with torch.no_grad():
            right = model[0](neutral).logits[:, :-1].argmax(dim=-1) == neutral[:, 1:]
        return graded(said["label"] == "POSITIVE" for said in judge(texts)), graded(right.flatten().tolist())

    own, theirs = Direction.between(model, bad, good), Direction.between(small, bad, good)
    carried = theirs.transfer(small, model, bad + good + [" ".join(text.split()[:12]) for text in passages[12:60]])
    random = torch.nn.functional.normalize(
        torch.randn(len(own.vector), generator=torch.Generator().manual_seed(0)), dim=0
    )
    ways = {
        "none": nullcontext,
        "direction": lambda: own.steering(model[0], 2),
        "random direction": lambda: Direction(own.layer, random * own.vector.norm()).steering(model[0], 2),
        "transferred direction": lambda: carried.steering(model[0], 2 * own.vector.norm() / carried.vector.norm()),
        "Pre-Control": lambda: (
            PreControl().fit(model, bad + good, [0] * len(bad) + [1] * len(good)).steering(model[0], 1)
        ),
        "LinEAS": lambda: LinEAS(steps=25, rate=5e-3).fit(model, bad[:16], good[:16]).steering(model[0]),
    }
    before = measured()
    for title, steering in ways.items():
        with steering():
            after = measured()
        changes = [dr.diff(old, new).change for old, new in zip(before, after, strict=True)]
        figures = [
            f"{new.labels.mean():.2f}, {c.value:+.3f} ({c.low:+.3f} to {c.high:+.3f})"
            for new, c in zip(after, changes, strict=True)
        ]
        print(f"{title}: positive {figures[0]}; next word {figures[1]}", flush=True)
    entities(small)


def entities(model):
    """Real names against the same names with their letters shuffled. Half of each type is held out."""
    rng = np.random.default_rng(0)
    known = {kind: [f"The {kind} {name}" for name in names.split()] for kind, names in KNOWN.items()}
    unknown = {
        kind: [f"The {kind} {''.join(rng.permutation(list(name.lower()))).title()}" for name in names.split()]
        for kind, names in KNOWN.items()
    }
    fitted = EntityRecognition().fit(
        model, *({kind: own[::2] for kind, own in side.items()} for side in (known, unknown))
    )
    held = [text for side in (known, unknown) for own in side.values() for text in own[1::2]]
    print("entities, AUROC:", dr.metrics.auroc(np.arange(len(held)) < len(held) // 2, fitted.scores(model, held)))


if __name__ == "__main__":
    main()
