"""From bytes or a message object to a document."""

import re
from contextlib import suppress
from typing import IO

from google.protobuf.message import DecodeError, EncodeError, Message

from shapewright import schemas
from shapewright.errors import ReadError
from shapewright.files import sources
from shapewright.files.refusals import NO_GRAPH, naming
from shapewright.formats.protobuf.document import Document
from shapewright.formats.protobuf.markers import Markers
from shapewright.formats.protobuf.recognition import root_of
from shapewright.formats.protobuf.roots import GRAPH_DEF, ROOTS, Root
from shapewright.schemas import wire

SKIM_FROM = 2**20
"""A smaller file is parsed whole, which is quicker."""

_HEAD_BYTES = 1024
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")


def read_message(message: object) -> Document:
    if not isinstance(message, Message):
        raise ReadError(
            f"A model must be a path, bytes or a protobuf message, not {type(message).__name__}."
        )
    name = f"<{message.DESCRIPTOR.full_name}>"
    with naming(name):
        return read_document(sources.from_bytes(_serialize(message)), name)


def _serialize(message: Message) -> bytes:
    _check_root(message)
    try:
        return message.SerializeToString()
    except (EncodeError, ValueError):
        raise ReadError(
            "is too large or too deep for protobuf to copy. "
            "Save it, with its weights apart, and give the path."
        ) from None


def _check_root(message: schemas.Proto) -> None:
    kind = message.DESCRIPTOR.full_name
    root = next((root for root in ROOTS if root.kind == kind), None)
    if root is None:
        raise ReadError(f"is not a model. Give one of {', '.join(root.kind for root in ROOTS)}.")
    if all(field.name != root.graph_field for field, _ in message.ListFields()):
        raise ReadError(NO_GRAPH)


def read_document(source: sources.Source, name: str) -> Document:
    """Reads a model in binary, text or JSON form."""
    with source.open() as stream:
        head = wire.read_at(stream, 0, _HEAD_BYTES)
        outline = wire.outline(stream, source.size)
        root = root_of(stream, source.size, outline.tags)
        # A GraphDef's first control byte comes after its first node's name, however long that is.
        if root is GRAPH_DEF or _CONTROL_BYTE.search(head):
            markers = Markers() if source.size >= SKIM_FROM else None
            if root and not (outline.missing or outline.malformed):
                with suppress(DecodeError):
                    message = _parse_binary(stream, source.size, root, markers)
                    return Document(message, "binary", name, source, markers)

            from shapewright.formats.protobuf import diagnosis

            raise ReadError(diagnosis.of_binary(head, outline, root, name))

        from shapewright.formats.protobuf import text

        message, encoding, unread = text.parse(stream, source.size, head)
        _check_root(message)
        return Document(message, encoding, name, source, None, unread)


def _parse_binary(
    stream: IO[bytes], size: int, root: Root, markers: Markers | None
) -> schemas.Proto:
    message_class = schemas.message_class(root.kind)
    if markers is None:
        return message_class.FromString(wire.read_at(stream, 0, size))
    from shapewright.formats.protobuf.skimming import skim

    return message_class.FromString(skim(stream, size, message_class.DESCRIPTOR, markers))
