"""The answers task on real logs: a folder a model, each with a graded reference and graded targets.

python benchmarks/answers.py design LOGS   the tuned numbers and the added signals, with each model left out in turn
python benchmarks/answers.py peers LOGS    UQLM's scorers beside ours, on the same answers (pip install uqlm)
python benchmarks/answers.py models LOGS   entailment, APRICOT, P(True) and Inv-Entropy, with small hub models
python benchmarks/answers.py factuality LOGS
python benchmarks/answers.py memory [ROWS]
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scale import MEASURED

import deadreckon as dr
from deadreckon.estimation import AnswerConfidence, _answer_confidence, _answers, signals_in

ADDED = ("sample_wording", "model_wording", "unsupported_words", "unsupported_numbers")
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def cases(root: Path) -> Iterator[tuple[str, dr.Outputs, dict[str, dr.Outputs]]]:
    for path in sorted(root.glob("*/case.json")):
        about = json.loads(path.read_text())
        targets = {name: read(path.parent / target["file"]) for name, target in about["targets"].items()}
        yield path.parent.name, read(path.parent / about["reference"]["file"]), targets


def read(path: Path) -> dr.Outputs:
    return dr.read(path, task="answers", ignore="gold")


def area(rows: dr.Outputs, scores: object) -> float:
    return dr.metrics.auroc(rows.labels == 1, np.nan_to_num(np.asarray(scores, float)))


def left_out(name: str, table: dict[object, list[np.ndarray]], cost: object) -> None:
    """Choose a setting on the other models' targets, and score it on those of the model that is left out."""
    models = len(next(iter(table.values())))
    chosen = []
    for model in range(models):
        others = {setting: np.vstack(rows[:model] + rows[model + 1 :]).mean(axis=0) for setting, rows in table.items()}
        chosen.append(min(others, key=lambda setting, others=others: cost(others[setting])))
    for setting, rows in table.items():
        print(f"  {setting}: {np.vstack(rows).mean(axis=0).round(4)}, chosen {chosen.count(setting)} times")
    print(f"{name}, left out:", np.vstack([table[s][model] for model, s in enumerate(chosen)]).mean(axis=0).round(4))


def design(root: Path) -> None:
    loaded, table = list(cases(root)), {}
    for penalty, added in product((0.5, 2.0, 8.0), (False, True)):
        for _, reference, targets in loaded:
            names = [name for name in signals_in(reference) if added or name not in ADDED]
            with patch.object(_answer_confidence, "PENALTY", penalty):
                model = AnswerConfidence(signals=names).fit(reference)
            rows = [
                (area(t, model.log_odds(t)), abs(model.predict(t).mean() - t.labels.mean())) for t in targets.values()
            ]
            table.setdefault((penalty, added), []).append(np.array(rows))
    left_out("AUROC and error by (penalty, added signals)", table, lambda mean: mean[1] - mean[0])
    table = {}
    for _, reference, targets in loaded:
        reports = [dr.audit(reference, target.replace(labels=None)) for target in targets.values()]
        for drift in (0.0, 0.25, 0.5, 0.75, 1.0):
            with patch.object(_answers, "DRIFT", drift):
                found = [r._assessor.estimator.estimate(r.shift, details=False).headline for r in reports]
            truths = [target.labels.mean() for target in targets.values()]
            rows = [(i.low <= truth <= i.high, i.high - i.low) for i, truth in zip(found, truths, strict=True)]
            table.setdefault(drift, []).append(np.array(rows))
    left_out("Share held and width by drift", table, lambda mean: (mean[0] < 0.88, mean[1]))


def peers(root: Path) -> None:
    from uqlm.black_box import CosineScorer, MatchScorer
    from uqlm.white_box import SingleLogprobsScorer

    cosine, found = CosineScorer(), {}
    for name, reference, targets in cases(root):
        model = AnswerConfidence().fit(reference)
        for target_name, target in targets.items():
            target = target.take(slice(300))
            records = list(dr.answers.records_of(target))
            rivals = [r.get("samples") or list(r.get("other_answers", {}).values()) for r in records]
            scores = {}
            if all("token_logprobs" in record for record in records):
                tokens = [[{"token": "", "logprob": value} for value in r["token_logprobs"]] for r in records]
                scores |= SingleLogprobsScorer().evaluate(tokens)
            if all(rivals):
                said = [record["answer"] for record in records]
                scores["exact_match"] = MatchScorer().evaluate(said, rivals)
                if np.median([len(text) for text in said]) < 150:  # Embedding worked solutions takes too long.
                    scores["cosine"] = cosines(cosine, said, rivals)
            ours = area(target, model.log_odds(target))
            areas = {scorer: area(target, values) for scorer, values in scores.items()}
            if areas:
                print(f"{name}/{target_name}: ours {ours:.3f}", {k: round(v, 3) for k, v in areas.items()}, flush=True)
                for scorer, value in (areas | {"the best for each target, in hindsight": max(areas.values())}).items():
                    found.setdefault(scorer, []).append((value, ours))
    for scorer, pairs in found.items():
        print(f"{scorer}: {len(pairs)} targets; UQLM and ours", np.mean(pairs, axis=0).round(3))


def cosines(scorer: object, said: list[str], rivals: list[list[str]]) -> list[float]:
    """UQLM's own scorer, with each text embedded once."""
    texts = sorted({text[: scorer.max_length] for group in (said, *rivals) for text in group})
    known = dict(zip(texts, scorer.model.encode(texts), strict=True))
    with patch.object(scorer.model, "encode", lambda batch: [known[text] for text in batch]):
        return scorer.evaluate(said, rivals)


