"""Optical flow, coarse to fine. `warp(other, flow)` resembles `reference`."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from equiscale.models.stdan.deformable import places, sampler
from equiscale.models.stdan.layers import Chain, blurred, channels_last, edges
from equiscale.models.stdan.settings import FlowSettings
from equiscale.sphere.padding import pad
from equiscale.sphere.resizing import resize

_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

_SMALLEST_LEVEL = 8  # pixels a side; a smaller picture holds no motion to find
_DETAIL_GAIN = 8
_DAMPING = 3e-4  # the squared gradient below which a pixel keeps its neighbours' flow
_WINDOW_RADIUS = 2


class Spynet(nn.Module):
    """SPyNet (Ranjan and Black, 2017): a network for each level of a pyramid corrects the coarser flow."""

    def __init__(self, settings: FlowSettings) -> None:
        super().__init__()
        self.levels = nn.ModuleList(_corrector(8, settings) for _ in range(settings.levels))

    def forward(self, reference: Tensor, other: Tensor, wraps: bool) -> Tensor:
        """(batch, 3, height, width) RGB twice, to (batch, 2, height, width) in pixels, right then down."""
        (height, width), unit = reference.shape[-2:], 2 ** (len(self.levels) - 1)
        mean, deviation = reference.new_tensor([_MEAN, _DEVIATION])[..., None, None].repeat(1, 2, 1, 1)
        even_hw = (math.ceil(height / unit) * unit, math.ceil(width / unit) * unit)
        pyramid = [(_resized(torch.cat([reference, other], 1), even_hw, wraps) - mean) / deviation]
        for _ in self.levels[1:]:
            pyramid.append(F.avg_pool2d(pyramid[-1], 2))
        flow = torch.zeros_like(pyramid[-1][:, :2])
        for index, (level, pair) in enumerate(zip(self.levels, reversed(pyramid), strict=True)):
            if index:  # aligned corners would stretch the flow across the seam
                flow = _stretched(flow, pair, wraps, align_corners=not wraps)
            seen = [pair[:, :3], _warped_within(pair[:, 3:], flow, wraps), flow]
            flow = flow + level(channels_last(torch.cat(seen, 1)), wraps)
        return _stretched(flow, reference, wraps)


class GuidedSpynet(nn.Module):
    """A pyramid whose one small network corrects Lucas-Kanade steps, so that it learns in minutes."""

    def __init__(self, settings: FlowSettings) -> None:
        super().__init__()
        self.most_levels, self.corrector = settings.levels, _corrector(8, settings)

    def forward(self, reference: Tensor, other: Tensor, wraps: bool) -> Tensor:
        pyramid = [torch.stack([reference.mean(1), other.mean(1)], 1)]
        while len(pyramid) < self.most_levels and min(pyramid[-1].shape[-2:]) >= 2 * _SMALLEST_LEVEL:
            height, width = pyramid[-1].shape[-2:]
            pyramid.append(resize(pyramid[-1], (-(-height // 2), -(-width // 2)), edges(wraps), "bilinear"))
        flow = torch.zeros_like(pyramid[-1])
        for pair in reversed(pyramid):
            detail = _DETAIL_GAIN * (pair - blurred(pair, _WINDOW_RADIUS, wraps))
            flow = self._refined(detail, _stretched(flow, pair, wraps), wraps)
        return flow

    def _refined(self, pair: Tensor, flow: Tensor, wraps: bool) -> Tensor:
        with torch.no_grad():
            fitted, clues = _lucas_kanade(pair, flow, wraps)
        return fitted + self.corrector(channels_last(clues), wraps)


def _corrector(inputs: int, settings: FlowSettings) -> Chain:
    return Chain([inputs, *settings.widths, 2], [settings.kernel] * (len(settings.widths) + 1), slope=0)


def _lucas_kanade(pair: Tensor, flow: Tensor, wraps: bool) -> tuple[Tensor, Tensor]:
    """The flow that best explains each window, and 8 bounded channels that tell how far to trust it."""
    reference, other = pair.split(1, 1)
    flow = blurred(flow, 1, wraps)
    warped, inside = sampler(flow[:, None], None, wraps)(torch.cat([other, other * 0 + 1], 1)).split(1, 1)
    both = pad((reference + warped) / 4, 1, edges(wraps))
    dx = (both[..., 1:-1, 2:] - both[..., 1:-1, :-2]) * inside
    dy = (both[..., 2:, 1:-1] - both[..., :-2, 1:-1]) * inside
    error = (reference - warped) * inside
    target = error + dx * flow[:, :1] + dy * flow[:, 1:]  # each pixel was warped by its own flow
    damping = torch.full_like(dx, _DAMPING) + 0.1 * error.square()
    terms = torch.cat([dx * dx + damping, dy * dy + damping, dx * dy, dx * target, dy * target], 1)
    terms[:, 3:] += damping * flow
    xx, yy, xy, xt, yt = blurred(blurred(terms, _WINDOW_RADIUS, wraps), _WINDOW_RADIUS, wraps).split(1, 1)
    fitted = torch.cat([yy * xt - xy * yt, xx * yt - xy * xt], 1) / (xx * yy - xy * xy).clamp(min=_DAMPING**2)
    step = (fitted - flow).clamp(-1, 1)
    fitted = flow + step
    bump = (fitted - blurred(fitted, 3, wraps)).clamp(-2, 2)
    fraction = (math.tau * fitted).sin()  # bilinear warping biases the fit by where it falls between pixels
    trust = torch.cat([xx, yy], 1).log() / 8 + 0.5
    return fitted, torch.cat([step, bump, fraction / 4, trust], 1)


def _warped_within(image: Tensor, flow: Tensor, wraps: bool) -> Tensor:
    """A warp that repeats the edges."""
    (x, y), (height, width) = places(flow), flow.shape[-2:]
    excess = torch.stack([x - (x if wraps else x.clamp(0, width - 1)), y - y.clamp(0, height - 1)], 1)
    return sampler((flow - excess)[:, None], None, wraps)(image)


def _resized(image: Tensor, size_hw: tuple[int, int], wraps: bool, align_corners: bool = False) -> Tensor:
    if wraps:
        return resize(image, size_hw, edges(wraps), "bilinear")
    return F.interpolate(image, size_hw, mode="bilinear", align_corners=align_corners)


def _stretched(flow: Tensor, like: Tensor, wraps: bool, align_corners: bool = False) -> Tensor:
    """`flow` on the grid of `like`, and in its pixels."""
    height, width = like.shape[-2:]
    ratios = flow.new_tensor([width / flow.shape[-1], height / flow.shape[-2]])
    return _resized(flow, (height, width), wraps, align_corners) * ratios[:, None, None]
