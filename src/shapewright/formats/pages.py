"""Writes a page about a model, under the same rules as a model."""

import os
from pathlib import Path

from shapewright.files import streams
from shapewright.files.atomic import Transaction, check_file_target
from shapewright.files.model_file import ModelFile
from shapewright.formats.file_kinds import require_replaceable
from shapewright.formats.targets import check_page_name


def write_page(file: ModelFile, html: str, target: str | os.PathLike[str]) -> None:
    if streams.is_stdout(target):
        streams.write_stdout([html.encode()])
        return
    name = os.fsdecode(target)
    check_page_name(name)
    check_file_target(name)
    require_replaceable(Path(name), "page")
    with Transaction() as transaction:
        transaction.add_file(Path(name), [html.encode()], file.path)
