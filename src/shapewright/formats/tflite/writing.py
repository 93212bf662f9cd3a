"""Writes a TFLite model, with all that was left on disk."""

from __future__ import annotations

import os
from pathlib import Path

from shapewright.errors import ModelError
from shapewright.files import streams
from shapewright.files.atomic import Transaction, check_file_target
from shapewright.formats import targets
from shapewright.formats.file_kinds import require_replaceable
from shapewright.formats.tflite.document import LiteFile
from shapewright.formats.tflite.encoding import pieces_of


def write_model(file: LiteFile, target: str | os.PathLike[str]) -> None:
    """Or leaves all as it was. `-` is standard output."""
    name, path, source = os.fsdecode(target), Path(target), file.path
    targets.check_tflite_name(name)
    blocks = file.blocks(pieces_of(file))
    if streams.is_stdout(target):
        _require_beside_weights(file, None)
        streams.write_binary_stdout(blocks)
        return
    check_file_target(name)
    _require_beside_weights(file, path)
    if not (source and path.exists() and source.exists() and path.samefile(source)):
        require_replaceable(path, "model")
    with Transaction() as transaction:
        transaction.add_file(path, blocks, source)


def _require_beside_weights(file: LiteFile, path: Path | None) -> None:
    names = [group.name for group in file.model.external_buffer_groups if group.name]
    if names and file.path and not (path and path.parent.samefile(file.path.parent)):
        raise ModelError(
            f"{file.name} has weights in another file, {names[0]!r}. Write the result to the "
            "model's own folder."
        )
