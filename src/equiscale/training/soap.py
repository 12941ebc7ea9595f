"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each layer's gradient statistics.

Our networks are small, so the extra products cost little, and they learn more in the same time.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_STEPS_A_BASIS = 40
_LARGEST_SIDE = 1024  # a longer side of a weight matrix is left unrotated


class Soap(torch.optim.Optimizer):
    def __init__(
        self, params: Iterable[Any], *, lr: float, betas: tuple[float, float], weight_decay: float = 0.0
    ) -> None:
        super().__init__(params, {"lr": lr, "betas": betas, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    direction = _direction(
                        weight.grad.reshape(len(weight), -1), self.state[weight], *group["betas"]
                    )
                    if group["weight_decay"] and weight.ndim > 1:
                        weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(direction.view(weight.shape), alpha=group["lr"])


def _direction(gradient: Tensor, state: dict[str, Any], beta1: float, beta2: float) -> Tensor:
    if not state:
        sides = [side for side in (0, 1) if min(gradient.shape) > 1 and gradient.shape[side] <= _LARGEST_SIDE]
        state.update(step=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient), bases={})
        state["moments"] = {side: gradient.new_zeros(2 * [gradient.shape[side]]) for side in sides}
    state["step"] = step = state["step"] + 1
    state["mean"].lerp_(gradient, 1 - beta1)
    both = torch.stack([gradient, state["mean"]])
    for side, basis in state["bases"].items():
        both = both @ basis if side else basis.T @ both
    state["square"].lerp_(both[0].square(), 1 - beta2)
    direction = both[1] / state["square"].sqrt().add_(1e-12) * ((1 - beta2**step) ** 0.5 / (1 - beta1**step))
    for side, basis in state["bases"].items():
        direction = direction @ basis.T if side else basis @ direction

    for side, moment in state["moments"].items():
        rows = gradient.T if side else gradient
        moment.addmm_(rows, rows.T, beta=beta2, alpha=1 - beta2)
        if step % _STEPS_A_BASIS == 0 or step in (1, 2, 4, 8, 16):
            _turn_basis(state, side)
    return direction


def _turn_basis(state: dict[str, Any], side: int) -> None:
    """Follow the eigenvectors, and carry Adam's second moments over to them."""
    moment = state["moments"][side].cpu().double()  # Apple's GPU has no eigh
    basis = torch.linalg.eigh(moment).eigenvectors.to(state["square"])
    overlap = (state["bases"][side].T @ basis if side in state["bases"] else basis).square()
    state["square"] = state["square"] @ overlap if side else overlap.T @ state["square"]
    state["bases"][side] = basis
