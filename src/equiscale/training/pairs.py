"""A pool of small and true clips, made once and kept on the training device."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from equiscale.progress import Progress, silent
from equiscale.sphere.coordinates import latitudes
from equiscale.sphere.padding import window
from equiscale.training.degradations import degrade, pick, shrink, to_bytes
from equiscale.training.motion import camera_path, film
from equiscale.training.recipe import DataRecipe
from equiscale.training.sources import Footage, is_clip, read_footage

_CAMERA_MARGIN = 64


class Pairs(NamedTuple):
    """Each is (pairs, frames, channels, height, width): uint8 in a pool, normalised in a batch."""

    small_luma: Tensor
    small_chroma: Tensor
    true_luma: Tensor
    true_chroma: Tensor
    latitude: Tensor  # on the small luma's grid, 0 in flat footage; always floating-point


def make_pairs(
    sources: list[Path], count: int, scale: int, recipe: DataRecipe, seed: int, progress: Progress = silent
) -> Pairs:
    """`count` pairs, shared out evenly among the photos and among the clips."""
    rng = np.random.default_rng(seed)
    clips, photos = [s for s in sources if is_clip(s)], [s for s in sources if not is_clip(s)]
    from_clips = round(count * recipe.clip_share) if clips and photos else count * bool(clips)

    def made() -> Iterator[Pairs]:
        for group, total in ((photos, count - from_clips), (clips, from_clips)):
            for rank, index in enumerate(rng.permutation(len(group))[:total]):
                footage = read_footage(group[index])
                for _ in range(rank, total, len(group)):
                    yield _make_pair(footage, scale, recipe, rng)

    pool = None
    for index, pair in enumerate(made()):
        pool = pool or Pairs(*(part.new_empty(count, *part.shape) for part in pair))
        for whole, part in zip(pool, pair, strict=True):
            whole[index] = part
        progress(index + 1, count)
    assert pool is not None
    return pool


def _make_pair(footage: Footage, scale: int, recipe: DataRecipe, rng: np.random.Generator) -> Pairs:
    coding = pick(recipe.degradation.codings, rng)
    # An encoder treats a frame by what comes before and after it, so more are coded than kept.
    length = recipe.frames + (int(rng.integers(6, 24)) if coding in ("h264", "hevc") else 0)
    filmed, latitude = _shoot(footage, length, recipe, rng)
    truth = filmed[:, :1], to_bytes(shrink(filmed[:, 1:], 2, "bicubic"))
    small = degrade(truth, length, scale, coding, recipe.degradation, rng)
    kept = rng.integers(length - recipe.frames + 1) + np.arange(recipe.frames)
    parts = [torch.from_numpy(planes[kept % len(planes)]) for planes in (*small, *truth)]
    rows = latitude.view(-1, scale).mean(1).half()
    return Pairs(parts[0], parts[1], parts[2], parts[3], rows[:, None].expand(parts[0].shape))


def _shoot(
    footage: Footage, length: int, recipe: DataRecipe, rng: np.random.Generator
) -> tuple[np.ndarray, Tensor]:
    """A true clip (`length` frames, or one for a still scene, 3, *pair_hw) and the latitude of each row."""
    frames, (height, width) = torch.from_numpy(footage.frames), footage.frames.shape[-2:]
    is_photo = len(frames) == 1
    moves = is_photo and length > 1 and rng.random() >= recipe.still_share
    margin = _CAMERA_MARGIN * moves
    # Reducing a photo gives the crisp detail of footage that was shot at a higher resolution.
    room = min(height / recipe.pair_hw[0], width / recipe.pair_hw[1], 2)
    zoom = rng.uniform(1, room) if is_photo and room > 1 and rng.random() < 0.5 else 1
    tall, wide = (round((side + 2 * margin) * zoom) for side in recipe.pair_hw)
    border = round(margin * zoom)
    wraps = footage.coverage is not None and footage.coverage.wraps
    # The mean of two draws favours the equator, where most of the sphere is.
    top = math.floor(rng.random(2).mean() * max(height - tall + 2 * border + 1, 1)) - border
    left = int(rng.integers(width if wraps else max(width - wide + 2 * border + 1, 1))) - border
    if not is_photo:
        bounce = np.r_[: len(frames), len(frames) - 2 : 0 : -1]
        frames = frames[bounce[(rng.integers(len(bounce)) + np.arange(length)) % len(bounce)]]
    clip = window(frames, range(top, top + tall), range(left, left + wide), footage.coverage).numpy()
    if zoom > 1:
        clip = to_bytes(shrink(clip, zoom, "lanczos"))
    if moves:
        clip = film(
            np.ascontiguousarray(clip[0]), camera_path(length, recipe.pair_hw, rng), margin, recipe.pair_hw
        )
    rows = (
        torch.linspace(top + border, top + tall - border - 1, recipe.pair_hw[0]).long().clamp(0, height - 1)
    )
    return clip, latitudes(height, footage.coverage)[rows] if footage.coverage else torch.zeros(len(rows))
