import json

import numpy as np
import pytest
from refusals import refused

import deadreckon as dr
from deadreckon.combining import Cascade, Logs, Router, Selector

COSTS = {"small": 1, "large": 10}


def matched(count, seed):
    """A small model whose judge is informative, and a large one that is right nine times in ten."""
    rng = np.random.default_rng(seed)
    judge = rng.random(count)
    right = np.column_stack([rng.random(count) < np.minimum(1.5 * judge, 0.97), rng.random(count) < 0.9])
    alike = np.ones((count, 2, 2))
    alike[:, 0, 1] = alike[:, 1, 0] = right.all(axis=1)
    keys = np.arange(count).astype(str).astype(object)
    texts = np.where(right, "yes", np.array(["no", "never"])).astype(object)
    return Logs(tuple(COSTS), keys, keys, keys, texts, right.astype(float), alike, ({"judge": judge}, {}))


def rows_of(logs, model):
    own = logs.signals[model]
    return [
        {"id": key, "prompt": f"q{key}", "answer": logs.texts[at, model], "correct": logs.right[at, model]}
        | {name: column[at] for name, column in own.items()}
        for at, key in enumerate(logs.keys)
    ]


def as_logs(logs):
    return {name: dr.answers.outputs(rows_of(logs, at)) for at, name in enumerate(logs.names)}


@pytest.mark.slow
@pytest.mark.parametrize("max_risk", [None, 0.08])
def test_the_promise_holds_and_saves_cost(max_risk):
    population, broken, costs = matched(20_000, 999), 0, []
    for seed in range(60):
        cascade = Cascade(costs=COSTS, max_risk=max_risk)
        cascade.fit_on(*cascade.halves(matched(1000, seed)))
        right, is_sure, cost = (part[cascade.step_] for part in cascade.outcome(cascade.stages_, population))
        costs.append(cost.mean())
        if max_risk is None:
            broken += right.mean() < population.right[:, 1].mean() - 0.02
        else:
            broken += (is_sure & ~right).sum() > max_risk * is_sure.sum()
    assert broken <= 9
    assert np.median(costs) < 9


def test_a_useless_cheap_model_is_left_out():
    logs = matched(600, 0)
    logs.signals[0]["judge"][:] = 0.5
    cascade = Cascade(costs=COSTS)
    assert cascade.fit_on(*cascade.halves(logs)).models_ == ("large",)


def test_apply_asks_for_what_it_needs_and_agrees_with_the_fit(tmp_path):
    Cascade(costs=COSTS).fit(as_logs(matched(800, 0))).save(tmp_path / "c.guard")
    cascade, new = Cascade.load(tmp_path / "c.guard"), matched(200, 1)
    first = cascade.apply({"small": as_logs(new)["small"]})
    waiting = np.array([choice.ask_next == "large" for choice in first])
    assert 0 < waiting.sum() == sum(not choice.accepted for choice in first) < 200
    final = cascade.apply({"small": as_logs(new)["small"], "large": as_logs(new.take(waiting))["large"]})
    outcome = cascade.outcome(cascade.stages_, new)
    assert [choice.answer == "yes" for choice in final] == outcome.right[cascade.step_].tolist()
    assert [choice.cost for choice in final] == outcome.cost[cascade.step_].tolist()


@pytest.mark.slow
def test_the_commands(tmp_path, cli):
    logs = matched(600, 0)
    for at, name in enumerate(COSTS):
        rows = rows_of(logs, at)[:: -1 if at else 1]
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    files = [tmp_path / f"{name}.jsonl" for name in COSTS]
    run = cli("combine", "fit", *files, "--cost", "small=1", "--cost", "large=10", "--out", tmp_path / "out", "--json")
    record = json.loads(run.out)
    assert (record["order"], record["cascade"]["cost"] < 10) == (["small", "large"], True)
    applied = cli("combine", "apply", tmp_path / "out/cascade.guard", *files, "--out", tmp_path / "c.csv", "--json")
    assert json.loads(applied.out)["accepted"] == 600
    assert cli("combine", "fit", *files, "--cost", "small=1").code == 2
    assert cli("combine", "fit", *files, "--max-risk", "0.0001").code == 0


def test_perfect_signals_reach_the_share_that_any_model_gets_right():
    right = np.random.default_rng(0).random((200, 3)) < 0.4
    rows = [[{"id": at, "answer": "x", "correct": x, "judge": float(x)} for at, x in enumerate(own)] for own in right.T]
    logs = dict(zip("abc", map(dr.answers.outputs, rows), strict=True))
    chosen = Selector(agreement=False).fit(logs).predict(logs)
    assert [right[int(key), "abc".index(name)] for key, name in chosen.items()] == right.any(axis=1).tolist()


def test_the_router_sends_hard_prompts_to_the_large_model():
    prompts = [f"{('easy', 'hard')[at % 2]} question {at}" for at in range(200)]
    logs = {
        name: dr.answers.outputs(
            {"prompt": p, "answer": "x", "correct": name == "large" or "easy" in p} for p in prompts
        )
        for name in COSTS
    }
    router = Router(costs=COSTS).fit(logs)
    assert router.predict(["easy question", "hard question"], worth=30) == ["small", "large"]


def test_logs_of_other_questions_are_refused():
    one, other = (dr.answers.outputs({"id": at, "prompt": f"{p}{at}", "answer": "x"} for at in range(9)) for p in "ab")
    with refused("mismatch"):
        Cascade().fit({"one": one, "other": other})
