"""Time and memory of doubling a large photo, and the share of the time that each format's encoder takes.

Each format has a process of its own. Linux and macOS.
"""

import argparse
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def write_source(path: Path, photo: Path, width: int) -> None:
    """`photo`, repeated until it fills the size, so that the detail is real at the pixel level."""
    import numpy as np

    from equiscale.media.photo import Photo, read_photo, write_photo

    small = read_photo(photo)
    repeats = -(-width // min(small.size_hw))
    planes = tuple(np.tile(plane, (repeats, repeats))[: width // 2, :width] for plane in small.planes)
    write_photo(path, Photo(planes, small.pixels))


def measure(source: Path, target: Path, model: str) -> dict[str, float]:
    from equiscale.media.photo import Photo, write_photo
    from equiscale.upscaling import photo
    from equiscale.upscaling.options import UpscaleOptions

    def timed(path: Path, result: Photo, quality: int | None) -> None:
        moments.append(time.process_time())
        write_photo(path, result, quality=quality)

    photo.write_photo, moments = timed, [time.process_time()]
    photo.upscale_photo(source, target, UpscaleOptions(model=model, scale=2, layout="mono"))
    (started, upscaled), ended = moments, time.process_time()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "cpu_seconds": ended - started,
        "encoding_share": (ended - upscaled) / (ended - started),
        "peak_mb": peak / (2**20 if sys.platform == "darwin" else 2**10),
        "file_mb": target.stat().st_size / 2**20,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path, help="any photo, for its detail")
    parser.add_argument("--width", type=int, default=11904, help="of the input")
    parser.add_argument("--formats", nargs="+", default=["jpg", "png", "tif"])
    parser.add_argument("--model", default="fast")
    arguments = parser.parse_args()

    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as name,
        ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
    ):
        source = Path(name, "in.jpg")
        pool.submit(write_source, source, arguments.photo, arguments.width).result()
        for suffix in arguments.formats:
            run = pool.submit(measure, source, Path(name, f"out.{suffix}"), arguments.model).result()
            print(json.dumps({"format": suffix, "width": arguments.width, **run}), flush=True)


if __name__ == "__main__":
    main()
