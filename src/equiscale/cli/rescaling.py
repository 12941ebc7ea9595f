"""The options that `pack`, `render` and `unpack` share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from equiscale.sphere.geometry import Layout

LayoutOption = Annotated[Layout | None, Option(help="Override the file's 360 tags.")]
DecoderOption = Annotated[
    Path | None, Option(metavar="FILE", help="Only for a photo packed with your own model.", readable=False)
]
QualityOption = Annotated[int | None, Option(metavar="N", min=1, max=100, help="For JPEG, WebP and AVIF.")]
DeviceOption = Annotated[str, Option(metavar="D", help="auto, cpu, mps, cuda or cuda:N.")]
OverwriteOption = Annotated[bool, Option("--overwrite", help="Replace an existing result.")]
