"""What jobs on a whole folder share: finding its files, and naming and placing their results."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from equiscale.errors import InputError, OutputError
from equiscale.files import check_writable

_MOST_NAMED = 10


def visible_files(folder: Path) -> list[Path]:
    """The files directly in `folder`, in order, without hidden ones."""
    try:
        return sorted(
            path for path in folder.iterdir() if not path.name.startswith(".") and not path.is_dir()
        )
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from error


def placed_in(target: Path, names: dict[Path, str]) -> dict[Path, Path]:
    """Each source's result. Where names would clash, hall.png beside hall.jpg becomes hall.png.jpg."""
    uses = Counter(name.casefold() for name in names.values())

    def unique(source: Path, name: str) -> str:
        return source.name + Path(name).suffix if name != source.name and uses[name.casefold()] > 1 else name

    return {source: target / unique(source, name) for source, name in names.items()}


def make_folder(target: Path) -> None:
    try:
        target.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"Cannot create {target}: {error.strerror}. Choose another output.") from error
    check_writable(target)


def some_of(names: Sequence[str]) -> str:
    """The first few, for a message."""
    return ", ".join(names[:_MOST_NAMED]) + ", ..." * (len(names) > _MOST_NAMED)
