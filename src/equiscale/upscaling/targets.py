"""Where results go, and whether they may be written there."""

import os
import tempfile
from pathlib import Path

from equiscale.errors import InputError, OutputError
from equiscale.media.codecs import CODECS
from equiscale.media.formats import FORMATS
from equiscale.media.pictures import is_photo
from equiscale.upscaling.options import UpscaleOptions


def writes_frames(target: Path, options: UpscaleOptions) -> bool:
    """Whether the result is a folder of PNG frames."""
    return options.sequence and (os.path.isdir(target) or not target.suffix)  # noqa: PTH112


def result_name(source: Path, options: UpscaleOptions) -> str:
    """The name of a result in a folder: the source's, if that container can be written with the codec."""
    container = FORMATS.get(source.suffix.lower())
    if is_photo(source) or (container and (options.codec is None or options.codec in container.codecs)):
        return source.name
    return (source.name if source.is_dir() else source.stem) + CODECS[options.codec or "h264"].suffix


def check_source(source: Path) -> None:
    try:
        source.stat()
    except FileNotFoundError as error:
        raise InputError(f"{source} does not exist. Check the name.") from error
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}.") from error


def check_not_source(source: Path, target: Path) -> None:
    """Links, and other spellings of a path, count as the same file."""
    if all(map(os.path.exists, (source, target))) and source.samefile(target):
        raise OutputError(f"{target} is the input, which is never overwritten. Choose another output.")


def check_free(target: Path, overwrite: bool) -> None:
    if not overwrite and os.path.lexists(target):
        raise OutputError(f"{target} exists. Add --overwrite to replace it, or choose another name.")


def check_writable(target: Path) -> None:
    """Try the folder that `target` is in, or `target` itself if it is a folder."""
    try:
        folder = target if target.is_dir() else target.parent
        if not folder.is_dir():
            raise OutputError(f"The folder {folder} does not exist. Create it, or choose another output.")
        if target.exists() and not (target.is_file() or target.is_dir()):
            raise OutputError(f"{target} is not an ordinary file. Choose another output.")
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OutputError(f"Cannot write {target}: {error.strerror}. Choose another output.") from error
