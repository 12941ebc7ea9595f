"""Pictures that are computed a window at a time, so that no step holds a whole large one."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from equiscale.sphere.geometry import Coverage
from equiscale.sphere.padding import window


@dataclass(frozen=True)
class Field:
    """`read(rows, columns)` gives (..., len(rows), len(columns)), also beyond the picture's edges."""

    size_hw: tuple[int, int]
    read: Callable[[range, range], Tensor]

    @staticmethod
    def of(image: Tensor, coverage: Coverage | None) -> "Field":
        return Field(
            (image.shape[-2], image.shape[-1]), lambda rows, columns: window(image, rows, columns, coverage)
        )

    def whole(self) -> Tensor:
        return self.read(range(self.size_hw[0]), range(self.size_hw[1]))

    def map(self, function: Callable[[Tensor], Tensor]) -> "Field":
        """`function` must treat each pixel by itself, and leave its argument unchanged."""
        return Field(self.size_hw, lambda rows, columns: function(self.read(rows, columns)))


def stack_channels(*fields: Field) -> Field:
    """Fields of one size, each (..., channels, height, width), as one."""
    if len(fields) == 1:
        return fields[0]
    return Field(
        fields[0].size_hw, lambda rows, columns: torch.cat([f.read(rows, columns) for f in fields], -3)
    )


def blended(first: Field, second: Field, share: float) -> Field:
    """`share` of the way from `first` to `second`. One that has no share is never read."""
    if share in (0, 1):
        return second if share else first
    return Field(first.size_hw, lambda *window: first.read(*window).lerp(second.read(*window), share))


def within(inner: range, outer: range) -> slice:
    """Where the pixels `inner` lie in an array that holds the pixels `outer`."""
    return slice(inner.start - outer.start, inner.stop - outer.start)
