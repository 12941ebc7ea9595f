"""`equiscale upscale`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import equiscale
from equiscale.cli import planning
from equiscale.cli.terminal import printable, progress_bar


def command(
    source: Annotated[Path, Argument(metavar="IN", help="A video, a photo or a folder.", readable=False)],
    target: Annotated[
        Path, Option("--output", "-o", metavar="OUT", help="The result, or a folder.", readable=False)
    ],
    scale: planning.ScaleOption = None,
    width: planning.WidthOption = None,
    model: planning.ModelOption = None,
    strength: Annotated[float, Option(metavar="0..1", help="Less blends toward plain resampling.")] = 1.0,
    layout: planning.LayoutOption = None,
    codec: planning.CodecOption = None,
    crf: planning.CrfOption = None,
    preset: planning.PresetOption = None,
    hardware: planning.HardwareOption = None,
    quality: Annotated[int | None, Option(metavar="1..100", help="For JPEG, WebP and AVIF photos.")] = None,
    sequence: planning.SequenceOption = False,
    fps: planning.FpsOption = None,
    start: planning.StartOption = None,
    duration: planning.DurationOption = None,
    drop: planning.DropOption = None,
    device: Annotated[str, Option(metavar="D", help="auto, cpu, mps, cuda, or cuda:0,cuda:1.")] = "auto",
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="A Ray cluster, or local.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing result.")] = False,
) -> None:
    """Make a video, a photo or a folder of them larger and sharper.

    If a job is interrupted, the same command carries on from where it stopped.
    """
    with progress_bar("frames") as progress:
        result = equiscale.upscale(
            source,
            target,
            progress=progress,
            scale=scale,
            width=width,
            model=model,
            strength=strength,
            layout=layout,
            codec=codec,
            crf=crf,
            preset=preset,
            hardware=hardware,
            quality=quality,
            sequence=sequence,
            fps=fps,
            start=start,
            duration=duration,
            drop=drop or (),
            device=device,
            cluster=cluster,
            overwrite=overwrite,
        )
    for output in result.outputs:
        print(printable(str(output)))
