"""One eye of a panorama, as something to look at."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from equiscale.colour import plane_fields, rgb_field, to_samples
from equiscale.models.tiling import cut
from equiscale.pixels import PixelFormat, Planes
from equiscale.sphere.fields import Field, stack_channels
from equiscale.sphere.geometry import Coverage
from equiscale.sphere.lookup import Footprint, interpolate, view_field
from equiscale.sphere.views import View


@dataclass(frozen=True)
class Surface:
    """Fields here are (1, channels, height, width): RGB, then alpha if there is any."""

    picture: Field
    coverage: Coverage
    device: torch.device

    def whole(self) -> Field:
        """The equirectangular picture, for one pass over it."""
        return self.picture

    def seen(self, view: View) -> Field:
        def shade(part: Footprint) -> Tensor:
            return interpolate(self.picture.read(part.rows, part.columns), part.row[None], part.column[None])

        return view_field(view, self.picture.size_hw, self.coverage, shade, self.device)


def eye_field(eye: Planes, pixels: PixelFormat, coverage: Coverage | None, device: torch.device) -> Field:
    planes = plane_fields([eye], pixels, coverage, device)
    return stack_channels(rgb_field(planes, pixels), *planes[pixels.colour_planes :])


def tile_side(device: torch.device) -> int:
    """On a CPU, tiles stay in the cache; a GPU wants few calls."""
    return 256 if device.type == "cpu" else 1024


def tiles(size_hw: tuple[int, int], device: torch.device, unit: int = 1) -> list[tuple[range, range]]:
    return cut(size_hw, tile_side(device) ** 2, unit, halve=False)


def paint(field: Field, pixels: PixelFormat, device: torch.device) -> np.ndarray:
    """A field of RGB as (planes, height, width) samples of `pixels`, which is RGB or grey."""
    channels = [1] if pixels.space == "gray" else [0, 1, 2]
    channels += [3] * pixels.alpha
    planes = np.empty((len(channels), *field.size_hw), pixels.dtype)
    for rows, columns in tiles(field.size_hw, device):
        values = field.read(rows, columns)[0, channels]
        planes[:, rows.start : rows.stop, columns.start : columns.stop] = to_samples(values, pixels, 0)
    return planes
