import math
from fractions import Fraction

import av
import av.filter
import numpy as np
import pytest
import torch

from equiscale.quality.viewpoints import find_viewpoints, fixed_views, score_views, top_views
from equiscale.sphere.coordinates import pixel_directions, rotation, to_directions
from equiscale.sphere.geometry import FRONT_HALF, Coverage
from equiscale.sphere.views import View, render_view


def direction(yaw_deg, pitch_deg):
    return to_directions(*torch.tensor([yaw_deg, pitch_deg]).deg2rad())


def v360(picture, view):
    height, width = view.size_hw
    v_fov = math.degrees(2 * math.atan(math.tan(math.radians(view.fov_deg / 2)) * height / width))
    settings = (
        f"e:flat:interp=linear:w={width}:h={height}:h_fov={view.fov_deg}:v_fov={v_fov}"
        f":yaw={view.yaw_deg}:pitch={view.pitch_deg}:roll={view.roll_deg}"
    )
    graph = av.filter.Graph()
    source = graph.add_buffer(None, picture.shape[1], picture.shape[0], "gray", time_base=Fraction(1))
    graph.link_nodes(source, graph.add("v360", settings), graph.add("buffersink")).configure()
    graph.push(av.VideoFrame.from_ndarray(picture, "gray"))
    return graph.pull().to_ndarray()


@pytest.fixture(scope="module")
def waves():
    x, y, z = pixel_directions((512, 1024)).unbind(-1)
    return (128 + 60 * torch.sin(4 * x + 3 * y) + 60 * torch.cos(5 * z - 2 * y + 1)).round()


@pytest.mark.parametrize(
    ("yaw", "pitch", "roll", "fov"),
    [(0, 0, 0, 90), (70, 30, 0, 60), (180, -10, 0, 120), (0, -90, 0, 90), (-120, 75, 25, 100)],
)
def test_views_agree_with_ffmpegs_v360(waves, yaw, pitch, roll, fov):
    view = View(size_hw=(48, 64), yaw_deg=yaw, pitch_deg=pitch, roll_deg=roll, fov_deg=fov)
    theirs = v360(waves.byte().numpy(), view)
    for mode in ("bilinear", "bicubic"):
        gap = np.abs(render_view(waves, view, mode=mode).numpy() - theirs)
        assert gap.max() < 3
        assert gap.mean() < 0.8


def test_viewpoints_are_where_the_detail_is_and_30_degrees_apart():
    places = [(180.0, 0.0), (-60.0, 30.0), (45.0, -20.0)]
    directions = pixel_directions((256, 512))
    noise = (
        torch.rand(128, 256, generator=torch.manual_seed(0)).repeat_interleave(2, 0).repeat_interleave(2, 1)
    )
    luma = torch.full((256, 512), 0.5)
    for place, radius in zip(places, (12, 8, 5), strict=True):
        luma = torch.where(directions @ direction(*place) > math.cos(math.radians(radius)), noise, luma)
    found = torch.stack([direction(*point) for point in find_viewpoints(luma)])
    for ours, place in zip(found, places, strict=False):
        assert ours @ direction(*place) > math.cos(math.radians(5))
    assert len(found) == 5
    assert (found @ found.T).triu(1).max() < math.cos(math.radians(30))


def test_a_blank_picture_has_five_views_on_the_horizon():
    views = top_views(torch.zeros(64, 128))
    assert [(view.size_hw, view.fov_deg, abs(view.pitch_deg) < 2) for view in views] == [
        ((32, 32), 90, True)
    ] * 5


def test_the_fixed_views_span_120_by_90_degrees():
    views = fixed_views(1024)
    assert len({(view.yaw_deg, view.pitch_deg) for view in views}) == 10
    x, y, z = (views[0].directions()[0, -1] @ rotation(0, 0)).tolist()
    assert (math.degrees(math.atan(x / z)), math.degrees(math.atan(y / z))) == pytest.approx(
        (60, 45), abs=0.1
    )


@pytest.mark.parametrize(
    ("coverage", "seen"), [(Coverage(), 10), (FRONT_HALF, 7), (Coverage(-40, 10, 0, 30), 3)]
)
def test_only_what_a_panorama_covers_is_scored(coverage, seen):
    truth = torch.full((1, 64, 64), 0.5)
    psnr, ssim = score_views(truth[None] + 0.1, truth, fixed_views(64, coverage), coverage)
    assert psnr.flatten().tolist() == pytest.approx([20] * seen, abs=1e-3)
    assert ssim.flatten().tolist() == pytest.approx([(0.6 + 1e-4) / (0.61 + 1e-4)] * seen, abs=1e-4)
