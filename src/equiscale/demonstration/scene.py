"""The demo's panorama: a many-sided town square, seen from its middle."""

import cv2
import numpy as np

from equiscale.demonstration import textures
from equiscale.sphere.coordinates import latitudes, longitudes

_STREETS = 8
_DISTANCE_M, _EYE_M = 13.0, 1.7
_ZENITH, _HORIZON = np.array([58, 116, 204], np.float32), np.array([190, 216, 240], np.float32)


def town_square(size_hw: tuple[int, int]) -> np.ndarray:
    """uint8 (height, width, 3) RGB. It is sampled at points, so draw it larger than it is needed."""
    rng = np.random.default_rng(0)
    longitude, latitude = (
        longitudes(size_hw[1]).float().numpy(),
        latitudes(size_hw[0]).float().numpy()[:, None],
    )
    slope, horizon = np.tan(latitude), size_hw[0] // 2

    def on_plane(texture: np.ndarray, radius: np.ndarray) -> np.ndarray:
        """`radius` is 1 at the texture's edge."""
        return _look_up(texture, (1 + radius * np.sin(longitude)) / 2, (1 - radius * np.cos(longitude)) / 2)

    sky = _ZENITH + (_HORIZON - _ZENITH) * np.cos(latitude[:horizon, :, None]) ** 4
    cloud = on_plane(textures.clouds(1024, rng), 0.25 / slope[:horizon])[..., None]
    ground = on_plane(textures.paving(4096, rng), _EYE_M / _DISTANCE_M / -slope[horizon:])
    scene = np.concatenate([(sky + (250 - sky) / 255 * cloud).astype(np.uint8), ground])

    corner = np.pi / _STREETS
    street, turn = np.divmod(longitude + np.pi + corner / 2, 2 * corner)
    along = (np.tan(turn - corner) / np.tan(corner) + 1) / 2
    height_m = _EYE_M + slope * _DISTANCE_M / np.cos(turn - corner)
    street_m = 2 * _DISTANCE_M * np.tan(corner)
    tallest_m = street_m / textures.HOUSES_A_STREET * textures.HOUSE_HW[0] / textures.HOUSE_HW[1]
    houses = _look_up(
        textures.house_fronts(_STREETS, rng), (street % _STREETS + along) / _STREETS, 1 - height_m / tallest_m
    )
    shown = (houses[..., 3] > 200) & (height_m > 0) & (height_m < tallest_m)
    return np.where(shown[..., None], houses[..., :3], scene)


def _look_up(texture: np.ndarray, across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """`texture` at fractions of its width and height."""
    x, y = np.broadcast_arrays(across * texture.shape[1] - 0.5, down * texture.shape[0] - 0.5)
    return cv2.remap(
        texture, x.astype(np.float32), y.astype(np.float32), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
    )
