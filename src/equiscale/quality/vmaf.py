"""VMAF, from the libvmaf inside PyAV."""

import gc
import json
import tempfile
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from equiscale.errors import InputError, OptionError

MODEL = "vmaf_v0.6.1"
MIN_SIDE = 33  # for its four halvings
_DEPTHS = (8, 10, 12, 16)


class Vmaf:
    """Takes the frames of a clip in order, and gives their scores at the end."""

    def __init__(self, size_hw: tuple[int, int], bits: int = 8) -> None:
        import av.filter  # the other metrics need no PyAV

        if "libvmaf" not in av.filter.filters_available:
            raise OptionError(
                "This PyAV was built without libvmaf. Install its wheel: pip install --only-binary av av"
            )
        if min(size_hw) < MIN_SIDE:
            raise InputError(f"VMAF needs at least {MIN_SIDE} pixels a side, not {size_hw[1]}x{size_hw[0]}.")
        self._bits = next(depth for depth in _DEPTHS if depth >= bits)
        self._gain, self._count = 2 ** (self._bits - bits), 0
        self._format = "yuv420p" if self._bits == 8 else f"yuv420p{self._bits}le"
        self._folder = tempfile.TemporaryDirectory(prefix="equiscale-")
        self._log = Path(self._folder.name, "vmaf.json")
        graph = av.filter.Graph()
        settings = {"model": f"version={MODEL}", "log_fmt": "json", "log_path": str(self._log)}
        scorer = graph.add("libvmaf", n_threads=str(min(torch.get_num_threads(), 4)), **settings)
        height, width = size_hw
        sources = [
            graph.add_buffer(None, width, height, self._format, time_base=Fraction(1)) for _ in range(2)
        ]  # type: ignore[arg-type]
        for port, source in enumerate(sources):
            source.link_to(scorer, 0, port)
        sink = graph.add("buffersink")
        scorer.link_to(sink)
        graph.configure()
        self._filters = (graph, sources, sink)

    def add(self, test: Tensor, truth: Tensor) -> None:
        """Two (height, width) planes of luma, in levels of the bit depth. The model does not use chroma."""
        import av

        for source, luma in zip(self._filters[1], (test, truth), strict=True):
            frame = av.VideoFrame(luma.shape[1], luma.shape[0], self._format)
            frame.pts, frame.time_base = self._count, Fraction(1)
            kind = "u1" if self._bits == 8 else "<u2"
            planes = [np.frombuffer(plane, kind) for plane in frame.planes]  # type: ignore[call-overload]
            levels = (luma.float() * self._gain).round_().clamp_(0, 2**self._bits - 1).cpu().numpy()
            planes[0].reshape(frame.height, -1)[:, : frame.width] = levels
            planes[1][:] = planes[2][:] = 2 ** (self._bits - 1)
            source.push(frame)
        self._count += 1
        self._drain()

    def finish(self) -> list[float]:
        """The score of each frame. Call it once, even after a failure."""
        with self._folder:
            for port in range(2):
                self._filters[1][port].push(None)
            self._drain()
            del self._filters
            gc.collect()  # the scores are written when the graph is freed, and it refers to itself
            frames = json.loads(self._log.read_bytes())["frames"] if self._count else []
        return [frame["metrics"]["vmaf"] for frame in frames]

    def _drain(self) -> None:
        with suppress(BlockingIOError, EOFError):
            while True:
                self._filters[2].pull()
