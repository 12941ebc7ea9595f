import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from equiscale.errors import InputError
from equiscale.sphere.geometry import FRONT_HALF, SPHERE, Coverage, Geometry
from equiscale.sphere.padding import pad, window

PICTURE = torch.arange(8).view(2, 4)


def test_columns_wrap_and_poles_shift_half_a_turn():
    assert pad(PICTURE, 1, SPHERE).tolist() == [
        [1, 2, 3, 0, 1, 2],
        [3, 0, 1, 2, 3, 0],
        [7, 4, 5, 6, 7, 4],
        [5, 6, 7, 4, 5, 6],
    ]


@pytest.mark.parametrize("coverage", [None, FRONT_HALF])
def test_edges_that_do_not_continue_repeat(coverage):
    assert pad(PICTURE, 1, coverage).tolist() == [[0, 0, 1, 2, 3, 3]] * 2 + [[4, 4, 5, 6, 7, 7]] * 2


def test_a_band_wraps_but_crosses_only_the_pole_that_it_reaches():
    padded = pad(PICTURE, 1, Coverage(south_deg=-30))
    assert padded[0].tolist() == [1, 2, 3, 0, 1, 2]
    assert padded[-1].tolist() == [7, 4, 5, 6, 7, 4]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(*[st.integers(-9, 9), st.integers(1, 9)] * 2, st.sampled_from([SPHERE, FRONT_HALF, None]))
def test_any_window_is_part_of_the_padded_picture(top, height, left, width, coverage):
    part = window(PICTURE, range(top, top + height), range(left, left + width), coverage)
    assert torch.equal(part, pad(PICTURE, 20, coverage)[20 + top :, 20 + left :][:height, :width])


def test_eyes_split_evenly_or_not_at_all():
    assert Geometry.of_layout("top-bottom").eyes((4, 6)) == [
        (slice(0, 2), slice(0, 6)),
        (slice(2, 4), slice(0, 6)),
    ]
    assert Geometry.of_layout("vr180").eyes((4, 6))[1] == (slice(0, 4), slice(3, 6))
    with pytest.raises(InputError, match="7x4"):
        Geometry.of_layout("side-by-side").eyes((4, 7))
