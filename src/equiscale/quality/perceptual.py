"""LPIPS (Zhang et al. 2018), from TorchMetrics."""

from functools import cache

import torch
from torch import Tensor

from equiscale.errors import ModelError

MIN_SIDE = 64


@cache
def load_lpips() -> torch.nn.Module:
    """The first use downloads AlexNet's weights, as torchvision does."""
    try:
        from torchmetrics.image.lpip import LearnedPerceptualImagePatchSimilarity  # type: ignore[import-not-found]

        return LearnedPerceptualImagePatchSimilarity(net_type="alex", normalize=True).eval()
    except ImportError as error:
        raise ModelError('LPIPS needs an extra: pip install ".[lpips]".') from error
    except (OSError, RuntimeError) as error:
        raise ModelError(f"LPIPS could not load AlexNet, which its first use downloads: {error}") from error


@torch.no_grad()
def lpips(test: Tensor, truth: Tensor) -> float:
    """The distance between two (3, height, width) RGB pictures from 0 to 1. Lower is better."""
    network = load_lpips()
    distance = network(test[None].cpu().clamp(0, 1), truth[None].cpu().clamp(0, 1))
    network.reset()  # type: ignore[operator]
    return float(distance)
