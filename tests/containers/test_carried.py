"""Before and after `upscale`, for everything that is carried, in every container."""

import struct
from fractions import Fraction

import av
import pytest
from support import readback
from support.containers import (
    FRAME,
    Sound,
    box,
    equi,
    inject,
    make_clip,
    remux,
    rename,
    sa3d,
    st3d,
    sv3d,
    v1,
)
from support.readback import assert_same_tracks

import equiscale
from equiscale import OutputError

ALL = (".mp4", ".mov", ".mkv", ".webm")
BOXES, NOT_WEBM = ALL[:2], ALL[:3]
MESH = bytes(range(256)) * 3
OPUS = Sound("libopus")
HDR10 = box(b"mdcv", struct.pack(">8H2I", 8500, 39850, 6550, 2300, 35400, 14600, 15635, 16450, 10**7, 50))
HDR10 += box(b"clli", struct.pack(">2H", 1000, 400))
WIDE_GAMUT = {"pix_fmt": "yuv420p10le", "colorspace": 9, "color_primaries": 9, "color_range": 1}
UNEVEN = [4567, 5567, 9000, 9100, 16500, 17500, 30000, 31000]


def upscale(source, suffix, **options):
    target = source.with_name(f"out{suffix}")
    equiscale.upscale(source, target, strength=0, **options)
    return target


def clip(name="in.mp4", *, video=b"", track=b"", sound=b"", then=None, **contents):
    def make(folder):
        path = inject(make_clip(folder / name, **contents), video=video, track=track, sound=sound)
        return remux(path, folder / then) if then else path

    return make


POSED = {"video": st3d(1) + sv3d(equi(0.125, 0.25, 0.0625, 0.1875), pose=(90, -12.5, 3))}
POSED_FACTS = {"stereo": "top-bottom", "pose": [90, -12.5, 3], "bounds": [0.125, 0.25, 0.0625, 0.1875]}

# What it is, how to make it, and what FFmpeg must see both before and after.
PICTURES = {
    "sphere": (clip(video=sv3d()), {"bounds": [0, 0, 0, 0]}),
    "pose, crop and stereo": (clip(**POSED), POSED_FACTS),
    "the same from Matroska": (clip(**POSED, then="in.mkv"), POSED_FACTS),
    "vr180": (
        clip(video=st3d(2) + sv3d(equi(left=0.25, right=0.25))),
        {"stereo": "side-by-side", "bounds": [0, 0, 0.25, 0.25]},
    ),
    "v1": (
        clip(track=v1(StereoMode="left-right", InitialViewHeadingDegrees=90)),
        {"stereo": "side-by-side", "bounds": [0, 0, 0, 0]},
    ),
    "flat stereo": (clip("in.mkv", video_tags={"stereo_mode": "left_right"}), {"stereo": "side-by-side"}),
    "rotation": (clip(rotation=(90,)), {"turn": [0, -1, 1, 0]}),
    "mirror from Matroska": (clip("in.mkv", rotation=(0, True)), {"turn": [-1, 0, 0, 1]}),
    "pixel aspect": (clip(video=box(b"pasp", struct.pack(">2I", 40, 33))), {"pixel_aspect": 40 / 33}),
    "hdr10": (
        clip(video=HDR10, settings=WIDE_GAMUT | {"color_trc": 16}),
        {"format": "yuv420p10le", "colour": (9, 9, 16), "light": (1000, 400)},
    ),
    "hlg": (clip(settings=WIDE_GAMUT | {"color_trc": 18}), {"colour": (9, 9, 18)}),
    "full-range 601": (
        clip(settings={"colorspace": 6, "color_primaries": 5, "color_trc": 6, "color_range": 2}),
        {"colour": (6, 5, 6), "full_range": True},
    ),
}


@pytest.mark.parametrize("suffix", ALL)
@pytest.mark.parametrize("name", PICTURES)
def test_the_picture_is_shown_in_the_same_way(tmp_path, name, suffix):
    make, expected = PICTURES[name]
    source = make(tmp_path)
    before = readback.picture(source)
    assert before == before | expected
    assert readback.picture(upscale(source, suffix)) == before


def test_an_untagged_sphere_stays_untagged(tmp_path):
    assert not {"bounds", "stereo"} & readback.picture(upscale(clip()(tmp_path), ".mp4")).keys()


