"""What a network owes `pack`, `render` and `unpack`."""

from dataclasses import dataclass

from torch import Tensor

from equiscale.models.network import Network
from equiscale.sphere.fields import Field
from equiscale.sphere.resizing import resized


@dataclass(frozen=True)
class Coding:
    """How the JPEG that a network reads was quantised. Steps are in 8-bit levels."""

    luma_step: float
    chroma_step: float
    subsampled: bool


class Rescaler(Network):
    """Makes the small picture of a packed file, and reads it back."""

    shrinks: tuple[int, ...]
    allows_subsampling = True

    def reduce(self, rgb: Field, size_hw: tuple[int, int]) -> Field:
        """The small (1, 3, height, width) picture that is coded."""
        return resized(rgb, size_hw, "lanczos")

    def table_shapes(self, luma: Tensor, chroma: Tensor) -> Tensor | None:
        """(2, 64) steps for these (blocks, 64) coefficients, up to a factor. None leaves them to the coder."""
        return None
