import numpy as np
import pytest
import torch
from PIL import Image

from equiscale.sphere.coordinates import pixel_directions
from equiscale.sphere.fields import Field
from equiscale.sphere.geometry import FRONT_HALF, SPHERE
from equiscale.sphere.resizing import resize, resized
from equiscale.sphere.sampling import sample
from equiscale.sphere.views import View, render_view

NOISE = torch.rand(60, 120, generator=torch.Generator().manual_seed(0))


def smooth_sphere(size_hw, coverage=SPHERE):
    """Three channels that hold each pixel's own direction."""
    return pixel_directions(size_hw, coverage).permute(2, 0, 1)


@pytest.mark.parametrize("kernel", ["bilinear", "bicubic", "lanczos"])
@pytest.mark.parametrize("size_hw", [(120, 240), (30, 60), (85, 171), (41, 200)])
def test_resizing_agrees_with_pillow_inside(kernel, size_hw):
    expected = Image.fromarray(NOISE.numpy()).resize(size_hw[::-1], Image.Resampling[kernel.upper()])
    ours = resize(NOISE, size_hw, None, kernel)
    np.testing.assert_allclose(ours[8:-8, 8:-8], np.asarray(expected)[8:-8, 8:-8], atol=1e-5)


def test_resizing_is_right_at_the_seam_and_the_poles():
    assert (resize(smooth_sphere((16, 32)), (40, 80), SPHERE) - smooth_sphere((40, 80))).abs().max() < 1e-3


def test_offsets_move_the_samples():
    moved = resize(
        torch.arange(40.0)[None], (1, 80), None, source_offset=(0, -0.25), target_offset=(0, -0.25)
    )
    assert moved[0, 20:23].tolist() == pytest.approx([9.875, 10.375, 10.875])


def test_a_window_of_a_resized_field_is_part_of_the_whole():
    field = resized(Field.of(NOISE, SPHERE), (90, 180), "lanczos")
    torch.testing.assert_close(field.read(range(7, 50), range(-5, 9)), field.whole().roll(5, -1)[7:50, :14])


@pytest.mark.parametrize(("yaw", "pitch"), [(0, 0), (180, 0), (40, 90), (-100, -90), (90, 30)])
def test_a_view_shows_the_directions_that_it_looks_in(yaw, pitch):
    view = View(size_hw=(21, 31), yaw_deg=yaw, pitch_deg=pitch, roll_deg=10)
    seen = render_view(smooth_sphere((128, 256)), view).permute(1, 2, 0)
    assert (seen - torch.nn.functional.normalize(view.directions(), dim=-1)).abs().max() < 3e-3


def test_yaw_is_to_the_right_and_pitch_is_up():
    centre = View(size_hw=(1, 1), yaw_deg=90, pitch_deg=30).directions()[0, 0]
    assert centre.tolist() == pytest.approx([3**0.5 / 2, 0.5, 0], abs=1e-6)


def test_a_partial_panorama_is_sampled_inside_and_black_outside():
    directions = torch.tensor([[[0.6, 0, 0.8], [0, 0, -1]]])
    seen = sample(smooth_sphere((64, 64), FRONT_HALF), directions, FRONT_HALF)
    assert seen[:, 0].T.tolist() == [pytest.approx([0.6, 0, 0.8], abs=3e-3), [0, 0, 0]]
