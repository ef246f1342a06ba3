# %% [markdown]
# # A regression model
#
# A model predicts how long a delivery takes. The firm now delivers to places further away, and the true times are not
# in yet. How large is the error now, and what interval can a customer be promised? This tutorial needs pandas.
#
# ## Train a model
#
# The deliveries are invented, so that the truth is known. With your own model, start at the next step.

# %%
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

import deadreckon as dr

rng = np.random.default_rng(0)


def deliveries(rows, further_km=0):
    distance = rng.gamma(4, 1.5, rows) + further_km
    stops = rng.integers(1, 6, rows)
    minutes = 10 + 2 * distance + 4 * stops + rng.normal(0, 1 + 0.5 * distance)
    return pd.DataFrame({"distance_km": distance, "stops": stops}), minutes


model = HistGradientBoostingRegressor(max_iter=60).fit(*deliveries(4_000))
held_out, held_out_minutes = deliveries(2_000)
new, new_minutes = deliveries(2_000, further_km=3)

# %% [markdown]
# ## Audit the new deliveries
#
# `collect` runs the model. Its labelled outputs are the *reference*, and the new ones the *target*.

# %%
reference = dr.collect(model, held_out, labels=held_out_minutes)
target = dr.collect(model, new)

report = dr.audit(reference, target)
report.save("report")
print(report)
print(f"The true MAE: {np.abs(model.predict(new) - new_minutes).mean():.2f}")

# %% [markdown]
# ![The audit's page, with the estimated MAE](../docs/pictures/regression.png)
#
# ## Promise an interval
#
# A *guard* gives each prediction an interval. One that is fitted with the target allows for the shift.

# %%
for name, guard in (("reference alone", dr.Guard.fit(reference)), ("target", dr.Guard.fit(reference, target))):
    decisions = guard.apply(target)
    covered = (decisions.low <= new_minutes) & (new_minutes <= decisions.high)
    print(f"Fitted with the {name}, 90% intervals cover {covered.mean():.0%}")

# %% [markdown]
# Next, [settle the estimate with a few labels](../docs/labels.md), or [choose another metric](../docs/objective.md).