@pytest.mark.parametrize(
    ("layout", "suffix", "stereo", "bounds"),
    [
        ("mono", ".mp4", None, [0, 0, 0, 0]),
        ("top-bottom", ".mov", "top-bottom", [0, 0, 0, 0]),
        ("side-by-side", ".mkv", "side-by-side", [0, 0, 0, 0]),
        ("vr180", ".webm", "side-by-side", [0, 0, 0.25, 0.25]),
    ],
)
def test_layout_tags_an_untagged_file(tmp_path, layout, suffix, stereo, bounds):
    after = readback.picture(upscale(clip()(tmp_path), suffix, layout=layout))
    assert (after.get("stereo"), after["bounds"], after["pixel_aspect"]) == (stereo, bounds, 1)


def test_layout_replaces_wrong_tags_but_not_the_pose(tmp_path):
    source = clip(**POSED, track=v1(StereoMode="top-bottom"))(tmp_path)
    target = upscale(source, ".mp4", layout="mono")
    after = readback.picture(target)
    assert (after.get("stereo"), after["bounds"], after["pose"]) == (None, [0, 0, 0, 0], [90, -12.5, 3])
    assert b"top-bottom" not in target.read_bytes()
    assert "bounds" not in readback.picture(upscale(source, ".mkv", layout="flat"))


def test_v1_sizes_follow_the_picture_through_matroska_and_back(tmp_path):
    sizes = {
        "FullPanoWidthPixels": 128,
        "FullPanoHeightPixels": 64,
        "CroppedAreaImageWidthPixels": 64,
        "CroppedAreaImageHeightPixels": 32,
        "CroppedAreaLeftPixels": 16,
        "CroppedAreaTopPixels": 8,
    }
    source = clip(track=v1(**sizes, StitchingSoftware="Rig 7", SourceCount=6))(tmp_path)
    target = upscale(upscale(source, ".mkv"), ".mp4")
    assert readback.picture(target)["bounds"] == [0.125, 0.375, 0.125, 0.375]
    expected = {name: 4 * size for name, size in sizes.items()} | {
        "StitchingSoftware": "Rig 7",
        "SourceCount": 6,
    }
    assert readback.exiftool(target).items() >= expected.items()


@pytest.mark.parametrize("through", [".mkv", ".webm"])
def test_a_mesh_survives_matroska_byte_for_byte(tmp_path, through):
    mesh = box(b"mshp", MESH)
    middle = upscale(clip(video=st3d(3) + sv3d(mesh, pose=(10, 0, 0)))(tmp_path), through)
    data = upscale(middle, ".mov").read_bytes()
    assert st3d(3) in data
    assert mesh in data
    (video,) = readback.mkvmerge(middle)
    assert (video["projection_type"], video["projection_private"]) == (3, MESH.hex())
    assert video["projection_pose_yaw"] == 10


def test_a_crop_in_the_container_is_rescaled(tmp_path):
    source = clip(video=box(b"clap", struct.pack(">8i", 56, 1, 28, 1, 1, 1, -2, 1)))(tmp_path)
    middle = upscale(source, ".mkv")
    assert (
        box(b"clap", struct.pack(">8i", 224, 1, 112, 1, 8, 2, -16, 2)) in upscale(middle, ".mp4").read_bytes()
    )


def test_an_icc_profile_and_an_ambient_light_hint_stay_in_mp4(tmp_path, caplog):
    extras = [
        box(b"colr", b"prof", bytes(range(200))),
        box(b"amve", struct.pack(">I2H", 3140000, 15635, 16450)),
    ]
    source = clip(video=b"".join(extras))(tmp_path)
    data = upscale(source, ".mov").read_bytes()
    assert [data.count(extra) for extra in extras] == [1, 1]
    upscale(source, ".mkv")
    assert "Leaving out the ICC profile, HLG's ambient light hint." in caplog.text


def test_chroma_siting_stated_by_matroska_survives(tmp_path):
    source = clip("in.mkv", codec="ffv1", settings={"options": {"chroma_sample_location": "topleft"}})(
        tmp_path
    )
    for suffix, codec in ((".mkv", "ffv1"), (".webm", "vp9"), (".mp4", "h264")):
        assert readback.ffprobe(upscale(source, suffix, codec=codec))[0]["chroma_location"] == "topleft"


