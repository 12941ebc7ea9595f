"""Toy scenes, recipes and networks that train in a moment."""

import numpy as np
import torch
from PIL import Image, ImageDraw

from equiscale.models.stdan.network import Stdan

TINY_STDAN = {
    "width": 4,
    "feature_blocks": 1,
    "branch_blocks": 0,
    "head_blocks": 0,
    "head_width": 4,
    "groups": 2,
    "offset_widths": [4],
    "largest_offset": 1,
    "flow": {"levels": 2, "widths": [4], "kernel": 3},
    "halo": 8,
    "context": 2,
}

_DATA = """
[data]
pairs = 8
validation_pairs = 2
pair_hw = [48, 64]
patch = 16
batch = 2
"""
PLANES_RECIPE = f"""
name = "toy"
steps = 6
model = {{ architecture = "planes", scale = 2, settings = {{ width = 8, depth = 1 }} }}
optimiser.warm_up_steps = 2
{_DATA}"""
STDAN_RECIPE = f"""
name = "toy"
steps = 6
optimiser.warm_up_steps = 2
loss.saliency = 0.3
objective.stages = [
    {{ until = 0.1, trains = "flow" }},
    {{ until = 0.5, trains = "all-but-flow", clip_lengths = {{ 1 = 1, 2 = 1 }}, additions = false }},
    {{ trains = "all" }},
]
{_DATA}frames = 2

[model]
architecture = "stdan"
scale = 2

[model.settings]
width = 8
feature_blocks = 0
branch_blocks = 0
merge_kernel = 1
detail_gain = 8
flow = {{ levels = 2, widths = [4], kernel = 3, guided = true }}
groups = 2
deformable_kernel = 1
offset_widths = [4]
largest_offset = 0.5
cylinder_frequencies = 1
head = "light"
head_width = 16
head_blocks = 0
"""


def scene(seed, size_hw=(64, 128)):
    """(height, width, 3) uint8: discs with sharp edges."""
    rng, (height, width) = np.random.default_rng(seed), size_hw
    image = Image.new("RGB", (2 * width, 2 * height), (120, 120, 120))
    for _ in range(height * width // 60):
        x, y, radius = rng.uniform(0, 2 * width), rng.uniform(0, 2 * height), rng.uniform(4, 16)
        colour = tuple((rng.integers(50, 200) + rng.integers(-20, 20, 3)).tolist())
        ImageDraw.Draw(image).ellipse((x - radius, y - radius, x + radius, y + radius), colour)
    return np.array(image.reduce(2))


def save(path, picture):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture).save(path)


def save_scenes(folder, names=("beach", "forest", "hall", "street")):
    for seed, name in enumerate(names):
        save(folder / f"{name}.png", scene(seed))
    return folder


def panning(seed, count, size_hw=(64, 128)):
    picture = scene(seed, size_hw)
    return [np.roll(picture, step, 1) for step in range(count)]


def save_frames(folder, frames):
    for number, frame in enumerate(frames):
        save(folder / f"{number + 1:03}.png", frame)
    return folder


def write_recipe(folder, text):
    (path := folder / "recipe.toml").write_text(text)
    return path


def as_tensor(picture):
    return torch.from_numpy(picture).movedim(-1, -3) / 255


def random_stdan(scale=4, **settings):
    """Every weight is disturbed, since layers that start at zero would hide what feeds them."""
    torch.manual_seed(0)
    network = Stdan(scale, TINY_STDAN | settings).eval().requires_grad_(False)
    for weight in network.parameters():
        weight.mul_(0.7).add_(0.02 * torch.randn_like(weight))
    return network
