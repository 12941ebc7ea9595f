import pytest

from equiscale.upscaling.options import UpscaleOptions
from equiscale.upscaling.photo import upscale_photo


@pytest.fixture
def upscaled(tmp_path):
    """Upscales the bytes of a photo, and gives the path of the result."""

    def run(data, suffix=".jpg", **settings):
        source, target = tmp_path / "in.jpg", tmp_path / f"out{suffix}"
        source.write_bytes(data)
        upscale_photo(source, target, UpscaleOptions(**{"model": "fast", "device": "cpu"} | settings))
        return target

    return run
