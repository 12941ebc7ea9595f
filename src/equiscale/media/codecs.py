"""The video codecs that can be written, and what each accepts. Light: the command line reads it."""

from dataclasses import dataclass
from typing import Literal

from equiscale.errors import OptionError

CodecName = Literal["h264", "hevc", "av1", "vp9", "prores", "ffv1"]

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".ts", ".mts", ".m2ts", ".avi", ".insv", ".360"}
)
"""What counts as video in a folder. The last two are camera originals, which get their own message."""

MAX_VIDEO_SIDE = 16384
MAX_VIDEO_PIXELS = 16384 * 15360  # FFmpeg cannot allocate a frame much larger

_X26X_PRESETS = (
    *("ultrafast", "superfast", "veryfast", "faster", "fast"),
    *("medium", "slow", "slower", "veryslow"),
)


def _speeds(*numbers: int) -> dict[str, str]:
    """The x264 names for an encoder that numbers its speeds, and the numbers themselves."""
    named = dict(zip(_X26X_PRESETS, map(str, numbers), strict=True))
    return named | {str(number): str(number) for number in range(max(numbers) + 1)}


@dataclass(frozen=True)
class Codec:
    encoder: str
    suffix: str  # a container that holds it
    preset_option: str = "preset"
    presets: dict[str, str] | None = None  # the user's name to the encoder's value
    default_preset: str | None = None
    max_crf: int | None = None
    default_crf: int | None = None
    min_side: int = 2
    max_height: int = MAX_VIDEO_SIDE
    holds_alpha: bool = False
    low_bits_per_pixel: float = 0.01  # what calm footage takes, for the check of free space


CODECS: dict[CodecName, Codec] = {
    "h264": Codec("libx264", ".mp4", "preset", {n: n for n in _X26X_PRESETS}, "fast", 51, 18),
    "hevc": Codec("libx265", ".mp4", "preset", {n: n for n in _X26X_PRESETS}, "fast", 51, 20, min_side=16),
    "av1": Codec(
        "libsvtav1", ".mp4", "preset", _speeds(13, 11, 10, 9, 8, 6, 4, 3, 2), "fast", 63, 26, 16, 8704
    ),
    "vp9": Codec("libvpx-vp9", ".webm", "cpu-used", _speeds(8, 6, 5, 5, 4, 2, 1, 1, 0), "fast", 63, 24),
    "prores": Codec(
        "prores_ks",
        ".mov",
        "profile",
        {name: name for name in ("proxy", "lt", "standard", "hq", "4444", "4444xq")},
        holds_alpha=True,
        low_bits_per_pixel=0.5,
    ),
    "ffv1": Codec("ffv1", ".mkv", holds_alpha=True, low_bits_per_pixel=0.5),
}


def quality_options(name: CodecName, crf: int | None, preset: str | None) -> dict[str, str]:
    """The encoder's options for a CRF and a preset, either of which may be left to the default."""
    codec = CODECS[name]
    if crf is not None and codec.max_crf is None:
        raise OptionError(f"{name} has no CRF. Leave out --crf.")
    if crf is not None and not 0 <= crf <= (codec.max_crf or 0):
        raise OptionError(f"--crf {crf} is out of range for {name}. Give 0 to {codec.max_crf}.")
    if preset is not None and codec.presets is None:
        raise OptionError(f"{name} has no presets. Leave out --preset.")
    options = {}
    if codec.max_crf is not None:
        options["crf"] = str(codec.default_crf if crf is None else crf)
    if name == "av1" and crf == 0:
        options["crf"] = "1"  # FFmpeg takes 0 for "not set" and would fall back to 35
    if codec.presets and (preset := preset or codec.default_preset):
        if preset not in codec.presets:
            raise OptionError(f"{name} has no preset {preset!r}. Choose from {', '.join(codec.presets)}.")
        options[codec.preset_option] = codec.presets[preset]
    return options
