"""Writes a model, with all that was left on disk."""

import os
from collections.abc import Iterable
from pathlib import Path

from shapewright.errors import ModelError
from shapewright.files import streams
from shapewright.files.atomic import Transaction, check_file_target
from shapewright.files.sources import SAVED_MODEL_FILES
from shapewright.formats import targets
from shapewright.formats.file_kinds import require_replaceable
from shapewright.formats.protobuf.companions import companions_of
from shapewright.formats.protobuf.copies import add_copies, plan_copies, require_none
from shapewright.formats.protobuf.document import Document, Encoding
from shapewright.formats.protobuf.roots import SAVED_MODEL
from shapewright.schemas import Proto


def write(document: Document, message: Proto, target: str | os.PathLike[str]) -> None:
    """Writes `message` in the form that the target's extension names, or leaves all as it was.

    `-` is standard output. A refusal is a ModelError, and a target that cannot be written an
    OSError. Once its own file has been replaced, the document can no longer read its payloads.
    """
    name, kind = os.fsdecode(target), message.DESCRIPTOR.full_name
    targets.check_name(name, kind)
    if document.unread_types:
        raise ModelError(
            f"{document.name} holds an Any of the unknown type {document.unread_types[0]}, whose "
            "contents would be lost. Give the model in binary form."
        )
    path = Path(name)
    if streams.is_stdout(target):
        _write_stdout(document, message)
    elif kind == SAVED_MODEL.kind and targets.names_folder(name):
        present = (path / each for each in SAVED_MODEL_FILES if (path / each).exists())
        _write_saved_model(document, message, next(present, path / SAVED_MODEL_FILES[0]))
    elif path.name in SAVED_MODEL_FILES:
        _write_saved_model(document, message, path)
    else:
        check_file_target(name)
        _write_file(document, message, path)


def _write_stdout(document: Document, message: Proto) -> None:
    companions = companions_of(message, document.path, None)
    require_none(companions, "Standard output takes only one file, so give -o a path.")
    streams.write_binary_stdout(_encoded(document, message, "binary"))


def _write_saved_model(document: Document, message: Proto, path: Path) -> None:
    folder, source = path.parent, document.path
    if folder.exists():
        check_file_target(path)
    at_home = source is not None and folder.exists() and folder.samefile(source.parent)
    binary = folder / SAVED_MODEL_FILES[0]
    hidden = path != binary and binary.exists()
    if hidden and not at_home:
        raise ModelError(f"TensorFlow would read {binary}, not {path}. Choose another folder.")
    _write_file(document, message, path)
    if not hidden:  # The fingerprint is a hash of the file that was there.
        (folder / "fingerprint.pb").unlink(missing_ok=True)


def _write_file(document: Document, message: Proto, path: Path) -> None:
    source = document.path
    copies = plan_copies(source, companions_of(message, source, path), path)
    if not (source and path.exists() and source.exists() and path.samefile(source)):
        require_replaceable(path, "model")
    blocks = _encoded(document, message, targets.encoding_of(path))
    with Transaction() as transaction:
        transaction.add_folder(path.parent, source and source.parent)
        transaction.add_file(path, blocks, source)
        add_copies(transaction, copies)


def _encoded(document: Document, message: Proto, encoding: Encoding) -> Iterable[bytes]:
    if encoding == "binary":
        return document.blocks(message)

    from shapewright.formats.protobuf import printing, text

    limit = text.MAX_TEXT_BYTES
    if document.size_of(message) <= limit:
        content = printing.printed(document.whole(message), encoding)
        if len(content) <= limit:
            return [content]
    raise ModelError(
        f"The model would be over {limit >> 20} MiB of text, too much to read back. "
        "Write it in binary form instead."
    )
