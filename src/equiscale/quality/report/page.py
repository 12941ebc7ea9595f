"""One HTML page that needs no other file, no network and no script."""

import base64
import io
import math
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import cv2
import jinja2
import numpy as np
import torch
from PIL import Image
from torch import Tensor

from equiscale.quality.catalogue import MAX_PSNR_DB, METRICS, TRUTH_WARPING_ERROR
from equiscale.quality.metrics import decibels
from equiscale.quality.report.charts import Chart, line_chart
from equiscale.quality.report.evidence import Evidence
from equiscale.quality.results import Score, best_value
from equiscale.sphere.coordinates import latitudes

_LATITUDE_BANDS = 90
_LEVELS = 255  # errors are shown in 8-bit levels, whatever the depth


def render_page(scores: Sequence[Score], evidence: Evidence) -> str:
    names = [name for name in scores[0].mean if name in METRICS]
    truth, *tests = _short_names([scores[0].truth, *(score.test for score in scores)])
    error = evidence.errors.sqrt() * _LEVELS
    ceiling = max(math.ceil(np.quantile(error.numpy(), 0.995)), 1)  # one scale for all, past the outliers
    count = len(scores[0].frames)
    families: dict[str, list[str]] = {}
    for name in names:
        families.setdefault(scores[0].convention["metrics"][name], []).append(METRICS[name].title)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html").render(
        truth=truth,
        tests=tests,
        scores=scores,
        count=count,
        convention=scores[0].convention,
        families=families,
        metrics={name: METRICS[name] for name in names},
        best={name: best_value(scores, name) for name in names},
        verdict=_verdict(scores, tests, names[0]),
        time_charts=[_time_chart(scores, name) for name in names] if count > 1 else [],
        latitude_chart=_latitude_chart(evidence),
        overview=_address(_picture(evidence.overview), "JPEG"),
        error_maps=[_address(_heat(one / ceiling), "JPEG") for one in error],
        error_scale=_address(_heat(torch.linspace(0, 1, 256)[None])),
        error_ceiling=ceiling,
        crops=_crops(evidence),
        profiles=_profiles(evidence) if count > 1 else [],
        evidence=evidence,
    )


def _short_names(paths: list[str]) -> list[str]:
    """The last part of each path, or as many parts as tell them apart."""
    parts = [PurePath(path).parts or (path,) for path in paths]
    for depth in range(1, max(map(len, parts)) + 1):
        names = ["/".join(path[-depth:]) for path in parts]
        if len(set(names)) == len(set(paths)):
            break
    return names


def _verdict(scores: Sequence[Score], tests: list[str], name: str) -> str:
    metric = METRICS[name]
    means = [
        (mean, test)
        for score, test in zip(scores, tests, strict=True)
        if (mean := score.mean[name]) is not None
    ]
    if not means:
        return f"{metric.title} is not defined for these pictures"
    (first, winner), *others = sorted(means, key=lambda pair: pair[0], reverse=metric.higher_is_better)
    unit = f" {metric.unit}" * bool(metric.unit)
    if not others:
        return f"{winner} scores {metric.format(first)}{unit} {metric.title}"
    if metric.format(first) == metric.format(others[0][0]):
        return f"{winner} and {others[0][1]} are level in {metric.title}"
    return f"{winner} leads by {metric.format(abs(first - others[0][0]))}{unit} in {metric.title}"


def _time_chart(scores: Sequence[Score], name: str) -> Chart:
    metric = METRICS[name]
    series = [[frame[name] for frame in score.frames] for score in scores]
    caption = metric.unit if metric.higher_is_better else "lower is better"
    if name == "warping_error":
        series.append([frame[TRUTH_WARPING_ERROR] for frame in scores[0].frames])
        caption = "the dashed line is the truth's own"
    return line_chart(metric.title, caption, "frame", range(len(series[0])), series)


def _latitude_chart(evidence: Evidence) -> Chart:
    bands = min(_LATITUDE_BANDS, evidence.errors.shape[1])
    errors = torch.nn.functional.adaptive_avg_pool1d(evidence.errors.mean(-1), bands)
    series = decibels(errors, 1).clamp(max=MAX_PSNR_DB).tolist()
    if (area := evidence.coverage) is None:
        rows = ((torch.arange(bands) + 0.5) * evidence.size_hw[0] / bands).tolist()
        return line_chart("PSNR by row", "dB", "row, from the top", rows, series)
    ticks = [mark for mark in range(-90, 91, 30) if area.south_deg <= mark <= area.north_deg]
    degrees = latitudes(bands, area).rad2deg().tolist()
    x_title = "latitude in degrees, south to north"
    return line_chart("PSNR by latitude", "dB", x_title, degrees, series, ticks if len(ticks) > 2 else None)


def _crops(evidence: Evidence) -> list[dict[str, Any]]:
    area = evidence.area
    return [
        {
            "title": crop.title,
            "mark": crop.title.split()[-1][0],
            "yaw": (crop.yaw_deg - 180) % -360 + 180,
            "pitch": crop.pitch_deg,
            "left": 100 * (crop.yaw_deg - area.west_deg) / (area.east_deg - area.west_deg),
            "top": 100 * (area.north_deg - crop.pitch_deg) / (area.north_deg - area.south_deg),
            "pictures": [_address(_picture(picture)) for picture in crop.pictures],
        }
        for crop in evidence.crops
    ]


def _profiles(evidence: Evidence) -> list[str]:
    """Stretched alike to the truth's contrast, so that faint flicker shows."""
    profiles = evidence.profiles
    low, high = profiles[0].aminmax()
    return [
        _address(_picture(one.expand(3, -1, -1))) for one in (profiles - low) / (high - low).clamp(min=0.1)
    ]


def _picture(rgb: Tensor) -> np.ndarray:
    return (rgb * 255).round().clamp(0, 255).byte().permute(1, 2, 0).numpy()


def _heat(values: Tensor) -> np.ndarray:
    return cv2.applyColorMap(_picture(values[None]), cv2.COLORMAP_INFERNO)[..., ::-1]


def _address(image: np.ndarray, kind: str = "PNG") -> str:
    """Crops are lossless, since their faults are what is being judged."""
    file = io.BytesIO()
    Image.fromarray(image).save(file, kind, quality=88, subsampling=0)
    return f"data:image/{kind.lower()};base64,{base64.b64encode(file.getvalue()).decode()}"
