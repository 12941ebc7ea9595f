"""The geometry of line charts. The page's template draws it as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_MAX_POINTS = 600
_TICKS = 5


@dataclass(frozen=True)
class Chart:
    """Positions run from 0 to 100, rightwards and downwards."""

    title: str
    caption: str
    x_title: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[str]  # SVG points, one entry for each series


def line_chart(
    title: str,
    caption: str,
    x_title: str,
    xs: Sequence[float],
    series: Sequence[Sequence[float | None]],
    x_ticks: Sequence[float] | None = None,
) -> Chart:
    """A long series is averaged down to what can be seen. None leaves a point out."""
    x, values = np.array(xs, float), np.array(series, float)
    known = np.isfinite(values)
    runs = np.array_split(np.arange(len(x)), min(len(x), _MAX_POINTS))
    points = [
        [(x[run[seen[run]]].mean(), line[run[seen[run]]].mean()) for run in runs if seen[run].any()]
        for line, seen in zip(values, known, strict=True)
    ]
    heights = [y for line in points for _, y in line] or [0.0]
    y_marks, decimals = _round_marks(min(heights), max(heights))
    x_range = min(x.min(), *(x_ticks or [x.min()] * 2)), max(x.max(), *(x_ticks or [x.max()] * 2))
    x_marks = x_ticks or [
        mark for mark in _round_marks(*x_range)[0] if mark % 1 == 0 and x_range[0] <= mark <= x_range[1]
    ]

    def across(value: float) -> float:
        return round(float(np.interp(value, x_range, (0, 100))), 2)

    def down(value: float) -> float:
        return round(float(np.interp(value, (y_marks[0], y_marks[-1]), (100, 0))), 2)

    return Chart(
        title,
        caption,
        x_title,
        [(across(mark), f"{mark:.0f}") for mark in x_marks],
        [(down(mark), f"{mark:.{decimals}f}") for mark in y_marks],
        # The first point is doubled, so that a line of one point still shows as a dot.
        [" ".join(f"{across(a)},{down(b)}" for a, b in line[:1] + line) for line in points],
    )


def _round_marks(low: float, high: float) -> tuple[list[float], int]:
    """Multiples of 1, 2 or 5 times a power of ten that enclose the range, and the decimals they need."""
    if high - low < 1e-9:
        low, high = low - (abs(low) / 100 or 1), high + (abs(high) / 100 or 1)
    least = (high - low) / _TICKS
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    marks = [step * count for count in range(math.floor(low / step), math.ceil(high / step) + 1)]
    return marks, max(-math.floor(math.log10(step) + 1e-9), 0)
