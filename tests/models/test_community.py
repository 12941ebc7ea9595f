import numpy as np
import pytest
import safetensors.torch
import torch
from support.tools import import_or_skip

import equiscale
from equiscale.errors import ModelError


@pytest.fixture(scope="module")
def architectures():
    return import_or_skip("spandrel.architectures").__name__


@pytest.fixture(params=["compact.pth", "esrgan.safetensors", "span.pth"])
def community(request, architectures, tmp_path):
    """A convolutional network with random weights, and its file as such networks are published."""
    from spandrel.architectures import ESRGAN, SPAN, Compact

    torch.manual_seed(0)
    network = {
        "compact.pth": lambda: Compact.Compact(num_feat=8, num_conv=3, upscale=2),
        "esrgan.safetensors": lambda: ESRGAN.ESRGAN(num_filters=8, num_blocks=1, scale=4),
        "span.pth": lambda: SPAN.SPAN(num_in_ch=3, num_out_ch=3, feature_channels=8, upscale=2),
    }[request.param]().eval()
    path = tmp_path / request.param
    if path.suffix == ".pth":
        torch.save({"params": network.state_dict()}, path)
    else:
        safetensors.torch.save_file(network.state_dict(), path)
    return network, path


PICTURE = np.random.default_rng(0).integers(0, 256, (40, 80, 3), np.uint8)


def test_a_community_model_has_no_seam(community):
    for turn in (40, 12):
        plain, turned = equiscale.upscale_frames(
            [PICTURE, np.roll(PICTURE, turn, 1)], model=community[1], layout="mono"
        )
        assert plain.std() > 1
        assert np.abs(np.roll(plain, turn * len(plain) // 40, 1).astype(int) - turned).max() <= 1


def test_a_flat_picture_is_what_the_network_itself_makes(community):
    network, path = community
    (ours,) = equiscale.upscale_frames([PICTURE], model=path, layout="flat")
    with torch.no_grad():
        own = (
            network(torch.from_numpy(PICTURE).permute(2, 0, 1)[None] / 255)[0].permute(1, 2, 0).clamp(0, 1)
            * 255
        )
    assert np.abs(own.numpy() - ours).max() < 0.51


def test_unknown_weights_are_a_clear_error(architectures, tmp_path):
    torch.save({"layer.weight": torch.ones(3)}, tmp_path / "other.pth")
    with pytest.raises(ModelError, match=r"other\.pth is not a model"):
        equiscale.upscale_frames([PICTURE], model=tmp_path / "other.pth")
