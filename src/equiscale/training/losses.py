"""Distances between results and the truth, weighted by the area that each pixel covers on the sphere."""

import torch.nn.functional as F
from torch import Tensor

from equiscale.models.network import centre
from equiscale.training.recipe import LossRecipe

_BORDER = 2  # pixels next to a patch's edge lack the context that they have in use
_EPSILON = 1e-6


def picture_loss(result: Tensor, truth: Tensor, latitude: Tensor, recipe: LossRecipe) -> Tensor:
    """Each is (patches, frames, channels, height, width); `result` may lack a border of `truth`."""
    size_hw = (result.shape[-2] - 2 * _BORDER, result.shape[-1] - 2 * _BORDER)
    area = F.interpolate(latitude.cos().flatten(0, 1), truth.shape[-2:]).unflatten(0, truth.shape[:2])
    squared, area = (centre(result, size_hw) - centre(truth, size_hw)).square(), centre(area, size_hw)
    if recipe.kind == "charbonnier":
        return (area * (squared + _EPSILON).sqrt()).mean()
    # The root of each patch's mean follows PSNR, without letting the hardest patches drown the rest.
    return ((area * squared).mean((1, 2, 3, 4)) + _EPSILON).sqrt().mean()
