import os
import shutil
from contextlib import ExitStack

import pytest
from support.tools import import_or_skip
from support.viewing import CHROMIUM_FLAGS, PATIENCE_MS, SIZE_HW, Tab, viewer


@pytest.fixture(scope="module")
def browser():
    playwright = import_or_skip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("EQUISCALE_REQUIRE_TOOLS") else pytest.skip)("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS, timeout=PATIENCE_MS)
        yield browser
        browser.close()


@pytest.fixture
def show(browser):
    """Opens files in a tab. The test fails if the page throws, or asks anything of another server."""
    faults = []

    def show(*paths, script="", touch=False, size_hw=SIZE_HW, **options):
        address = stack.enter_context(viewer(*paths, **options))
        page = browser.new_page(viewport={"width": size_hw[1], "height": size_hw[0]}, has_touch=touch)
        stack.callback(page.close)
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        page.add_init_script(script)
        page.goto(address)
        page.wait_for_selector("body:not(.starting)")
        return Tab(page)

    with ExitStack() as stack:
        yield show
    assert not faults
