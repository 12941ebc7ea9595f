"""Pixels, angles and directions. Angles are radians; X is right, Y up and Z forward."""

import math

import torch
from torch import Tensor

from equiscale.sphere.geometry import SPHERE, Coverage


def latitudes(height: int, coverage: Coverage = SPHERE) -> Tensor:
    """(height,) float64: the latitude of each row's centre, north first."""
    fraction = (torch.arange(height, dtype=torch.float64) + 0.5) / height
    return torch.deg2rad(coverage.north_deg + fraction * (coverage.south_deg - coverage.north_deg))


def longitudes(width: int, coverage: Coverage = SPHERE) -> Tensor:
    """(width,) float64: the longitude of each column's centre, west first."""
    fraction = (torch.arange(width, dtype=torch.float64) + 0.5) / width
    return torch.deg2rad(coverage.west_deg + fraction * (coverage.east_deg - coverage.west_deg))


def row_weights(height: int, coverage: Coverage | None = SPHERE) -> Tensor:
    """(height,) float64: the area that a pixel of each row covers, 1 at the equator and in flat pictures."""
    return torch.ones(height, dtype=torch.float64) if coverage is None else latitudes(height, coverage).cos()


def to_directions(longitude: Tensor, latitude: Tensor) -> Tensor:
    """Angles that broadcast together, as (..., 3) unit vectors."""
    ring = latitude.cos()
    parts = torch.broadcast_tensors(ring * longitude.sin(), latitude.sin(), ring * longitude.cos())
    return torch.stack(parts, -1)


def to_angles(directions: Tensor) -> tuple[Tensor, Tensor]:
    """The longitude and latitude of (..., 3) vectors of any length."""
    x, y, z = directions.unbind(-1)
    return torch.atan2(x, z), torch.atan2(y, torch.hypot(x, z))


def pixel_directions(size_hw: tuple[int, int], coverage: Coverage = SPHERE) -> Tensor:
    """(height, width, 3) float32: where each pixel of an eye points."""
    return to_directions(
        longitudes(size_hw[1], coverage).float(), latitudes(size_hw[0], coverage).float()[:, None]
    )


def to_pixels(
    directions: Tensor, size_hw: tuple[int, int], coverage: Coverage = SPHERE
) -> tuple[Tensor, Tensor]:
    """The row and column at which (..., 3) vectors meet an eye. Whole numbers are pixel centres."""
    longitude, latitude = to_angles(directions)
    west, east = math.radians(coverage.west_deg), math.radians(coverage.east_deg)
    south, north = math.radians(coverage.south_deg), math.radians(coverage.north_deg)
    from_middle = (longitude - (west + east) / 2 + math.pi) % math.tau - math.pi
    row = (north - latitude) * (size_hw[0] / (north - south)) - 0.5
    return row, (from_middle / (east - west) + 0.5) * size_hw[1] - 0.5


def rotation(yaw_deg: float, pitch_deg: float, roll_deg: float = 0.0) -> Tensor:
    """(3, 3) float32: turns a camera's directions into the world's. Positive is right, up and clockwise."""
    (sy, cy), (sp, cp), (sr, cr) = (
        (math.sin(angle), math.cos(angle)) for angle in map(math.radians, (yaw_deg, pitch_deg, roll_deg))
    )
    yaw = torch.tensor([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    pitch = torch.tensor([[1, 0, 0], [0, cp, sp], [0, -sp, cp]])
    roll = torch.tensor([[cr, sr, 0], [-sr, cr, 0], [0, 0, 1]])
    return yaw @ pitch @ roll
