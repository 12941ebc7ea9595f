"""Views of a picture that is too large, or too costly, to read whole."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from equiscale.sphere.coordinates import to_pixels
from equiscale.sphere.fields import Field
from equiscale.sphere.geometry import SPHERE, Coverage
from equiscale.sphere.sampling import Interpolation
from equiscale.sphere.views import View

_REACH = 2  # of the cubic kernel
_WINDOW_PIXELS = 2**19  # a larger window is split, unless the part of the view is nearly as large


@dataclass(frozen=True)
class Footprint:
    """Where part of a view falls on an eye."""

    view_rows: range
    view_columns: range
    rows: range  # the window of the eye that holds every tap; it may cross the seam or a pole
    columns: range
    row: Tensor  # (view rows, view columns): the position of each pixel within that window
    column: Tensor


def view_field(
    view: View,
    size_hw: tuple[int, int],
    coverage: Coverage,
    shade: Callable[[Footprint], Tensor],
    device: torch.device,
) -> Field:
    """`view` of an eye of `size_hw`, with colours from `shade`. Where it sees no picture it is 0."""
    height, width = size_hw

    def read(view_rows: range, view_columns: range) -> Tensor:
        down, across = (positions(pixels, device) for pixels in (view_rows, view_columns))
        directions = view.directions_at(down[:, None], across)
        row, column = to_pixels(directions, size_hw, coverage)
        seen = directions.any(-1) if view.projection == "fisheye" else None
        if coverage != SPHERE:
            on_row = row.clamp(-0.5, height - 0.5)
            on_column = column if coverage.wraps else column.clamp(-0.5, width - 0.5)
            seen = directions.any(-1) & (row == on_row) & (column == on_column)
            row, column = on_row, on_column
        if coverage.wraps:  # count columns from the middle pixel's, so that the seam splits nothing
            column = column - width * ((column - column[len(down) // 2, len(across) // 2]) / width).round()
        rows, columns = _taps(row), _taps(column)
        if len(rows) * len(columns) > max(_WINDOW_PIXELS, 4 * row.numel()):
            if len(view_rows) > len(view_columns):
                return torch.cat([read(half, view_columns) for half in _halves(view_rows)], -2)
            return torch.cat([read(view_rows, half) for half in _halves(view_columns)], -1)
        values = shade(
            Footprint(view_rows, view_columns, rows, columns, row - rows.start, column - columns.start)
        )
        return values if seen is None else values * seen

    return Field(view.size_hw, read)


def interpolate(image: Tensor, row: Tensor, column: Tensor, mode: Interpolation = "bicubic") -> Tensor:
    """(batch, channels, height, width) at (batch, m, n) positions, as (batch, channels, m, n)."""
    height, width = image.shape[-2:]
    grid = torch.stack([(2 * column + 1) / width - 1, (2 * row + 1) / height - 1], -1)
    return F.grid_sample(image, grid, mode, "border", align_corners=False)


def positions(pixels: range, device: torch.device | None = None) -> Tensor:
    return torch.arange(pixels.start, pixels.stop, dtype=torch.float32, device=device)


def _taps(position: Tensor) -> range:
    least, most = torch.stack(position.aminmax()).floor().long().tolist()
    return range(least - _REACH + 1, most + _REACH + 1)


def _halves(pixels: range) -> tuple[range, range]:
    return pixels[: len(pixels) // 2], pixels[len(pixels) // 2 :]
