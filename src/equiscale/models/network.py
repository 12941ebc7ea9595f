"""What a network owes the runner and the training loop."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor, nn

from equiscale.models.card import Card
from equiscale.sphere.fields import Field
from equiscale.sphere.geometry import Coverage

_KEPT_FRAMES_PER_CONTEXT = 4


@dataclass(frozen=True)
class Place:
    """Where a tile lies in an eye of `size_hw`. The ranges reach outside it where the sphere continues."""

    rows: range
    columns: range
    size_hw: tuple[int, int]
    coverage: Coverage | None

    @property
    def spans_full_turn(self) -> bool:
        return self.coverage is not None and self.coverage.wraps and len(self.columns) == self.size_hw[1]


class Chunking(NamedTuple):
    frames: int  # enlarged at once
    context: int  # more frames seen on each side of them


class Network(nn.Module):
    """Enlarges normalised (frames, channels, height, width) tiles by the scale on its card.

    A result may lack an equal border on opposite sides, no wider than the halo.
    """

    card: Card
    tile_pixels = 100_000
    """The input pixels of a tile on a CPU, chosen so that activations stay in its cache."""
    tiles_at_once: int | None = None
    """A limit for networks whose tiles take so much memory that the cores had better share one."""
    allows_half_precision = True
    allows_bfloat16 = False
    """Whether pixels bypass the layers that autocast narrows: bfloat16 cannot hold them."""
    wraps_itself = False
    """Whether a tile that spans the full turn needs no halo at the seam."""

    def chunking(self, coverage: Coverage | None) -> Chunking:
        return Chunking(max(_KEPT_FRAMES_PER_CONTEXT * self.card.context, 1), self.card.context)


class RgbNetwork(Network):
    def enlarge(self, rgb: Tensor, place: Place) -> Tensor:
        raise NotImplementedError

    def enlarge_subsampled(self, rgb: Tensor, place: Place) -> Tensor:
        """`enlarge`, for RGB that was made from 4:2:0 planes, whose chroma is known to be soft."""
        return self.enlarge(rgb, place)


class PlaneNetwork(Network):
    def with_neighbours(self, luma: Field, others: list[Field], coverage: Coverage | None) -> Field:
        """A network with context enlarges one frame at a time, and gets the others as further channels."""
        raise NotImplementedError

    def enlarge_luma(self, luma: Tensor) -> Tensor:
        raise NotImplementedError

    def enlarge_chroma(self, guided: Tensor) -> Tensor:
        """Cb, Cr and luma on the chroma's grid, to Cb and Cr."""
        raise NotImplementedError


def centre(image: Tensor, size_hw: tuple[int, ...]) -> Tensor:
    """The middle `size_hw` of (..., height, width)."""
    top, left = (image.shape[-2] - size_hw[0]) // 2, (image.shape[-1] - size_hw[1]) // 2
    return image[..., top : top + size_hw[0], left : left + size_hw[1]]
