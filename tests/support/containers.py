"""Tiny videos with every kind of track and tag, made without any of the project's container code."""

import struct
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import av
import numpy as np

WIDTH, HEIGHT = 64, 32
TICK = Fraction(1, 30_000)
MILLISECOND = Fraction(1, 1000)
FRAME = 1000  # ticks
V1_UUID = bytes.fromhex("ffcc8263f8554a938814587a02521fdd")


@dataclass(frozen=True)
class Sound:
    codec: str = "aac"
    layout: str = "stereo"
    rate: int = 48_000
    start: int = 0  # samples
    language: str | None = None
    options: tuple = ()


def make_clip(
    path,
    *,
    times=range(0, 7 * FRAME, FRAME),  # of each frame, then the end
    codec="libx264",
    size=(WIDTH, HEIGHT),
    settings=None,  # attributes of the encoder
    sounds=(),
    cues=(),  # (start_ms, end_ms, payload)
    cue_codec="subrip",
    telemetry=(),  # payloads, 50 ms apart
    chapters=(),  # (start_ms, end_ms, title)
    tags=None,
    video_tags=None,
    rotation=None,
    attachment=None,
    videos=1,
    muxing=None,
):
    options = {"avoid_negative_ts": "disabled"} | (muxing or {})
    if path.suffix in (".mp4", ".mov"):
        options["movie_timescale"] = "240000"  # fine enough for every start to be exact
    with av.open(f"file:{path}", "w", container_options=options) as output:
        output.metadata.update(tags or {})
        output.set_chapters(
            [
                {"id": i, "start": start, "end": end, "time_base": MILLISECOND, "metadata": {"title": title}}
                for i, (start, end, title) in enumerate(chapters, 1)
            ]
        )
        makers = [
            _video(output, codec, size, list(times), settings, video_tags, rotation) for _ in range(videos)
        ]
        makers += [_sound(output, sound, times[-1] * TICK) for sound in sounds]
        if cues:
            stream = output.add_mux_stream(cue_codec, time_base=MILLISECOND)
            stream.metadata["language"] = "fra"
            makers.append(_raw(stream, cues))
        if telemetry:
            stream = output.add_data_stream("bin_data")
            stream.time_base = MILLISECOND
            makers.append(_raw(stream, [(50 * i, 50 * i + 50, data) for i, data in enumerate(telemetry)]))
        if attachment:
            output.add_attachment("font.ttf", "font/ttf", attachment)
        packets = [packet for maker in makers for packet in maker()]
        output.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def _video(output, codec, size, times, settings, tags, rotation):
    stream = output.add_stream(codec, 30, time_base=TICK)
    context = stream.codec_context
    context.width, context.height = size
    context.thread_count = 1
    for name, value in (settings or {}).items():
        setattr(context, name, value)
    stream.metadata.update(tags or {})
    if rotation:
        stream.set_display_rotation(*rotation)

    def packets():
        coded = []
        for number, time in enumerate(times[:-1]):
            picture = np.full((size[1], size[0], 3), 40 + 5 * number % 180, np.uint8)
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24").reformat(format=context.pix_fmt)
            frame.pts, frame.time_base, frame.pict_type = time, TICK, 0
            coded += stream.encode(frame)
        coded += stream.encode()
        ends = dict(pairwise(times))
        for packet in coded:
            packet.duration = ends[packet.pts] - packet.pts
        return coded

    return packets


def _sound(output, sound, seconds):
    stream = output.add_stream(sound.codec, sound.rate, dict(sound.options), layout=sound.layout)
    if sound.language:
        stream.metadata["language"] = sound.language

    def packets():
        channels, coded = stream.codec_context.layout.nb_channels, []
        for start in range(sound.start, int(seconds * sound.rate), 960):
            tone = np.sin(np.arange(start, start + 960)[:, None] * np.linspace(0.05, 0.2, channels)) * 9000
            frame = av.AudioFrame.from_ndarray(tone.astype(np.int16).reshape(1, -1), "s16", sound.layout)
            frame.sample_rate, frame.pts, frame.time_base = sound.rate, start, Fraction(1, sound.rate)
            coded += stream.encode(frame)
        return coded + stream.encode()

    return packets


def _raw(stream, items):
    def packets():
        for start, end, payload in items:
            packet = av.Packet(payload)
            packet.stream, packet.time_base, packet.is_keyframe = stream, MILLISECOND, True
            packet.pts, packet.dts, packet.duration = start, start, end - start
            yield packet

    return packets


def remux(source, target):
    """FFmpeg's own translation of the video and its tags into another container."""
    with av.open(str(source)) as old, av.open(str(target), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0], opaque=True)
        for packet in old.demux(video=0):
            if packet.size:
                packet.stream = stream
                new.mux(packet)
    return target


def box(kind, *parts):
    return struct.pack(">I4s", 8 + sum(map(len, parts)), kind) + b"".join(parts)


def st3d(mode):
    return box(b"st3d", bytes([0, 0, 0, 0, mode]))


def equi(top=0.0, bottom=0.0, left=0.0, right=0.0):
    return box(b"equi", struct.pack(">4x4I", *(int(part * 2**32) for part in (top, bottom, left, right))))


def sv3d(mapping=None, pose=(0, 0, 0)):
    header = box(b"prhd", struct.pack(">4x3i", *(int(angle * 65536) for angle in pose)))
    return box(b"sv3d", box(b"svhd", bytes(5)), box(b"proj", header, mapping or equi()))


def sa3d(channels):
    return box(
        b"SA3D",
        struct.pack(f">BBIBBI{channels}I", 0, 0x80 * (channels == 6), 1, 0, 0, channels, *range(channels)),
    )


def v1_xml(**fields):
    fields = {
        "Spherical": "true",
        "Stitched": "true",
        "StitchingSoftware": "A & B",
        "ProjectionType": "equirectangular",
    } | fields
    return (
        '<?xml version="1.0"?><rdf:SphericalVideo xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" '
        'xmlns:GSpherical="http://ns.google.com/videos/1.0/spherical/">'
        + "".join(f"<GSpherical:{name}>{value}</GSpherical:{name}>" for name, value in fields.items())
        + "</rdf:SphericalVideo>"
    )


def v1(**fields):
    return box(b"uuid", V1_UUID, v1_xml(**fields).encode())


def inject(path, *, video=b"", track=b"", sound=b""):
    """Append to the first track's description, to that track, and to the second track's description.

    The index must come last in the file, so that no sample moves.
    """
    data = bytearray(path.read_bytes())
    for addition, number, depth in ((video, 0, 7), (track, 0, 2), (sound, 1, 7)):
        if not addition:
            continue
        starts = [data.rindex(b"moov") - 4]
        for _ in range(number + 1):
            starts[1:] = [data.index(b"trak", starts[-1] + 8) - 4]
        for kind in (b"mdia", b"minf", b"stbl", b"stsd"):
            starts.append(data.index(kind, starts[-1]) - 4)
        starts = [*starts, starts[-1] + 16][:depth]
        end = starts[-1] + int.from_bytes(data[starts[-1] : starts[-1] + 4])
        data[end:end] = addition
        for start in starts:
            data[start : start + 4] = (int.from_bytes(data[start : start + 4]) + len(addition)).to_bytes(4)
    path.write_bytes(data)
    return path


def rename(path, old, new):
    path.write_bytes(path.read_bytes().replace(old, new))
    return path
