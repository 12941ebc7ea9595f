"""Photos as cameras and editors write them, and what exiftool reads back."""

import io
import json
import shutil
import struct
import subprocess
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms

SUFFIXES = [".jpg", ".png", ".webp", ".avif", ".tif"]
_DATED_ICC = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
ICC = _DATED_ICC[:24] + bytes(12) + _DATED_ICC[36:]  # without the time, so that seeded tests repeat
PARTIAL = {
    "ProjectionType": "equirectangular",
    "FullPanoWidthPixels": 128,
    "FullPanoHeightPixels": 64,
    "CroppedAreaImageWidthPixels": 64,
    "CroppedAreaImageHeightPixels": 32,
    "CroppedAreaLeftPixels": 16,
    "CroppedAreaTopPixels": 8,
    "PoseHeadingDegrees": 12.5,
}
NAMESPACES = {
    "GPano": "http://ns.google.com/photos/1.0/panorama/",
    "GImage": "http://ns.google.com/photos/1.0/image/",
    "GAudio": "http://ns.google.com/photos/1.0/audio/",
    "GCamera": "http://ns.google.com/photos/1.0/camera/",
    "hdrgm": "http://ns.adobe.com/hdr-gain-map/1.0/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "dc": "http://purl.org/dc/elements/1.1/",
}

needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="exiftool is not installed")


def exiftool(*paths):
    """For each file, its tags by `Group:Name`. Large binary values come as `base64:...`."""
    command = ["exiftool", "-json", "-n", "-G1", "-b", "-a", *map(str, paths)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def smooth(size_hw=(32, 64), channels=3, dtype=np.uint8):
    """Slow waves that differ by channel and have no symmetry."""
    rows, columns, planes = np.ogrid[: size_hw[0], : size_hw[1], :channels]
    waves = 0.5 + 0.2 * np.sin(rows / 7 + planes) + 0.2 * np.cos(columns / 9 + 2 * planes + rows / 20)
    return (waves * np.iinfo(dtype).max).astype(dtype).squeeze()


def packet(body="", **groups):
    """XMP with the properties of each namespace as attributes, and `body` as elements."""
    declared = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in NAMESPACES.items())
    attributes = " ".join(f'{prefix}:{k}="{v}"' for prefix, group in groups.items() for k, v in group.items())
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description rdf:about="" {declared} {attributes}>{body}</rdf:Description>'
        "</rdf:RDF></x:xmpmeta>"
    ).encode()


def camera_exif(orientation=1):
    exif = Image.Exif()
    exif.update({0x010F: "Maker", 0x0112: orientation})
    exif[0x8769] = {0xA002: 64, 0xA003: 32, 0x9003: "2024:05:06 07:08:09"}
    exif[0x8825] = {1: "N", 2: (48.0, 30.0, 0.0)}
    loaded = Image.Exif()  # Pillow's TIFF writer takes only what it has parsed
    loaded.load(exif.tobytes())
    return loaded


def coded(image, kind="JPEG", **settings):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **settings)
    return file.getvalue()


def segment(code, payload):
    return struct.pack(">BBH", 0xFF, code, len(payload) + 2) + payload


def chunk(kind, body):
    return struct.pack(">L", len(body)) + kind + body + struct.pack(">L", zlib.crc32(kind + body))


def plain_png(samples, *chunks, declared_hw=None):
    """An unfiltered PNG of any depth and channels, which no library of ours had a hand in."""
    samples = np.atleast_3d(samples)
    height, width = declared_hw or samples.shape[:2]
    header = struct.pack(
        ">LL5B", width, height, 8 * samples.itemsize, (0, 4, 2, 6)[samples.shape[2] - 1], 0, 0, 0
    )
    rows = b"".join(b"\0" + row.astype(samples.dtype.newbyteorder(">")).tobytes() for row in samples)
    body = chunk(b"IHDR", header) + b"".join(chunks) + chunk(b"IDAT", zlib.compress(rows))
    return b"\x89PNG\r\n\x1a\n" + body + chunk(b"IEND", b"")


def difference(first, second):
    assert np.shape(first) == np.shape(second)
    return np.abs(np.asarray(first, int) - np.asarray(second, int)).max()