def models(root: Path) -> None:
    from sentence_transformers import SentenceTransformer

    from deadreckon.models import Request, Runner, language_model
    from deadreckon.models._ask import SELF_CHECK

    trivia = root / "trivia-five-systems"
    reference, target = read(trivia / "reference.jsonl.gz"), read(trivia / "targets/same.jsonl.gz")
    apricot = dr.models.Apricot(MINILM, embedder=MINILM, epochs=1).fit(reference)
    print(f"APRICOT on TriviaQA: {area(target, apricot.predict(target)):.3f}", flush=True)

    entailment = dr.models.Entailment()
    rows = read(root / "squad-flan-t5-small/targets/same.jsonl.gz").take(slice(100))
    records = list(dr.answers.records_of(rows))
    entropies = {
        name: [-dr.answers.semantic_entropy(r["samples"], r["prompt"], same=same) for r in records]
        for name, same in (("words", None), ("entailment", entailment.same))
    }
    print("Semantic entropy on SQuAD:", {name: round(area(rows, x), 3) for name, x in entropies.items()}, flush=True)

    runner, encoder = Runner(language_model("google/flan-t5-small")), SentenceTransformer(MINILM)
    rows = read(root / "squad-flan-t5-small/targets/spanish.jsonl.gz").take(slice(40))
    records, rng = list(dr.answers.records_of(rows)), np.random.default_rng(0)

    def replies(texts: list[str], tokens: int) -> list:
        chats = [[{"role": "user", "content": text}] for text in texts]
        return [reply[0] for reply in runner.run([Request(chat, tokens, logprobs=True) for chat in chats])]

    checks = [SELF_CHECK.format(question=f"{r['context']}\n\n{r['prompt']}", answer=r["answer"]) for r in records]
    true = [dr.answers.p_true(reply.alternatives[0]) or 0 for reply in replies(checks, 1)]
    inverse = []
    for record in records:
        words = record["prompt"].split()
        versions = [record["prompt"], *(" ".join(np.delete(words, rng.integers(len(words)))) for _ in range(3))]
        said = replies([f"Read this and answer the question\n\n{record['context']}\n\n{v}" for v in versions], 12)
        inverse.append(-dr.answers.inverse_entropy(encoder.encode(versions), encoder.encode([s.text for s in said])))
    tokens = area(rows, [sum(record["token_logprobs"]) for record in records])
    print(f"Spanish SQuAD: P(True) {area(rows, true):.3f}, Inv-Entropy {area(rows, inverse):.3f}, tokens {tokens:.3f}")

    rows = read(root / "halueval-gpt-4o-judge/targets/same.jsonl.gz").take(slice(100))
    records = list(dr.answers.records_of(rows))
    entailed = [min(entailment.sentence_support(r["answer"], r["context"]), default=0) for r in records]
    lexical = [min(dr.answers.sentence_support(r["answer"], r["context"]), default=0) for r in records]
    print(f"Support on HaluEval: entailment {area(rows, entailed):.3f}, words {area(rows, lexical):.3f}")


def factuality(root: Path) -> None:
    """These logs grade whole answers, so a wrong answer counts as cleaned only when nothing of it is kept."""
    for name, reference, targets in cases(root):
        if "support_words" in reference.feature_names:
            model = dr.conformal.Factuality().fit(reference)
            for target_name, target in targets.items():
                kept = np.array([len(text) for text in model.predict(target)])
                whole = sum(len(record["answer"]) for record in dr.answers.records_of(target))
                true = np.mean((target.labels == 1) | (kept == 0))
                print(f"{name}/{target_name}: at least {true:.2f} all true, {kept.sum() / whole:.2f} of the text kept")


def memory(rows: int) -> None:
    """Against the floor of an audit of 2,000 answers, which is mostly the libraries."""
    rng = np.random.default_rng(0)
    vocabulary = np.array(["".join(word) for word in rng.choice(list("abcdefghijklmnop"), (5_000, 6))])
    with tempfile.TemporaryDirectory() as folder:
        for name, count in (("reference", 2_000), ("small", 2_000), ("large", rows)):
            with Path(folder, f"{name}.jsonl").open("w") as file:
                for at in range(count):
                    words, skill = vocabulary[rng.integers(5_000, size=40)].tolist(), rng.random()
                    row = {"id": f"{name}{at}", "prompt": " ".join(words[:30]), "answer": " ".join(words[30:])}
                    row |= {"tokens": words[30:], "token_logprobs": (-rng.random(10) * (1 - skill)).round(4).tolist()}
                    print(
                        json.dumps(row | ({"correct": rng.random() < skill} if name == "reference" else {})), file=file
                    )
        for name in ("small", "large"):
            files = [f"{folder}/reference.jsonl", f"{folder}/{name}.jsonl", "--out", f"{folder}/report"]
            run = subprocess.run([sys.executable, "-c", MEASURED, "audit", *files], capture_output=True, text=True)
            assert run.returncode == 0, run.stderr
            seconds, kilobytes = map(float, run.stdout.split()[-2:])
            size = Path(files[1]).stat().st_size / 2**20
            print(f"{name} ({size:,.0f} MB): {seconds:.0f} s, {kilobytes / 1024:,.0f} MB at the peak")


if __name__ == "__main__":
    if sys.argv[1] == "memory":
        memory(int(sys.argv[2]) if len(sys.argv) > 2 else 1_000_000)
    else:
        {"design": design, "peers": peers, "models": models, "factuality": factuality}[sys.argv[1]](Path(sys.argv[2]))
