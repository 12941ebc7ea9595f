"""Optional libraries. A test skips without its library, but in CI it fails."""

import importlib
import os

import pytest


def import_or_skip(name):
    return (
        importlib.import_module(name)
        if os.environ.get("EQUISCALE_REQUIRE_TOOLS")
        else pytest.importorskip(name)
    )
