"""`equiscale score`."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import equiscale
from equiscale.cli.terminal import printable, progress_bar
from equiscale.quality.catalogue import GROUPS, METRICS, TRUTH_WARPING_ERROR, Channels
from equiscale.sphere.geometry import Layout

if TYPE_CHECKING:
    from equiscale.quality.results import Score


def command(
    truth: Annotated[
        Path,
        Argument(
            metavar="TRUTH", help="The original: a video, a photo or a folder of frames.", readable=False
        ),
    ],
    tests: Annotated[
        list[Path], Argument(metavar="TEST...", help="Versions of the same size.", readable=False)
    ],
    metrics: Annotated[
        str, Option(metavar="LIST", help=f"Joined by commas: {', '.join([*METRICS, *GROUPS])}.")
    ] = "default",
    channels: Annotated[Channels, Option(help="What PSNR and SSIM compare.")] = "luma",
    layout: Annotated[Layout | None, Option(help="Overrides the truth's tags.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with every frame's scores.")] = False,
    report: Annotated[
        Path | None,
        Option(metavar="OUT.html", help="Write a page that shows where they differ.", readable=False),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the report if it exists.")] = False,
) -> None:
    """Measure how close each version is to the original."""
    with progress_bar("frames") as progress:
        scores = equiscale.score(
            truth,
            *tests,
            metrics=metrics,
            channels=channels,
            layout=layout,
            report=report,
            overwrite=overwrite,
            progress=progress,
        )
    if as_json:
        results = [asdict(score) for score in scores]
        print(json.dumps(results if len(results) > 1 else results[0], indent=2, allow_nan=False))
    else:
        print(printable("\n".join(_table(scores))))


def _table(scores: "list[Score]") -> Iterator[str]:
    """A row for each metric and a column for each test. Files are numbered, since names can be long."""
    from equiscale.quality.results import best_value

    rows = [["", *(f"[{number}] " for number in range(1, len(scores) + 1)), ""]]
    for name in (name for name in scores[0].mean if name in METRICS):
        metric, best = METRICS[name], best_value(scores, name)
        means = [score.mean[name] for score in scores]
        cells = [metric.format(mean) + ("*" if best is not None and mean == best else " ") for mean in means]
        remark = metric.unit if metric.higher_is_better else "lower is better"
        if name == "warping_error":
            remark = f"the truth's own is {metric.format(scores[0].mean[TRUTH_WARPING_ERROR])}"
        rows.append([metric.title, *cells, remark])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield from (f"[{number}] {score.test}" for number, score in enumerate(scores, 1))
    yield ""
    for title, *cells, remark in rows:
        numbers = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=False))
        yield "  ".join([title.ljust(widths[0]), *numbers, remark]).rstrip()
    convention, count = scores[0].convention, len(scores[0].frames)
    yield ""
    shape = f"{convention['width']}x{convention['height']}, {convention['stereo']}"
    basis = f"{convention['truth_samples']}, peak {convention['peak']}"
    key = " * is best." * (len(scores) > 1)
    yield f"{count} frame{'s' * (count > 1)}, {shape}. Compared on {basis}.{key}"
