# %% [markdown]
# # A language model
#
# A model answers questions about short notes. The new notes are longer, and nobody has graded the answers. What share
# is right, and which should be held back? This tutorial needs `pip install ".[torch]"`, and downloads Flan-T5 small.
#
# ## Two files of questions
#
# Each line has a `prompt` and perhaps a `context`. A `gold` answer lets a line be graded. If you already have a
# [log of answers](../docs/answers.md#the-log), read it with `dr.read`, and start at the audit.

# %%
import json
from pathlib import Path

import numpy as np

import deadreckon as dr

rng = np.random.default_rng(0)
things = ["key", "map", "coin", "ring", "book", "lamp", "rope", "pen"]
colours = ["red", "blue", "green", "black", "white", "yellow", "brown", "pink"]


def question(facts):
    pairs = list(zip(rng.choice(things, facts, replace=False), rng.choice(colours, facts, replace=False), strict=True))
    thing, colour = pairs[rng.integers(facts)]
    context = " ".join(f"The {box} box holds the {item}." for item, box in pairs)
    return {"context": context, "prompt": f"What colour is the box with the {thing}?", "gold": [str(colour)]}


for name, count, facts in (("graded", 200, (2, 6)), ("new", 100, (5, 9))):
    lines = [json.dumps(question(rng.integers(*facts))) for _ in range(count)]
    Path(f"{name}.jsonl").write_text("\n".join(lines))

# %% [markdown]
# ## Ask the model
#
# `ask` logs each answer with its tokens' probabilities. For a hosted model, add `url=`. The graded log is the
# *reference*. The new log is the *target*, and its grades are hidden here until the end.

# %%
reference = dr.ask("google/flan-t5-small", "graded.jsonl", out="graded-log.jsonl", max_tokens=3, at_once=50)
new = dr.ask("google/flan-t5-small", "new.jsonl", out="new-log.jsonl", max_tokens=3, at_once=50)
target = new.replace(labels=None)

# %% [markdown]
# ## Audit the new answers

# %%
report = dr.audit(reference, target)
report.save("report")
print(report)
print(f"The true share right: {new.labels.mean():.2f}")

# %% [markdown]
# ![The audit's page for the new answers](../docs/pictures/language_model.png)
#
# ## Answer or abstain
#
# A *guard* accepts an answer only where it can keep the share of wrong ones under a bound.

# %%
guard = dr.Guard.fit(reference, target, max_risk=0.2)
guard.save("reader.guard")
print(guard.apply(new))

# %% [markdown]
# Next, see [the same job on real questions](../docs/answers-tutorial.md) from the command line, or
# [probe the model](../docs/probe.md) for leaks.
