"""Looking up an equirectangular picture in any direction."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from equiscale.sphere.coordinates import to_pixels
from equiscale.sphere.geometry import SPHERE, Coverage
from equiscale.sphere.padding import pad

Interpolation = Literal["bilinear", "bicubic"]

_REACH = 2  # of the cubic kernel


def sample(
    image: Tensor, directions: Tensor, coverage: Coverage = SPHERE, mode: Interpolation = "bicubic"
) -> Tensor:
    """Floating-point (..., height, width) at (rows, columns, 3) directions, as (..., rows, columns).

    The cubic is Keys' with a = -0.75. Directions outside `coverage` give 0.
    """
    height, width = image.shape[-2:]
    row, column = to_pixels(directions.to(image.device), (height, width), coverage)
    padded = pad(image.reshape(1, -1, height, width), _REACH, coverage)
    grid = torch.stack(
        [(2 * column + 1 - width) / padded.shape[-1], (2 * row + 1 - height) / padded.shape[-2]], -1
    )
    values = F.grid_sample(padded, grid[None].to(image.dtype), mode, "border", align_corners=False)
    if coverage != SPHERE:
        values = values * ((row >= -0.5) & (row <= height - 0.5) & (column >= -0.5) & (column <= width - 0.5))
    return values.reshape(*image.shape[:-2], *row.shape)
