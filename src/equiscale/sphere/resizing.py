"""Antialiased resampling to any size, continuous across the seam and the poles."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Literal

import torch
from torch import Tensor

from equiscale.sphere.geometry import Coverage
from equiscale.sphere.padding import window

Kernel = Literal["box", "bilinear", "bicubic", "lanczos"]

# Each block of output pixels is one small dense product, which every device does near its peak rate.
_BLOCK = 64


def _keys_cubic(d: Tensor) -> Tensor:
    return torch.where(d < 1, (1.5 * d - 2.5) * d * d + 1, -0.5 * (((d - 5) * d + 8) * d - 4))


_KERNELS: dict[Kernel, tuple[float, Callable[[Tensor], Tensor]]] = {
    "box": (0.5, torch.ones_like),
    "bilinear": (1, lambda d: 1 - d),
    "bicubic": (2, _keys_cubic),
    "lanczos": (3, lambda d: d.sinc() * (d / 3).sinc()),
}


def resize(
    image: Tensor,
    size_hw: tuple[int, int],
    coverage: Coverage | None,
    kernel: Kernel = "bicubic",
    *,
    source_offset: tuple[float, float] = (0.0, 0.0),
    target_offset: tuple[float, float] = (0.0, 0.0),
) -> Tensor:
    """Floating-point (..., height, width) at `size_hw`. The kernels are Pillow's.

    An offset says how far (down, right) the samples lie from their cells' centres, in their own pixels.
    """
    for axis in (1, 0) if size_hw[0] > image.shape[-2] else (0, 1):
        length, offsets = image.shape[axis - 2], (source_offset[axis], target_offset[axis])
        if length == size_hw[axis] and offsets[0] == offsets[1]:
            continue
        parts = []
        for taps, weights in _blocks(length, size_hw[axis], kernel, *offsets, image.dtype, image.device):
            if axis == 0:
                parts.append(weights @ window(image, taps, range(image.shape[-1]), coverage))
            else:
                parts.append(window(image, range(image.shape[-2]), taps, coverage) @ weights.T)
        image = torch.cat(parts, axis - 2)
    return image


@lru_cache(maxsize=32)
@torch.inference_mode(False)  # the cached weights may later meet tensors that need gradients
def _blocks(
    source: int,
    target: int,
    kernel: Kernel,
    source_offset: float,
    target_offset: float,
    dtype: torch.dtype,
    device: torch.device,
) -> list[tuple[range, Tensor]]:
    """For each block of the output, the input pixels it reads and their (outputs, inputs) weights."""
    (radius, shape), step = _KERNELS[kernel], source / target
    stretch = max(step, 1)
    centres = (torch.arange(target, dtype=torch.float64) + 0.5 + target_offset) * step - 0.5 - source_offset
    blocks = []
    for block in centres.split(_BLOCK):
        taps = range(math.floor(block[0] - radius * stretch), math.ceil(block[-1] + radius * stretch) + 1)
        distance = (torch.arange(taps.start, taps.stop) - block[:, None]).abs() / stretch
        weights = shape(distance) * (distance <= radius)
        blocks.append((taps, (weights / weights.sum(1, keepdim=True)).to(device, dtype)))
    return blocks
