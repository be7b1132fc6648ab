"""One JupyterLab, started by kit lab, and one browser tab for all of these tests."""

import os

import pytest
from playwright.sync_api import expect

from tools.browser import NO_BROWSER, PATIENCE_SECONDS, Lab, browser_page, find_browser, kit_lab


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if find_browser() is None:
        (pytest.fail if os.environ.get("KIT_REQUIRE_BROWSER") == "1" else pytest.skip)(NO_BROWSER)
    with kit_lab(tmp_path_factory.mktemp("lab")) as running:
        yield running


@pytest.fixture(scope="module")
def lab(server):
    expect.set_options(timeout=PATIENCE_SECONDS * 1000 / 4)
    with browser_page() as page:
        yield Lab(page, server)
