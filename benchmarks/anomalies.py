"""Anomalies from normal rows alone.

python benchmarks/anomalies.py tables TABLES    the default beside PyOD (pip install pyod), its flags and its estimate
python benchmarks/anomalies.py design TABLES    the score's settings, chosen with each set left out
python benchmarks/anomalies.py learned TABLES   the scores of dr.nn.anomalies
python benchmarks/anomalies.py tiles TILES      patch neighbours and pooled embeddings
python benchmarks/anomalies.py cut_paste TILES

TABLES holds .npz files with the arrays normal, test and anomalous.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

import deadreckon as dr
from deadreckon.novelty import Detector, NeighbourReconstruction, RobustScaling

Set = tuple[dr.Outputs, dr.Outputs, np.ndarray]


def sets(root: Path) -> Iterator[Set]:
    for path in sorted(root.glob("*.npz")):
        data = np.load(path)
        yield dr.Outputs(features=data["normal"]), dr.Outputs(features=data["test"]), data["anomalous"].astype(bool)


def rank(root: Path, scorers: dict[str, Callable[[dr.Outputs, dr.Outputs], np.ndarray]]) -> None:
    for name, scorer in scorers.items():
        scored = [(odd, scorer(normal, test)) for normal, test, odd in sets(root)]
        areas = [roc_auc_score(*pair) for pair in scored]
        precision = np.mean([average_precision_score(*pair) for pair in scored])
        print(f"{name:30} AUROC {np.mean(areas):.3f} AP {precision:.3f}", np.round(areas, 2), flush=True)


def ours(method: Callable[[], object]) -> Callable[[dr.Outputs, dr.Outputs], np.ndarray]:
    return lambda normal, test: method().fit(normal).score(test)


def tables(root: Path) -> None:
    from pyod.models.iforest import IForest
    from pyod.models.knn import KNN
    from pyod.models.lof import LOF

    def peer(model: object) -> Callable[[dr.Outputs, dr.Outputs], np.ndarray]:
        def scores(normal: dr.Outputs, test: dr.Outputs) -> np.ndarray:
            spread = np.where(normal.features.std(axis=0) > 0, normal.features.std(axis=0), 1)
            return model.fit(normal.features / spread).decision_function(test.features / spread)

        return scores

    scorers = {"Detector": ours(Detector), "guard": lambda normal, test: dr.Guard.fit(normal).apply(test).novelty}
    scorers |= {"NearestNeighbours": ours(dr.novelty.NearestNeighbours)}
    rank(root, scorers | {f"PyOD {type(m).__name__}": peer(m) for m in (KNN(), LOF(), IForest(random_state=0))})
    found, rng = defaultdict(list), np.random.default_rng(0)
    for normal, test, odd in sets(root):
        detector = Detector().fit(normal)
        flagged = detector.flag(test, false_discoveries=0.1).flagged
        found["false alarms at 5%"].append(detector.flag(test, false_alarms=0.05).flagged[~odd].mean())
        found["false discoveries at 10%"].append((flagged & ~odd).sum() / max(flagged.sum(), 1))
        found["anomalies found at 10%"].append(flagged[odd].mean())
        found["sets with no flag"].append(not flagged.any())
        broken, columns = np.array(test.features[~odd]), rng.integers(test.features.shape[1], size=(~odd).sum())
        broken[np.arange(len(broken)), columns] += 6 * normal.features.std(axis=0)[columns]
        flags = detector.flag(dr.Outputs(features=broken), false_alarms=0.05)
        named = [causes[0] == f"x{column}" for causes, column in zip(flags.causes, columns, strict=True) if causes]
        found["a column moved by 6 deviations is the first cause"].append(np.mean(named))
        for mix, share in (("no anomalies", 0), ("5% anomalies", 0.05), ("all the anomalies", 1)):
            kept = ~odd | (odd.cumsum() <= share / max(1 - share, 1e-9) * (~odd).sum())
            report, truth = dr.audit(normal, test.take(kept)), odd[kept].mean()
            found[f"{mix}: error of the share"].append(abs(report.headline.value - truth))
            found[f"{mix}: held"].append(report.headline.low <= truth <= report.headline.high)
            found[f"{mix}: ok"].append(report.verdict.level == "ok")
            found[f"{mix}: alarm"].append(report.verdict.level == "alarm")
    for name, values in found.items():
        print(f"{name:52} {np.mean(values):.3f}")


def design(root: Path) -> None:
    areas = {}
    for shrunk, k, ridge in product((False, True), (5, 10, 20), (0.1, 1.0, 1e6)):
        with patch.object(RobustScaling, "_shrunk", RobustScaling._shrunk if shrunk else lambda _, points: points):
            method = NeighbourReconstruction(k=k, ridge=ridge)
            areas[shrunk, k, ridge] = [roc_auc_score(odd, method.fit(x).score(test)) for x, test, odd in sets(root)]
        print(f"arcsinh {shrunk} k {k} ridge {ridge:g}: {np.mean(areas[shrunk, k, ridge]):.3f}")
    table = np.array(list(areas.values()))
    chosen = (table.sum(axis=1, keepdims=True) - table).argmax(axis=0)
    print(
        "each set left out:", table[chosen, np.arange(len(chosen))].mean().round(3), {list(areas)[at] for at in chosen}
    )


def learned(root: Path) -> None:
    methods = dr.nn.anomalies
    scorers = {"SLAD": ours(methods.SLAD), "reconstruction": ours(methods.ProbabilisticReconstruction)}
    scorers["reconstruction, mean shift"] = ours(lambda: methods.ProbabilisticReconstruction(shifts=1))
    rank(root, scorers | {"SplineFlow": ours(methods.SplineFlow)})


def on_tiles(root: Path, methods: dict[str, Callable[..., Callable[..., np.ndarray]]]) -> None:
    """Each method is fitted on the good images of even-numbered tiles, and judged on the odd-numbered ones."""
    import _tiles

    table, images, _ = _tiles.tiles(root)
    odd, tested = (table["label"] != "good").to_numpy(), (table["tile"] % 2 == 1).to_numpy()
    exposure = table["exposure"].to_numpy()
    for (name, fit), exposures in product(methods.items(), ([3], _tiles.EXPOSURES)):
        known = ~odd & ~tested & np.isin(exposure, exposures)
        scores, p_values = fit(images[known], table["tile"].to_numpy()[known])(images[tested])
        parts = [exposure[tested] == value for value in _tiles.EXPOSURES]
        areas = [roc_auc_score(odd[tested][part], scores[part]) for part in parts]
        false = [np.mean(p_values[part & ~odd[tested]] <= 0.05) for part in parts]
        print(f"{name}, fitted at {exposures}: AUROC {np.round(areas, 3)} mean {np.mean(areas):.3f}", end=", ")
        print(f"false alarms at 5% {np.round(false, 3)}", flush=True)


def of_images(method: object) -> Callable[..., Callable[..., np.ndarray]]:
    def fit(images: object, units: np.ndarray) -> Callable[..., np.ndarray]:
        method.fit(images, units=units)
        return lambda new: (
            scores := method.score(new),
            (1 + (method.normal_ >= scores[:, None]).sum(axis=1)) / (1 + len(method.normal_)),
        )

    return fit


def tiles(root: Path) -> None:
    import _tiles

    encoder = _tiles.network(num_classes=0)

    def pooled(images: object, units: np.ndarray) -> Callable[..., np.ndarray]:
        detector = Detector().fit(
            dr.collect(encoder, images, output="embeddings").replace(task="anomalies", units=units)
        )
        return lambda new: (
            detector.score(rows := dr.collect(encoder, new, output="embeddings")),
            detector.p_values(rows),
        )

    on_tiles(
        root, {"patch neighbours": of_images(dr.nn.anomalies.PatchNeighbours(encoder)), "pooled embeddings": pooled}
    )


def cut_paste(root: Path) -> None:
    import _tiles

    on_tiles(
        root, {"CutPaste": of_images(dr.nn.anomalies.CutPaste(_tiles.network(num_classes=0), steps=60, batch_size=4))}
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tables, design, learned, tiles, cut_paste)}
    parts[sys.argv[1]](Path(sys.argv[2]))
