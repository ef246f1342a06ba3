# %% [markdown]
# # Anomalies, without a model
#
# A plant has sensor readings from a time when all was well, and no example of a fault. Which of today's readings are
# faults, and which sensor shows it? This tutorial downloads nothing.
#
# ## Readings
#
# They are invented. In 40 of the new ones, the pressure is too high for the heat, though each is in its usual range.

# %%
import numpy as np

import deadreckon as dr

rng = np.random.default_rng(0)


def readings(count, faults=0):
    is_fault = np.arange(count) < faults
    heat = rng.normal(60, 5, count)
    pressure = 2 * heat + rng.normal(size=count) + 12 * is_fault
    flow = rng.normal(10, 1, count)
    return dr.Outputs(features={"heat": heat, "pressure": pressure, "flow": flow}), is_fault


normal, _ = readings(2_000)
today, is_fault = readings(500, faults=40)

# %% [markdown]
# ## Audit today's readings

# %%
report = dr.audit(normal, today)
report.save("report")
print(report)

# %% [markdown]
# ![The audit's page, with the share of anomalies](../docs/pictures/anomalies.png)
#
# ## Flag the faults
#
# With `false_discoveries=0.1`, on average at most a tenth of the flagged rows are normal.

# %%
flags = dr.novelty.Detector().fit(normal).flag(today, false_discoveries=0.1)
print(f"{flags.flagged.sum()} rows are flagged, and {flags.flagged[is_fault].sum()} of them are faults")
print("The columns behind the first:", flags.causes[0])

# %% [markdown]
# Next, [screen rows one at a time with a guard, or find defects in images](../docs/anomalies.md).
