"""`report`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from shapewright.analysis.adjustable import adjustable
from shapewright.analysis.shares import Shares
from shapewright.analysis.wiring import Wiring
from shapewright.api.cost import measure
from shapewright.api.lint import lint
from shapewright.api.sources import Opened, Options, Source
from shapewright.formats.pages import write_page
from shapewright.views.report import page_data, page_html

if TYPE_CHECKING:
    from typing_extensions import Unpack


def report(
    model: Source, output: str | os.PathLike[str] | None = None, **options: Unpack[Options]
) -> str:
    """Gives one self-contained HTML page about the model, and writes it to `output` if given.

    It takes the keywords of `infer`. The sizes and values that they give are those at which the
    page opens. An `output` of `-` is standard output.

    Raises:
        ReadError: The model cannot be read, or has no such size or input.
        ModelError: `output` is named like a model, or exists and is not a page.
        OSError: `output` cannot be written.
    """
    opened = Opened(model, **options)
    start = adjustable(opened.infer())
    inference = start.inference
    shares = Shares(Wiring(inference, opened.format.costs()), *measure(opened, inference))
    # A page is mailed, so it names the file and not the folders that it was in.
    title = Path(opened.document.name).absolute().name
    html = page_html(page_data(title, opened.format, start, shares, lint(opened, inference)))
    if output is not None:
        write_page(opened.document, html, output)
    return html
