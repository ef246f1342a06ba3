"""Online intervals and label-free errors on forecast logs.

python benchmarks/forecasts.py LOGS

LOGS has a folder a model, with log.parquet (time, prediction, label and maybe entity) and case.json (reference_end).
Further series come with statsmodels. They played no part in the design of the intervals.
"""

import json
import sys
import warnings
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from mapie.regression import TimeSeriesRegressor
from sklearn.linear_model import LinearRegression
from statsmodels import datasets

import deadreckon as dr

Ends = tuple[np.ndarray, np.ndarray]


def logs(root: Path) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    for path in sorted(root.glob("*/case.json")):
        log = pd.read_parquet(path.with_name("log.parquet")).sort_values("time", kind="stable")
        log = log.assign(entity=log.get("entity", "all"))
        late = log["time"] >= json.loads(path.read_text())["reference_end"]
        yield path.parent.name, log[~late], log[late]
    co2, macro = datasets.co2.load_pandas().data, datasets.macrodata.load_pandas().data
    sea = datasets.elnino.load_pandas().data.drop(columns="YEAR").to_numpy().ravel()
    tables = {
        "co2": (co2.interpolate(), 52),
        "us-macro": (
            macro[["realgdp", "realcons", "realinv", "realgovt", "realdpi", "cpi", "m1", "unemp"]].set_index(
                pd.date_range("1959", periods=len(macro), freq="QS")
            ),
            4,
        ),
        "el-nino": (pd.DataFrame({"sea": sea}, pd.date_range("1950", periods=len(sea), freq="MS")), 12),
    }
    for name, (table, season) in tables.items():
        # The last value, plus the same step's change a season ago.
        sides = {"label": table, "prediction": table.shift(1) + table.diff().shift(season)}
        log = (
            pd.concat({k: v.stack() for k, v in sides.items()}, axis=1)
            .dropna()
            .rename_axis(["time", "entity"])
            .reset_index()
        )
        yield name, log[log["time"] < log["time"].quantile(0.25)], log[log["time"] >= log["time"].quantile(0.25)]


def recent_errors(reference: pd.DataFrame, stream: pd.DataFrame) -> Ends:
    """The 90% quantile of each series' last 50 errors."""
    errors = {name: deque((own.label - own.prediction).abs(), 50) for name, own in reference.groupby("entity")}
    halves = []
    for row in stream.itertuples():
        halves.append(np.quantile(errors[row.entity], 0.9, method="higher"))
        errors[row.entity].append(abs(row.label - row.prediction))
    return stream.prediction.to_numpy() - halves, stream.prediction.to_numpy() + halves


def mapie_aci(reference: pd.DataFrame, stream: pd.DataFrame) -> Ends:
    """For each series, with endless ends cut. It is slow, so a long series updates it every sixth step."""
    identity, ends = LinearRegression().fit([[0], [1]], [0, 1]), np.empty((len(stream), 2))
    for name, rows in stream.groupby("entity").indices.items():
        known = reference[reference.entity == name]
        model = TimeSeriesRegressor(identity, method="aci", cv="prefit").fit(
            known[["prediction"]].to_numpy(), known.label.to_numpy()
        )
        x, y = stream[["prediction"]].to_numpy(float), stream.label.to_numpy(float)
        widest = 2 * (known.label - known.prediction).abs().max()
        for part in np.array_split(rows, len(rows) // 6 if len(rows) > 5000 else len(rows)):
            found = model.predict(x[part], confidence_level=0.9, allow_infinite_bounds=True)[1][..., 0]
            ends[part] = np.where(np.isfinite(found), found, x[part] + [-widest, widest])
            model.adapt_conformal_inference(x[part], y[part], gamma=0.01, confidence_level=0.9)
    return ends[:, 0], ends[:, 1]


def winkler(labels: np.ndarray, low: np.ndarray, high: np.ndarray) -> float:
    return float(np.mean(high - low + 20 * (np.maximum(0, low - labels) + np.maximum(0, labels - high))))


def compare(name: str, known: pd.DataFrame, later: pd.DataFrame) -> None:
    reference, stream = (dr.read(side, unit="entity") for side in (known, later))
    errors = np.abs(reference.labels - reference.predictions)
    half = np.quantile(errors, 0.9)
    found = {
        "fixed": (stream.predictions - half, stream.predictions + half),
        "recent errors": recent_errors(known, later),
    }
    found["MAPIE ACI"] = mapie_aci(known, later)
    settings = {method: {"method": method} for method in ("aci", "quantile", "pid")} | {
        "pid, 24 ahead": {"horizon": 24}
    }
    for method, options in settings.items():
        ends = dr.conformal.Online(**options).fit(reference).run(stream)
        found[method] = ends.low, ends.high
    for method, (low, high) in found.items():
        held, finite = (low <= stream.labels) & (stream.labels <= high), np.isfinite(high)
        score = winkler(stream.labels[finite], low[finite], high[finite]) / winkler(stream.labels, *found["fixed"])
        worst = min(part.mean() for part in np.array_split(held, 20))
        print(f"{name:22} {method:14} score {score:.3f} coverage {held.mean():.3f}", end=" ")
        print(f"worst twentieth {worst:.3f} endless {1 - finite.mean():.3f}")
    windows = [stream.take(part) for part in np.array_split(np.arange(len(stream)), 10)]
    truths = np.array([np.abs(window.labels - window.predictions).mean() for window in windows])
    reports = [dr.audit(reference, window.replace(labels=None)) for window in windows]
    values, low, high = np.array([(r.headline.value, r.headline.low, r.headline.high) for r in reports]).T
    ratio = np.abs(values - truths).mean() / np.abs(errors.mean() - truths).mean()
    print(
        f"{name:22} MAE: error over no change {ratio:.2f}",
        f"held {np.mean((low <= truths) & (truths <= high)):.1f} span {np.median(high / low):.2f}",
        f"truth over reference {np.round(truths / errors.mean(), 1)}",
        "without labels",
        *(report.verdict.level for report in reports),
        "with",
        *(dr.audit(reference, window).verdict.level for window in windows),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for log in logs(Path(sys.argv[1])):
        compare(*log)