# What it is, how to make it, and the containers that hold it.
TRACKS = {
    "two languages": (
        clip(sounds=[Sound(language="eng"), Sound(layout="mono", rate=44100, language="deu")]),
        NOT_WEBM,
    ),
    "late sound": (clip(sounds=[Sound(rate=44100, start=2964)]), NOT_WEBM),
    "late and uneven video": (clip(times=UNEVEN, sounds=[Sound()]), NOT_WEBM),
    "uneven, silent": (clip(times=UNEVEN), ALL),
    "edit list": (clip(times=range(-3 * FRAME, 6 * FRAME, FRAME), sounds=[Sound(start=-2400)]), NOT_WEBM),
    "long edit in sound": (clip(sounds=[Sound(start=-3072)]), NOT_WEBM),
    "fragments": (clip(sounds=[Sound()], muxing={"movflags": "frag_keyframe+delay_moov"}), NOT_WEBM),
    "aac from Matroska": (clip("in.mkv", sounds=[Sound(rate=44100)]), NOT_WEBM),
    "opus": (clip("in.webm", codec="libvpx-vp9", sounds=[OPUS]), (".mp4", ".mkv", ".webm")),
    "opus from MP4": (clip(sounds=[OPUS]), (".mp4", ".mkv", ".webm")),
    "ac-3": (clip(sounds=[Sound("ac3", "5.1")]), NOT_WEBM),
    "flac": (clip("in.mkv", sounds=[Sound("flac")]), (".mp4", ".mkv")),
    "one frame": (clip(times=[0, FRAME]), ALL),
}


@pytest.mark.parametrize(("name", "suffix"), [(name, each) for name in TRACKS for each in TRACKS[name][1]])
def test_sound_and_every_timestamp_are_untouched(tmp_path, name, suffix):
    source = TRACKS[name][0](tmp_path)
    target = upscale(source, suffix)
    assert_same_tracks(source, target, "video")
    assert_same_tracks(source, target, "audio", ends=name != "fragments")  # FFmpeg misstates theirs


@pytest.mark.parametrize("suffix", NOT_WEBM)
@pytest.mark.parametrize("name", ["in.mov", "in.mkv", "in.avi"])
def test_pcm_keeps_every_sample(tmp_path, name, suffix):
    source = make_clip(tmp_path / name, codec="mpeg4", sounds=[Sound("pcm_s24le", "quad")])
    (before,), (after,) = (readback.tracks(path, "audio") for path in (source, upscale(source, suffix)))
    assert (b"".join(after.payloads), after.times[0]) == (b"".join(before.payloads), 0)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_transport_stream_starts_at_zero_and_stays_in_step(tmp_path, suffix):
    source = make_clip(tmp_path / "in.ts", sounds=[Sound(rate=44100)], muxing={"output_ts_offset": "5000"})
    target = upscale(source, suffix)
    origin = readback.tracks(source, "audio")[0].times[0]
    assert origin > 4999
    for kind in ("video", "audio"):
        (before,), (after,) = readback.tracks(source, kind), readback.tracks(target, kind)
        assert after.times == pytest.approx([time - origin for time in before.times], abs=0.001)
    assert after.payloads == [payload[7:] for payload in before.payloads]  # less the transport header


@pytest.mark.parametrize("suffix", BOXES)
@pytest.mark.parametrize(
    ("name", "sound", "channels"),
    [
        ("in.mp4", Sound(layout="4.0"), 4),
        ("in.mp4", Sound(layout="5.1"), 6),
        ("in.mov", Sound("pcm_s16le", "quad"), 4),
    ],
)
def test_ambisonics_keep_their_description(tmp_path, name, sound, channels, suffix):
    source = clip(name, sounds=[sound], sound=sa3d(channels))(tmp_path)
    target = upscale(source, suffix)
    assert target.read_bytes().count(b"SA3D") == 1
    assert sa3d(channels) in target.read_bytes()
    assert b"chnl" not in target.read_bytes()  # which would place the channels at loudspeakers
    assert_same_tracks(source, target, "audio")
    if sound.codec != "aac":  # whose decoder overrules the box
        assert readback.sound_layout(target) == "ambisonic 1"


def test_ambisonic_opus_gains_its_description_in_mp4(tmp_path):
    sound = Sound("libopus", "quad", options=(("mapping_family", "255"),))
    source = make_clip(tmp_path / "in.webm", codec="libvpx-vp9", sounds=[sound], muxing={"write_crc32": "0"})
    data = bytearray(source.read_bytes())
    data[data.index(b"OpusHead") + 18] = 2
    source.write_bytes(data)
    middle = upscale(source, ".mp4")
    assert sa3d(4) in middle.read_bytes()
    data = upscale(middle, ".mkv").read_bytes()
    assert data[data.index(b"OpusHead") + 18] == 2


