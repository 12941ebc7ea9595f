"""Convolutions and filters whose columns wrap on request.

`wraps` is an argument, never state, since threads run one network on different tiles at once.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from equiscale.sphere.geometry import RING, Coverage
from equiscale.sphere.padding import pad, window

Frame = TypeVar("Frame")

SLOPE = 0.1


def edges(wraps: bool) -> Coverage | None:
    return RING if wraps else None


def channels_last(features: Tensor) -> Tensor:
    return features.contiguous(memory_format=torch.channels_last)


def blurred(image: Tensor, radius: int, wraps: bool) -> Tensor:
    """The mean of (..., height, width) over squares."""
    total, side = pad(image, radius, edges(wraps)), 2 * radius + 1
    for dim in (-2, -1):
        first, *others = (total.narrow(dim, start, image.shape[dim]) for start in range(side))
        total = sum(others, first)
    return total / side**2


def each_frame(function: Callable[..., Tensor], *clips: Sequence[Tensor], together: bool) -> Iterator[Tensor]:
    """`function` of each frame's batches. One call for all is faster; one for each needs less memory."""
    if not together or not clips[0]:
        return map(function, *clips)
    return iter(function(*(torch.cat(list(clip)) for clip in clips)).chunk(len(clips[0])))


def with_neighbours(frames: Iterable[Frame]) -> Iterator[tuple[Frame, Frame, Frame]]:
    """The previous, current and next frame. At the ends, a frame stands in for its missing neighbour."""
    remaining = iter(frames)
    previous = current = next(remaining)
    for following in remaining:
        yield previous, current, following
        previous, current = current, following
    yield previous, current, current


def convolve(features: Tensor, weight: Tensor, bias: Tensor | None, wraps: bool) -> Tensor:
    """Keeps the size. Beyond edges that do not wrap lie zeros."""
    margin, (height, width) = weight.shape[-1] // 2, features.shape[-2:]
    if not (wraps and margin):
        return F.conv2d(features, weight, bias, padding=margin)
    wider = window(features, range(height), range(-margin, width + margin), RING)
    return F.conv2d(channels_last(wider), weight, bias, padding=(margin, 0))


class Conv(nn.Conv2d):
    bias: nn.Parameter

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, *, gain: float = 1) -> None:
        super().__init__(inputs, outputs, kernel)
        with torch.no_grad():
            nn.init.kaiming_normal_(self.weight).mul_(gain)
            self.bias.zero_()

    def forward(self, features: Tensor, wraps: bool) -> Tensor:  # type: ignore[override]
        return convolve(features, self.weight, self.bias, wraps)


class Chain(nn.ModuleList):
    """Convolutions through `widths` with leaky ReLUs between. The last starts at zero."""

    def __init__(self, widths: Sequence[int], kernels: Sequence[int], slope: float) -> None:
        gains = [1] * (len(kernels) - 1) + [0]
        super().__init__(
            Conv(inputs, outputs, kernel, gain=gain)
            for (inputs, outputs), kernel, gain in zip(pairwise(widths), kernels, gains, strict=True)
        )
        self.slope = slope

    def forward(self, features: Tensor, wraps: bool) -> Tensor:
        for index, layer in enumerate(self):
            features = layer(F.leaky_relu_(features, self.slope) if index else features, wraps)
        return features


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = Conv(width, width, gain=0.1), Conv(width, width, gain=0.1)

    def forward(self, features: Tensor, wraps: bool) -> Tensor:
        return self.conv2(self.conv1(features, wraps).relu_(), wraps).add_(features)


class Stack(nn.Module):
    """A convolution, then residual blocks. The first reads `repeats` copies of the input."""

    def __init__(self, inputs: int, width: int, blocks: int, kernel: int = 3, repeats: int = 1) -> None:
        super().__init__()
        self.entry, self.repeats = Conv(repeats * inputs, width, kernel), repeats
        self.blocks = nn.ModuleList(Block(width) for _ in range(blocks))

    def forward(self, features: Tensor, wraps: bool) -> Tensor:
        weight: Tensor = self.entry.weight
        if self.repeats > 1:  # adding the copies' weights gives the same for a fraction of the work
            weight = weight.unflatten(1, (self.repeats, -1)).sum(1)
        features = F.leaky_relu_(convolve(features, weight, self.entry.bias, wraps), SLOPE)
        for block in self.blocks:
            features = block(features, wraps)
        return features
