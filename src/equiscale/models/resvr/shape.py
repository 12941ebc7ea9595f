"""The spherical pixel shape: how a pixel of a view is stretched and bent on the small picture."""

import math

import torch
from torch import Tensor

from equiscale.sphere.coordinates import to_angles
from equiscale.sphere.views import View

_LARGEST = 4.0


def pixel_shapes(view: View, row: Tensor, column: Tensor, turn_hw: tuple[float, float]) -> Tensor:
    """(..., 10) float64 for positions in `view`: first and second derivatives, as (row, column) pairs.

    `turn_hw` is the size that the small picture has, or would have, as a whole sphere.
    """
    row, column = row.cpu().double(), column.cpu().double()
    longitude, latitude = to_angles(view.directions_at(row, column))

    def offset(down: int, right: int) -> Tensor:
        east, north = to_angles(view.directions_at(row + down / 2, column + right / 2))
        short_way = (east - longitude + math.pi) % math.tau - math.pi
        return torch.stack([-2 * turn_hw[0] * (north - latitude), turn_hw[1] * short_way], -1) / math.pi

    right, left, below, above = offset(0, 1), offset(0, -1), offset(1, 0), offset(-1, 0)
    twist = offset(1, 1) - offset(1, -1) - offset(-1, 1) + offset(-1, -1)
    return torch.cat([right - left, below - above, 4 * (right + left), 4 * (below + above), twist], -1)


def bounded_shapes(view: View, row: Tensor, column: Tensor, turn_hw: tuple[float, float]) -> Tensor:
    """`pixel_shapes` for the renderer. Column terms, unlimited at a pole, shrink with its rings."""
    shapes = pixel_shapes(view, row, column, turn_hw).float().to(row.device)
    shapes[..., 1::2] *= to_angles(view.directions_at(row, column))[1].cos()[..., None]
    return shapes.clamp_(-_LARGEST, _LARGEST)


def upright_shape(scale: int) -> Tensor:
    """(10,): the shape of a pixel of the full-size panorama."""
    return torch.tensor([0, 2 / scale, 2 / scale, *[0] * 7])
