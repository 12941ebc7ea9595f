"""Where networks run, and in what precision."""

import torch

from equiscale.errors import OptionError


def choose_devices(device: str = "auto") -> list[torch.device]:
    """The devices meant by "auto", "cpu", "mps", "cuda" (every GPU) or a list such as "cuda:0,cuda:2"."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present = gpus + ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    if device == "auto" or (device == "cuda" and gpus):
        return [torch.device(name) for name in gpus or present[:1]]
    names = [name.strip() for name in device.split(",")]
    for name in names:
        if name not in present:
            raise OptionError(f"There is no device {name!r} here. Choose from auto, {', '.join(present)}.")
    return [torch.device(name) for name in names]


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
