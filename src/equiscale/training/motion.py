"""Synthetic camera motion: a clip from one panorama."""

import cv2
import numpy as np


def camera_path(frames: int, size_hw: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """(frames, 3, 3): for each frame, the affine map from its (x, y, 1) to the middle frame's.

    The camera pans from a crawl to a dash, shakes, rolls and moves forward, which over a patch is
    what a turn on the sphere or a drive looks like.
    """
    time = np.arange(frames) - frames // 2
    speed = np.exp(rng.uniform(np.log(0.2), np.log(12)))
    shift = time[:, None] * rng.normal(0, speed, 2) * (1, 0.5) + rng.normal(0, 0.15 * speed, (frames, 2))
    shift -= shift[frames // 2]
    turn = np.exp(time * speed * (rng.normal(0, 0.001) + 1j * rng.normal(0, 0.0007)))
    centre = np.array(size_hw[::-1]) / 2
    maps = np.tile(np.eye(3), (frames, 1, 1))
    maps[:, :2, :2] = np.stack([turn.real, -turn.imag, turn.imag, turn.real], -1).reshape(-1, 2, 2)
    maps[:, :2, 2] = centre + shift - maps[:, :2, :2] @ centre
    return maps


def film(scene: np.ndarray, path: np.ndarray, margin: int, size_hw: tuple[int, int]) -> np.ndarray:
    """(frames, channels, *size_hw) seen along `path` in a (channels, h, w) scene with `margin` on each side."""
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    clip = np.empty((len(path), len(scene), *size_hw), scene.dtype)
    for frame, to_middle in zip(clip, path, strict=True):
        to_scene = to_middle[:2] + np.array([[0, 0, margin], [0, 0, margin]])
        for plane, source in zip(frame, scene, strict=True):
            cv2.warpAffine(source, to_scene, size_hw[::-1], plane, flags, cv2.BORDER_REFLECT)
    return clip
