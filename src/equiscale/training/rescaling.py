"""The objectives of the two rescaling architectures, under the names that the loop looks for."""

from equiscale.training.rescaling_pack import PackObjective
from equiscale.training.rescaling_resvr import ResvrObjective

__all__ = ["PackObjective", "ResvrObjective"]
