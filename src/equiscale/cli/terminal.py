"""Notes and progress, on standard error."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from equiscale.progress import Progress


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a file's name or tags cannot steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr)


class NoteHandler(logging.Handler):
    """Looks standard error up for each note, since a live progress bar stands in for it."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def progress_bar(unit: str) -> Iterator[Progress]:
    """A bar with the rate and the time left. It appears at the first report, and only on a terminal."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    bar = progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.fields[rate]}"),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        disable=not console.is_terminal,
        refresh_per_second=2,
        redirect_stdout=False,
    )

    def report(done: int, total: int) -> None:
        if not bar.tasks:
            bar.add_task("", total=total, completed=done, rate=unit)
            bar.start()
        task = bar.tasks[0]
        bar.update(task.id, completed=done, total=total, rate=f"{unit}, {task.speed or 0:.1f} a second")

    try:
        yield report
    finally:
        if bar.live.is_started:
            bar.stop()
