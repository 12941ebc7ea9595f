"""Reading beyond a picture's edges: columns wrap, and crossing a pole shifts half a turn."""

import torch
from torch import Tensor

from equiscale.sphere.geometry import Coverage


def window(image: Tensor, rows: range, columns: range, coverage: Coverage | None) -> Tensor:
    """Part of (..., height, width), which may reach outside it. The result may be a view.

    Edges that do not continue on the sphere repeat their last pixel.
    """
    height, width = image.shape[-2:]
    inside = range(max(rows.start, 0), min(rows.stop, height))
    north, south = range(rows.start, min(rows.stop, 0)), range(max(rows.start, height), rows.stop)
    wraps = coverage is not None and coverage.wraps

    def beyond(outside: range, mirror: int, crosses_pole: bool) -> Tensor:
        index = torch.arange(outside.start, outside.stop, device=image.device)
        shift = width // 2 if crosses_pole else 0
        band = image.index_select(-2, (mirror - index if crosses_pole else index).clamp(0, height - 1))
        return _columns(band, range(columns.start + shift, columns.stop + shift), wraps)

    bands = []
    if north:
        bands.append(beyond(north, -1, coverage is not None and coverage.has_north_pole))
    if inside:
        bands.append(_columns(image[..., inside.start : inside.stop, :], columns, wraps))
    if south:
        bands.append(beyond(south, 2 * height - 1, coverage is not None and coverage.has_south_pole))
    return bands[0] if len(bands) == 1 else torch.cat(bands, -2)


def pad(image: Tensor, margin: int, coverage: Coverage | None) -> Tensor:
    """(..., height, width) with `margin` more pixels on every side."""
    height, width = image.shape[-2:]
    return window(image, range(-margin, height + margin), range(-margin, width + margin), coverage)


def _columns(image: Tensor, columns: range, wraps: bool) -> Tensor:
    width, runs, at = image.shape[-1], [], columns.start
    while at < columns.stop:
        if wraps or 0 <= at < width:
            run = image[..., at % width : at % width + columns.stop - at]
        elif at < 0:
            run = image[..., :1].expand(*image.shape[:-1], min(columns.stop, 0) - at)
        else:
            run = image[..., -1:].expand(*image.shape[:-1], columns.stop - at)
        runs.append(run)
        at += run.shape[-1]
    return runs[0] if len(runs) == 1 else torch.cat(runs, -1)
