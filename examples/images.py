# %% [markdown]
# # An image classifier
#
# A network has to read handwritten digits. The new pictures come from a scanner that inverts them. How much accuracy is
# lost, and can 30 labels win it back? This tutorial needs `pip install ".[torch]"`, and downloads ResNet-18.
#
# ## Two folders of pictures
#
# In `labelled/`, each subfolder is a class. `new/` has no labels. With your own pictures, start at the next step.

# %%
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

import deadreckon as dr

digits = load_digits(n_class=3)
truth = {}
for number in range(200):
    pixels = (15 * digits.images[number]).astype("uint8")
    label = str(digits.target[number])
    path = Path("labelled", label, f"{number}.png")
    if number >= 110:
        pixels = 240 - pixels
        path = Path("new", f"{number}.png")
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    truth[path.name] = label

# %% [markdown]
# ## Run the model
#
# These folders are not ImageNet's classes. So the first call fits a linear *head* on half of the labelled pictures, and
# keeps the other half as the *reference*. The second call uses that head on the new pictures, the *target*.

# %%
reference = dr.collect("timm/resnet18.a1_in1k", "labelled", head="digits.head")
target = dr.collect("timm/resnet18.a1_in1k", "new", head="digits.head")

# %% [markdown]
# ## Audit the new pictures

# %%
report = dr.audit(reference, target)
report.save("report")
print(report)

labels = np.array([truth[Path(path).name] for path in target.paths])
print(f"The true accuracy: {np.mean(np.array(target.classes)[target.predictions] == labels):.2f}")

# %% [markdown]
# ![The audit's page for the inverted digits](../docs/pictures/images.png)
#
# ## Label 30 pictures, and adapt
#
# `adapt` tries its methods on the labels, and changes the model's outputs only if that gains accuracy.

# %%
plan = report.plan_labels(budget=30)
sample = plan.complete(labels[plan.rows])
adapted = dr.adapt(reference, target, sample=sample)
adapted.adapter.save("digits.adapter")
print(adapted)

# %% [markdown]
# The same steps on the command line:
#
# ```sh
# deadreckon collect timm/resnet18.a1_in1k labelled/ --head digits.head --out reference.npz
# deadreckon collect timm/resnet18.a1_in1k new/ --head digits.head --out target.npz
# deadreckon audit reference.npz target.npz --out report/ --show-rows
# deadreckon label reference.npz target.npz --budget 30 --out sheet.csv   # then fill it in
# deadreckon adapt reference.npz target.npz --labels sheet.csv --out adapted.npz
# ```
#
# Next, [ship the head and the adapter in one guard](../docs/production.md#ship-the-fix), or
# [find what the model wrongly relies on](../docs/explain-tutorial.md).
