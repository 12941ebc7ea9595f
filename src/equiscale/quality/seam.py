"""How visible the join at longitude 180 is."""

import torch
from torch import Tensor

from equiscale.errors import OptionError
from equiscale.quality.metrics import area_mean
from equiscale.sphere.geometry import SPHERE, Coverage
from equiscale.sphere.padding import window

NEIGHBOURS = 32
_ROUNDING_VARIANCE = 2 / 12 / 255**2  # of the difference of two 8-bit samples


def seam_score(test: Tensor, truth: Tensor, coverage: Coverage = SPHERE, *, peak: float = 1.0) -> Tensor:
    """The step that the error takes across the seam, over the steps it takes between the columns nearby.

    Both are root mean squares over the sphere. It stops at 1, for no seam. (..., height, width) gives (...).
    """
    if not coverage.wraps:
        raise OptionError("Only a picture that spans 360 degrees has a seam.")
    height, width = truth.shape[-2:]
    reach = min(NEIGHBOURS + 1, width // 2)
    ours, theirs = (
        window(one, range(height), range(-reach, reach), coverage).float() for one in (test, truth)
    )
    steps = ((ours - theirs) / peak).diff().square().detach().cpu().double()
    energy = area_mean(steps.mT, coverage) + _ROUNDING_VARIANCE
    nearby = torch.cat([energy[..., : reach - 1], energy[..., reach:]], -1)
    return (energy[..., reach - 1] / nearby.mean(-1)).sqrt().clamp(min=1)
