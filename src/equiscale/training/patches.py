"""Batches of random patches, cut from a pool on its own device."""

import torch
from torch import Tensor

from equiscale.colour import to_unit
from equiscale.training.pairs import Pairs
from equiscale.training.sources import TRAINING_PIXELS

_PLANES = {"small_luma": 0, "small_chroma": 1, "true_luma": 0, "true_chroma": 1}


def draw_patches(pool: Pairs, batch: int, side: int, transpose: bool, generator: torch.Generator) -> Pairs:
    """`batch` patches of `side` input pixels, flipped at random."""
    count, _, _, height, width = pool.small_luma.shape
    choices = (count, (height - side) // 2 + 1, (width - side) // 2 + 1)  # corners lie on chroma samples
    pair, row, column = (torch.randint(n, (batch,), generator=generator) for n in choices)
    upside_down, mirrored, transposed = torch.randint(2, (3,), generator=generator).tolist()

    def cut(whole: Tensor) -> Tensor:
        step = 2 * whole.shape[-1] // width
        patches = whole.unfold(3, side * step // 2, step).unfold(4, side * step // 2, step)[
            pair, :, :, row, column
        ]
        patches = patches.flip([-2] * upside_down + [-1] * mirrored)
        return patches.mT if transpose and transposed else patches

    return normalised(Pairs(*map(cut, pool)))


def normalised(pairs: Pairs) -> Pairs:
    return Pairs(
        *(
            to_unit(part, TRAINING_PIXELS, _PLANES[name]) if name in _PLANES else part.float()
            for name, part in pairs._asdict().items()
        )
    )
