"""The architecture of `fast`: plain convolutions on Y, Cb and Cr, each plane at its own size.

    plane -> unshuffle -+-> 3x3 -> ReLU -> (3x3 -> ReLU) x depth -> 3x3 -+-> shuffle
                        +-> 3x3, starting as bicubic interpolation ------+

Only differences between pixels enter the upper path, and its answer to no difference is subtracted.
So a flat colour passes unchanged, and levels above white are treated like any other.
"""

from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor, nn

from equiscale.models.card import Card
from equiscale.models.network import PlaneNetwork, centre
from equiscale.sphere.resizing import resize

_FOLD = 2  # working on 2x2 cells gives wider layers, which CPUs run faster, and twice the reach
_GAIN = 8  # brings typical pixel differences near 1


class PlaneSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    width: int = Field(default=32, ge=1, le=512)
    depth: int = Field(default=6, ge=0, le=64)
    chroma_width: int = Field(default=32, ge=1, le=512)
    chroma_depth: int = Field(default=1, ge=0, le=64)


class PlaneNet(PlaneNetwork):
    tile_pixels = 250_000

    def __init__(self, scale: int, settings: dict[str, Any]) -> None:
        super().__init__()
        sizes = PlaneSettings.model_validate(settings)
        self.luma = _Branch(1, 1, sizes.width, sizes.depth, scale)
        self.chroma = _Branch(3, 2, sizes.chroma_width, sizes.chroma_depth, scale)
        self.card = Card(
            architecture="planes",
            settings=sizes.model_dump(),
            scale=scale,
            space="planes",
            stride=_FOLD,
            halo=_FOLD * (max(sizes.depth, sizes.chroma_depth) + 2),
            exact_tiles=True,
        )

    def enlarge_luma(self, luma: Tensor) -> Tensor:
        return self.luma(luma)

    def enlarge_chroma(self, guided: Tensor) -> Tensor:
        return self.chroma(guided)


class _Branch(nn.Module):
    def __init__(self, inputs: int, outputs: int, width: int, depth: int, scale: int) -> None:
        super().__init__()
        self.inputs, self.outputs, self.scale = inputs, outputs, scale
        cells_in, cells_out = inputs * _FOLD**2, outputs * (_FOLD * scale) ** 2
        self.head = nn.Conv2d(cells_in, width, 3)
        self.body = nn.ModuleList(nn.Conv2d(width, width, 3) for _ in range(depth))
        self.tail = nn.Conv2d(width, cells_out, 3, bias=False)
        self.skip = nn.Parameter(torch.zeros(cells_out, cells_in, 3, 3))
        with torch.no_grad():
            self.tail.weight.zero_()
            for layer in self.body:  # near the identity, a plain chain learns like a residual one
                layer.weight.mul_(0.5)[:, :, 1, 1] += torch.eye(width)
                layer.bias.zero_()

    def forward(self, planes: Tensor) -> Tensor:
        cells = F.pixel_unshuffle(planes, _FOLD).contiguous(memory_format=torch.channels_last)
        # Pixels keep full precision; only the correction is computed in less.
        with torch.autocast(planes.device.type, enabled=False):
            features = F.conv2d(cells, _GAIN * self._on_differences(self.head.weight), self.head.bias).relu_()
            skip = _bicubic(self.inputs, self.outputs, self.scale, planes.device) + self._on_differences(
                self.skip
            )
            offset = self._flat_response()
        # Training pads with zeros so that small patches are not used up by the halo.
        for layer in self.body:
            features = F.conv2d(features, layer.weight, layer.bias, padding=int(self.training)).relu_()
        correction = F.conv2d(features, self.tail.weight / _GAIN, padding=int(self.training))
        with torch.autocast(planes.device.type, enabled=False):
            needed = centre(cells, (correction.shape[2] + 2, correction.shape[3] + 2))
            return F.pixel_shuffle(F.conv2d(needed, skip, -offset).add_(correction), _FOLD * self.scale)

    def _on_differences(self, weight: Tensor) -> Tensor:
        by_plane = weight.unflatten(1, (self.inputs, -1))
        return (by_plane - by_plane.mean((2, 3, 4), keepdim=True)).flatten(1, 2)

    def _flat_response(self) -> Tensor:
        features = self.head.bias.relu()
        for layer in self.body:
            features = torch.addmv(layer.bias, layer.weight.sum((2, 3)), features).relu()
        return self.tail.weight.sum((2, 3)) @ features / _GAIN


@cache
@torch.inference_mode(False)
def _bicubic(inputs: int, outputs: int, scale: int, device: torch.device) -> Tensor:
    """The convolution on cells that interpolates the first `outputs` planes."""
    side = 3 * _FOLD
    impulses = F.pixel_shuffle(torch.eye(inputs * side**2).view(-1, inputs * _FOLD**2, 3, 3), _FOLD)
    answers = centre(resize(impulses[:, :outputs], (side * scale, side * scale), None), (_FOLD * scale,) * 2)
    return answers.flatten(1).T.reshape(-1, inputs * _FOLD**2, 3, 3).to(device)
