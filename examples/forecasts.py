# %% [markdown]
# # A forecast
#
# A model forecasts tomorrow's sales in three growing shops. Its errors grow with the sales, and later the market turns
# volatile. Is growth a cause for alarm, and how can the intervals keep up? This tutorial needs pandas.
#
# ## A log of forecasts
#
# The sales are invented. With your own log, start at the next step.

# %%
import numpy as np
import pandas as pd

import deadreckon as dr

rng = np.random.default_rng(0)
days = np.arange(600)
shops = []
for shop, size in (("kiosk", 10), ("shop", 100), ("market", 1000)):
    expected = size * np.exp(days / 400) * (1 + 0.2 * np.sin(days / 7))
    sales = expected * rng.normal(1, np.where(days < 400, 0.05, 0.1))
    dates = pd.date_range("2023-01-01", periods=len(days))
    shops.append(pd.DataFrame({"date": dates, "shop": shop, "forecast": expected, "sales": sales}))
log = pd.concat(shops).sort_values("date", ignore_index=True)

# %% [markdown]
# ## Audit the calm months
#
# The first 150 days are the *reference*. `unit` names the series.

# %%
columns = {"prediction": "forecast", "label": "sales", "time": "date", "unit": "shop"}
reference = dr.read(log[:450], **columns)
calm = dr.read(log[450:1200], **columns)

report = dr.audit(reference, calm)
report.save("report")
print(report)

# %% [markdown]
# The absolute error has grown and the relative error has not moved, so this growth is no alarm.
#
# ![The audit's page for the forecasts](../docs/pictures/forecasts.png)
#
# ## Intervals that learn
#
# `Online` sets each day's interval from the outcomes of earlier days only. A fixed guard cannot follow the volatile
# months.

# %%
later = dr.read(log[450:], **columns)
fixed = dr.Guard.fit(reference, coverage=0.9).apply(later)
online = dr.conformal.Online(coverage=0.9).fit(reference).run(later)

coverage = {}
for name, intervals in (("fixed", fixed), ("online", online)):
    coverage[name] = np.mean((intervals.low <= later.labels) & (later.labels <= intervals.high))
    print(f"The {name} 90% intervals cover {coverage[name]:.0%}")

# %% [markdown]
# Next, [handle horizons and late outcomes, and run it as a guard](../docs/forecasts.md).
