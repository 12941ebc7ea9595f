"""A video, a photo or a folder of numbered frames, behind one face."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np

from equiscale.errors import InputError
from equiscale.media.photo import PHOTO_SUFFIXES, read_photo
from equiscale.media.sequence import numbered_frames
from equiscale.pixels import PixelFormat, Planes
from equiscale.sphere.geometry import Geometry, Layout
from equiscale.sphere.inference import infer_geometry

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pictures:
    path: Path
    size_hw: tuple[int, int]
    pixels: PixelFormat
    geometry: Geometry
    count: int
    frames: Callable[[], Iterator[Planes]]


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES and not path.is_dir()


def open_pictures(path: Path | str, *, layout: Layout | None = None) -> Pictures:
    """The geometry is `layout` if given, else that of the tags, else inferred with a note."""
    path = Path(path)
    frames: Callable[[], Iterator[Planes]]
    if path.is_dir() or is_photo(path):
        paths = numbered_frames(path) if path.is_dir() else [path]
        photo = read_photo(paths[0])
        size_hw, pixels, count = photo.size_hw, photo.pixels, len(paths)
        geometry = resolve_geometry(layout, photo.geometry, lambda: photo.planes, pixels)

        def frames() -> Iterator[Planes]:
            yield photo.planes
            yield from read_alike(paths[1:], size_hw, pixels)

    else:
        from equiscale.media.video import probe_video, read_frames  # photos need no PyAV

        info = probe_video(path)
        size_hw, pixels, count, frames = info.size_hw, info.pixels, info.count, partial(read_frames, info)
        sample = partial(telling_frame, partial(read_frames, info), lambda: count, pixels)
        geometry = resolve_geometry(layout, info.geometry, sample, pixels, info.tags.pixel_aspect)
    return Pictures(path, size_hw, pixels, geometry, count, frames)


def resolve_geometry(
    layout: Layout | None,
    tagged: Geometry | None,
    sample: Callable[[], Planes],
    pixels: PixelFormat,
    pixel_aspect: Fraction = Fraction(1),
) -> Geometry:
    if layout is not None:
        return Geometry.of_layout(layout)
    if tagged is not None:
        return tagged
    brightness = _brightness(sample(), pixels)
    height, width = brightness.shape
    geometry, note = infer_geometry(brightness, (height, round(width * pixel_aspect)))
    log.info(note)
    return geometry


def telling_frame(
    read: Callable[[int, int], Iterator[Planes]], count: Callable[[], int], pixels: PixelFormat
) -> Planes:
    """A frame to infer the layout from: the first, unless the clip opens on a blank or a fade."""
    for latest in (0, 150, 600):
        number = latest and min(latest, count() // 2)  # counting reads the whole file
        (planes,) = read(number, number + 1)
        if _brightness(planes, pixels)[::4, ::4].std() > pixels.peak / 16:
            break
    return planes


def read_alike(paths: list[Path], size_hw: tuple[int, int], pixels: PixelFormat) -> Iterator[Planes]:
    """The frames of a sequence, which must all have the given size and format."""
    for path in paths:
        photo = read_photo(path)
        if (photo.size_hw, photo.pixels) != (size_hw, pixels):
            raise InputError(
                f"{path} is {_describe(photo.size_hw, photo.pixels)}, but the first frame is "
                f"{_describe(size_hw, pixels)}. Save every frame of a sequence alike."
            )
        yield photo.planes


def _brightness(planes: Planes, pixels: PixelFormat) -> np.ndarray:
    return planes[1 if pixels.space == "rgb" else 0]


def _describe(size_hw: tuple[int, int], pixels: PixelFormat) -> str:
    return f"{size_hw[1]}x{size_hw[0]} {pixels.bits}-bit {pixels.space}{' with alpha' * pixels.alpha}"
