import os
import shlex
import subprocess
import sys
from pathlib import Path
from shutil import which
from typing import Annotated

import typer

import equiscale
from equiscale.cli.terminal import printable, progress_bar


def command(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the results.")] = Path(
        "equiscale-demo"
    ),
    device: Annotated[str, typer.Option(help="auto, cpu, mps, cuda or cuda:N.")] = "auto",
) -> None:
    """Render a 360 scene, shrink and compress it, upscale it, and measure the gain."""
    with progress_bar("frames") as progress:
        done = equiscale.demo(output, device=device, progress=progress)
    program = "equiscale" if which("equiscale") else str(Path(sys.executable).with_name("equiscale"))
    quoted = subprocess.list2cmdline if os.name == "nt" else shlex.join
    report = (
        f"WS-PSNR: bicubic {done.before_db:.2f} dB, equiscale {done.after_db:.2f} dB, "
        f"a gain of {done.after_db - done.before_db:+.2f} dB\n"
        f"Before and after: {done.picture}\n"
        f"Look around in both videos:\n  {quoted([program, 'view', str(done.before), str(done.after)])}"
    )
    print(printable(report))
