"""From a frame's states to residuals for it and its neighbours, and the fusion of the three estimates."""

from collections.abc import Iterable, Iterator

import torch.nn.functional as F
from torch import Tensor, nn

from equiscale.models.stdan.layers import SLOPE, Conv, Stack, channels_last, convolve, with_neighbours
from equiscale.models.stdan.settings import StdanSettings

Estimates = tuple[Tensor, ...]
"""What one frame makes of the previous frame, itself and the next; or of itself alone."""


class Head(nn.Module):
    """The full head convolves at each doubled size. The light one stays at the input's, and shuffles once."""

    def __init__(self, scale: int, settings: StdanSettings) -> None:
        super().__init__()
        self.frames = frames = 3 if settings.three_frames else 1
        inputs, blocks, kernel = 5 * settings.width, settings.head_blocks, settings.merge_kernel
        self.stages, self.gain = nn.ModuleList(), settings.residual_gain
        if settings.head == "light":
            self.stack = Stack(inputs, settings.head_width, blocks, kernel)
            self.factors, last_width = [scale], settings.head_width
        else:
            width, last_width = frames * settings.width, frames * settings.head_width
            self.stack = Stack(inputs, width, blocks, kernel, repeats=frames)
            self.factors = [2] * (scale == 4) + [min(scale, 2), 1, 1]
            widths = [width] * (1 + (scale == 4)) + [last_width] * 2
            self.stages.extend(
                Conv(widths[index], widths[index + 1] * factor**2)
                for index, factor in enumerate(self.factors[:-1])
            )
        self.last = Conv(last_width, 3 * frames * self.factors[-1] ** 2, gain=0)

    def forward(self, states: Tensor, wraps: bool, only_current: bool) -> Tensor:
        """RGB residuals for the previous, current and next frame, joined; or for the current one."""
        features = self.stack(states, wraps)
        for stage, factor in zip(self.stages, self.factors, strict=False):
            features = channels_last(F.pixel_shuffle(F.leaky_relu_(stage(features, wraps), SLOPE), factor))
        weight, bias = self.last.weight * self.gain, self.last.bias * self.gain
        if only_current:
            weight, bias = (part.chunk(self.frames)[self.frames // 2] for part in (weight, bias))
        return F.pixel_shuffle(convolve(features, weight, bias, wraps).contiguous(), self.factors[-1])


def fused(estimates: Iterable[Estimates], weight: float) -> Iterator[Tensor]:
    """Each frame's own estimate, blended with those that its neighbours made of it."""
    for before, own, after in with_neighbours(estimates):
        if len(own) == 1:
            yield own[0]
            continue
        # At the ends of the clip, a frame's estimate of its missing neighbour is one of itself.
        others = (own[0] if before is own else before[2]) + (own[2] if after is own else after[0])
        yield others.mul_(weight).add_(own[1]).div_(1 + 2 * weight)
