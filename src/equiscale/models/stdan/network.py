"""The whole network.

    frames -+-> features -+-> backward -> forward -> backward -> forward -+-> head -> fusion
            +-> flows ----+   each: align in time, refine, align in space |
            +-> interpolation --------------------------------------------+

Inside, a clip is a list of frames, each (batch, channels, height, width).
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from equiscale.errors import ModelError
from equiscale.models.card import Card
from equiscale.models.network import Chunking, Place, RgbNetwork
from equiscale.models.stdan.alignment import Angles, SpatialAlignment, TemporalAlignment
from equiscale.models.stdan.chroma import with_chroma_of, with_half_chroma
from equiscale.models.stdan.deformable import warp
from equiscale.models.stdan.flow import GuidedSpynet, Spynet
from equiscale.models.stdan.head import Estimates, Head, fused
from equiscale.models.stdan.layers import Stack, blurred, channels_last, each_frame, edges, with_neighbours
from equiscale.models.stdan.settings import StdanSettings
from equiscale.sphere.coordinates import latitudes, longitudes
from equiscale.sphere.geometry import SPHERE, Coverage
from equiscale.sphere.padding import window
from equiscale.sphere.resizing import Kernel, resize

Clip = Sequence[Tensor]

_BRANCHES = 4
_RELEASED_CHUNK_FRAMES = 20


class Flows(NamedTuple):
    """Between frames i and i + 1: from the first to the second, and from the second to the first."""

    to_next: Clip
    to_previous: Clip


class Stdan(RgbNetwork):
    tile_pixels = 150_000  # bounds memory, since every frame of a chunk keeps five states; holds 540x270
    tiles_at_once = 1
    wraps_itself = True

    def __init__(self, scale: int, settings: dict[str, Any]) -> None:
        super().__init__()
        if scale not in (1, 2, 4):
            raise ModelError(f"STDAN enlarges by 1, 2 or 4, not by {scale}.")
        self.settings = sizes = StdanSettings.model_validate(settings)
        self.flow = (GuidedSpynet if sizes.flow.guided else Spynet)(sizes.flow)
        self.features = Stack(3, sizes.width, sizes.feature_blocks)
        self.temporal = nn.ModuleList(TemporalAlignment(sizes) for _ in range(_BRANCHES))
        self.branches = nn.ModuleList(
            Stack((2 + branch) * sizes.width, sizes.width, sizes.branch_blocks, sizes.merge_kernel)
            for branch in range(_BRANCHES)
        )
        self.spatial = SpatialAlignment(sizes) if sizes.spatial_alignment else None
        self.head = Head(scale, sizes)
        self._has_half_chroma = sizes.head == "light" and scale > 1
        self.allows_half_precision = not sizes.as_released
        self.allows_bfloat16 = sizes.detail_gain > 0 and sizes.flow.guided
        self.card = Card(
            architecture="stdan",
            settings=sizes.model_dump(mode="json"),
            scale=scale,
            space="rgb",
            halo=sizes.halo,
            context=sizes.context,
        )

    def chunking(self, coverage: Coverage | None) -> Chunking:
        if coverage is None and self.settings.as_released:
            return Chunking(_RELEASED_CHUNK_FRAMES, 0)
        return super().chunking(coverage)

    def enlarge(self, rgb: Tensor, place: Place) -> Tensor:
        result = self.enlarge_subsampled(rgb, place)
        for large, small in zip(result, rgb, strict=True) if self._has_half_chroma else ():
            large.copy_(with_chroma_of(large, small, place.spans_full_turn))
        return result

    def enlarge_subsampled(self, rgb: Tensor, place: Place) -> Tensor:
        frames, wraps = rgb.split(1), place.spans_full_turn
        states = self.propagate(frames, self.flows(frames, wraps), self._angles(place, rgb), wraps)
        estimates = self.estimate(frames, states, wraps, only_current=not self.settings.fusion)
        result = rgb.new_empty(*rgb.shape[:2], *(side * self.card.scale for side in rgb.shape[2:]))
        for target, frame in zip(result.split(1), fused(estimates, self.settings.fusion), strict=True):
            target.copy_(with_half_chroma(frame, wraps) if self._has_half_chroma else frame)
        return result

    def flows(self, frames: Clip, wraps: bool) -> Flows:
        earlier, later = list(frames[:-1]), list(frames[1:])
        flow = partial(self.flow, wraps=wraps)
        both = list(each_frame(flow, earlier + later, later + earlier, together=self.training))
        return Flows(both[: len(earlier)], both[len(earlier) :])

    def propagate(self, frames: Clip, flows: Flows, angles: Angles | None, wraps: bool) -> list[Clip]:
        """The features and the four branches' states. Without `angles`, spatial offsets are taken as zero."""
        in_space = self.spatial.at(angles, wraps) if self.spatial else lambda refined: refined
        states: list[Clip] = [
            list(each_frame(partial(self._features, wraps=wraps), frames, together=self.training))
        ]
        for branch in range(_BRANCHES):
            order, to_earlier = (1, flows.to_previous) if branch % 2 else (-1, flows.to_next)
            known = [clip[::order] for clip in states]
            states.append(self._branch(branch, known, to_earlier[::order], in_space, wraps)[::order])
        return states

    def estimate(
        self, frames: Clip, states: list[Clip], wraps: bool, *, only_current: bool
    ) -> Iterator[Estimates]:
        """Frame by frame, so that few large pictures are held at once."""
        size_hw = (frames[0].shape[-2] * self.card.scale, frames[0].shape[-1] * self.card.scale)
        kernel: Kernel = "bicubic" if self.settings.head == "light" else "bilinear"
        plain = each_frame(
            lambda frame: resize(frame, size_hw, edges(wraps), kernel), frames, together=self.training
        )
        residuals = each_frame(
            lambda *parts: self.head(torch.cat(parts, 1), wraps, only_current),
            *states,
            together=self.training,
        )
        for bases, residual in zip(with_neighbours(plain), residuals, strict=True):
            yield tuple(map(torch.add, bases if residual.shape[1] > 3 else bases[1:2], residual.split(3, 1)))

    def _features(self, frame: Tensor, wraps: bool) -> Tensor:
        if gain := self.settings.detail_gain:
            frame = gain * (frame - blurred(frame, 2, wraps))
        return self.features(channels_last(frame), wraps)

    def _branch(
        self,
        branch: int,
        known: list[Clip],
        to_earlier: Clip,
        in_space: Callable[[Tensor], Tensor],
        wraps: bool,
    ) -> list[Tensor]:
        """One pass over frames that are given in its own order."""
        states: list[Tensor] = []
        aligned = zeros = torch.zeros_like(known[0][0])
        for step, inputs in enumerate(zip(*known, strict=True)):
            if step:
                near = to_earlier[step - 1]
                far = near + warp(to_earlier[step - 2], near, wraps) if step > 1 else torch.zeros_like(near)
                earlier = torch.cat([states[-1], states[-2] if step > 1 else zeros], 1)
                aligned = self.temporal[branch](earlier, inputs[0], torch.cat([near, far], 1), wraps)
            states.append(aligned + in_space(self.branches[branch](torch.cat([*inputs, aligned], 1), wraps)))
        return states

    def _angles(self, place: Place, like: Tensor) -> Angles:
        """A flat picture lies where the sphere is not distorted."""
        coverage = place.coverage or (SPHERE if self.settings.as_released else None)
        if coverage is None:
            return Angles(*like.new_zeros(2, 1, 1, *like.shape[-2:]))
        height, width = place.size_hw
        whole = torch.broadcast_tensors(latitudes(height, coverage)[:, None], longitudes(width, coverage))
        parts = (window(angle, place.rows, place.columns, place.coverage) for angle in whole)
        return Angles(*(part.to(like.dtype).to(like.device)[None, None] for part in parts))
