# %% [markdown]
# # Several labels a row
#
# A model tags documents with any number of topics. The new documents are much shorter. How good are the tags now, and
# which further tags should an editor check? This tutorial downloads nothing.
#
# ## Train a model
#
# The documents are invented word counts, so that the truth is known. With your own model, start at the next step.

# %%
import numpy as np
from sklearn.datasets import make_multilabel_classification
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

import deadreckon as dr

topics = ["sport", "money", "health", "travel"]
counts, tags = make_multilabel_classification(4_000, n_features=40, n_classes=4, length=120, random_state=0)
counts[3_000:] = np.random.default_rng(0).binomial(counts[3_000:].astype(int), 0.25)
shares = counts / counts.sum(axis=1, keepdims=True)
model = OneVsRestClassifier(LogisticRegression(C=1_000)).fit(shares[:2_000], tags[:2_000])

# %% [markdown]
# ## Audit the new documents
#
# The *reference* is labelled data that the model was not trained on. The *target* is the new data.

# %%
held_out, new = shares[2_000:3_000], shares[3_000:]
true_tags = tags[3_000:]
reference = dr.Outputs(
    probs=model.predict_proba(held_out), labels=tags[2_000:3_000], features=held_out, classes=topics, task="multilabel"
)
target = dr.Outputs(probs=model.predict_proba(new), features=new, classes=topics, task="multilabel")

report = dr.audit(reference, target)
report.save("report")
print(report)

# %% [markdown]
# ![The audit's page for the tags](../docs/pictures/multilabel.png)
#
# ## Check the estimate with 100 labels
#
# Short documents make this model overconfident, so the estimate is too high, and only the low end of its wide range is
# right. A small sample shows that.

# %%
plan = report.plan_labels(budget=100)
sample = plan.complete(true_tags[plan.rows])
true_f1 = dr.metrics.measure(target.replace(labels=true_tags))["micro_f1"].value
print(f"Without labels {report.headline}, with 100 labels {sample.headline}, and in truth {true_f1:.3f}")

# %% [markdown]
# ## Miss few true tags
#
# A *guard* gives each document a set of tags that aims to hold 90% of the true ones.

# %%
sets = dr.Guard.fit(reference, target, coverage=0.9, sample=sample).apply(target).sets
print(f"The sets hold {sets[true_tags == 1].mean():.0%} of the true tags, with {sets.sum(axis=1).mean():.1f} tags each")

# %% [markdown]
# Next, [give each label its own threshold](../docs/multilabel.md#metrics-and-thresholds).
