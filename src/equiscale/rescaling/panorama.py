"""An opened panorama, which serves any number of views."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from equiscale.errors import InputError, OptionError
from equiscale.media.photo import Metadata, Photo, read_photo
from equiscale.media.photos.records import unusual_cicp
from equiscale.media.pictures import is_photo, open_pictures, resolve_geometry
from equiscale.models.devices import choose_devices
from equiscale.pixels import PixelFormat
from equiscale.rescaling.surfaces import Surface, eye_field, paint
from equiscale.sphere.fields import Field
from equiscale.sphere.geometry import Coverage, Geometry, Layout
from equiscale.sphere.resizing import resized
from equiscale.sphere.views import View

_MOST_SUPERSAMPLING = 16


@dataclass(frozen=True)
class Panorama:
    """Any thread may render from it. `size_hw` is that of the original, and `pixels` of its views."""

    size_hw: tuple[int, int]
    geometry: Geometry
    pixels: PixelFormat
    metadata: Metadata
    plain: list[Surface]
    learned: list[Surface] | None = None

    @property
    def is_packed(self) -> bool:
        return self.learned is not None

    def render(
        self, view: View, *, learned: bool = True, eye: int = 0, antialias: bool = False
    ) -> np.ndarray:
        """`view` as (height, width, 3) 8-bit RGB.

        Without `learned`, a packed file is shown as any viewer would show it. Eye 0 is the top or left one.
        `antialias` averages over each pixel's area, for a view much coarser than the panorama.
        """
        return np.stack(tuple(self._paint(view, PixelFormat(), learned, eye, antialias)), -1)

    def photo(self, view: View, *, learned: bool = True, eye: int = 0, antialias: bool = False) -> Photo:
        """`render`, with the source's depth, transparency and colour profile."""
        planes = self._paint(view, self.pixels, learned, eye, antialias)
        colour = Metadata(icc=self.metadata.icc, cicp=self.metadata.cicp)
        return Photo(tuple(planes), self.pixels, metadata=colour)

    @torch.inference_mode()
    def _paint(self, view: View, pixels: PixelFormat, learned: bool, eye: int, antialias: bool) -> np.ndarray:
        surfaces = self.learned if learned and self.learned else self.plain
        if not 0 <= eye < len(surfaces):
            raise OptionError(
                f"This panorama is {self.geometry.stereo}, so it has no such eye. Leave --eye out."
            )
        surface = surfaces[eye]
        field = self._averaged(surface, view) if antialias else surface.seen(view)
        return paint(field, pixels, surface.device)

    def _averaged(self, surface: Surface, view: View) -> Field:
        span = math.radians(surface.coverage.north_deg - surface.coverage.south_deg)
        pixel_angle = span * self.geometry.eye_grid[0] / self.size_hw[0]
        factor = min(math.ceil(view.pixel_angle / pixel_angle), _MOST_SUPERSAMPLING)
        fine = replace(view, size_hw=(factor * view.size_hw[0], factor * view.size_hw[1]))
        return resized(surface.seen(fine), view.size_hw, "lanczos")


def open_panorama(
    path: Path | str,
    *,
    layout: Layout | None = None,
    frame: int = 0,
    model: str | Path | None = None,
    device: str = "auto",
) -> Panorama:
    """Open a packed JPEG, any other 360 photo, or frame number `frame` of a 360 video.

    `model` is needed only for a file that was packed with a model file of your own.
    """
    path, where = Path(path), choose_devices(device)[0]
    photo = _read_picture(path, layout, frame)
    geometry = resolve_geometry(layout, photo.geometry, lambda: photo.planes, photo.pixels)
    coverage = sphere_of(geometry, path)
    eyes = zip(*([plane[eye] for eye in geometry.eyes(plane.shape)] for plane in photo.planes), strict=True)
    plain = [Surface(eye_field(eye, photo.pixels, coverage, where), coverage, where) for eye in eyes]
    pixels = PixelFormat(
        "gray" if photo.pixels.space == "gray" else "rgb", photo.pixels.bits, alpha=photo.pixels.alpha
    )
    return Panorama(photo.size_hw, geometry, pixels, photo.metadata, plain)


def sphere_of(geometry: Geometry, path: Path) -> Coverage:
    if geometry.coverage is None:
        raise InputError(
            f"{path} is taken for a flat picture, not a panorama. If it covers the sphere, add --layout mono."
        )
    return geometry.coverage


def _read_picture(path: Path, layout: Layout | None, frame: int) -> Photo:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give one photo or video.")
    if is_photo(path):
        if frame:
            raise OptionError(f"{path} is a photo, so it has no frame {frame}. Leave --frame out.")
        return read_photo(path)

    from equiscale.media.video import probe_video, read_frames  # photos need no PyAV

    geometry, video = open_pictures(path, layout=layout).geometry, probe_video(path)
    if not 0 <= frame < video.count:
        raise OptionError(f"{path} has no frame {frame}. Choose from 0 to {video.count - 1}.")
    (planes,) = read_frames(video, frame, frame + 1)
    cicp = unusual_cicp(video.signal.primaries, video.signal.transfer)
    # Standard-definition primaries are shown as sRGB, so only BT.2020 and HDR are worth stating.
    is_wide = video.signal.primaries >= 9 or video.signal.transfer in (16, 18)
    return Photo(planes, video.pixels, geometry, Metadata(cicp=cicp if is_wide else None))
