"""The whole `upscale` command on a clip, beside a plain Lanczos transcode with the same encoder settings.

Linux and macOS.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av

import equiscale
from equiscale.media.codecs import CODECS, quality_options


def transcode(source: Path, target: Path, size_wh: tuple[int, int], codec: str) -> int:
    with av.open(str(source)) as clip, av.open(str(target), "w") as result:
        stream = result.add_stream(CODECS[codec].encoder, 30, quality_options(codec, None, None))
        coder = stream.codec_context
        (coder.width, coder.height), coder.pix_fmt = size_wh, clip.streams.video[0].format.name
        coder.time_base, coder.thread_type = clip.streams.video[0].time_base, "AUTO"
        frames = 0
        for frame in clip.decode(video=0):
            result.mux(stream.encode(frame.reformat(*size_wh, interpolation="LANCZOS")))
            frames += 1
        result.mux(stream.encode())
    return frames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--scale", type=int, default=2)
    parser.add_argument("--model", default="fast")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        ours, plain = Path(folder, "ours.mp4"), Path(folder, "plain.mp4")
        options = ["--scale", str(arguments.scale), "--model", arguments.model]
        started = time.perf_counter()
        command = [sys.executable, "-m", "equiscale", "upscale", arguments.clip, "-o", ours, *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - started
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        made = equiscale.info(arguments.clip, scale=arguments.scale, model=arguments.model)["upscale"]
        started = time.perf_counter()
        frames = transcode(arguments.clip, plain, (made["width"], made["height"]), made["codec"])
        plain_seconds = time.perf_counter() - started
    figures = {
        "output": f"{made['width']}x{made['height']} {made['codec']}",
        "frames": frames,
        "seconds_a_frame": seconds / frames,
        "transcode_seconds_a_frame": plain_seconds / frames,
        "ratio": seconds / plain_seconds,
        "peak_mb": peak / (2**20 if sys.platform == "darwin" else 2**10),
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
