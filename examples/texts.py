# %% [markdown]
# # A text classifier
#
# A sentiment model was checked on film reviews, and is about to read hastily typed restaurant reviews. What will hurt
# it, and would monitoring notice? This tutorial needs `pip install ".[torch]"`, and downloads DistilBERT.
#
# ## Two tables of sentences
#
# A table needs a `text` column, and the reference also a `label`. With your own tables, start at the next step.

# %%
import csv
from itertools import product
from pathlib import Path

import deadreckon as dr

opinions = {
    "positive": ["superb", "a delight", "charming", "excellent", "wonderful", "perfect"],
    "negative": ["dull", "a mess", "terrible", "awful", "boring", "disappointing"],
}
subjects = {
    "films.csv": ["plot", "cast", "music", "ending", "script", "pace", "acting", "opening", "dialogue", "editing"],
    "meals.csv": ["soup", "bread", "service", "dessert", "coffee"],
}
for name, things in subjects.items():
    with Path(name).open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["text", "label"])
        for thing, label in product(things, opinions):
            table.writerows([f"The {thing} was {word}.", label] for word in opinions[label])

# %% [markdown]
# ## Before release: stress the model
#
# `stress` changes your labelled rows by degrees, and measures what each change costs.

# %%
model = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
stressed = dr.stress(model, "films.csv", perturbations=["typos", "case"], strengths=[2, 5])
stressed.save("report")
print(stressed)

# %% [markdown]
# ![The stress test's page: typos cost accuracy, and capitals do not](../docs/pictures/texts.png)
#
# ## After release: audit the new texts
#
# `collect` runs the model. The labelled outputs are the *reference*, and the new ones the *target*.

# %%
reference = dr.collect(model, "films.csv")
target = dr.collect(model, "meals.csv").replace(labels=None)
print(dr.audit(reference, target))

# %% [markdown]
# The topic has changed, so the range is wide. Next, [settle it with a few labels](../docs/labels.md), or
# [guard each prediction](../docs/guard.md).
