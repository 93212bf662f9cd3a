"""Writes a document's message, or one built from its parts, with all that was left on disk."""

import os
from collections.abc import Iterable
from pathlib import Path

from shapewright.errors import ModelError
from shapewright.files import companions, targets
from shapewright.files.atomic import check_file_target, new_folder, replacing
from shapewright.files.document import Document
from shapewright.files.roots import ONNX_MODEL, SAVED_MODEL, SAVED_MODEL_FILES
from shapewright.schemas import Proto


def write(document: Document, message: Proto, target: str | os.PathLike[str]) -> None:
    """Writes `message` in the form that the target's extension names, or leaves all as it was.

    A refusal is a ModelError, and a target that cannot be written an OSError. Once its own file
    has been replaced, the document can no longer read its payloads.
    """
    name, kind = os.fsdecode(target), message.DESCRIPTOR.full_name
    targets.check_name(name, kind)
    if document.unread_types:
        raise ModelError(
            f"{document.name} holds an Any of the unknown type {document.unread_types[0]}, whose "
            "contents would be lost. Give the model in binary form."
        )
    path = Path(name)
    if kind == SAVED_MODEL.kind and targets.names_folder(name):
        present = (path / each for each in SAVED_MODEL_FILES if (path / each).exists())
        _write_saved_model(document, message, next(present, path / SAVED_MODEL_FILES[0]))
    elif path.name in SAVED_MODEL_FILES:
        _write_saved_model(document, message, path)
    else:
        locations = companions.external_locations(message) if kind == ONNX_MODEL.kind else ()
        check_file_target(name)
        _write_file(document, message, path, locations)


def _write_saved_model(document: Document, message: Proto, path: Path) -> None:
    folder, source = path.parent, document.path
    locations = companions.saved_model_locations(source) if source else ()
    if not folder.exists():
        with new_folder(folder) as temporary:
            _write_file(document, message, temporary / path.name, locations)
        return
    check_file_target(path)
    at_home = source is not None and folder.samefile(source.parent)
    binary = folder / SAVED_MODEL_FILES[0]
    hidden = path != binary and binary.exists()
    if hidden and not at_home:
        raise ModelError(f"TensorFlow would read {binary}, not {path}. Choose another folder.")
    _write_file(document, message, path, () if at_home else locations)
    if not hidden:  # The fingerprint is a hash of the file that was there.
        (folder / "fingerprint.pb").unlink(missing_ok=True)


def _write_file(document: Document, message: Proto, path: Path, locations: Iterable[str]) -> None:
    blocks = _encoded(document, message, path)
    with companions.carrying(document.path, locations, path), replacing(path) as stream:
        stream.writelines(blocks)


def _encoded(document: Document, message: Proto, path: Path) -> Iterable[bytes]:
    encoding = targets.encoding_of(path)
    if encoding == "binary":
        return document.blocks(message)

    from shapewright.files import printing, text

    limit = text.MAX_TEXT_BYTES
    if document.size_of(message) <= limit:
        content = printing.printed(document.whole(message), encoding)
        if len(content) <= limit:
            return [content]
    raise ModelError(
        f"The model would be over {limit >> 20} MiB of text, too much to read back. "
        "Write it in binary form instead."
    )
