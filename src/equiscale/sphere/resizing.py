"""Antialiased resampling to any size, continuous across the seam and the poles."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from equiscale.sphere.fields import Field, within
from equiscale.sphere.geometry import Coverage

Kernel = Literal["box", "bilinear", "bicubic", "lanczos"]

# Each block of output pixels is one small dense product, which every device does near its peak rate.
_BLOCK_TAPS = 32


def keys_cubic(d: Tensor) -> Tensor:
    """The bicubic kernel at distances from 0 to 2."""
    return torch.where(d < 1, (1.5 * d - 2.5) * d * d + 1, -0.5 * (((d - 5) * d + 8) * d - 4))


_KERNELS: dict[Kernel, tuple[float, Callable[[Tensor], Tensor]]] = {
    "box": (0.5, torch.ones_like),
    "bilinear": (1, lambda d: 1 - d),
    "bicubic": (2, keys_cubic),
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
    field = Field.of(image, coverage)
    return resized(field, size_hw, kernel, source_offset=source_offset, target_offset=target_offset).whole()


def resized(
    field: Field,
    size_hw: tuple[int, int],
    kernel: Kernel = "bicubic",
    *,
    source_offset: tuple[float, float] = (0.0, 0.0),
    target_offset: tuple[float, float] = (0.0, 0.0),
) -> Field:
    """`resize`, for a field."""
    down, across = (
        _Axis(*facts, kernel)
        for facts in zip(field.size_hw, size_hw, source_offset, target_offset, strict=True)
    )

    def read(rows: range, columns: range) -> Tensor:
        image = field.read(down.taps(rows), across.taps(columns))
        if size_hw[0] > field.size_hw[0]:  # the pass along rows is the slower, so it gets the smaller picture
            return down.apply(across.apply(image, columns, -1), rows, -2)
        return across.apply(down.apply(image, rows, -2), columns, -1)

    return Field(size_hw, read)


class _Axis(NamedTuple):
    source: int
    target: int
    source_offset: float
    target_offset: float
    kernel: Kernel

    @property
    def is_identity(self) -> bool:
        return self.source == self.target and self.source_offset == self.target_offset

    @property
    def stretch(self) -> float:
        return max(self.source / self.target, 1)

    def centre(self, pixel: int) -> float:
        return (pixel + 0.5 + self.target_offset) * self.source / self.target - 0.5 - self.source_offset

    def taps(self, pixels: range) -> range:
        """The input pixels that the output `pixels` read."""
        if self.is_identity:
            return pixels
        reach = _KERNELS[self.kernel][0] * self.stretch
        return range(
            math.ceil(self.centre(pixels[0]) - reach), math.floor(self.centre(pixels[-1]) + reach) + 1
        )

    def apply(self, image: Tensor, pixels: range, dim: int) -> Tensor:
        if self.is_identity:
            return image
        with torch.autocast(image.device.type, enabled=False):
            parts = [
                weights @ image[..., taps, :] if dim == -2 else image[..., taps] @ weights.T
                for taps, weights in _blocks(self, pixels, image.dtype, image.device)
            ]
        return torch.cat(parts, dim)


@lru_cache(maxsize=256)
@torch.inference_mode(False)  # the cached weights may later meet tensors that need gradients
def _blocks(
    axis: _Axis, pixels: range, dtype: torch.dtype, device: torch.device
) -> list[tuple[slice, Tensor]]:
    """For each block of `pixels`, where its taps lie among all taps, and their (outputs, inputs) weights."""
    radius, shape = _KERNELS[axis.kernel]
    blocks, length = [], max(_BLOCK_TAPS * axis.target // axis.source, _BLOCK_TAPS // 2)
    for start in range(0, len(pixels), length):
        block = pixels[start : start + length]
        taps = axis.taps(block)
        centres = torch.tensor([axis.centre(pixel) for pixel in block], dtype=torch.float64)
        distance = (torch.arange(taps.start, taps.stop) - centres[:, None]).abs() / axis.stretch
        weights = shape(distance) * (distance <= radius)
        blocks.append(
            (within(taps, axis.taps(pixels)), (weights / weights.sum(1, keepdim=True)).to(device, dtype))
        )
    return blocks
