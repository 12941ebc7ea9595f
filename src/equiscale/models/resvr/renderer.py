"""The implicit renderer: any point's colour, from local waves predicted on the small picture."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from equiscale.sphere.lookup import interpolate

_CORNERS = ((0, 0), (0, 1), (1, 0), (1, 1))


class Renderer(nn.Module):
    def __init__(self, width: int, blocks: int, waves: int, hidden: int, layers: int, residual: bool) -> None:
        super().__init__()
        self.residual = residual
        self.reach = 1 + 2 * blocks
        self.first = nn.Conv2d(3, width, 3, padding=1)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(width, width, 3, padding=1), nn.ReLU(), nn.Conv2d(width, width, 3, padding=1)
            )
            for _ in range(blocks)
        )
        self.amplitude = nn.Conv2d(width, 2 * waves, 3, padding=1)
        self.frequency = nn.Conv2d(width, 2 * waves, 3, padding=1)
        self.phase = nn.Linear(10, waves, bias=False)
        self.hidden = nn.ModuleList(nn.Linear(hidden if i else 2 * waves, hidden) for i in range(layers))
        self.colour = nn.Linear(hidden, 3)
        with torch.no_grad():  # the waves start as fixed ones, in all directions and up to fine detail
            count = torch.arange(waves)
            cycles, turn = 0.25 + count / waves, count * math.pi * (math.sqrt(5) - 1) / 2
            self.frequency.get_parameter("bias").copy_(torch.cat([cycles * turn.sin(), cycles * turn.cos()]))
            self.frequency.weight.zero_()
            self.phase.weight.zero_()

    def encode(self, rgb: Tensor) -> Tensor:
        """(batch, 3, height, width) to features, which are exact `reach` pixels from the edges."""
        weight = self.first.weight
        if self.residual:  # as in the downsampler, detail is made to count more than colour
            weight = weight + 7 * (weight - weight.mean((2, 3), keepdim=True))
        with torch.autocast(rgb.device.type, enabled=False):
            centred = (2 * rgb - 1).contiguous(memory_format=torch.channels_last)
            features = F.conv2d(F.pad(centred, (1, 1, 1, 1), "replicate"), weight, self.first.bias)
        for block in self.blocks:
            features = features + block(features)
        return features

    def predict_waves(self, features: Tensor) -> Tensor:
        """Amplitudes and frequencies, as one row for each pixel of the batch."""
        both = (self.amplitude, self.frequency)
        weight, bias = (
            torch.cat([layer.get_parameter(name) for layer in both]) for name in ("weight", "bias")
        )
        features = features.contiguous(memory_format=torch.channels_last)
        return F.conv2d(features, weight, bias, padding=1).permute(0, 2, 3, 1).flatten(0, 2)

    def forward(self, rgb: Tensor, waves: Tensor, row: Tensor, column: Tensor, shapes: Tensor) -> Tensor:
        """(batch, 3, points) at (batch, points) positions, given (batch, points, 10) shapes."""
        batch, _, height, width = rgb.shape
        corners = row.new_tensor(_CORNERS).T[..., None]
        top, left = row.floor().clamp(0, height - 2), column.floor().clamp(0, width - 2)
        down, across = (row - top).flatten() - corners[0], (column - left).flatten() - corners[1]
        first = (torch.arange(batch, device=row.device)[:, None] * height + top.long()) * width + left.long()
        index = first.flatten() + (corners[0] * width + corners[1]).long()
        # Values are (channels, corners, points): long rows are what elementwise operations do fast.
        gathered = _Transposed.apply(waves.index_select(0, index.flatten())).view(4, -1, *index.shape)
        cosine, sine, per_row, per_column = gathered.unbind()
        phase = (math.pi * self.phase.weight @ shapes.expand(batch, -1, -1).flatten(0, 1).T)[:, None]
        down_turn, across_turn = ((math.tau * offset).to(waves.dtype) for offset in (down, across))
        angle = phase.addcmul(per_row, down_turn).addcmul(per_column, across_turn)
        values = torch.cat([cosine * angle.cos(), sine * angle.sin()]).flatten(1)
        for layer in self.hidden:
            assert isinstance(layer, nn.Linear)
            values = torch.addmm(layer.bias[:, None], layer.weight, values).relu_()
        colours = torch.addmm(self.colour.bias[:, None], self.colour.weight, values).view(3, *index.shape)
        detail = (colours * ((1 - down.abs()) * (1 - across.abs()))).sum(1).view(3, batch, -1).transpose(0, 1)
        plain = interpolate(rgb, row[:, None], column[:, None], "bicubic" if self.residual else "bilinear")
        return plain[:, :, 0] + detail / (16 if self.residual else 2)


class _Transposed(torch.autograd.Function):
    """A transposed copy whose gradient is a copy too; adding up a transposed view is many times slower."""

    @staticmethod
    def forward(context: Any, matrix: Tensor) -> Tensor:
        return matrix.T.contiguous()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return gradients[0].T.contiguous()
