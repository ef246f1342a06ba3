import json

import numpy as np
import pandas as pd
import pytest

import deadreckon as dr
from deadreckon.conformal import Online
from deadreckon.sampling import are_forecasts, series_columns

START = np.datetime64("2020-01-01")


def panel(steps, seed=0, *, series=4, growth=0.0, noise=0.05):
    """Seasonal series whose sizes differ a thousandfold, with errors in proportion."""
    rng, days = np.random.default_rng(seed), np.arange(steps)[:, None]
    level = 10.0 ** np.arange(series) * (1 + 0.3 * np.sin(days / 9)) * np.exp(growth * days)
    outcomes = level * (1 + np.reshape(noise, (-1, 1)) * rng.normal(size=level.shape))
    times, names = np.repeat(START + days, series), np.tile(np.arange(series), steps)
    return dr.Outputs(predictions=level.ravel(), labels=outcomes.ravel(), times=times, units=names)


def split(rows, day):
    return rows.take(rows.times < START + day), rows.take(rows.times >= START + day)


def held(found, rows):
    return (found.low <= rows.labels) & (rows.labels <= found.high)


@pytest.mark.parametrize("delay", [0, 5])
@pytest.mark.parametrize("method", ["pid", "quantile", "aci"])
def test_every_series_is_covered_in_the_long_run_through_shocks(method, delay):
    reference, stream = split(panel(1100, series=3, noise=np.repeat([0.02, 0.02, 0.3, 0.01] * 3, 100)[:1100]), 100)
    covered = held(Online(method=method, delay=delay).fit(reference).run(stream), stream)
    assert covered.reshape(-1, 3).mean(axis=0) == pytest.approx([0.9] * 3, abs=0.025)


def test_an_adversary_who_always_steps_outside_cannot_win():
    online, covered = Online().fit(panel(50, series=1)), []
    for day in range(50, 450):
        row = dr.Outputs(predictions=[1.0], times=[START + day], units=["0"])
        found = online.update(row)
        outcome = np.clip(found.high + 0.01, -5, 5) if day % 2 else np.clip(found.low - 0.01, -5, 5)
        covered.append(held(online.update(row.replace(labels=outcome)), row.replace(labels=outcome)))
    assert np.mean(covered) > 0.85


def test_quantile_tracking_takes_the_papers_step():
    reference, stream = split(panel(60, series=1), 50)
    online = Online(method="quantile").fit(reference)
    online.update(stream)
    issued = list(online.trackers_["0", 1].issued.values())[-10:]
    steps = [0.075 * online.quantile_ * ((one.score > one.quantile) - 0.1) for one in issued[:-1]]
    assert np.diff([one.quantile for one in issued]) == pytest.approx(steps)


@pytest.mark.parametrize(("options", "lag"), [({}, 1), ({"delay": 3}, 4), ({"horizon": 12}, 12)])
def test_no_outcome_is_used_before_it_is_known(options, lag):
    months = np.arange("2000-01", "2010-01", dtype="M8[M]")
    rows = panel(120, series=1).replace(times=months)
    online, stream = Online(**options).fit(rows.take(slice(60))), rows.take(slice(60, None))
    moved = stream.replace(labels=np.where(np.arange(60) >= 20, 3, 1) * stream.labels)
    assert np.flatnonzero(online.run(stream).high != online.run(moved).high)[0] == 20 + lag


def test_each_horizon_gets_its_own_width():
    rng, ahead = np.random.default_rng(0), np.tile([1, 4], 600)
    errors, times = ahead * rng.normal(size=1200), np.repeat(START + np.arange(600), 2)
    rows = dr.Outputs(predictions=errors, labels=np.zeros(1200) - 1e-9, times=times, features={"ahead": ahead})
    reference, stream = split(rows, 100)
    found = Online(horizon="ahead").fit(reference).run(stream)
    assert held(found, stream).reshape(-1, 2).mean(axis=0) == pytest.approx([0.9, 0.9], abs=0.03)
    assert 3 < np.divide(*np.median((found.high - found.low).reshape(-1, 2), axis=0)[::-1]) < 5
    with pytest.raises(dr.InputError):
        Online().fit(reference)


