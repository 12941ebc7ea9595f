"""Finding, for each pixel of a frame, the pixel of another frame that shows nearly the same point."""

import math

import cv2
import numpy as np
import torch
from torch import Tensor

from equiscale.sphere.fields import Field
from equiscale.sphere.geometry import RING, Coverage
from equiscale.sphere.padding import window
from equiscale.sphere.resizing import resized

_MOST_FLOW_PIXELS = 500_000
_MARGIN = 16  # lets motion be found across the seam, and gives DIS room in a tiny picture
_FARTHEST = 48  # pixels of the flow's grid


def aligned(luma: Field, others: list[Field], coverage: Coverage | None) -> list[Field]:
    """For each of `others`, 3 channels: its nearest pixel, and how far right and down of ours that lies.

    Pixels are not interpolated, since their aliasing is what tells of finer detail.
    """
    edges = RING if coverage is not None and coverage.wraps else None
    shrink = max(2, math.sqrt(math.prod(luma.size_hw) / _MOST_FLOW_PIXELS))
    height, width = (math.ceil(side / shrink) for side in luma.size_hw)

    def small(frame: Field) -> Tensor:
        levels = (
            (220 * resized(frame, (height, width), "bilinear").whole()[0, 0] + 16.5).clamp_(0, 255).byte()
        )
        return window(levels, range(-_MARGIN, height + _MARGIN), range(-_MARGIN, width + _MARGIN), edges)

    ours = small(luma)
    start = ours.contiguous().cpu().numpy()
    stretch = torch.tensor([luma.size_hw[1] / width, luma.size_hw[0] / height])[:, None, None]
    flows = (_flow(start, small(other).contiguous().cpu().numpy()) * stretch for other in others)
    return [_followed(other, flow.to(ours.device), edges) for other, flow in zip(others, flows, strict=True)]


def _flow(start: np.ndarray, end: np.ndarray) -> Tensor:
    """(2, height, width), right then down, without the margin. The network refines it."""
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    finder.setFinestScale(0)
    finder.setPatchStride(6)
    found = finder.calc(start, end, None)  # type: ignore[call-overload]
    inner = torch.from_numpy(found[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]).permute(2, 0, 1)
    return inner.contiguous().nan_to_num_().clamp_(-_FARTHEST, _FARTHEST)


def _followed(other: Field, coarse_flow: Tensor, edges: Coverage | None) -> Field:
    flow = resized(Field.of(coarse_flow, edges), other.size_hw, "bilinear")

    def read(rows: range, columns: range) -> Tensor:
        motion = flow.read(rows, columns)
        steps = motion.round()
        across, down = (int(reach) for reach in steps.abs().amax((1, 2)).tolist())
        near = other.read(
            range(rows.start - down, rows.stop + down), range(columns.start - across, columns.stop + across)
        )
        row = torch.arange(down, down + len(rows), device=steps.device)[:, None]
        column = torch.arange(across, across + len(columns), device=steps.device)
        pixels = near.contiguous().take((steps[1].long() + row) * near.shape[-1] + steps[0].long() + column)
        return torch.cat([pixels[None], steps - motion])[None]

    return Field(other.size_hw, read)
