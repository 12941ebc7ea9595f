"""Bilinear sampling at displaced pixels, and the warp and deformable convolution built on it.

Shifts are (batch, groups, 2, height, width) in pixels, right then down, and masks are
(batch, groups, height, width). A group is a run of channels. Beyond edges that do not wrap lie zeros.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from equiscale.models.stdan.layers import channels_last

Sampler = Callable[[Tensor], Tensor]
"""Reads (batch, channels, height, width) at places that were fixed when it was made."""


def warp(features: Tensor, flow: Tensor, wraps: bool) -> Tensor:
    """`features` at each pixel plus its (batch, 2 x groups, height, width) flow."""
    return sampler(flow.unflatten(1, (-1, 2)), None, wraps)(features)


def tap_samplers(shifts: Tensor, masks: Tensor, wraps: bool) -> Iterator[Sampler]:
    """One for each tap of a square kernel, row by row. Both tensors have an axis of taps after the groups."""
    side = round(masks.shape[2] ** 0.5)
    for tap, (shift, mask) in enumerate(zip(shifts.unbind(2), masks.unbind(2), strict=True)):
        yield sampler(shift, mask, wraps, (tap % side - side // 2, tap // side - side // 2))


def deformable_convolution(features: Tensor, taps: Iterable[Sampler], weight: Tensor, bias: Tensor) -> Tensor:
    """Tap by tap, so that only one sampled copy of `features` is held."""
    parts = zip(taps, weight.flatten(2)[..., None, None].unbind(2), strict=True)
    tap, tap_weight = next(parts)
    total = F.conv2d(tap(features), tap_weight, bias)
    for tap, tap_weight in parts:
        total += F.conv2d(tap(features), tap_weight)
    return total


def sampler(shifts: Tensor, masks: Tensor | None, wraps: bool, step: tuple[int, int] = (0, 0)) -> Sampler:
    x, y = places(shifts, step)
    return (row_sampler if shifts.is_cpu else grid_sampler)(x, y, masks, wraps)


def places(shifts: Tensor, step: tuple[int, int] = (0, 0)) -> tuple[Tensor, Tensor]:
    """The column and row that each pixel reads, in full precision."""
    (right, down), (height, width) = shifts.unbind(-3), shifts.shape[-2:]
    exact = torch.promote_types(shifts.dtype, torch.float32)
    columns = torch.arange(step[0], step[0] + width, dtype=exact, device=shifts.device)
    rows = torch.arange(step[1], step[1] + height, dtype=exact, device=shifts.device)
    return right + columns, down + rows[:, None]


def grid_sampler(x: Tensor, y: Tensor, masks: Tensor | None, wraps: bool) -> Sampler:
    """The form that GPUs run fastest."""
    height, width = x.shape[-2:]
    x = x % width if wraps else x
    grid = torch.stack([(2 * x + 1) / (width + wraps) - 1, (2 * y + 1) / height - 1], -1).flatten(0, 1)

    def read(features: Tensor) -> Tensor:
        closed = torch.cat([features, features[..., :1]], -1) if wraps else features
        groups = closed.reshape(len(grid), -1, *closed.shape[-2:]).to(grid.dtype)
        values = F.grid_sample(groups, grid, align_corners=False)
        values = values if masks is None else values * masks.flatten(0, 1)[:, None]
        return values.reshape(features.shape).to(features.dtype)

    return read


def row_sampler(x: Tensor, y: Tensor, masks: Tensor | None, wraps: bool) -> Sampler:
    """The form that CPUs run fastest. In channels-last memory a sample is a weighted sum of four rows."""
    batch, groups, height, width = x.shape
    columns, across = _neighbours(x, width, wraps)
    rows, down = _neighbours(y, height, False)
    first = torch.arange(batch, dtype=torch.int32)[:, None] * (height * width * groups)
    first = (first + torch.arange(groups, dtype=torch.int32))[..., None, None]
    corners = (rows * (width * groups) + first)[:, None] + columns * groups
    shares = (down if masks is None else down * masks)[:, None] * across
    corners, shares = (part.flatten(0, 1).permute(1, 3, 4, 2, 0).reshape(-1, 4) for part in (corners, shares))

    def read(features: Tensor) -> Tensor:
        table = channels_last(features).permute(0, 2, 3, 1).reshape(len(corners), -1)
        values = _WeightedRows.apply(table, corners, shares.to(table.dtype))
        return values.view(batch, height, width, -1).permute(0, 3, 1, 2)

    return read


def _neighbours(place: Tensor, length: int, wraps: bool) -> tuple[Tensor, Tensor]:
    """The pixels before and after each place along one axis, and their shares, each (2, ...)."""
    before = place.detach().floor()
    beyond = place - before
    pixels, shares = torch.stack([before, before + 1]), torch.stack([1 - beyond, beyond])
    if wraps:
        pixels = pixels - (pixels / length).floor_() * length
    inside = pixels.nan_to_num().clamp_(0, length - 1)
    return inside.int(), shares * (inside == pixels)


class _WeightedRows(torch.autograd.Function):
    """`embedding_bag`, with a gradient that is the transposed sum. PyTorch's own is three times slower."""

    @staticmethod
    def forward(context: Any, table: Tensor, corners: Tensor, shares: Tensor) -> Tensor:
        context.save_for_backward(table, corners, shares)
        return F.embedding_bag(corners, table.detach(), mode="sum", per_sample_weights=shares.detach())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, None, Tensor | None]:  # type: ignore[override]
        table, corners, shares = context.saved_tensors
        gradient, of_table, of_shares = gradient.contiguous(), None, None
        if context.needs_input_grad[0]:
            order = corners.flatten().argsort(stable=True)
            counts = corners.flatten().bincount(minlength=len(table))
            of_table = F.embedding_bag(
                order >> 2,
                gradient,
                counts.cumsum(0) - counts,
                mode="sum",
                per_sample_weights=shares.flatten().index_select(0, order),
            )
        if context.needs_input_grad[2]:
            read = table.index_select(0, corners.flatten()).view(len(corners), 4, -1)
            of_shares = read.mul_(gradient[:, None]).sum(-1)
        return of_table, None, of_shares
