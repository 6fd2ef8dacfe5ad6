"""A headless Chromium that has no network, for the pages that oneview writes."""

import os
import shutil

import pytest
from selenium import webdriver

OFFLINE = [
    "--headless",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture(scope="session")
def chromium():
    browser, driver = shutil.which("chromium") or shutil.which("google-chrome"), shutil.which("chromedriver")
    if not (browser and driver):
        pytest.skip("chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for argument in [*OFFLINE, "--enable-unsafe-swiftshader", *["--no-sandbox"] * is_root]:  # WebGL with no GPU
        options.add_argument(argument)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chromium:
        yield chromium


@pytest.fixture
def visit(chromium):
    """Opens a file in a new tab, perhaps after a script. A script's error or a missing file fails the test."""
    home = chromium.current_window_handle

    def visit(path, width=1200, first_run=""):
        chromium.switch_to.new_window("tab")
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        chromium.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        chromium.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": first_run})
        chromium.get(path.as_uri())
        assert chromium.execute_script("return document.documentElement.scrollWidth") <= width
        return chromium

    yield visit
    errors = [entry["message"] for entry in chromium.get_log("browser")]
    for tab in set(chromium.window_handles) - {home}:
        chromium.switch_to.window(tab)
        chromium.close()
    chromium.switch_to.window(home)
    assert errors == []
