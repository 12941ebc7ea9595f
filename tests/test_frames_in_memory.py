import numpy as np
import pytest

import equiscale
from equiscale.demonstration.scene import town_square
from equiscale.errors import InputError, OptionError


@pytest.mark.parametrize(
    ("shape", "dtype", "options", "expected"),
    [
        ((16, 32, 3), np.uint8, {}, (32, 64, 3)),
        ((16, 32, 4), np.uint16, {"scale": 4}, (64, 128, 4)),
        ((15, 21), np.uint8, {"scale": 1}, (15, 21)),
        ((16, 32, 3), np.uint8, {"width": 50}, (25, 50, 3)),
        ((1, 1, 3), np.uint8, {}, (2, 2, 3)),
    ],
)
def test_sizes_and_types(shape, dtype, options, expected):
    (result,) = equiscale.upscale_frames([np.full(shape, 77, dtype)], **options)
    assert (result.shape, result.dtype, np.unique(result).tolist()) == (expected, dtype, [77])


def test_a_reused_buffer_gives_each_frame_its_own_result():
    def frames():
        buffer = np.empty((8, 16), np.uint8)
        for level in range(5):
            buffer[:] = level
            yield buffer

    assert [frame.mean() for frame in equiscale.upscale_frames(frames())] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("scale", [2, 4])
def test_the_shipped_model_beats_lanczos_on_a_scene_that_it_never_saw(scale):
    from PIL import Image

    truth = Image.fromarray(town_square((768, 1536))).convert("L").reduce(2)
    small = truth.resize((768 // scale, 384 // scale), Image.Resampling.BICUBIC)
    (ours,) = equiscale.upscale_frames([np.asarray(small)], scale=scale)
    errors = [
        np.mean((np.asarray(x, float) - truth) ** 2)
        for x in (ours, small.resize(truth.size, Image.Resampling.LANCZOS))
    ]
    assert 10 * np.log10(errors[1] / errors[0]) > 0.4


@pytest.mark.parametrize(
    ("frames", "options", "error", "message"),
    [
        (np.zeros((8, 16, 3), np.uint8), {}, InputError, "Pass a list"),
        ([np.zeros((8, 16, 3))], {}, InputError, "float64"),
        ([np.zeros((3, 8, 16), np.uint8)], {}, InputError, r"\(3, 8, 16\)"),
        ([np.zeros((8, 16), np.uint8), np.zeros((9, 16), np.uint8)], {}, InputError, r"\(9, 16\)"),
        ([np.zeros((8, 16), np.uint8)], {"scale": 3}, OptionError, "--width"),
        ([np.zeros((8, 16), np.uint8)], {"width": 10**7}, OptionError, "at most"),
        ([np.zeros((8, 16), np.uint8)], {"strength": float("nan")}, OptionError, "nan"),
        ([np.zeros((8, 16), np.uint8)], {"device": "tpu"}, OptionError, "tpu"),
    ],
)
def test_bad_input_names_its_fault(frames, options, error, message):
    with pytest.raises(error, match=message):
        list(equiscale.upscale_frames(frames, **options))
