"""Seeded outputs of a model of a rare event, and of rows that share a user."""

import numpy as np
from scipy.special import expit, logit

import deadreckon as dr

THRESHOLD = 0.2


def events(n=4000, *, seed=0, share=0.05, gap=2.0, decisions=False, broken=None):
    """Two Gaussian classes, scored by a model that is calibrated for a share of 5%.

    ``broken`` changes the inputs before they are scored.
    """
    rng = np.random.default_rng(seed)
    labels = 1 * (rng.random(n) < share)
    x = {"signal": rng.normal(size=n) + gap * labels, "spend": rng.lognormal(4, 1, n), "age": rng.normal(40, 10, n)}
    x["channel"] = rng.choice(["web", "shop", "phone"], n)
    x = x if broken is None else broken(x)
    scores = expit(gap * np.nan_to_num(x.get("signal", np.zeros(n))) - gap**2 / 2 + logit(0.05))
    predictions = 1 * (scores >= THRESHOLD) if decisions else None
    return dr.Outputs(probs=scores, labels=labels, features=x, predictions=predictions)


def users(count, rows_each, *, seed=0, shown="units", noise=0.15):
    """Similar rows for each user, nearly all right or all wrong. ``shown`` is how the user can be told."""
    rng = np.random.default_rng(seed)
    user = np.repeat(np.arange(count), rows_each)
    x = rng.normal(size=(count, 4))[user] + noise * rng.normal(size=(len(user), 4))
    odds = 3 * x[:, 0]
    fields = {"logits": odds, "labels": 1 * (odds + rng.logistic(size=count)[user] > 0), "features": x}
    names = np.char.add(f"u{seed}-", user.astype(str))
    if shown in ("units", "ids"):
        fields[shown] = names
    elif shown == "column":
        fields["features"] = {"customer_id": names, **{f"x{at}": x[:, at] for at in range(4)}}
    elif shown == "times":
        fields["times"] = np.datetime64("2024-01-01") + np.arange(len(user)) * np.timedelta64(1, "m")
    elif shown == "shared times":
        fields["times"] = np.datetime64("2024-01-01") + user * np.timedelta64(1, "h")
    rows = dr.Outputs(**fields)
    return rows if shown == "runs" else rows.take(rng.permutation(len(rows)))