@pytest.mark.parametrize("suffix", BOXES)
@pytest.mark.parametrize("code", ["camm", "gpmd"])
def test_telemetry_keeps_its_samples_and_its_name(tmp_path, code, suffix):
    source = make_clip(tmp_path / "in.mp4", telemetry=[bytes([0, 0, 2, i]) * 4 for i in range(4)])
    target = upscale(rename(source, b"gpmd", code.encode()), suffix)
    assert_same_tracks(source, target, "data")
    assert readback.ffprobe(target)[1]["codec_tag_string"] == code


def spoken(path):
    """The words and times of each subtitle, through FFmpeg's decoders."""
    with av.open(str(path)) as container:
        assert container.streams.subtitles[0].language == "fra"
        return [
            (
                round(packet.pts * packet.time_base * 1000),
                round(packet.duration * packet.time_base * 1000),
                text,
            )
            for packet in container.demux(subtitles=0)
            if packet.size
            for subtitle in packet.decode()
            if (text := subtitle.dialogue.decode())
        ]


@pytest.mark.parametrize("second", ALL)
@pytest.mark.parametrize("first", [".mp4", ".mkv", ".webm"])
def test_subtitles_go_from_any_container_to_any_other(tmp_path, first, second):
    cues = [(20, 70, "<i>Où</i> & 1 < 2".encode()), (120, 190, b"two\nlines")]
    middle = upscale(make_clip(tmp_path / "in.mkv", cues=cues), first).rename(tmp_path / f"middle{first}")
    assert spoken(upscale(middle, second)) == [(20, 50, "Où & 1 < 2"), (120, 70, "two\nlines")]


def test_overlapping_subtitles_are_shown_together_in_mp4(tmp_path):
    source = make_clip(tmp_path / "in.mkv", cues=[(0, 100, b"a"), (50, 150, b"b")])
    assert spoken(upscale(source, ".mp4")) == [(0, 50, "a"), (50, 50, "a\nb"), (100, 50, "b")]


@pytest.mark.parametrize("suffix", ALL)
@pytest.mark.parametrize("name", ["in.mov", "in.mkv"])
def test_chapters_timecode_date_and_place_survive(tmp_path, name, suffix):
    tags = {
        "creation_time": "2024-02-12T19:16:55.000000Z",
        "location": "+40.6892-074.0445+10.000/",
        "title": "Été",
    }
    chapters = [(0, 100, "One"), (100, 200, "Deux é")]
    source = make_clip(tmp_path / name, tags=tags, video_tags={"timecode": "01:02:03:04"}, chapters=chapters)
    target = upscale(source, suffix)
    assert readback.tags(target).items() >= (tags | {"timecode": "01:02:03:04"}).items()
    assert readback.chapters(target) == [(0, "One"), (0.1, "Deux é")]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_title_that_is_not_utf8_does_not_stop_the_job(tmp_path, suffix):
    source = make_clip(tmp_path / "in.mkv", tags={"title": "caf?"}, video_tags={"title": "caf?"})
    target = upscale(rename(source, b"caf?", b"caf\xe9"), suffix)
    assert readback.tags(target)["title"] == "caf\N{REPLACEMENT CHARACTER}"


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_sound_does_not_drift_through_transport_streams_joined_end_to_end(tmp_path, suffix):
    source = make_clip(
        tmp_path / "in.ts",
        times=range(0, 16 * FRAME, FRAME),
        sounds=[Sound()],
        muxing={"output_ts_offset": "9"},
    )
    count = len(readback.tracks(source, "audio")[0].times)
    source.write_bytes(source.read_bytes() * 4)
    target = upscale(source, suffix)
    (video,), (sound,) = readback.tracks(target, "video"), readback.tracks(target, "audio")
    assert (len(video.times), len(sound.times)) == (4 * 15, 4 * count)
    assert sound.times[-1] - video.times[-1] == pytest.approx(
        sound.times[count - 1] - video.times[14], abs=0.002
    )


@pytest.mark.parametrize("suffix", BOXES)
def test_sound_in_a_codec_that_ffmpeg_does_not_know_is_still_copied(tmp_path, suffix):
    source = rename(
        rename(make_clip(tmp_path / "in.mp4", sounds=[Sound()]), b"mp4a", b"wxyz"), b"esds", b"conf"
    )
    target = upscale(source, suffix)
    assert_same_tracks(source, target, "audio")
    assert readback.ffprobe(target)[1]["codec_tag_string"] == "wxyz"


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_an_edit_list_that_plays_a_part_twice_is_followed(tmp_path, suffix):
    late = make_clip(
        tmp_path / "in.mp4", times=range(3 * FRAME, 13 * FRAME, FRAME), sounds=[Sound(start=5824)]
    )
    source = rename(late, struct.pack(">iI", -1, 2**16), struct.pack(">iI", 2000, 2**16))  # fills the wait

    def heard(path):
        with av.open(str(path)) as container:
            return [frame.time for frame in container.decode(audio=0)]

    target = upscale(source, suffix)
    assert len(readback.tracks(target, "video")[0].times) == 12
    assert_same_tracks(source, target, "video", ends=False)
    assert heard(target) == pytest.approx(heard(source), abs=0.001)


