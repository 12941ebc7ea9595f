"""What the runner must know about a model. It is stored in the model's file."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

FORMAT_VERSION = 1


class Card(BaseModel):
    """docs/models.md describes each field."""

    model_config = ConfigDict(frozen=True)

    version: int = FORMAT_VERSION
    name: str = ""
    architecture: str
    settings: dict[str, Any] = {}
    scale: int = Field(ge=1, le=16)
    space: Literal["planes", "rgb"]
    stride: int = Field(default=1, ge=1, le=256)
    halo: int = Field(ge=0, le=1024)
    exact_tiles: bool = False
    context: int = Field(default=0, ge=0, le=64)
    training: dict[str, Any] = {}
