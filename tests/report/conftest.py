import os
import shutil
from pathlib import Path
from runpy import run_path

import pytest
from playwright.sync_api import sync_playwright

import shapewright

NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, NAMES)), None)
    if path is None:
        pytest.skip("No browser was found, so the report is NOT tested in one. Install Chromium.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    """The folder with the models of `make demo`."""
    folder = tmp_path_factory.mktemp("examples")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLES)
        run_path(str(EXAMPLES / "models.py"))["write_all"](folder)
    return folder


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a model's report offline. The page must have no error, and load nothing."""
    pages, troubles = {}, []

    def open_report(model, width=1280, scheme="light", address="", **options):
        path = tmp_path / "page.html"
        shapewright.report(getattr(model, "model", model), path, **options)
        if (width, scheme) not in pages:
            viewport = {"width": width, "height": 800}
            pages[width, scheme] = page = browser.new_page(
                viewport=viewport, color_scheme=scheme, offline=True, has_touch=width < 500
            )
            for event in ("pageerror", "console", "dialog"):
                page.on(event, lambda trouble: troubles.append(trouble))  # noqa: PLW0108
            page.on("request", lambda r: r.is_navigation_request() or troubles.append(r))
        page = pages[width, scheme]
        page.goto("about:blank")
        page.goto(path.as_uri() + address)
        assert page.inner_text("#verdict"), troubles
        return page

    yield open_report
    for page in pages.values():
        page.close()
    assert not troubles
