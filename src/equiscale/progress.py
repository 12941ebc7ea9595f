"""How a job reports progress. Notes for the user go to the `equiscale` logger."""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""Called with the units done so far and the total."""


def silent(done: int, total: int) -> None:
    """The `Progress` of a caller who does not watch."""
