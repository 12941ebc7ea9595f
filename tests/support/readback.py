"""What FFmpeg, exiftool and mkvmerge see in a file. None of the project's parsers is used."""

import json
import os
import shutil
import struct
import subprocess
from dataclasses import dataclass

import av
import pytest


@dataclass
class Seen:
    """One track."""

    codec: str
    language: str
    times: list
    payloads: list
    end: float


def _open(path):
    return av.open(f"file:{path}")


def tracks(path, kind):
    """The tracks of one of FFmpeg's types. Video lists only the frames that are shown, in that order."""
    with _open(path) as container:
        found = {stream.index: [] for stream in container.streams if stream.type == kind}
        for packet in container.demux():
            if packet.size and packet.stream.index in found and not (kind == "video" and packet.is_discard):
                start, length = (
                    float(ticks * packet.time_base) for ticks in (packet.pts, packet.duration or 0)
                )
                found[packet.stream.index].append((start, start + length, bytes(packet)))
        # With reordered frames a packet's duration is not its frame's, so the stream is asked instead.
        stated_ends = {
            stream.index: float((stream.start_time + stream.duration) * stream.time_base)
            for stream in container.streams
            if stream.duration and "mp4" in container.format.name
        }
        return [
            Seen(
                codec=context.name if (context := container.streams[index].codec_context) else "",
                language=container.streams[index].language or "und",
                times=sorted(start for start, _, _ in packets),
                payloads=[payload for _, _, payload in packets],
                end=stated_ends.get(index) or max((end for _, end, _ in packets), default=0),
            )
            for index, packets in found.items()
        ]


def assert_same_tracks(source, target, kind, *, ends=True):
    exact = {source.suffix, target.suffix} <= {".mp4", ".mov"}
    for before, after in zip(tracks(source, kind), tracks(target, kind), strict=True):
        assert after.times == pytest.approx(before.times, abs=1e-9 if exact else 0.00101)
        if ends and target.suffix in (".mp4", ".mov"):
            assert after.end == pytest.approx(before.end, abs=1e-9 if exact else 0.002)
        if kind != "video":
            assert (after.codec, after.language, after.payloads) == (
                before.codec,
                before.language,
                before.payloads,
            )


def picture(path):
    """Everything that tells a player how to show the first frame."""
    with _open(path) as container:
        stream = container.streams.video[0]
        frame = next(container.decode(stream))
        side = {kind.name: bytes(data) for kind, data in frame.side_data.items()}
        facts = {
            "format": frame.format.name.replace("yuvj", "yuv"),
            "colour": (frame.colorspace, frame.color_primaries, frame.color_trc),
            "full_range": frame.color_range == 2,
            "pixel_aspect": float(stream.sample_aspect_ratio or 1),
        }
    if data := side.get("SPHERICAL"):
        _, *pose, left, top, right, bottom = struct.unpack_from("=4i4I", data)
        facts["pose"] = [angle / 65536 for angle in pose]
        facts["bounds"] = [round(bound / 2**32, 6) for bound in (top, bottom, left, right)]
    if (data := side.get("STEREO3D")) and (packing := struct.unpack_from("=2i", data))[0] in (1, 2):
        facts["stereo"] = ("side-by-side", "top-bottom")[packing[0] - 1] + " swapped" * packing[1]
    if data := side.get("DISPLAYMATRIX"):
        facts["turn"] = [round(struct.unpack_from("=9i", data)[i] / 65536, 3) for i in (0, 1, 3, 4)]
    if data := side.get("MASTERING_DISPLAY_METADATA"):
        terms = struct.unpack_from("=20i", data)
        facts["mastering"] = [round(a / b, 4) for a, b in zip(terms[::2], terms[1::2], strict=True)]
    if data := side.get("CONTENT_LIGHT_LEVEL"):
        facts["light"] = struct.unpack_from("=2I", data)
    return facts


def tags(path):
    with _open(path) as container:
        return {
            key.lower(): value
            for key, value in (container.streams.video[0].metadata | container.metadata).items()
        }


def sound_layout(path):
    with _open(path) as container:
        return container.streams.audio[0].codec_context.layout.name


def chapters(path):
    with _open(path) as container:
        return [
            (round(float(each["start"] * each["time_base"]), 3), each["metadata"]["title"])
            for each in container.chapters()
        ]


def _run(program, *arguments):
    if shutil.which(program) is None and not os.environ.get("EQUISCALE_REQUIRE_TOOLS"):
        pytest.skip(f"{program} is not installed")
    return json.loads(subprocess.run([program, *map(str, arguments)], capture_output=True, check=True).stdout)


def exiftool(path):
    return _run("exiftool", "-json", "-n", path)[0]


def ffprobe(path):
    return _run("ffprobe", "-v", "quiet", "-of", "json", "-show_streams", path)["streams"]


def mkvmerge(path):
    found = _run("mkvmerge", "-J", path)
    assert found["errors"] == found["warnings"] == []
    return [track["properties"] for track in found["tracks"]]
