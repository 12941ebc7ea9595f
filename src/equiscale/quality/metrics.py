"""PSNR and SSIM, plain and weighted by area on the sphere.

Pictures are (..., height, width) tensors of any real type on any device, with values from 0 to `peak`.
A score is a float64 tensor of shape (...) on the CPU: one value for each plane. No gradient flows.
"""

import itertools
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import torch
from torch import Tensor

from equiscale.errors import InputError
from equiscale.sphere.coordinates import row_weights
from equiscale.sphere.geometry import SPHERE, Coverage

SSIM_RADIUS = 5
_SSIM_SIGMA = 1.5
# Work is done in pieces that stay in the processor's cache, which is most of the speed.
_TILE_HW = (240, 640)
_STRIP_PIXELS = 2**17


def psnr(test: Tensor, truth: Tensor, *, peak: float = 1.0) -> Tensor:
    """Peak signal-to-noise ratio in decibels; infinite where the planes are equal."""
    return ws_psnr(test, truth, None, peak=peak)


def ws_psnr(test: Tensor, truth: Tensor, coverage: Coverage | None = SPHERE, *, peak: float = 1.0) -> Tensor:
    """`psnr` of one eye, with each pixel weighted by the area that it covers."""
    return decibels(area_mean(row_errors(test, truth), coverage), peak)


def ssim(test: Tensor, truth: Tensor, *, peak: float = 1.0) -> Tensor:
    """Structural similarity (Wang et al. 2004), over the pixels whose window lies inside the picture."""
    return row_similarities(test, truth, peak)[1].mean(-1)


def ws_ssim(test: Tensor, truth: Tensor, coverage: Coverage | None = SPHERE, *, peak: float = 1.0) -> Tensor:
    """The SSIM map of one eye, mirrored at the borders, with each pixel weighted by its area."""
    return area_mean(row_similarities(test, truth, peak)[0], coverage)


def decibels(squared_error: Tensor, peak: float) -> Tensor:
    return 10 * torch.log10(peak**2 / squared_error)


def area_mean(rows: Tensor, coverage: Coverage | None) -> Tensor:
    """(..., height) values of rows, averaged over the sphere."""
    weights = row_weights(rows.shape[-1], coverage)
    return (rows * weights).sum(-1) / weights.sum()


@torch.no_grad()
def row_errors(test: Tensor, truth: Tensor) -> Tensor:
    """(..., height): the mean squared error of each row."""
    _check_alike(test, truth)
    rows = max(_STRIP_PIXELS // truth.shape[-1], 1) if truth.is_cpu else truth.shape[-2]
    strips = zip(test.split(rows, -2), truth.split(rows, -2), strict=True)
    sums = [
        ours.to(torch.float32, copy=True).sub_(theirs.float()).square_().sum(-1) for ours, theirs in strips
    ]
    return torch.cat(sums, -1).cpu().double() / truth.shape[-1]


def row_similarities(test: Tensor, truth: Tensor, peak: float) -> tuple[Tensor, Tensor]:
    """The mean of each row of the SSIM map, and of each row of that map without its border."""
    *planes, height, width = truth.shape
    whole, border = np.zeros((2, math.prod(planes), height))
    for plane, rows, columns, tile in _similarity_tiles(test, truth, peak):
        whole[plane, rows] += tile.sum(1)
        if columns.start < SSIM_RADIUS:
            border[plane, rows] += tile[:, :SSIM_RADIUS].sum(1)
        if (inside := width - SSIM_RADIUS - columns.start) < tile.shape[1]:
            border[plane, rows] += tile[:, max(inside, 0) :].sum(1)
    inner = (whole - border)[:, SSIM_RADIUS:-SSIM_RADIUS] / (width - 2 * SSIM_RADIUS)
    return torch.from_numpy(whole / width).view(*planes, -1), torch.from_numpy(inner).view(*planes, -1)


def similarity_map(test: Tensor, truth: Tensor, peak: float) -> Tensor:
    """(..., height, width) float32: SSIM around each pixel."""
    result = np.empty((math.prod(truth.shape[:-2]), *truth.shape[-2:]), np.float32)
    for plane, rows, columns, tile in _similarity_tiles(test, truth, peak):
        result[plane, rows, columns] = tile
    return torch.from_numpy(result).view(truth.shape)


def _similarity_tiles(
    test: Tensor, truth: Tensor, peak: float
) -> Iterator[tuple[int, slice, slice, np.ndarray]]:
    _check_alike(test, truth)
    height, width = truth.shape[-2:]
    if min(height, width) <= 2 * SSIM_RADIUS:
        raise InputError(f"SSIM needs pictures of at least 11x11 pixels, not {width}x{height}.")
    tests, truths = (_as_arrays(pictures) for pictures in (test, truth))

    def scored(place: tuple[int, int, int]) -> tuple[int, slice, slice, np.ndarray]:
        plane, top, left = place
        rows, columns = slice(top, top + _TILE_HW[0]), slice(left, left + _TILE_HW[1])
        above, before = min(top, SSIM_RADIUS), min(left, SSIM_RADIUS)
        reach = np.s_[
            plane, top - above : rows.stop + SSIM_RADIUS, left - before : columns.stop + SSIM_RADIUS
        ]
        tile = _similarity(tests[reach].astype(np.float32), truths[reach].astype(np.float32), peak)
        return plane, rows, columns, tile[above : above + _TILE_HW[0], before : before + _TILE_HW[1]]

    tops, lefts = range(0, height, _TILE_HW[0]), range(0, width, _TILE_HW[1])
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        yield from pool.map(scored, itertools.product(range(len(truths)), tops, lefts))


def _similarity(a: np.ndarray, b: np.ndarray, peak: float) -> np.ndarray:
    """SSIM from the sum and the difference of two tiles, which it overwrites.

    That takes four blurs instead of five. The sum's rounding error then stands on both sides of each
    fraction, so float32 is enough.
    """

    def blur(tile: np.ndarray) -> np.ndarray:
        window = (2 * SSIM_RADIUS + 1,) * 2
        return cv2.GaussianBlur(tile, window, _SSIM_SIGMA, borderType=cv2.BORDER_REFLECT)

    def moments(tile: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        squared_mean = blur(tile)
        squared_mean *= squared_mean
        tile *= tile
        variance = blur(tile)
        variance -= squared_mean
        return squared_mean, variance

    difference = a - b
    a += b
    (light, contrast), (light_gap, contrast_gap) = moments(a), moments(difference)
    light += 2 * (0.01 * peak) ** 2
    contrast += 2 * (0.03 * peak) ** 2
    result = np.subtract(light, light_gap, out=a)
    result *= np.subtract(contrast, contrast_gap, out=b)
    light += light_gap
    contrast += contrast_gap
    light *= contrast
    result /= light
    return result


def _as_arrays(pictures: Tensor) -> np.ndarray:
    pictures = pictures.detach().cpu().reshape(-1, *pictures.shape[-2:])
    return (pictures.float() if pictures.is_floating_point() else pictures).numpy()


def _check_alike(test: Tensor, truth: Tensor) -> None:
    if test.shape != truth.shape or truth.ndim < 2 or not truth.numel():
        raise InputError(
            f"Metrics compare two (..., height, width) tensors of one shape, "
            f"not {tuple(test.shape)} and {tuple(truth.shape)}."
        )
