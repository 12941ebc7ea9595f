import math

import numpy as np
import pytest
import torch
from support.training import TINY_STDAN, as_tensor, panning, random_stdan, scene

from equiscale.errors import ModelError
from equiscale.models.architectures import build_network
from equiscale.models.network import Place
from equiscale.models.stdan import deformable
from equiscale.models.stdan.alignment import Angles
from equiscale.models.stdan.flow import GuidedSpynet
from equiscale.models.stdan.head import fused
from equiscale.models.stdan.settings import FlowSettings
from equiscale.sphere.geometry import SPHERE
from equiscale.sphere.resizing import resize
from equiscale.training.recipe import read_recipe

COMPACT = {
    "head": "light",
    "merge_kernel": 1,
    "deformable_kernel": 1,
    "detail_gain": 8,
    "flow_as_phase": True,
    "flow": {"levels": 2, "widths": [4], "kernel": 3, "guided": True},
}


def whole(network, clip, coverage=SPHERE):
    height, width = clip.shape[-2:]
    return network.enlarge(clip, Place(range(height), range(width), (height, width), coverage))


def clip_of(count, size_hw=(16, 32)):
    return as_tensor(np.stack(panning(0, count, size_hw)))


def test_published_sizes():
    with torch.device("meta"):
        stdan = build_network("stdan", 4, {})
        baseline = build_network("stdan", 4, read_recipe("basicvsr-plus-plus").model.settings)
    assert sum(weight.numel() for weight in stdan.parameters()) == 28_560_336
    assert sum(weight.numel() for weight in baseline.parameters()) == 7_322_927


@pytest.mark.parametrize("settings", [{}, COMPACT])
def test_a_turned_sphere_gives_the_turned_result(settings):
    network, clip = random_stdan(**settings), clip_of(3)
    turned = whole(network, clip.roll(10, -1))
    torch.testing.assert_close(turned, whole(network, clip).roll(40, -1), atol=1e-4, rtol=0)
    assert not torch.allclose(turned, whole(network, clip.roll(10, -1), None), atol=1e-2)


@pytest.mark.parametrize("settings", [{}, COMPACT])
@pytest.mark.parametrize(("scale", "frames", "size_hw"), [(1, 1, (1, 1)), (2, 2, (3, 5)), (4, 4, (17, 19))])
def test_any_clip_is_enlarged(settings, scale, frames, size_hw):
    for coverage in (SPHERE, None):
        result = whole(random_stdan(scale, **settings), torch.rand(frames, 3, *size_hw), coverage)
        assert result.shape == (frames, 3, size_hw[0] * scale, size_hw[1] * scale)
        assert result.isfinite().all()


def test_patches_in_training_go_the_same_way_as_frames_in_use():
    network, clip = random_stdan(), clip_of(3)
    torch.testing.assert_close(whole(network.train(), clip), whole(network.eval(), clip), atol=1e-4, rtol=0)


def test_the_sampler_for_gpus_gives_the_same_pictures(monkeypatch):
    network, clip = random_stdan(), clip_of(3)
    expected = whole(network, clip)
    monkeypatch.setattr(deformable, "row_sampler", deformable.grid_sampler)
    torch.testing.assert_close(whole(network, clip), expected, atol=1e-5, rtol=0)


def test_a_frame_draws_on_both_past_and_future():
    network, clip = random_stdan(three_frames=False), clip_of(5)
    for changed in (0, 4):
        other = clip.index_fill(0, torch.tensor(changed), 0)
        assert (whole(network, other)[2] - whole(network, clip)[2]).abs().max() > 2e-5


def test_the_longitude_encoding_is_periodic_and_tells_directions_apart():
    spatial = random_stdan(cylinder_frequencies=3).spatial
    longitude = torch.tensor([-math.pi, math.pi, 1.0]).view(1, 1, 1, 3)
    west, east, other = spatial.encode(Angles(longitude * 0, longitude))[0, :, 0].T
    torch.testing.assert_close(west, east)
    assert (west - other).abs().max() > 0.5


def test_spatial_alignment_starts_as_a_plain_convolution():
    spatial, features = build_network("stdan", 4, TINY_STDAN).spatial, torch.randn(1, 4, 6, 8)
    angles = Angles(*torch.rand(2, 1, 1, 6, 8))
    torch.testing.assert_close(spatial.at(angles, True)(features), spatial.at(None, True)(features))


def test_fusion_blends_the_three_estimates_of_each_frame():
    previous, current, following = torch.tensor([[1.0, 2, 3], [10, 20, 30], [100, 200, 300]])
    expected = torch.tensor([10 + 0.1 * (2 + 1), 20 + 0.1 * (3 + 100), 30 + 0.1 * (300 + 200)]) / 1.2
    torch.testing.assert_close(
        torch.stack(list(fused(zip(previous, current, following, strict=True), 0.1))), expected
    )


def test_guided_flow_follows_a_turn_across_the_seam():
    large = as_tensor(scene(0, (128, 256)))[None]
    other, reference = (resize(frame, (32, 64), SPHERE) for frame in (large, large.roll(-13, -1)))
    flow = GuidedSpynet(FlowSettings(widths=(4,), kernel=3, guided=True))(reference, other, True)
    error = (flow[0] - torch.tensor([3.25, 0])[:, None, None]).norm(dim=0)
    assert error.median() < 0.15
    assert error[:, [0, -1]].median() < 0.15


@pytest.mark.parametrize(
    ("scale", "settings", "named"), [(3, {}, "3"), (4, {"groups": 10}, "groups"), (4, {"widht": 8}, "widht")]
)
def test_bad_settings_are_named(scale, settings, named):
    with pytest.raises(ModelError, match=named):
        build_network("stdan", scale, settings)
