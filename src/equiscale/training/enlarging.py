"""Training upscalers on pairs of small and true clips."""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from equiscale.models.network import PlaneNetwork, centre
from equiscale.quality.metrics import ws_psnr
from equiscale.sphere.geometry import Coverage
from equiscale.sphere.resizing import resize
from equiscale.training.losses import picture_loss
from equiscale.training.objectives import Objective
from equiscale.training.pairs import Pairs, make_pairs
from equiscale.training.patches import draw_patches, normalised

_CHROMA_WEIGHT = 0.5
_BORDER = 16  # output pixels that validation leaves out
_BEST_DB = 55  # a plain sky scores far higher, and would decide the mean


class UpscalingObjective(Objective):
    def luma(self, batch: Pairs) -> Tensor:
        """The enlarged luma, (pairs, frames, 1, height, width), perhaps without a border."""
        raise NotImplementedError

    def make_pool(self, sources: list[Path], count: int, seed: int, device: torch.device) -> Pairs:
        pool = make_pairs(sources, count, self.recipe.model.scale, self.recipe.data, seed)
        return Pairs(*(part.to(device) for part in pool))

    def draw(self, pool: Pairs, generator: torch.Generator) -> Pairs:
        data = self.recipe.data
        return draw_patches(pool, data.batch, data.patch, data.transpose, generator)

    def validate(self, pool: Pairs) -> dict[str, float]:
        """The mean gain over bicubic in the WS-PSNR of luma."""
        pairs = (normalised(Pairs(*parts)) for parts in zip(*(part.split(1) for part in pool), strict=True))
        return {"gain_db": sum(map(self._gain_db, pairs)) / len(pool.small_luma)}

    def _gain_db(self, pair: Pairs) -> float:
        truth, result = pair.true_luma, self.luma(pair)
        size_hw = (result.shape[-2] - _BORDER, result.shape[-1] - _BORDER)
        north, south = pair.latitude[0, 0, 0, [0, -1], 0].rad2deg().tolist()
        band = Coverage(south_deg=south, north_deg=north)
        ours, bicubic = (
            ws_psnr(centre(picture, size_hw), centre(truth, size_hw), band).clamp(max=_BEST_DB).mean()
            for picture in (result, resize(pair.small_luma, (truth.shape[-2], truth.shape[-1]), None))
        )
        return float(ours - bicubic)


class PlaneObjective(UpscalingObjective):
    network: PlaneNetwork

    def luma(self, batch: Pairs) -> Tensor:
        return self.network.enlarge_luma(batch.small_luma.flatten(0, 1)).unflatten(
            0, batch.small_luma.shape[:2]
        )

    def forward(self, batch: Pairs) -> Tensor:
        guided = torch.cat(
            [batch.small_chroma.flatten(0, 1), F.avg_pool2d(batch.small_luma.flatten(0, 1), 2)], 1
        )
        chroma = self.network.enlarge_chroma(guided).unflatten(0, batch.small_chroma.shape[:2])
        luma_loss = picture_loss(self.luma(batch), batch.true_luma, batch.latitude, self.recipe.loss)
        return luma_loss + _CHROMA_WEIGHT * picture_loss(
            chroma, batch.true_chroma, batch.latitude, self.recipe.loss
        )
