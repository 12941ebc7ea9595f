"""The two deformable convolutions: one follows motion, the other the projection's distortion."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from equiscale.models.stdan.deformable import deformable_convolution, tap_samplers, warp
from equiscale.models.stdan.layers import SLOPE, Chain, Conv, channels_last, convolve
from equiscale.models.stdan.settings import StdanSettings


class Angles(NamedTuple):
    """Where each pixel lies on the sphere: (batch, 1, height, width) radians."""

    latitude: Tensor
    longitude: Tensor


class TemporalAlignment(nn.Module):
    """Brings a branch's last two states onto this frame, by their flows plus learned offsets."""

    def __init__(self, settings: StdanSettings) -> None:
        super().__init__()
        width, self.settings = settings.width, settings
        hidden = settings.offset_widths or (width,) * 3
        outputs = 3 * settings.groups * settings.deformable_kernel**2
        kernels = [settings.merge_kernel] + [3] * len(hidden)
        self.offsets = Chain([3 * width + 4, *hidden, outputs], kernels, SLOPE)
        self.conv = _passing(2 * width, width, settings.deformable_kernel, gain=1)

    def forward(self, states: Tensor, features: Tensor, flows: Tensor, wraps: bool) -> Tensor:
        """`states` and `flows` each join those for one step and two steps earlier."""
        settings = self.settings
        nearer, farther = warp(states, flows, wraps).chunk(2, 1)
        hint = channels_last(((math.tau * flows).cos() if settings.flow_as_phase else flows).to(states.dtype))
        raw = self.offsets(torch.cat([nearer, features, farther, hint], 1), wraps)
        offsets, masks = _offsets_and_masks(raw, settings.groups)
        offsets = (settings.largest_offset * offsets.tanh()).unflatten(1, (2, -1))
        shifts = (offsets + flows.unflatten(1, (2, 1, 1, 2))).flatten(1, 2)
        taps = tap_samplers(shifts, masks, wraps)
        return deformable_convolution(states, taps, self.conv.weight, self.conv.bias)


class SpatialAlignment(nn.Module):
    """Samples each pixel's neighbours at offsets that depend only on where it lies on the sphere."""

    def __init__(self, settings: StdanSettings) -> None:
        super().__init__()
        width, self.frequencies = settings.width, settings.cylinder_frequencies
        self.offsets = Chain([1 + 2 * self.frequencies, width, width, 27], [1, 1, 3], slope=0.2)
        self.conv = _passing(width, width, 3, gain=2)

    def encode(self, angles: Angles) -> Tensor:
        """Whole frequencies have no jump at the seam."""
        turns = [k * angles.longitude for k in range(1, self.frequencies + 1)]
        return torch.cat([angles.latitude.cos(), *map(torch.sin, turns), *map(torch.cos, turns)], 1)

    def at(self, angles: Angles | None, wraps: bool) -> Callable[[Tensor], Tensor]:
        """The alignment for one place. With none, what it is before its offsets have learned anything."""
        weight, bias = self.conv.weight, self.conv.bias
        if angles is None:
            halved = weight / 2
            return lambda features: convolve(features, halved, bias, wraps)
        raw = self.offsets(channels_last(self.encode(angles)), wraps)
        taps = list(tap_samplers(*_offsets_and_masks(raw, 1), wraps))
        return lambda features: deformable_convolution(features, taps, weight, bias)


def _offsets_and_masks(raw: Tensor, groups: int) -> tuple[Tensor, Tensor]:
    """Channels hold (down, right) for each group and tap, then a mask for each."""
    offsets, masks = raw.float().contiguous().split(raw.shape[1] * 2 // 3, 1)
    return offsets.unflatten(1, (groups, -1, 2)).flip(3), masks.sigmoid().unflatten(1, (groups, -1))


def _passing(inputs: int, outputs: int, kernel: int, gain: float) -> Conv:
    """Starts by passing on its first inputs, so that features reach other frames from the first step."""
    conv = Conv(inputs, outputs, kernel, gain=0.1)
    with torch.no_grad():
        conv.weight[:, :, kernel // 2, kernel // 2] += gain * torch.eye(outputs, inputs)
    return conv
