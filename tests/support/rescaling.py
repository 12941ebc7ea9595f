"""A small scene with edges and texture, and ways to judge what became of it."""

import io
import math

import numpy as np
import torch
from PIL import Image

from equiscale.sphere.coordinates import pixel_directions, row_weights
from equiscale.sphere.geometry import SPHERE
from equiscale.sphere.views import render_view

TINY_RESVR = {
    "downsampler_width": 4,
    "downsampler_levels": 1,
    "table_width": 4,
    "encoder_width": 4,
    "encoder_blocks": 1,
    "waves": 2,
    "mlp_width": 4,
    "mlp_layers": 1,
    "residual": True,
}


def cells(size_hw=(128, 256), seed=0):
    """uint8 RGB: shaded, coloured cells, alike all over the sphere."""
    random = np.random.default_rng(seed)
    centres = random.normal(size=(150, 3))
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    colours = random.uniform(50, 200, (150, 1)) + random.uniform(-25, 25, (150, 3))
    directions = pixel_directions((2 * size_hw[0], 2 * size_hw[1])).numpy()
    nearest = (directions @ centres.T.astype(np.float32)).argmax(-1)
    large = colours[nearest] + 15 * np.sin(9 * directions.sum(-1, keepdims=True))
    return np.array(Image.fromarray(large.astype(np.uint8)).reduce(2))


def pixels_of(source):
    with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as image:
        return np.asarray(image)


def cubic_view(picture, view, coverage=SPHERE):
    """The plain twin of rendering: one lookup in the whole picture."""
    seen = render_view(torch.from_numpy(picture.astype(np.float32)).permute(2, 0, 1), view, coverage)
    return seen.permute(1, 2, 0).round().clamp(0, np.iinfo(picture.dtype).max).numpy()


def psnr(first, second, on_sphere=False):
    assert first.shape == second.shape
    rows = ((first.astype(float) - second) ** 2).reshape(len(first), -1).mean(1)
    return 10 * math.log10(255**2 / np.average(rows, weights=row_weights(len(rows)) if on_sphere else None))
