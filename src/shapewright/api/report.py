"""`report`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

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

    It takes the keywords of `infer`. An `output` of `-` is standard output.

    Raises:
        ReadError: The model cannot be read, or has no such size or input.
        ModelError: `output` is named like a model, or exists and is not a page.
        OSError: `output` cannot be written.
    """
    opened = Opened(model, **options)
    inference = opened.infer()
    # A page is mailed, so it names the file and not the folders that it was in.
    title = Path(opened.document.name).absolute().name
    html = page_html(
        page_data(title, inference, lint(opened, inference), *measure(opened, inference))
    )
    if output is not None:
        write_page(opened.document, html, output)
    return html
