"""The photos and clips that training learns from, split by scene."""

import itertools
import re
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from equiscale.colour import planes_to_rgb, rgb_to_ycbcr, to_samples
from equiscale.errors import InputError
from equiscale.media.photo import PHOTO_SUFFIXES
from equiscale.media.pictures import open_pictures
from equiscale.media.video import VIDEO_SUFFIXES
from equiscale.pixels import PixelFormat
from equiscale.sphere.geometry import Coverage
from equiscale.sphere.resizing import resize

TRAINING_PIXELS = PixelFormat("ycbcr", subsampling=(2, 2), full_range=False)

_MOST_FRAMES = 48
_HELD_OUT_EVERY = 10


@dataclass(frozen=True)
class Footage:
    """One eye of a source: uint8 (frames, 3, height, width), limited-range Y'CbCr without subsampling."""

    frames: np.ndarray
    coverage: Coverage | None


def find_sources(folders: list[Path]) -> list[Path]:
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"The training folder {folder} does not exist.")
    found = sorted(
        path
        for folder in folders
        for path in folder.rglob("*")
        if path.suffix.lower() in {*PHOTO_SUFFIXES, *VIDEO_SUFFIXES} and not path.name.startswith(".")
    )
    if not found:
        raise InputError(f"There are no photos or videos in {', '.join(map(str, folders))}.")
    return found


def is_clip(source: Path) -> bool:
    return source.suffix.lower() not in PHOTO_SUFFIXES


def scene_of(source: Path) -> str:
    """Files that differ only by a short closing number, such as bridge and bridge2, show one scene."""
    return re.sub(r"(?<=[^\W\d_])[-_ ]?\d{1,2}$", "", source.stem.lower())


def split_by_scene(sources: list[Path]) -> tuple[list[Path], list[Path]]:
    """The sources to learn from, and those of a fixed tenth of the scenes, to validate on."""
    scenes = sorted(
        {scene_of(source) for source in sources}, key=lambda name: zlib.crc32(name.encode(errors="replace"))
    )
    if len(scenes) < 2:
        raise InputError(
            f"Training needs two scenes or more, one to validate on, but all files show {scenes[0]!r}."
        )
    held_out = set(scenes[::_HELD_OUT_EVERY])
    return [s for s in sources if scene_of(s) not in held_out], [
        s for s in sources if scene_of(s) in held_out
    ]


def read_footage(source: Path) -> Footage:
    """The start of a source. A clip is halved, which hides the compression that it already has."""
    pictures = open_pictures(source)
    geometry, frames = pictures.geometry, []
    for planes in itertools.islice(pictures.frames(), _MOST_FRAMES):
        eye = tuple(plane[geometry.eyes(plane.shape)[0]] for plane in planes)
        rgb = planes_to_rgb(eye, pictures.pixels, geometry.coverage)
        if is_clip(source):
            rgb = resize(
                rgb, (max(rgb.shape[1] // 2, 1), max(rgb.shape[2] // 2, 1)), geometry.coverage, "lanczos"
            )
        ycbcr: torch.Tensor = rgb_to_ycbcr(rgb, TRAINING_PIXELS.matrix)
        frames.append([to_samples(plane, TRAINING_PIXELS, index) for index, plane in enumerate(ycbcr)])
    return Footage(np.array(frames), geometry.coverage)
