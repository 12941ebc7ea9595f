"""Full-reference metrics on tensors."""

import torch
from torch import Tensor

from equiscale.sphere.coordinates import row_weights
from equiscale.sphere.geometry import SPHERE, Coverage


def psnr(test: Tensor, truth: Tensor, *, peak: float = 1.0) -> Tensor:
    """Decibels for each picture of (..., height, width), as float64 (...) on the CPU."""
    return ws_psnr(test, truth, None, peak=peak)


def ws_psnr(test: Tensor, truth: Tensor, coverage: Coverage | None = SPHERE, *, peak: float = 1.0) -> Tensor:
    """`psnr` with each pixel weighted by the area it covers on the sphere."""
    errors = (test.float() - truth.float()).square().mean(-1).cpu().double()
    weights = row_weights(truth.shape[-2], coverage)
    return 10 * torch.log10(peak**2 * weights.sum() / (errors @ weights))
