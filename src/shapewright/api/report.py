"""`report`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from shapewright import files
from shapewright.api.check import lint
from shapewright.api.cost import measure
from shapewright.api.sources import Opened, Options, Source
from shapewright.errors import ModelError
from shapewright.files.targets import promised_kind
from shapewright.views.report import page_data, page_html

if TYPE_CHECKING:
    from typing_extensions import Unpack


def report(
    model: Source, output: str | os.PathLike[str] | None = None, **options: Unpack[Options]
) -> str:
    """Gives one self-contained HTML page about the model, and writes it to `output` if given.

    It takes the keywords of `infer`.

    Raises:
        ReadError: The model cannot be read, or has no such size or input.
        ModelError: `output` is, or is named like, a model.
        OSError: `output` cannot be written.
    """
    opened = Opened(model, **options)
    path = opened.document.path
    if output is not None and (
        promised_kind(output) or Path(output).resolve() == (path and path.resolve())
    ):
        raise ModelError(f"{os.fspath(output)} is a model's name. Choose one such as report.html.")
    inference = opened.infer()
    # A page is mailed, so it names the file and not the folders that it was in.
    title = Path(opened.document.name).absolute().name
    html = page_html(
        page_data(title, inference, lint(opened, inference), *measure(opened, inference))
    )
    if output is not None:
        with files.replacing(output) as stream:
            stream.write(html.encode())
    return html
