import importlib.util
import math
import subprocess
import sys

import numpy as np
import pytest
import torch
from skimage.metrics import structural_similarity
from support.shared import SHARED, needs_shared

from equiscale import InputError
from equiscale.quality.metrics import psnr, similarity_map, ssim, ws_psnr, ws_ssim
from equiscale.quality.seam import seam_score
from equiscale.quality.warping import estimate_motion, warping_error
from equiscale.sphere.geometry import SPHERE, Coverage
from equiscale.sphere.resizing import resize


def texture(size_hw, seed=0, grain=4):
    """From 0 to 1, continuous across the seam."""
    coarse = torch.rand(size_hw[0] // grain, size_hw[1] // grain, generator=torch.manual_seed(seed))
    return resize(coarse, size_hw, SPHERE).clamp(0, 1)


def scikit_ssim(test, truth, peak):
    pair = (np.asarray(one, float) for one in (test, truth))
    return structural_similarity(
        *pair, data_range=peak, gaussian_weights=True, use_sample_covariance=False, full=True
    )


# The sizes end just before, at and just after the edges of tiles.
@pytest.mark.parametrize("size_hw", [(11, 11), (40, 80), (243, 642), (240, 647)])
@pytest.mark.parametrize(("peak", "dtype"), [(1, torch.float32), (255, torch.uint8), (1023, torch.uint16)])
def test_ssim_agrees_with_scikit_image(size_hw, peak, dtype):
    truth = texture(size_hw)
    test = (truth + 0.2 * (texture(size_hw, 1, 1) - 0.5) * torch.linspace(0, 1, size_hw[0])[:, None]).clamp(
        0, 1
    )
    test, truth = ((one * peak).to(dtype) for one in (test, truth))
    mean, whole = scikit_ssim(test.numpy(), truth.numpy(), peak)
    weights = np.cos((np.arange(size_hw[0]) + 0.5 - size_hw[0] / 2) * np.pi / size_hw[0])
    assert ssim(test, truth, peak=peak) == pytest.approx(mean, abs=1e-5)
    assert ws_ssim(test, truth, peak=peak) == pytest.approx(
        np.average(whole.mean(1), weights=weights), abs=1e-5
    )
    assert np.abs(similarity_map(test, truth, peak).numpy() - whole).max() < 1e-3


def test_ssim_is_accurate_on_a_bright_plain_sky():
    truth = torch.full((64, 64), 250, dtype=torch.uint8)
    test = truth + torch.randint(0, 5, truth.shape, generator=torch.manual_seed(0), dtype=torch.uint8)
    assert ssim(test, truth, peak=255) == pytest.approx(
        scikit_ssim(test.numpy(), truth.numpy(), 255)[0], abs=3e-5
    )


def test_a_uniform_error_scores_the_same_however_it_is_weighted():
    truth = torch.full((20, 40), 100, dtype=torch.uint8)
    for value in (psnr(truth - 5, truth, peak=255), ws_psnr(truth + 5, truth, peak=255)):
        assert value == pytest.approx(20 * math.log10(255 / 5))


@pytest.mark.parametrize(
    ("coverage", "share"),
    [
        (SPHERE, (1 - math.sin(math.radians(30))) / 2),
        (Coverage(-90, 90, 0, 90), 1 - math.sin(math.radians(60))),
        (None, 1 / 3),
    ],
)
def test_an_error_in_the_top_third_counts_by_its_area(coverage, share):
    truth = torch.zeros(90, 16)
    test = truth.clone()
    test[:30] = 0.1
    assert ws_psnr(test, truth, coverage) == pytest.approx(-10 * math.log10(0.01 * share), abs=1e-5)


@needs_shared
def test_ws_psnr_agrees_with_the_referee(monkeypatch):
    spec = importlib.util.spec_from_file_location("referee", SHARED / "referee.py")
    referee = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, "referee", referee)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    spec.loader.exec_module(referee)
    test, truth = ((texture((200, 400), seed) * 255).byte() for seed in (0, 1))
    assert ws_psnr(test, truth, peak=255) == pytest.approx(
        referee.ws_psnr(test.numpy(), truth.numpy()), abs=1e-5
    )


@pytest.mark.parametrize("metric", [psnr, ws_psnr, ssim, ws_ssim, seam_score])
def test_each_plane_of_a_batch_is_scored_alone_and_inputs_are_untouched(metric):
    test, truth = torch.rand(2, 2, 3, 16, 32, generator=torch.manual_seed(0))
    before = test.clone()
    scores = metric(test.requires_grad_(), truth)
    assert scores.shape == (2, 3)
    assert scores[1, 2] == pytest.approx(float(metric(test[1, 2], truth[1, 2])))
    assert torch.equal(test, before)


def test_equal_and_unlike_inputs():
    picture = texture((16, 32))
    assert (psnr(picture, picture), ssim(picture, picture), seam_score(picture, picture)) == (math.inf, 1, 1)
    with pytest.raises(InputError, match=r"\(16, 32\) and \(16, 1\)"):
        psnr(picture, picture[:, :1])
    with pytest.raises(InputError, match="11x11"):
        ssim(picture[:10], picture[:10])


def test_the_seam_score_tells_a_filter_that_does_not_wrap():
    truth = texture((128, 256), grain=16)
    wrapped, cut = (resize(resize(truth, (32, 64), area), (128, 256), area) for area in (SPHERE, None))
    assert seam_score(wrapped, truth) < 1.2
    assert seam_score(cut, truth) > 5


def test_warping_error_is_near_zero_for_a_pan_and_rises_with_flicker():
    frame = texture((96, 192))
    following = frame.roll(5, 1)
    motion = estimate_motion(frame, following)
    assert motion.kept.float().mean() > 0.9
    assert motion.kept[:, -5:].float().mean() > 0.9  # these pixels cross the seam
    assert warping_error(frame[None], following[None], motion) < 1e-3 * (frame - following).square().mean()
    for flicker in (0.02, 0.05):
        assert warping_error(frame[None], following[None] + flicker, motion) == pytest.approx(
            flicker**2, rel=0.1
        )


def test_what_is_hidden_or_leaves_a_flat_picture_is_masked():
    frame, following = texture((96, 192)), texture((96, 192))
    frame[24:72, 60:108] = following[24:72, 68:116] = texture((48, 48), 1)
    kept = estimate_motion(frame, following).kept
    assert kept[32:64, 108:116].float().mean() < 0.2 < 0.9 < kept[:, 150:].float().mean()
    assert not estimate_motion(frame, frame.roll(5, 1), None).kept[:, -3:].any()


@pytest.mark.parametrize("size_hw", [(32, 32), (32, 700), (700, 32)])
def test_flow_on_the_smallest_pictures(size_hw):
    frame = texture(size_hw)
    assert warping_error(frame[None], frame[None], estimate_motion(frame, frame, None)) < 1e-9


def test_scoring_imports_without_pyav():
    code = "import sys; sys.modules['av'] = None; import equiscale.quality.job"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
