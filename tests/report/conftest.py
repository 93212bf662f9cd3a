import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

import shapewright

NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, NAMES)), None)
    if path is None:
        pytest.skip("No browser was found, so the report is NOT tested in one. Install Chromium.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a model's report offline. Afterwards, the page must have had no error or request."""
    contexts, troubles = [], []

    def open_report(model, width=1280, scheme="light", **options):
        shapewright.report(
            getattr(model, "model", model), path := tmp_path / "page.html", **options
        )
        viewport = {"width": width, "height": 800}
        contexts.append(browser.new_context(viewport=viewport, color_scheme=scheme, offline=True))
        page = contexts[-1].new_page()
        page.goto(path.as_uri())
        for event in ("pageerror", "console", "dialog", "request"):
            page.on(event, lambda trouble: troubles.append(trouble))  # noqa: PLW0108
        assert page.inner_text("#verdict")
        return page

    yield open_report
    for context in contexts:
        context.close()
    assert not troubles
