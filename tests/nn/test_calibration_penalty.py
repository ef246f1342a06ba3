import pytest
import torch

from deadreckon.nn.objectives import calibration_penalty


def test_known_values():
    even = torch.arange(1, 1000).double() / 1000
    assert float(calibration_penalty(even, kind="entropy")) == pytest.approx(0, abs=1e-4)
    assert float(calibration_penalty(even)) == pytest.approx(0, abs=1e-3)
    assert float(calibration_penalty(torch.full((50,), 0.5))) == pytest.approx(0.25, abs=0.015)


@pytest.mark.parametrize("kind", ["kde", "sort", "entropy"])
def test_the_penalty_alone_finds_the_true_spread(kind):
    y, log_spread = (
        2 * torch.randn(2000, generator=torch.Generator().manual_seed(0)),
        torch.zeros((), requires_grad=True),
    )
    optimiser = torch.optim.Adam([log_spread], 0.02)
    for _ in range(150):
        optimiser.zero_grad()
        calibration_penalty(torch.distributions.Normal(0, log_spread.exp()).cdf(y), kind=kind).backward()
        optimiser.step()
    assert log_spread.exp().item() == pytest.approx(2, rel=0.1)