def test_fonts_stay_in_matroska_and_are_named_when_left_out(tmp_path, caplog):
    source = make_clip(tmp_path / "in.mkv", attachment=b"glyphs" * 9, sounds=[Sound()])
    assert b"glyphs" * 9 in upscale(source, ".mkv").read_bytes()
    with caplog.at_level("INFO"):
        upscale(source, ".mp4")
    assert "Leaving out font.ttf attachment (track 2)" in caplog.text


@pytest.mark.parametrize(("suffix", "sound"), [(".mp4", Sound()), (".mkv", Sound()), (".webm", OPUS)])
def test_an_excerpt_cuts_every_track_and_starts_at_zero(tmp_path, suffix, sound):
    source = make_clip(
        tmp_path / "in.mkv",
        times=range(0, 46 * FRAME, FRAME),
        sounds=[sound],
        cues=[(100, 200, b"before"), (400, 600, b"across"), (900, 1200, b"last"), (1300, 1400, b"after")],
        chapters=[(0, 300, "A"), (300, 700, "B"), (700, 1200, "C"), (1200, 1500, "D")],
        video_tags={"timecode": "00:00:59:20"},
    )
    target = upscale(source, suffix, start=Fraction(1, 2), duration=Fraction(1, 2))
    assert readback.tracks(target, "video")[0].times == pytest.approx([i / 30 for i in range(15)], abs=0.001)
    assert spoken(target) == [(0, 100, "across"), (400, 100, "last")]
    assert readback.chapters(target) == [(0, "B"), (0.2, "C")]
    assert readback.tags(target)["timecode"] == "00:01:00:05"
    (before,), (after,) = readback.tracks(source, "audio"), readback.tracks(target, "audio")
    when = dict(zip(before.payloads, before.times, strict=True))
    assert after.times == pytest.approx([when[payload] - 0.5 for payload in after.payloads], abs=0.0015)
    assert -0.13 < after.times[0] < 0.02
    assert after.end == pytest.approx(0.5, abs=0.022)


VEXU_FISHEYE = box(b"vexu", box(b"proj", box(b"prji", bytes(4), b"fish")))

# What it is, how to make it, the container that cannot hold it, the way out, and what to drop.
REFUSED = {
    "aac": (clip(sounds=[Sound()]), ".webm", "Write .mp4 or .mkv", "sound"),
    "opus": (clip(sounds=[OPUS]), ".mov", "Write .mp4 or .mkv", "sound"),
    "ambisonics": (
        clip(sounds=[Sound(layout="4.0")], sound=sa3d(4)),
        ".mkv",
        "Write .mp4 or .mov",
        "ambisonics",
    ),
    "telemetry": (clip(telemetry=[b"DEVC"]), ".mkv", "Write .mp4 or .mov", "telemetry"),
    "picture subtitles": (
        clip("in.mkv", cues=[(0, 50, b"\x80\0\0")], cue_codec="hdmv_pgs_subtitle"),
        ".mp4",
        "Write .mkv",
        "subtitles",
    ),
    "right eye on top": (
        clip("in.mkv", video_tags={"stereo_mode": "bottom_top"}),
        ".mp4",
        "Write .mkv",
        "projection",
    ),
    "Apple's fisheye": (clip(video=VEXU_FISHEYE), ".mkv", "Write .mp4 or .mov", "projection"),
    "turned sphere": (clip(video=sv3d(), rotation=(180,)), ".mkv", "Write .mp4 or .mov", "rotation"),
    "two views": (clip(videos=2), ".mp4", "side-by-side", "second-view"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_nothing_is_dropped_unasked(tmp_path, name):
    make, suffix, way_out, kind = REFUSED[name]
    source = make(tmp_path)
    with pytest.raises(OutputError, match=f"{way_out}.* --drop {kind}"):
        upscale(source, suffix)
    assert list(tmp_path.iterdir()) == [source]
    assert len(readback.tracks(upscale(source, suffix, drop=[kind]), "video")[0].times) == 6
