"""Drawings of the demo's town square: its house fronts, its paving and its sky. All are uint8."""

import cv2
import numpy as np

Colour = tuple[int, ...]

HOUSE_HW = (640, 320)
HOUSES_A_STREET = 2

_WALLS = [(196, 92, 70), (226, 190, 120), (120, 156, 176), (232, 222, 204), (150, 172, 130), (212, 146, 110)]
_SHOPS = [
    "BAKERY",
    "BOOKS",
    "CAFE 360",
    "FLOWERS",
    "CINEMA",
    "MAPS",
    "OPTICIAN",
    "MUSEUM",
    "BICYCLES",
    "PHOTO",
    "TEA ROOM",
]
_WHITE, _DARK = (240, 236, 226), (44, 42, 48)


def house_fronts(streets: int, rng: np.random.Generator) -> np.ndarray:
    """RGBA: the houses around the square, side by side, clear above their roofs."""
    return np.concatenate([_house(number, rng) for number in range(streets * HOUSES_A_STREET)], axis=1)


def _house(number: int, rng: np.random.Generator) -> np.ndarray:
    (height, width), wall = HOUSE_HW, _WALLS[number % len(_WALLS)]
    front, floors = np.zeros((height, width, 4), np.uint8), int(rng.integers(2, 5))
    eaves = height - 150 - 96 * floors

    def box(
        left: int, top: int, right: int, bottom: int, colour: Colour, thickness: int = cv2.FILLED
    ) -> None:
        cv2.rectangle(front, (left, top), (right, bottom), (*colour, 255), thickness)

    box(0, eaves, width, height, wall)
    if number % 2 == 0:
        for row, top in enumerate(range(eaves, height, 13)):
            for left in range(-15 * (row % 2), width, 30):
                box(left, top, left + 27, top + 10, _shade(wall, rng.uniform(0.8, 0.95)))
    roof = np.array([(0, eaves), (width // 2, eaves - int(rng.integers(40, 100))), (width, eaves)])
    cv2.fillPoly(front, [roof], (*_shade(wall, 0.6), 255))
    cv2.polylines(front, [roof], True, (*_WHITE, 255), 5)
    cv2.circle(front, (width // 2, eaves - 20), 11, (*_WHITE, 255), 3)
    for top in range(eaves + 20, height - 160, 96):
        for left in range(36, width - 60, 98):
            box(left, top, left + 52, top + 64, _shade((70, 100, 130), rng.uniform(0.5, 1.3)))
            box(left, top, left + 52, top + 64, _WHITE, 4)
            box(left + 25, top, left + 27, top + 64, _WHITE)
            box(left, top + 22, left + 52, top + 24, _WHITE)
            box(left - 6, top + 66, left + 58, top + 71, _shade(wall, 0.5))
    box(14, height - 146, width - 14, height, _shade(_WALLS[(number + 2) % len(_WALLS)], 0.4))
    name = _SHOPS[number % len(_SHOPS)]
    (length, _), _ = cv2.getTextSize(name, cv2.FONT_HERSHEY_DUPLEX, 1.1, 2)
    cv2.putText(
        front, name, ((width - length) // 2, height - 113), cv2.FONT_HERSHEY_DUPLEX, 1.1, (*_WHITE, 255), 2
    )
    for left in range(26, width - 100, 92):
        box(left, height - 84, left + 82, height - 8, _shade((230, 190, 110), rng.uniform(0.5, 1)))
        box(left, height - 84, left + 82, height - 8, _DARK, 3)
    for stripe, left in enumerate(range(16, width - 20, 18)):
        box(left, height - 102, left + 18, height - 80, _WHITE if stripe % 2 else _shade(wall, 0.75))
    box(0, eaves, 3, height, _DARK)
    return front


def paving(side: int, rng: np.random.Generator) -> np.ndarray:
    """RGB from above: rings of stones around a compass rose."""
    ground, course = np.full((side, side, 3), (84, 78, 72), np.uint8), side / 110

    def polygon(points: np.ndarray, colour: Colour) -> None:
        corners = np.stack([points.real, points.imag], -1) + side / 2
        cv2.fillConvexPoly(ground, (16 * corners).astype(np.int32), colour, cv2.LINE_AA, 4)

    for ring in range(3, 80):
        stones, stone = round(4.2 * ring), (150, 104, 88) if ring % 7 == 4 else (186, 176, 160)
        radii = course * (ring + np.array([0.05, 0.05, 0.95, 0.95]))
        for place in np.arange(stones) + rng.random():
            angles = 2 * np.pi * (place + np.array([0.03, 0.97, 0.97, 0.03])) / stones
            polygon(radii * np.exp(1j * angles), _shade(stone, rng.uniform(0.82, 1.08)))
    for point in np.exp(2j * np.pi * np.r_[1:8:2, 0:8:2] / 8):
        for hand, colour in ((1j, _WHITE), (-1j, _DARK)):
            polygon(course * point * np.array([0, 2.9, 0.5 + 0.5 * hand]), colour)
    return ground


def clouds(side: int, rng: np.random.Generator) -> np.ndarray:
    """How much cloud there is, seen from below."""
    octaves = (
        cv2.resize(rng.standard_normal((n, n), np.float32), (side, side), interpolation=cv2.INTER_CUBIC)
        / n**0.8
        for n in 12 * 2 ** np.arange(6)
    )
    return (np.sum(list(octaves), axis=0) * 1100 - 10).clip(0, 255).astype(np.uint8)


def _shade(colour: Colour, factor: float) -> Colour:
    return tuple(min(round(level * factor), 255) for level in colour)