@pytest.mark.slow
def test_a_daily_job_gives_what_one_replay_gives(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reference, stream = split(panel(66), 60)
    dr.write(reference, "reference.npz")
    assert cli("guard", "fit", "reference.npz", "--online", "--out", "model.guard").code == 0
    for day in range(1, 7):
        labels = np.where(np.arange(4 * day) < 4 * day - 4, stream.labels[: 4 * day], np.nan)
        dr.write(stream.take(slice(4 * day)).replace(labels=labels), "log.npz")
        assert cli("guard", "apply", "model.guard", "log.npz", "--out", "intervals.csv").code == 0
    assert pd.read_csv("intervals.csv")["high"].to_numpy() == pytest.approx(Online().fit(reference).run(stream).high)
    state = json.loads(cli("guard", "show", "model.guard", "--json").out)
    assert (state["outcomes"], state["waiting"]) == (260, 4) and (tmp_path / "model.guard").stat().st_mode & 0o77 == 0


def test_row_order_is_immaterial_and_a_replay_keeps_nothing():
    reference, stream = split(panel(120), 60)
    online, order = Online().fit(reference), np.random.default_rng(0).permutation(len(stream))
    assert online.run(stream.take(order)).low == pytest.approx(online.run(stream).low[order])


def test_a_forecast_from_before_what_was_learned_gets_no_interval():
    rows = panel(100)
    online = Online().fit(split(rows, 30)[1])
    assert np.isnan(online.run(split(rows, 30)[0]).low).all()


def test_growth_is_no_alarm_and_worse_forecasts_are():
    reference, grown = split(panel(400, growth=0.003), 200)
    reports = [dr.audit(reference, side) for side in (grown, grown.replace(labels=None))]
    assert reports[0].headline.value > 1.5 * reports[0].reference["mae"].value
    assert reports[0].verdict.level == "ok" and reports[1].verdict.level != "alarm"
    assert reports[1].headline.low <= reports[0].headline.value <= reports[1].headline.high
    assert dr.audit(reference, split(panel(400, noise=0.15), 200)[1]).verdict.level == "alarm"
    assert dr.Guard.fit(reference).to_dict()["promises"]["coverage"]["basis"] == "estimated"


def test_forecasts_that_collapse_are_not_taken_for_small_errors():
    reference, stream = split(panel(230), 200)
    broken = stream.replace(predictions=stream.predictions / 100)
    estimate = dr.audit(reference, broken.replace(labels=None))
    assert estimate.verdict.level != "ok" and estimate.headline.high > 5 * estimate.reference["mae"].value


def test_unrelated_rows_at_regular_times_are_no_series():
    outcomes = np.random.default_rng(0).normal(size=300)
    assert not are_forecasts(dr.Outputs(predictions=outcomes / 2, labels=outcomes, times=START + np.arange(300)))
    rows = panel(50)
    assert are_forecasts(rows.replace(units=None, features={"shop": np.char.add("shop ", rows.units)}))


def test_series_are_found_by_a_number_or_by_two_columns():
    rows = panel(60)
    shop = rows.units.astype(int)
    for features in ({"shop": 100 + shop}, {"region": np.array(["n", "s"])[shop // 2], "kind": shop % 2}):
        assert series_columns(rows.replace(units=None, features=features)) == tuple(features)


@pytest.mark.parametrize("factor", [0.4, 1, 2.5])
def test_forecasts_that_jump_fail_a_check_and_count_as_error(factor):
    reference, later = split(panel(700, growth=0.001), 560)
    later = later.replace(predictions=factor * later.predictions)
    report = dr.audit(reference, later.replace(labels=None))
    assert [check["problem"] for check in report.to_dict()["checks"]] == ([] if factor == 1 else ["level_jump"])
    assert report.headline.value == pytest.approx(np.abs(later.labels - later.predictions).mean(), rel=0.35)


def test_a_fixed_guard_gives_small_series_narrow_intervals():
    reference, later = split(panel(600), 300)
    found = dr.Guard.fit(reference).apply(later)
    widths = (found.high - found.low).reshape(-1, 4).mean(axis=0)
    assert held(found, later).reshape(-1, 4).mean(axis=0).min() > 0.75 and widths[0] < widths[3] / 20
