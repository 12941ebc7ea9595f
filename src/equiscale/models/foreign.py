"""Networks and cards for model files that are not ours."""

from pathlib import Path
from typing import Any

from equiscale.errors import ModelError
from equiscale.models.community import adopt_community_model
from equiscale.models.network import Network
from equiscale.models.stdan.release import adopt_released_checkpoint, is_released_checkpoint


def adopt(contents: Any, path: Path) -> Network:
    """The network whose weights are `contents`, as read from `path`."""
    if not isinstance(contents, dict):
        raise ModelError(f"{path} holds no weights.")
    if is_released_checkpoint(contents):
        return adopt_released_checkpoint(contents, path)
    return adopt_community_model(contents, path)
