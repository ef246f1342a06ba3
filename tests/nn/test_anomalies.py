import numpy as np
import pytest

import deadreckon as dr

torch = pytest.importorskip("torch")
from deadreckon.nn.anomalies import (  # noqa: E402
    SLAD,
    CutPaste,
    PatchNeighbours,
    ProbabilisticReconstruction,
    SplineFlow,
)
from deadreckon.nn.anomalies._cut_paste import pasted  # noqa: E402
from deadreckon.nn.anomalies._patches import farthest_points  # noqa: E402
from deadreckon.nn.anomalies._reconstruction import mean_shifted  # noqa: E402
from deadreckon.nn.anomalies._slad import jensen_shannon  # noqa: E402
from deadreckon.nn.segmentation import adapt_batch_statistics, repri  # noqa: E402

nn = torch.nn


def network():
    torch.manual_seed(0)
    layers = nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.Conv2d(8, 8, 3, 2, 1), nn.AdaptiveMaxPool2d(1), nn.Flatten()
    return nn.Sequential(*layers)


def stripes(count, seed, spot=False):
    images = torch.arange(16.0).sin() + 0.1 * torch.randn(count, 1, 16, 16, generator=torch.manual_seed(seed))
    images[:, :, 10:14, 2:6] += 3 * spot
    return images


@pytest.mark.parametrize(
    "method", [SplineFlow(steps=40), SLAD(steps=150), ProbabilisticReconstruction(steps=300)], ids=repr
)
@pytest.mark.slow
def test_learned_scores_find_rows_off_the_line(method):
    if isinstance(method, SplineFlow):
        pytest.importorskip("zuko")
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(900, 1)) + 0.1 * rng.normal(size=(900, 6))
    rows[:100] = rng.normal(size=(100, 6))
    detector = dr.novelty.Detector(method=method).fit(dr.Outputs(features=rows[400:]))
    p_values = detector.p_values(dr.Outputs(features=rows[:400]))
    assert dr.metrics.auroc(np.arange(400) < 100, -p_values) > 0.75 and np.mean(p_values[100:] <= 0.1) < 0.16


def test_a_flows_density_sums_to_one():
    pytest.importorskip("zuko")
    flow = SplineFlow(steps=20).fit(dr.Outputs(features=np.random.default_rng(0).normal(size=(200, 2))))
    axis = torch.linspace(-6, 6, 121)
    with torch.no_grad():
        assert float((-flow._losses(torch.cartesian_prod(axis, axis))).exp().sum()) / 100 == pytest.approx(1, abs=0.02)


def test_known_values():
    scales = torch.tensor([1.0, 2.0, 4.0])
    assert float(jensen_shannon(scales + 7, scales)) == pytest.approx(0, abs=1e-6)
    assert float(jensen_shannon(torch.tensor([50.0, 0]), torch.tensor([0, 50.0]))) == pytest.approx(np.log(2))
    assert mean_shifted(torch.tensor([[10.0]]), torch.arange(5.0)[:, None], 2, 1).item() == pytest.approx(17 / 3)
    assert farthest_points(torch.tensor([[0.0], [1], [4], [10]]), 3).tolist() == [3, 0, 2]


def test_farthest_points_are_the_greedy_ones():
    points = torch.randn(3000, 4, generator=torch.manual_seed(0), dtype=torch.float64)
    chosen = farthest_points(points, 100).tolist()
    nearest = torch.cdist(points, points[chosen]).cummin(dim=1).values
    assert nearest.argmax(dim=0).tolist()[:-1] == chosen[1:]


def test_patches_find_and_place_a_spot_within_their_rate():
    normal = stripes(60, 0)
    assert PatchNeighbours(network(), layers=["2"], keep=1).fit(normal).score(normal).max() < 0.01
    fitted = PatchNeighbours(network(), layers=["1", "2"], keep=0.02).fit(normal)
    assert (fitted.p_values(stripes(5, 1, True)) < 0.05).all() and np.mean(
        fitted.p_values(stripes(100, 2)) <= 0.1
    ) <= 0.15
    row, column = np.unravel_index(fitted.maps(stripes(1, 3, True)).argmax(), (16, 16))
    assert row >= 9 and column <= 6


def test_cut_paste_moves_one_patch_and_leaves_the_encoder():
    image, rng = torch.randn(1, 64, 64), np.random.default_rng(0)
    assert all(0.015 < (pasted(image, rng, scar=False) != image).float().mean() < 0.16 for _ in range(20))
    encoder = network()
    fitted = CutPaste(encoder, steps=10).fit(stripes(60, 0))
    assert fitted.score(stripes(10, 1, True)).min() > np.quantile(fitted.score(stripes(40, 2)), 0.9)
    assert torch.equal(encoder[0].weight, network()[0].weight) and not torch.equal(
        fitted.encoder_[0].weight, encoder[0].weight
    )


def test_repri_starts_at_the_prototype_and_improves_on_it():
    generator = torch.manual_seed(0)
    masks = torch.rand(6, 8, 8, generator=generator) < 0.2
    features = 0.4 * torch.randn(6, 4, 8, 8, generator=generator) + 1
    features[:, 0] += 2 * masks
    start, refined = (repri(features[:2], masks[:2], features[2:], steps=steps) for steps in (0, 49))
    unit = nn.functional.normalize(features, dim=1).permute(0, 2, 3, 1)
    cosines = 20 * unit[2:] @ nn.functional.normalize(unit[:2][masks[:2]].mean(dim=0), dim=0)
    assert torch.allclose(start, (cosines - cosines.mean(dim=(1, 2), keepdim=True)).sigmoid(), atol=1e-4)
    assert ((refined > 0.5) != masks[2:]).sum() < ((start > 0.5) != masks[2:]).sum()


def test_batch_statistics_undo_a_change_of_exposure():
    model = nn.Sequential(nn.BatchNorm2d(1), nn.Identity()).eval()
    images = torch.randn(16, 1, 8, 8, generator=torch.manual_seed(0))
    bright = 2 * images + 1
    assert torch.equal(adapt_batch_statistics(model, bright, steps=0)(bright), model(bright))
    adapted = adapt_batch_statistics(model, bright.split(8))
    assert torch.allclose(adapted(bright), images, atol=0.15) and model[0].running_mean == 0
