"""The products behind the pairwise kernels, in NumPy or, given a device, in PyTorch."""

from typing import Any

import numpy as np

from deadreckon._base.errors import OptionError, import_extra
from deadreckon._numerics.arrays import Array

Device = str | None
"""None for NumPy, a PyTorch device such as ``"cuda"``, or ``"auto"`` for a GPU if PyTorch finds one."""


def resolve(device: Device) -> Device:
    if device is None:
        return None
    torch = import_extra("torch", "torch")
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else None
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise OptionError(
            f"The device {device!r} cannot be used ({str(error).splitlines()[0]}). Leave it out."
        ) from None
    return device


def send(array: Array, device: Device) -> Any:
    """The array, or a tensor with its values on a resolved device."""
    return array if device is None else import_extra("torch", "torch").tensor(array, device=device)


def fetch(values: Any) -> Array:
    return values if isinstance(values, np.ndarray) else values.cpu().numpy()


def namespace(device: Device) -> Any:
    """NumPy or PyTorch, for the functions that both spell alike."""
    return np if device is None else import_extra("torch", "torch")
