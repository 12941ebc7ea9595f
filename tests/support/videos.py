"""Tiny videos, written and read with PyAV alone so that they can judge our own reader and writer."""

from fractions import Fraction

import av
import numpy as np

X264 = {"preset": "superfast", "crf": "20"}


def moving(count, size_hw=(32, 64), seed=0):
    """RGB frames of a smooth texture that turns, each with a bar of its own brightness."""
    coarse = np.random.default_rng(seed).integers(40, 216, (size_hw[0] // 4 + 1, size_hw[1] // 4 + 1, 3))
    texture = coarse.repeat(4, 0).repeat(4, 1)[: size_hw[0], : size_hw[1]].astype(np.uint8)
    frames = [np.roll(texture, number, 1) for number in range(count)]
    for number, frame in enumerate(frames):
        frame[:4] = 30 + number * 5 % 200
    return frames


def yuv_frame(planes, pix_fmt="yuv420p"):
    frame = av.VideoFrame(planes[0].shape[1], planes[0].shape[0], pix_fmt)
    for view, plane in zip(planes_of(frame), planes, strict=True):
        view[:] = plane
    return frame


def write_clip(
    path,
    frames=12,
    *,
    codec="libx264",
    pix_fmt="yuv420p",
    rate=30,
    times=None,
    options=None,
    muxing=None,
    **facts,
):
    """`frames` is a count, RGB(A) arrays or PyAV frames. `times` are in 1/90000 s."""
    frames = moving(frames) if isinstance(frames, int) else frames
    frames = [
        av.VideoFrame.from_ndarray(frame, "rgba" if frame.shape[2] == 4 else "rgb24")
        if isinstance(frame, np.ndarray)
        else frame
        for frame in frames
    ]
    time_base = Fraction(1, 90000) if times else 1 / Fraction(rate)
    with av.open(f"file:{path}", "w", container_options=muxing or {}) as container:
        stream = container.add_stream(codec, rate, (X264 if codec == "libx264" else {}) | (options or {}))
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = frames[0].width, frames[0].height, pix_fmt
        encoder.time_base, encoder.thread_count = time_base, 1
        for name, value in facts.items():
            setattr(encoder, name, value)
        for number, frame in enumerate(frames):
            frame.pts, frame.time_base = times[number] if times else number, time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def decoded(path):
    with av.open(f"file:{path}") as container:
        return list(container.decode(video=0))


def planes_of(frame):
    dtype = np.uint8 if frame.format.components[0].bits <= 8 else np.uint16
    return [np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width] for plane in frame.planes]


def pictures(path):
    """The planes of each frame of a planar video."""
    return [planes_of(frame) for frame in decoded(path)]


def times_s(path):
    return [
        frame.pts * Fraction(frame.time_base.numerator, frame.time_base.denominator)
        for frame in decoded(path)
    ]


def largest_difference(first, second):
    """Between two clips of the same length, given as planes."""
    return max(
        int(np.abs(a.astype(int) - b).max())
        for one, other in zip(first, second, strict=True)
        for a, b in zip(one, other, strict=True)
    )


def packet_spans(path):
    """The position and size of each video packet in the file."""
    with av.open(f"file:{path}") as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]


def assert_same_video(path, other):
    """Frame by frame, with timestamps and 360 tags."""

    def tags(path):
        side_data = decoded(path)[0].side_data.items()
        return {kind.name: bytes(data) for kind, data in side_data if kind.name in ("SPHERICAL", "STEREO3D")}

    assert largest_difference(pictures(path), pictures(other)) == 0
    assert times_s(path) == times_s(other)
    assert tags(path) == tags(other) != {}
