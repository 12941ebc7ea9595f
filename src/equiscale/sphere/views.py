"""What a camera at the centre of the sphere sees."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from equiscale.errors import OptionError
from equiscale.sphere.coordinates import rotation
from equiscale.sphere.geometry import SPHERE, Coverage
from equiscale.sphere.sampling import Interpolation, sample


@dataclass(frozen=True, kw_only=True)
class View:
    """A perspective camera with square pixels. `fov_deg` is horizontal."""

    size_hw: tuple[int, int]
    yaw_deg: float = 0.0
    pitch_deg: float = 0.0
    roll_deg: float = 0.0
    fov_deg: float = 90.0

    def __post_init__(self) -> None:
        if not 0 < self.fov_deg < 180:
            raise OptionError(f"A perspective view spans between 0 and 180 degrees, not {self.fov_deg}.")

    def directions(self) -> Tensor:
        """(height, width, 3): where each pixel looks. The vectors are not of unit length."""
        height, width = self.size_hw
        pixel = 2 * math.tan(math.radians(self.fov_deg) / 2) / width
        right = (torch.arange(width) + 0.5 - width / 2) * pixel
        up = (height / 2 - 0.5 - torch.arange(height)[:, None]) * pixel
        in_camera = torch.stack(torch.broadcast_tensors(right, up, torch.ones(1)), -1)
        return in_camera @ rotation(self.yaw_deg, self.pitch_deg, self.roll_deg).T


def render_view(
    image: Tensor, view: View, coverage: Coverage = SPHERE, mode: Interpolation = "bicubic"
) -> Tensor:
    """`view` of one floating-point eye (..., height, width), as (..., *view.size_hw)."""
    return sample(image, view.directions(), coverage, mode)
