"""A running viewer, and a page of it in headless Chromium."""

import base64
import io
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlencode

import cv2
import numpy as np
from PIL import Image

from equiscale.viewer.opening import open_sources
from equiscale.viewer.server import listen, serving

CHROMIUM_FLAGS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE_MS = 120_000
SIZE_HW = (240, 320)


@contextmanager
def viewer(*paths, **options):
    """Yields the address."""
    with (
        listen() as listener,
        open_sources(paths, **options) as sources,
        serving(sources, listener) as address,
    ):
        yield address


def texture(size_hw, *, grain=4, seed=0):
    """RGB blotches of about `grain` pixels, which do not continue over the seam or the poles."""
    coarse = np.random.default_rng(seed).integers(40, 216, (size_hw[0] // grain, size_hw[1] // grain, 3))
    return cv2.resize(coarse.astype(np.uint8), size_hw[::-1], interpolation=cv2.INTER_LINEAR)


def saved(path, picture, **options):
    Image.fromarray(picture).save(path, **options)
    return path


class Tab:
    """What a user does and sees. Every reading waits until the page says that it has finished."""

    def __init__(self, page):
        self.page = page

    def settle(self):
        self.page.wait_for_selector("canvas[aria-busy=false]")

    def look(self, **view):
        self.page.evaluate(
            """hash => new Promise(done => {
                history.replaceState(null, "", "#");
                addEventListener("hashchange", () => done(), {once: true});
                location.hash = hash;
            })""",
            urlencode(view),
        )
        return self.picture()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def drag(self, start, end):
        mouse = self.page.mouse
        mouse.move(*start)
        mouse.down()
        mouse.move(*end, steps=2)
        mouse.up()

    def address(self):
        self.settle()
        stated = parse_qsl(self.page.evaluate("location.hash")[1:])
        return {name: value if value.isalpha() else float(value) for name, value in stated}

    def picture(self):
        self.settle()
        encoded = self.page.evaluate("document.querySelector('canvas').toDataURL()").partition(",")[2]
        return np.array(Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGB"))
