"""Recognises a model's format, and reads its file."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from shapewright.errors import ReadError
from shapewright.files import sources
from shapewright.files.refusals import naming

if TYPE_CHECKING:
    from google.protobuf.message import Message

    from shapewright.files.model_file import ModelFile


def load(model: str | os.PathLike[str] | bytes | bytearray | memoryview | Message) -> ModelFile:
    """Reads a model's structure, or raises a ReadError that says why not."""
    match model:
        case str() | os.PathLike():
            name = os.fsdecode(model)
            if not name or "\0" in name:
                raise ReadError(f"{name!r} is not a file name. Give the path of a model.")
            with naming(name):
                return _read(sources.from_path(name), name)
        case bytes() | bytearray() | memoryview():
            with naming("<bytes>"):
                return _read(sources.from_bytes(bytes(model)), "<bytes>")
    from shapewright.formats.protobuf.loading import read_message

    return read_message(model)


def _read(source: sources.Source, name: str) -> ModelFile:
    if not source.size:
        raise ReadError("is empty. Download or export it again.")
    with source.open() as stream:
        stream.seek(4)
        is_tflite = stream.read(4) == b"TFL3"
    if is_tflite:
        from shapewright.formats.tflite.document import LiteFile

        return LiteFile(source, name)
    from shapewright.formats.protobuf.loading import read_document

    return read_document(source, name)
