import numpy as np
from PIL import Image
from support.training import scene
from support.videos import write_clip

import equiscale


def test_photos_take_best_and_video_takes_fast(tmp_path):
    Image.fromarray(scene(0)).save(photo := tmp_path / "photo.png")
    write_clip(tmp_path / "video.mp4", 2)
    for scale in (2, 4):
        plans = [file["upscale"] for file in equiscale.info(tmp_path, scale=scale)["files"]]
        assert [plan["model"] for plan in plans] == [f"best-x{scale}", f"fast-x{scale}"]
    default, best, fast = (
        np.array(Image.open(equiscale.upscale(photo, tmp_path / f"{model}.png", model=model).outputs[0]))
        for model in (None, "best", "fast")
    )
    assert np.array_equal(default, best)
    assert not np.array_equal(default, fast)
