import itertools
import math

import pytest
import torch

from equiscale.models.stdan import deformable
from equiscale.models.stdan.deformable import deformable_convolution, tap_samplers, warp


def plain_loop(features, shifts, masks, weight, bias, wraps):
    batch, channels, height, width = features.shape
    groups, side = shifts.shape[1], weight.shape[-1]
    result = bias[None, :, None, None].repeat(batch, 1, height, width)
    for n, group, tap, y, x in itertools.product(*map(range, (batch, groups, side**2, height, width))):
        own = slice(group * channels // groups, (group + 1) * channels // groups)
        at_x = x + tap % side - side // 2 + shifts[n, group, tap, 0, y, x]
        at_y = y + tap // side - side // 2 + shifts[n, group, tap, 1, y, x]
        for down, right in itertools.product((0, 1), (0, 1)):
            row, column = math.floor(at_y.item()) + down, math.floor(at_x.item()) + right
            if 0 <= row < height and (wraps or 0 <= column < width):
                share = (1 - (at_y - row).abs()) * (1 - (at_x - column).abs()) * masks[n, group, tap, y, x]
                pixel = features[n, own, row, column % width]
                result[n, :, y, x] += share * (weight[:, own, tap // side, tap % side] @ pixel)
    return result


@pytest.mark.parametrize(("side", "wraps"), [(3, False), (3, True), (1, True)])
def test_both_samplers_and_their_gradients_match_a_plain_loop(side, wraps, monkeypatch):
    torch.manual_seed(0)
    shapes = [(2, 4, 2, 3), (2, 2, side**2, 2, 2, 3), (2, 2, side**2, 2, 3), (3, 4, side, side), (3,)]
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    features, shifts, masks, weight, bias = inputs
    expected = plain_loop(*inputs, wraps)
    probe = torch.randn_like(expected)
    gradients = torch.autograd.grad(expected, inputs, probe)
    for sampler in (deformable.row_sampler, deformable.grid_sampler):
        monkeypatch.setattr(deformable, "row_sampler", sampler)
        result = deformable_convolution(features, tap_samplers(shifts, masks, wraps), weight, bias)
        torch.testing.assert_close(result, expected)
        torch.testing.assert_close(torch.autograd.grad(result, inputs, probe), gradients)


def test_a_warp_comes_round_the_sphere_but_reads_zeros_beyond_a_flat_picture():
    row = torch.tensor([1.0, 2, 3, 4]).view(1, 1, 1, 4)
    flow = torch.tensor([1.5, 0]).view(1, 2, 1, 1).expand(1, 2, 1, 4)
    assert warp(row, flow, True).flatten().tolist() == [2.5, 3.5, 2.5, 1.5]
    assert warp(row, flow * -7, True).flatten().tolist() == [2.5, 3.5, 2.5, 1.5]
    assert warp(row, flow, False).flatten().tolist() == [2.5, 3.5, 2, 0]


@pytest.mark.parametrize("wraps", [False, True])
@pytest.mark.parametrize("wild", [math.nan, math.inf, 1e30])
def test_a_diverged_flow_never_indexes_outside_the_picture(wraps, wild):
    assert warp(torch.ones(1, 2, 3, 5), torch.full((1, 2, 3, 5), wild), wraps).shape == (1, 2, 3, 5)
