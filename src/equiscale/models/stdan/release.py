"""The authors' checkpoints, whose weights are ours under other names."""

import logging
import re
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from equiscale.errors import ModelError
from equiscale.models.stdan.network import Stdan

log = logging.getLogger(__name__)

_BRANCHES = ("backward_1", "forward_1", "backward_2", "forward_2")
_PREFIX = re.compile(r"^(module\.)?(generator\.)?(module\.)?")
_CONSTANTS = {"step_counter", "spynet.mean", "spynet.std"}
_FIRST_WEIGHT = "feat_extract.main.0.weight"

# Each rule is applied in turn to one of our names, and the result is theirs.
_RULES: list[tuple[str, Any]] = [
    (r"^flow\.levels\.(\d+)\.(\d+)", r"spynet.basic_module.\1.basic_module.\2.conv"),
    (r"^features", "feat_extract"),
    (r"^temporal\.(\d)", lambda found: f"deform_align.{_BRANCHES[int(found[1])]}"),
    (r"^branches\.(\d)", lambda found: f"backbone.{_BRANCHES[int(found[1])]}"),
    (r"^spatial\.offsets\.2", "dcn.conv_offset"),
    (r"^spatial\.offsets\.(\d)", lambda found: f"offset_conv.{2 * int(found[1])}"),
    (r"^spatial\.conv", "dcn"),
    (r"\.offsets\.(\d)", lambda found: f".conv_offset.{2 * int(found[1])}"),
    (r"^(deform_align\.\w+)\.conv\.", r"\1."),
    (r"^head\.stack", "reconstruction"),
    (r"^head\.stages\.2", "conv_hr"),
    (r"^head\.stages\.(\d)", lambda found: f"upsample{int(found[1]) + 1}.upsample_conv"),
    (r"^head\.last", "conv_last"),
    (r"\.entry", ".main.0"),
    (r"\.blocks", ".main.2"),
]


def released_name(name: str) -> str:
    for pattern, replacement in _RULES:
        name = re.sub(pattern, replacement, name)
    return name


def released_weights(contents: dict[Any, Any]) -> dict[str, Tensor]:
    """The tensors of a training checkpoint or of a bare state dict, without the wrappers' prefixes."""
    stored = contents.get("state_dict", contents)
    items = stored.items() if isinstance(stored, dict) else ()
    return {_PREFIX.sub("", str(key)): value for key, value in items if isinstance(value, Tensor)}


def is_released_checkpoint(contents: dict[Any, Any]) -> bool:
    return any(name.startswith(f"deform_align.{_BRANCHES[0]}.") for name in released_weights(contents))


def adopt_released_checkpoint(contents: dict[Any, Any], path: Path) -> Stdan:
    """STDAN, or the BasicVSR++ that it extends, at whatever width and depth the weights have."""
    theirs = released_weights(contents)
    try:
        with torch.random.fork_rng(devices=[]):
            network = Stdan(4, _settings(theirs))
        names = {name: released_name(name) for name in network.state_dict()}
        network.load_state_dict({name: theirs[released] for name, released in names.items()})
    except KeyError as error:
        raise ModelError(f"{path} resembles a STDAN checkpoint but lacks {error.args[0]}.") from error
    except (RuntimeError, TypeError, ValueError) as error:
        raise ModelError(
            f"{path} resembles a STDAN checkpoint, but its weights have other shapes."
        ) from error
    if unused := sorted(theirs.keys() - names.values() - _CONSTANTS):
        log.warning(f"{path} has weights that STDAN does not use: {len(unused)}, such as {unused[0]}.")
    network.card = network.card.model_copy(update={"name": path.stem})
    return network


def _settings(theirs: dict[str, Tensor]) -> dict[str, Any]:
    def blocks(stack: str) -> int:
        return len({name.removeprefix(stack).split(".")[0] for name in theirs if name.startswith(stack)})

    return {
        "width": len(theirs[_FIRST_WEIGHT]),
        "feature_blocks": blocks("feat_extract.main.2."),
        "branch_blocks": blocks(f"backbone.{_BRANCHES[0]}.main.2."),
        "head_blocks": blocks("reconstruction.main.2."),
        "spatial_alignment": any(name.startswith(("dcn.", "offset_conv.")) for name in theirs),
        "three_frames": len(theirs["conv_last.weight"]) > 3,
        "fusion": 0,  # their code fuses only inside the loss
        "as_released": True,
    }


def load_flow(network: Stdan, contents: Any, path: Path) -> None:
    """Give `network` a trained SPyNet: a file of its weights alone, or a checkpoint that holds one."""
    theirs = released_weights(contents if isinstance(contents, dict) else {})
    theirs |= {f"spynet.{name}": weight for name, weight in theirs.items()}
    theirs |= {released_name(name): weight for name, weight in theirs.items() if name.startswith("flow.")}
    try:
        names = network.flow.state_dict()
        network.flow.load_state_dict({name: theirs[released_name(f"flow.{name}")] for name in names})
    except (KeyError, RuntimeError) as error:
        raise ModelError(f"{path} holds no flow network of the recipe's size.") from error
