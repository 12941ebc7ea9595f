"""The sizes and switches of the network. The defaults are the published STDAN."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Width = Annotated[int, Field(ge=1, le=256)]
Depth = Annotated[int, Field(ge=0, le=32)]


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class FlowSettings(_Settings):
    levels: int = Field(default=6, ge=1, le=8)
    widths: tuple[Width, ...] = Field(default=(32, 64, 32, 16), max_length=8)
    kernel: Literal[3, 5, 7] = 7
    guided: bool = False  # each level corrects a Lucas-Kanade step, and all levels share their weights


class StdanSettings(_Settings):
    width: Width = 96
    feature_blocks: Depth = 5
    branch_blocks: Depth = 7
    merge_kernel: Literal[1, 3] = 3  # of the convolutions that read joined features
    detail_gain: float = Field(default=0, ge=0)  # above 0, features see a frame less its blur, times this
    flow: FlowSettings = FlowSettings()

    groups: int = Field(default=16, ge=2, le=64)
    deformable_kernel: Literal[1, 3] = 3
    offset_widths: tuple[Width, ...] | None = Field(default=None, min_length=1, max_length=8)  # 3 x width
    largest_offset: float = Field(default=10, gt=0)
    flow_as_phase: bool = False  # offsets see where a flow falls between pixels, not how long it is

    spatial_alignment: bool = True
    cylinder_frequencies: int = Field(default=0, ge=0, le=32)

    head: Literal["full", "light"] = "full"
    head_width: Width = 64  # of the light head, or of the full head's last layers for each frame
    head_blocks: Depth = 5
    residual_gain: float = Field(default=1, gt=0)  # small values let training take large steps
    three_frames: bool = True
    fusion: float = Field(default=0.01, ge=0, le=1)

    halo: int = Field(default=32, ge=0, le=256)
    context: int = Field(default=5, ge=1, le=32)
    as_released: bool = False  # flat pictures are treated as the authors' code treats every picture

    @model_validator(mode="after")
    def _groups_fit(self) -> Self:
        if self.groups % 2 or 2 * self.width % self.groups:
            raise ValueError("groups must be even, and half of it must divide width")
        return self
