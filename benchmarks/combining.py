"""Accuracy against cost for each way of combining language models.

python benchmarks/combining.py logs LOGS     vote, selector, router and cascade on real systems' graded answers
python benchmarks/combining.py blender LOGS  the pair ranker on the same answers
python benchmarks/combining.py live RAW      LENS, GaC and SAFE on SciQ, and Self-MoA and PEDAL on XQuAD

The logs give no prices. Costs are assumed: in proportion to parameters for GSM8K, and rough list prices for trivia.
"""

import gzip
import json
import sys
from pathlib import Path

import numpy as np

import deadreckon as dr
from deadreckon import combining as C
from deadreckon.models import Runner, language_model

COSTS = {
    "gsm8k-four-gpt-3": {"6b_finetuning": 1, "6b_verification": 5, "175b_finetuning": 29, "main": 145},
    "trivia-five-systems": {"fid": 1, "main": 2, "text-davinci-003": 20, "gpt-4": 45, "bing-chat": 45},
}
SEEDS = range(10)


def rows_in(path):
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def logs_of(folder, file):
    rows, grades = rows_in(folder / file), json.loads(gzip.decompress((folder / "other_correct.json.gz").read_bytes()))

    def own(row, name):
        answer = row["answer"] if name == "main" else row["other_answers"].get(name, "")
        right = row["correct"] if name == "main" else grades[row["id"]].get(name)
        return {"id": row["id"], "prompt": row["prompt"], "answer": answer, "correct": right}

    return {name: dr.answers.outputs(own(row, name) for row in rows) for name in COSTS[folder.name]}


def from_logs(root):
    for name, costs in COSTS.items():
        reference, prices = C.Logs.of(logs_of(root / name, "reference.jsonl.gz")).graded(0), np.array([*costs.values()])
        accuracy = reference.right.mean(axis=0)
        selector, router = C.Selector().fit_among(reference, reference.names), C.Router(costs=costs).fit_on(reference)
        cascades = {risk: [C.Cascade(costs=costs, max_risk=risk, rng=s) for s in SEEDS] for risk in (None, 0.1)}
        for cascade in (*cascades[None], *cascades[0.1]):
            cascade.fit_on(*cascade.halves(reference))
        for file in sorted((root / name / "targets").iterdir()):
            new = C.Logs.of(logs_of(root / name, f"targets/{file.name}")).graded(0)
            rows, best = np.arange(len(new)), accuracy.argmax()
            routed = router.choose(router.chances(new.prompts.tolist()), 10 * prices.max())
            print(f"\n{name} {file.name}: accuracy, and cost against the best model, {reference.names[best]}")
            for title, chosen, cost in (
                ("best", best, prices[best]),
                ("vote", C.majority(new, accuracy), prices.sum()),
                ("selector", selector.chances(new).argmax(axis=1), prices.sum()),
                ("perfect", new.right.argmax(axis=1), prices.sum()),
                ("router", routed, prices[routed].mean()),
            ):
                print(f"  {title:10} {new.right[rows, chosen].mean():.3f} {cost / prices[best]:.2f}")
            for risk, fitted in cascades.items():
                figures = []
                for cascade in fitted:
                    right, is_sure, cost = (part[cascade.step_] for part in cascade.outcome(cascade.stages_, new))
                    kept = is_sure | (risk is None)
                    floor = 1 - risk if risk else new.right[:, best].mean() - cascade.tolerance
                    own = right[kept].mean() if kept.any() else np.nan
                    figures.append((own, cost.mean() / prices[best], kept.mean(), own < floor))
                print(
                    f"  cascade, max_risk {risk}: accuracy, cost, accepted, promise missed",
                    np.nanmean(figures, 0).round(3),
                )


def blender(root):
    folder = root / "trivia-five-systems"
    ranker = C.PairRanker(steps=100, tokens=24).fit(logs_of(folder, "reference.jsonl.gz"))
    new = C.Logs.of(logs_of(folder, "targets/same.jsonl.gz")).graded(0).take(np.arange(120))
    chosen = [ranker.scores(prompt, texts).argmax() for prompt, texts in zip(new.prompts, new.texts, strict=True)]
    print("ranker", new.right[np.arange(len(new)), chosen].mean(), "single models", new.right.mean(axis=0))


def live(raw):
    rows = rows_in(raw / "questions/sciq.jsonl.gz")
    small, gpt2 = (
        language_model(name, at_once=32) for name in ("HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2")
    )
    t5 = language_model("google/flan-t5-small", at_once=64)
    rng, choices = np.random.default_rng(0), []
    for row in rows[:120]:
        options = rng.permutation([row["gold"][0], rows[rng.integers(200, len(rows))]["gold"][0]])
        prompt = f"{row['prompt']}\nA. {options[0]}\nB. {options[1]}\nAnswer with A or B:"
        choices.append({"id": row["id"], "prompt": prompt, "gold": "AB"[int(options[1] == row["gold"][0])]})
    logs = {model.name: C.lens_log(model, choices, "AB") for model in (small, gpt2)}
    fitting, new = ({name: log.take(part) for name, log in logs.items()} for part in (slice(60), slice(60, None)))
    chosen = C.Selector(agreement=False).fit(fitting).predict(new)
    print("LENS", np.mean([new[name].labels[at] for at, name in enumerate(chosen.values())]), end=" ")
    print("single models", [log.labels.mean() for log in new.values()], flush=True)

    asked = rows[:20]
    prompts = [f"Question: {row['prompt']}\nAnswer in one or two words:" for row in asked]
    ways = {
        "SmolLM2": lambda: Runner(small).texts(prompts, 8),
        "DistilGPT-2": lambda: Runner(gpt2).texts(prompts, 8),
        "GaC": lambda: C.gac([small, gpt2], prompts, max_tokens=8),
        "SAFE": lambda: C.safe([small, gpt2], prompts, max_tokens=8),
    }
    report(ways, asked)
    asked = rows_in(raw / "questions/xquad-en.jsonl.gz")
    asked = sorted(asked, key=lambda row: len(row["context"]))[:40]
    prompts = [f"{row['context']}\n\n{row['prompt']}" for row in asked]
    examples = [(row["prompt"], row["gold"][0]) for row in rows[-20:]]
    ways = {"Flan-T5": lambda: Runner(t5).texts(prompts, 8)}
    for title, by_vote in (("merged by the model", False), ("by vote", True)):
        ways[f"Self-MoA, {title}"] = lambda v=by_vote: C.self_moa(t5, prompts, by_vote=v, max_tokens=8)
        ways[f"PEDAL, {title}"] = lambda v=by_vote: C.pedal(t5, prompts, examples, shots=1, by_vote=v, max_tokens=8)
    report(ways, asked)


def report(ways, rows):
    for title, write in ways.items():
        right = [dr.answers.grade(text, row["gold"]) for text, row in zip(write(), rows, strict=True)]
        print(f"{title}: {sum(right)} of {len(right)}", flush=True)


if __name__ == "__main__":
    {"logs": from_logs, "blender": blender, "live": live}[sys.argv[1]](Path(sys.argv[2]))
