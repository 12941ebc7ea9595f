import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support.photos import difference
from support.rescaling import TINY_RESVR, cells, pixels_of, psnr

from equiscale.models.resvr.compression import RateModel, analysed, quantised, synthesised
from equiscale.models.resvr.network import Resvr
from equiscale.models.resvr.renderer import Renderer
from equiscale.models.resvr.shape import bounded_shapes, pixel_shapes
from equiscale.rescaling.jpeg.writing import Quantised, file_start
from equiscale.sphere.coordinates import to_angles
from equiscale.sphere.views import View


def count(*modules):
    return sum(weight.numel() for module in modules for weight in module.parameters())


def test_the_default_sizes_are_the_papers():
    with torch.device("meta"):
        network = Resvr(4, {})
    down, renderer = network.downsampler, network.renderer
    assert [count(part) for part in (down.first, *down.down, down.last)] == [
        267_520,
        1_180_032,
        4_719_360,
        1_728,
    ]
    assert [count(*pair) for pair in zip(down.spread, down.up, strict=True)] == [3_835_008, 959_040]
    assert count(renderer.first, renderer.blocks) == 167_328
    assert [count(part) for part in (renderer.amplitude, renderer.frequency, renderer.phase)] == [
        55_552,
        55_552,
        1_280,
    ]
    assert count(renderer.hidden, renderer.colour) == 198_147
    assert [count(part) for part in (down, network.tables, network.rate, renderer)] == [
        10_962_688,
        197_888,
        7_424,
        477_859,
    ]
    assert count(network) == 11_645_859


def test_a_corner_pixel_looks_where_it_should():
    angles = to_angles(View(size_hw=(512, 512), yaw_deg=90, pitch_deg=30).directions()[0, 0])
    assert [math.degrees(angle) for angle in angles] == pytest.approx([20.189493, 52.066541], abs=2e-5)


@pytest.mark.parametrize(
    ("pitch", "yaw", "pixel", "expected"),
    [
        (0, 0, 255.5, "0 0.636619 0.636619 0 0 0 0 0 0 0"),
        (0, 180, 255.5, "0 0.636619 0.636619 0 0 0 0 0 0 0"),
        (
            30,
            90,
            0,
            "-0.272440 0.206618 0.246026 0.280944 -0.000583 0.001425 0.000876 -0.000356 0.000138 0.000838",
        ),
    ],
)
def test_pixel_shapes(pitch, yaw, pixel, expected):
    view, at = View(size_hw=(512, 512), yaw_deg=yaw, pitch_deg=pitch), torch.tensor(pixel)
    assert pixel_shapes(view, at, at, (256, 512)).tolist() == pytest.approx(
        list(map(float, expected.split())), abs=1e-6
    )


def test_shapes_stay_tame_at_a_pole():
    view, near = View(size_hw=(512, 512), pitch_deg=-90), torch.arange(250.0, 262)
    assert pixel_shapes(view, near[:, None], near, (256, 512)).abs().max() > 200
    assert bounded_shapes(view, near[:, None], near, (256, 512)).abs().max() < 2


def test_the_training_jpeg_agrees_with_a_real_decoder():
    torch.manual_seed(0)
    rgb, tables = (
        torch.from_numpy(cells((32, 64)).copy()).permute(2, 0, 1)[None] / 255,
        2 + 20 * torch.rand(1, 2, 64),
    )
    values, steps = quantised(analysed(rgb), tables, noisy=False)
    ours = (255 * synthesised(values * steps, 64)[0]).permute(1, 2, 0).numpy()
    written = Quantised((32, 64), False, steps[0, :2, 0].byte().numpy(), list(values[0].short().numpy()))
    real = pixels_of(file_start(b"") + written.coded)
    assert difference(ours.round(), real) <= 2 and psnr(ours, real) > 51


def test_the_rate_model_is_a_distribution():
    model = RateModel()
    chances = [
        2 ** -float(model._bits(torch.full((1, 1, 1, 1), float(k)), slice(1)).detach())
        for k in range(-150, 151)
    ]
    assert sum(chances) == pytest.approx(1, abs=1e-3)


def test_the_renderer_computes_the_published_formula():
    torch.manual_seed(0)
    renderer = Renderer(4, 1, 3, 5, 2, residual=False)
    for weight in renderer.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    rgb, shape = torch.rand(2, 3, 6, 7, requires_grad=True), torch.rand(10)
    features, expected = renderer.encode(rgb), 0
    for row, column, share in [
        (2, 4, 0.75 * 0.4),
        (2, 5, 0.75 * 0.6),
        (3, 4, 0.25 * 0.4),
        (3, 5, 0.25 * 0.6),
    ]:
        amplitude, frequency = (
            layer(features)[1, :, row, column] for layer in (renderer.amplitude, renderer.frequency)
        )
        angle = math.pi * (
            2 * torch.tensor([2.25 - row, 4.6 - column]) @ frequency.view(2, -1) + renderer.phase(shape)
        )
        values = amplitude * torch.cat([angle.cos(), angle.sin()])
        for layer in renderer.hidden:
            values = F.relu(layer(values))
        expected = expected + share * (renderer.colour(values) / 2 + rgb[1, :, row, column])
    at = torch.full((2, 1), 2.25), torch.full((2, 1), 4.6)
    ours = renderer(rgb, renderer.predict_waves(features), *at, shape[None, None])[1, :, 0]
    assert torch.allclose(ours, expected, atol=1e-4)
    gradients = [torch.autograd.grad(result.sum(), rgb, retain_graph=True)[0] for result in (ours, expected)]
    assert torch.allclose(*gradients, atol=1e-3)


def test_tables_are_positive_and_relative():
    shapes = Resvr(4, TINY_RESVR).table_shapes(100 * torch.randn(9, 64), torch.randn(18, 64)).detach().numpy()
    assert shapes.shape == (2, 64) and shapes.min() > 0 and np.mean(shapes[0]) == pytest.approx(1)
