# %% [markdown]
# # A segmentation model
#
# A model marks stains in pictures. Under a new lamp the stains are fainter, and nobody has drawn masks for those
# pictures. How good are the model's masks now? This tutorial downloads nothing.
#
# ## A model and its pictures
#
# Both are invented, so that the truth is known. With your own probabilities and masks, start at the next step.

# %%
import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import expit

import deadreckon as dr

rng = np.random.default_rng(0)
y, x = np.mgrid[:48, :48]


def pictures(count, contrast):
    masks = np.hypot(y - 24, x - 24) < rng.uniform(6, 16, (count, 1, 1))
    return contrast * masks + rng.normal(0, 1.2, masks.shape), masks


def model(images):
    return expit(8 * (gaussian_filter(images, (0, 1.2, 1.2)) - 0.7))


held_out, held_out_masks = pictures(150, contrast=1.2)
new, new_masks = pictures(100, contrast=0.9)

# %% [markdown]
# ## Audit the new pictures
#
# The *reference* has masks, and the *target* has none. The headline is the mean Dice score.

# %%
reference = dr.Outputs(probs=model(held_out), labels=held_out_masks, task="masks")
target = dr.Outputs(probs=model(new), task="masks")

report = dr.audit(reference, target)
report.save("report")
print(report)

# %% [markdown]
# ![The audit's page for the masks](../docs/pictures/masks.png)
#
# ## Check the estimate with 20 masks

# %%
plan = report.plan_labels(budget=20)
sample = plan.complete(new_masks[plan.rows])
true_dice = dr.metrics.measure(dr.Outputs(probs=model(new), labels=new_masks, task="masks"))["dice"].value
print(f"Without masks {report.headline}, with 20 masks {sample.headline}, and in truth {true_dice:.3f}")

# %% [markdown]
# ## Miss few stained pixels
#
# A *guard* enlarges each mask, so that it aims to hold 90% of the true pixels.

# %%
sets = dr.Guard.fit(reference, target, coverage=0.9, sample=sample).apply(target).sets
print(f"The larger masks hold {sets[new_masks].mean():.0%} of the stains, and cover {sets.mean():.0%} of a picture")

# %% [markdown]
# Next, [read masks from folders, or judge a token classifier](../docs/masks.md).
