"""What `score` returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from equiscale.quality.catalogue import MAX_PSNR_DB, METRICS, Values


@dataclass(frozen=True)
class Score:
    """One test against the truth. `dataclasses.asdict` gives what `--json` prints."""

    test: str
    truth: str
    mean: Values
    eyes: list[Values]  # the mean of each eye of a stereo picture, top or left first; empty for mono
    frames: list[Values]
    convention: dict[str, Any]


def pool_eyes(eyes: Sequence[Values], names: Sequence[str]) -> Values:
    """One frame's scores. Decibels are pooled as errors, so that a perfect eye cannot hide a bad one."""
    pooled: Values = {}
    for name in names:
        values = _defined(eyes, name)
        if values and name in METRICS and METRICS[name].unit == "dB":
            error = fmean(10 ** (-value / 10) for value in values)
            values = [min(-10 * math.log10(error), MAX_PSNR_DB) if error else MAX_PSNR_DB]
        pooled[name] = fmean(values) if values else None
    return pooled


def average_frames(frames: Sequence[Values], names: Sequence[str]) -> Values:
    return {name: fmean(values) if (values := _defined(frames, name)) else None for name in names}


def best_value(scores: Sequence[Score], name: str) -> float | None:
    """The best mean among several tests; None if there is nothing to choose between."""
    values = _defined([score.mean for score in scores], name)
    if len({METRICS[name].format(value) for value in values}) < 2:
        return None
    return max(values) if METRICS[name].higher_is_better else min(values)


def _defined(rows: Sequence[Values], name: str) -> list[float]:
    return [value for row in rows if (value := row.get(name)) is not None]
