"""The dense U-Net that makes the small picture."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_MEAN = (0.4488, 0.4371, 0.4040)


class Downsampler(nn.Module):
    """(batch, 3, height, width) RGB to a picture `scale` times smaller, of whole JPEG blocks."""

    def __init__(self, scale: int, width: int, levels: int) -> None:
        super().__init__()
        self.scale, widths = scale, [width << level for level in range(levels)]
        self.first = nn.Sequential(
            nn.Conv2d(3 * scale**2, width, 3, padding=1), nn.LeakyReLU(0.1), _DenseBlock(width, width // 2)
        )
        self.down = nn.ModuleList(
            nn.Sequential(_double(wide, 2 * wide, stride=2), _DenseBlock(2 * wide, wide)) for wide in widths
        )
        self.spread = nn.ModuleList(nn.Conv2d(2 * wide, 4 * wide, 3, padding=1) for wide in reversed(widths))
        self.up = nn.ModuleList(
            nn.Sequential(_double(2 * wide, wide), _DenseBlock(wide, wide)) for wide in reversed(widths)
        )
        self.last = nn.Conv2d(width, 3, 3, padding=1, bias=False)

    def forward(self, rgb: Tensor, start: Tensor | None = None) -> Tensor:
        """The result is added to `start`, or to a mean colour. It is not clamped."""
        mean = rgb.new_tensor(_MEAN)[:, None, None]
        if start is None:
            cells = F.pixel_unshuffle(rgb - mean, self.scale)
        else:  # the detail that `start` lacks is what matters, and is faint beside the colours
            cells = F.pixel_unshuffle(rgb, self.scale) - start.repeat_interleave(self.scale**2, 1)
            cells = 8 * cells + (start - mean).repeat_interleave(self.scale**2, 1)
        features = self.first(cells.contiguous(memory_format=torch.channels_last))
        earlier = []
        for down in self.down:
            earlier.append(features)
            features = down(features)
        for spread, up in zip(self.spread, self.up, strict=True):
            features = up(torch.cat([F.pixel_shuffle(spread(features), 2), earlier.pop()], 1))
        change = self.last(features).float()
        return mean + change if start is None else start + change / 8


class _DenseBlock(nn.Module):
    def __init__(self, width: int, growth: int) -> None:
        super().__init__()
        layers = [nn.Conv2d(width + i * growth, growth if i < 4 else width, 3, padding=1) for i in range(5)]
        self.growing, self.closing = nn.ModuleList(layers[:4]), layers[4]
        with torch.no_grad():
            for layer in layers:
                nn.init.kaiming_normal_(layer.weight).mul_(0.1)
                nn.init.zeros_(layer.get_parameter("bias"))

    def forward(self, features: Tensor) -> Tensor:
        joined = features
        for layer in self.growing:
            joined = torch.cat([joined, F.leaky_relu_(layer(joined), 0.2)], 1)
        return features.add(self.closing(joined), alpha=0.2)


def _double(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    first, second = (
        nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False),
        nn.Conv2d(outputs, outputs, 3, padding=1, bias=False),
    )
    with torch.no_grad():  # the last inputs are the skip connection's, and start by passing through
        second.weight[:, :, 1, 1] += torch.eye(outputs)
        if stride == 1:
            first.weight[:, -outputs:, 1, 1] += torch.eye(outputs)
    return nn.Sequential(first, nn.LeakyReLU(0.1), second, nn.LeakyReLU(0.1))
