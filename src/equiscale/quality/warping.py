"""Warping error (Lai et al. 2018): how much of a frame the next one fails to predict."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from equiscale.errors import InputError
from equiscale.sphere.geometry import SPHERE, Coverage
from equiscale.sphere.padding import window

MIN_SIDE = 32  # DIS needs room for its pyramid of patches


@dataclass(frozen=True)
class Motion:
    """Where each pixel of a frame is in the next, and which pixels can be followed there."""

    flow: Tensor  # (2, height, width): right and down, in pixels
    kept: Tensor  # (height, width) bool
    coverage: Coverage | None


def estimate_motion(frame: Tensor, following: Tensor, coverage: Coverage | None = SPHERE) -> Motion:
    """From two (height, width) luma planes in 0..1, by OpenCV's DIS flow. Give it the truth."""
    height, width = frame.shape
    if min(height, width) < MIN_SIDE:
        raise InputError(f"Warping error needs at least {MIN_SIDE} pixels a side, not {width}x{height}.")
    margin = _margin(width, coverage)
    pair = (torch.stack([frame, following]).cpu() * 255).round_().clamp_(0, 255).byte()
    first, second = window(pair, range(height), range(-margin, width + margin), coverage).contiguous().numpy()
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)

    def flow(start: np.ndarray, end: np.ndarray) -> Tensor:
        found = finder.calc(start, end, None)  # type: ignore[call-overload]
        return torch.from_numpy(found).permute(2, 0, 1)[..., margin : margin + width].to(frame.device)

    forward, backward = flow(first, second), flow(second, first)
    returned, inside = _warp(backward, forward, coverage)
    speed = _energy(forward)
    occluded = _energy(forward + returned) > 0.01 * (speed + _energy(returned)) + 0.5
    shear = F.pad(_energy(forward.diff(dim=2)), (0, 1)) + F.pad(_energy(forward.diff(dim=1)), (0, 0, 0, 1))
    return Motion(forward, inside & ~occluded & (shear <= 0.01 * speed + 0.002), coverage)


def warping_error(frame: Tensor, following: Tensor, motion: Motion) -> float | None:
    """The mean squared difference of two (channels, height, width) frames in 0..1, after following `motion`.

    None where no pixel can be followed.
    """
    if not motion.kept.any():
        return None
    errors = _energy(_warp(following, motion.flow, motion.coverage)[0].sub_(frame))
    return float(errors.mul_(motion.kept).sum() / motion.kept.sum()) / len(frame)


def _warp(image: Tensor, flow: Tensor, coverage: Coverage | None) -> tuple[Tensor, Tensor]:
    """`image` read bilinearly where `flow` points, and whether that is inside it."""
    height, width = image.shape[-2:]
    row = flow[1] + torch.arange(height, device=flow.device)[:, None]
    column = flow[0] + torch.arange(width, device=flow.device)
    if _margin(width, coverage):
        image, column = window(image, range(height), range(width + 1), coverage), column % width
    grid = torch.stack([column * (2 / (image.shape[-1] - 1)) - 1, row * (2 / (height - 1)) - 1], -1)
    warped = F.grid_sample(image[None], grid[None], "bilinear", "border", align_corners=True)[0]
    return warped, (row > -0.5) & (row < height - 0.5) & (column > -0.5) & (column < image.shape[-1] - 0.5)


def _margin(width: int, coverage: Coverage | None) -> int:
    """How many columns to repeat on each side, so that flow is found across the seam."""
    return max(width // 16, 16) if coverage is not None and coverage.wraps else 0


def _energy(vectors: Tensor) -> Tensor:
    return vectors.square().sum(0)
