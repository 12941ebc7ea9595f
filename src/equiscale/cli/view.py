"""`equiscale view`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import equiscale
from equiscale.cli import rescaling


def command(
    first: Annotated[
        Path,
        Argument(metavar="A", help="A video, a photo, a packed JPEG or a folder of frames.", readable=False),
    ],
    second: Annotated[
        Path | None, Argument(metavar="[B]", help="Another, to compare with it.", readable=False)
    ] = None,
    layout: rescaling.LayoutOption = None,
    start: Annotated[
        str | None, Option(metavar="T", help="The time in A at which B begins: seconds, or 1:30.")
    ] = None,
    port: Annotated[int, Option(metavar="N", help="Default: any free one.", show_default=False)] = 0,
    open_browser: Annotated[bool, Option("--open/--no-open", help="Start the browser.")] = True,
    device: rescaling.DeviceOption = "auto",
) -> None:
    """Look around in the browser, and compare two files."""
    equiscale.view(
        first, second, layout=layout, start=start, port=port, open_browser=open_browser, device=device
    )
