"""The shipped models, and the choice among them."""

from pathlib import Path

from equiscale.errors import ModelError
from equiscale.models.files import Model, load_model
from equiscale.models.network import PlaneNetwork, RgbNetwork

WEIGHTS = Path(__file__).parent / "weights"
SCALES = {"fast": (2, 4), "best": (2, 4), "stdan-small": (4,)}
VIDEO_DEFAULT, PHOTO_DEFAULT = "fast", "best"


def choose_model(name: str | Path | None, *, ratio: float | None) -> Model:
    """A shipped model by name, or a file. Of several scales it takes the first that reaches `ratio`."""
    name = VIDEO_DEFAULT if name is None else name
    if isinstance(name, str) and name in SCALES:
        scale = next((scale for scale in SCALES[name] if scale >= (ratio or 1)), SCALES[name][-1])
        return load_model(WEIGHTS / f"{name}-x{scale}.safetensors")
    if not Path(name).exists():
        raise ModelError(
            f"There is no model {str(name)!r}. Choose from {', '.join(SCALES)}, or give a model file."
        )
    model = load_model(Path(name))
    if not isinstance(model.network, PlaneNetwork | RgbNetwork):
        raise ModelError(f"{name} is a model for `equiscale pack`, not an upscaler.")
    return model
