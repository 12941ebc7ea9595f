"""The one training loop."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from equiscale.errors import ModelError
from equiscale.models.architectures import build_network
from equiscale.models.devices import choose_devices, has_fast_bfloat16
from equiscale.progress import Progress, silent
from equiscale.training.objectives import Objective, objective_for
from equiscale.training.recipe import Recipe, read_recipe
from equiscale.training.runs import Run
from equiscale.training.schedule import Clock, make_optimiser, rate_at
from equiscale.training.sources import find_sources, split_by_scene

log = logging.getLogger(__name__)

_SECONDS_A_CHECKPOINT = 120
_PAIRS_A_MINUTE = 300  # of budget; a short run would otherwise go on making pairs that it never sees
_VALIDATION_PAIRS = 120


@dataclass(frozen=True)
class Trained:
    model: Path
    steps: int
    gain_db: float  # WS-PSNR over bicubic, on the held-out scenes


def train(
    recipe: str | Path,
    *,
    data: str | Path | Sequence[str | Path],
    output: str | Path | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    changes: Sequence[str] = (),
    device: str = "auto",
    tensorboard: bool = False,
    progress: Progress = silent,
) -> Trained:
    """Train by a built-in recipe or a TOML file on the photos and videos under `data`.

    `minutes` and `steps` replace the recipe's budget, and `changes` such as "data.batch=16" its other
    settings. The same call carries on from the checkpoint in `output`, which is runs/NAME by default.
    """
    plan = read_recipe(recipe, changes, minutes=minutes, steps=steps)
    where = choose_devices(device)[0]
    sources = find_sources([Path(data)] if isinstance(data, str | Path) else list(map(Path, data)))
    learning, held_out = split_by_scene(sources)
    torch.manual_seed(plan.seed)
    network = build_network(plan.model.architecture, plan.model.scale, plan.model.settings)
    objective = objective_for(network, plan).to(where)
    optimiser = make_optimiser(objective, plan)
    run = Run(Path(output or Path("runs", plan.name)), plan, sources, tensorboard=tensorboard)
    clock = run.resume(objective, optimiser)

    count = _pairs_needed(plan)
    validation = objective.make_pool(held_out, min(_VALIDATION_PAIRS, math.ceil(count / 4)), plan.seed, where)
    validate = torch.no_grad()(lambda: objective.eval().validate(validation))
    if clock.fraction(plan) == 1:
        log.info("This run has used its budget. Give a larger one to train on.")
        return Trained(run.model_path, clock.steps, validate()["gain_db"])
    log.info(f"Making {count} examples from {len(learning)} files; {len(held_out)} more are held out.")
    pool = objective.make_pool(learning, count, plan.seed, where)

    while clock.fraction(plan) < 1:
        objective.train()
        first_step, started, total_loss = clock.steps, clock.seconds, torch.zeros((), device=where)
        while clock.fraction(plan) < 1 and clock.seconds - started < _SECONDS_A_CHECKPOINT:
            total_loss += _step(objective, optimiser, pool, clock, where)
            progress(round(100 * clock.fraction(plan)), 100)
        loss = float(total_loss) / (clock.steps - first_step)
        if not math.isfinite(loss):
            raise ModelError(f"Training diverged before step {clock.steps}. Lower optimiser.rate.")
        scores = {"loss": loss} | validate()
        run.save(objective, optimiser, clock, scores | {"rate": rate_at(clock, plan)})
        figures = ", ".join(f"{name} {value:.4g}" for name, value in scores.items())
        log.info(f"Step {clock.steps}, {clock.seconds / 60:.1f} min: {figures}")
    return Trained(run.model_path, clock.steps, scores["gain_db"])


def _pairs_needed(recipe: Recipe) -> int:
    by_time = math.ceil(recipe.minutes * _PAIRS_A_MINUTE) if recipe.minutes else recipe.data.pairs
    return min(recipe.data.pairs, by_time, (recipe.steps or by_time) * recipe.data.batch)


def _step(
    objective: Objective, optimiser: torch.optim.Optimizer, pool: object, clock: Clock, device: torch.device
) -> torch.Tensor:
    began, recipe = time.monotonic(), objective.recipe
    # Seeding by the step makes a resumed run draw what an unbroken one would.
    generator = torch.Generator().manual_seed(hash((recipe.seed, clock.steps)))
    batch = objective.draw(pool, generator)
    with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device)):
        loss = objective(batch)
    optimiser.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(objective.parameters(), recipe.optimiser.largest_gradient)
    for group in optimiser.param_groups:
        group["lr"] = rate_at(clock, recipe)
    optimiser.step()
    clock.steps, clock.seconds = clock.steps + 1, clock.seconds + time.monotonic() - began
    return loss.detach()
