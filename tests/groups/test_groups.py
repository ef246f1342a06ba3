import numpy as np
import pytest
from refusals import refused
from scipy.optimize import linprog
from synthetic import classifier, regressor

import deadreckon as dr

G = dr.groups


def people(n=4000, seed=0, weak=True):
    """The model guesses for old rows of group b, and is otherwise good."""
    rng = np.random.default_rng(seed)
    team, site, age = rng.choice(["a", "b"], n), rng.choice(["<x>", "y", "z"], n), rng.uniform(20, 80, n)
    labels = rng.integers(2, size=n)
    signal = np.where(weak & (team == "b") & (age > 65), 0, 1.5)
    return dr.Outputs(
        logits=3 * (signal * (2 * labels - 1) + rng.normal(size=n)),
        labels=labels,
        groups=np.column_stack([team, site]),
        group_names=["team", "site"],
        features=np.column_stack([age, rng.normal(size=n)]),
        feature_names=["age", "noise"],
    )


def test_every_group_and_intersection_has_its_own_figures():
    rows = people()
    decisions = dr.Guard.fit(people(seed=1)).apply(rows)
    groups = {tuple(group.where.values()): group for group in G.breakdown(rows, decisions)}
    assert len(groups) == 2 + 3 + 6
    mask, group = (rows.groups == ["b", "y"]).all(axis=1), groups["b", "y"]
    right = rows.predictions == rows.labels
    assert group.rows == mask.sum()
    assert {name: figure.value for name, figure in group.values.items()} == pytest.approx(
        {
            "accuracy": right[mask].mean(),
            "overconfidence": decisions.probs.max(axis=1)[mask].mean() - right[mask].mean(),
            "deferred": 1 - decisions.accepted[mask].mean(),
            "coverage": decisions.sets[mask, rows.labels[mask]].mean(),
            "risk": 1 - right[mask & decisions.accepted].mean(),
        }
    )
    assert list(G.breakdown(rows.replace(labels=None), decisions)[0].values) == ["deferred"]


def test_a_small_perfect_group_has_a_wide_interval():
    (group,) = G.breakdown(dr.Outputs(probs=[0.9] * 5, labels=[1] * 5, groups=["a"] * 5))
    assert group["accuracy"].low < 0.6


def test_the_planted_slice_is_found():
    worst = G.worst_slices(people())[0]
    assert worst.conditions[0] == "team = b" or worst.conditions[1] == "team = b"
    assert 62 < float(next(c for c in worst.conditions if c.startswith("age > "))[6:]) < 68
    assert worst.error.low < 0.5 < worst.error.high + 0.03
    assert G.worst_slices(regressor(2000))[0].conditions[0].split()[1] == ">"


@pytest.mark.slow
def test_false_slices_are_rare():
    assert (
        np.mean([bool(G.worst_slices(people(800, seed, weak=False).replace(groups=None))) for seed in range(100)])
        <= 0.07
    )
    assert G.worst_slices(people(30)) == ()


def rates(chances, rows, label):
    return [chances[(rows.groups == name) & (rows.labels == label)].mean() for name in np.unique(rows.groups)]


@pytest.mark.parametrize("equalise", ["odds", "opportunity"])
def test_rates_are_equal_at_the_error_of_the_linear_programme(equalise):
    rows = people(1000)
    rows = dr.Outputs(logits=np.round(rows.logits[:, 1] / 2), labels=rows.labels, groups=rows.groups[:, 0])
    fitted = G.EqualisedOdds(equalise=equalise).fit(rows)
    chances, equal = fitted.chances(rows), (1, 0) if equalise == "odds" else (1,)
    for label in equal:
        assert np.ptp(rates(chances, rows, label)) < 1e-9
    cells = np.unique(np.column_stack([rows.groups == "a", rows.logits[:, 1]]), axis=0, return_inverse=True)[1]
    basis = np.eye(cells.max() + 1)[cells.ravel()]
    gaps = [[np.subtract(*rates(column, rows, label)) for column in basis.T] for label in equal]
    best = linprog((1 - 2 * rows.labels) @ basis, A_eq=gaps, b_eq=np.zeros(len(gaps)), bounds=(0, 1)).fun
    assert (1 - 2 * rows.labels) @ chances == pytest.approx(best, abs=3)
    assert fitted.predict(rows).mean() == pytest.approx(chances.mean(), abs=0.02)


def test_a_constant_score_in_one_group_levels_all_down():
    rows = people(600)
    rows = dr.Outputs(
        logits=rows.logits[:, 1] * (rows.groups[:, 0] == "a"), labels=rows.labels, groups=rows.groups[:, 0]
    )
    fitted = G.EqualisedOdds().fit(rows)
    assert rates(fitted.chances(rows), rows, 1) == pytest.approx(rates(fitted.chances(rows), rows, 0))
    with refused("mismatch 'c'"):
        fitted.chances(rows.take([0]).replace(groups=["c"]))
    with refused("too_few"):
        G.EqualisedOdds().fit(rows.take(rows.labels == 1))


def test_dependence_on_an_intersection_is_seen():
    rng = np.random.default_rng(0)
    a, b = rng.integers(2, size=(2, 600))
    assert G.jdcov(a ^ b, a) == pytest.approx(G.ccdcov(a ^ b, a))
    assert max(abs(G.ccdcov(a ^ b, a)), abs(G.ccdcov(a ^ b, b)), abs(G.ccdcov(rng.random(600), a, b))) < 0.003
    assert G.ccdcov(a ^ b, a, b) == pytest.approx((2 - np.sqrt(2)) / 8, abs=0.005)
    assert G.jdcov(a ^ b, a, b) == pytest.approx(1 / 8, abs=0.005)
    assert G.ccdcov(a, np.array(["m", "f"])[a]) == pytest.approx(np.sqrt(2) * G.ccdcov(a, a))


@pytest.mark.slow
def test_the_audit_shows_groups_and_slices_as_text():
    report = dr.audit(people(2000), people(500, 1).replace(labels=None))
    found = report.to_dict()["groups"]
    assert (found["measured_on"], len(found["figures"])) == ("reference", 11)
    assert "team = b" in found["worst_slices"][0]["conditions"]
    assert "site: &lt;x&gt;" in (page := report.to_html())
    assert "<x>" not in page
    assert dr.audit(people(500), people(500, 1)).to_dict()["groups"]["measured_on"] == "target"
    assert dr.audit(classifier(100)).to_dict()["groups"] is None
    assert "Covered and deferred are for" in dr.audit(regressor(300).replace(groups=np.arange(300) % 2)).to_html()
