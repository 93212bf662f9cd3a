"""A model that has been read, and the way back to the bytes that were left behind."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Literal, TypeAlias

from google.protobuf.message import DecodeError, EncodeError

from shapewright.errors import ModelError, ReadError
from shapewright.files.refusals import CHANGED, naming
from shapewright.files.sources import Source
from shapewright.formats.protobuf.markers import Markers, Span
from shapewright.formats.protobuf.splicing import size_of, splice
from shapewright.schemas import Proto
from shapewright.schemas.wire import read_at

if TYPE_CHECKING:
    from pathlib import Path

Encoding: TypeAlias = Literal["binary", "text", "json"]

MAX_MESSAGE_BYTES = 2**31 - 1
"""No protobuf parser reads more."""

_BLOCK = 2**20
_LONGEST_HEADER = 6  # the tag and the length of a field


class Document:
    """A model's root message. Its large tensors may lack their elements: read those via `whole`."""

    __slots__ = ("_markers", "_source", "encoding", "message", "name", "unread_types")

    def __init__(
        self,
        message: Proto,
        encoding: Encoding,
        name: str,
        source: Source,
        markers: Markers | None,
        unread_types: Sequence[str] = (),
    ) -> None:
        self.message = message
        self.encoding = encoding
        self.name = name
        self.unread_types = unread_types  # of each Any in text or JSON that had to be left empty
        self._source = source
        self._markers = markers

    @property
    def kind(self) -> str:
        """The root's full name, such as "onnx.ModelProto"."""
        return str(self.message.DESCRIPTOR.full_name)

    @property
    def path(self) -> Path | None:
        """The file's absolute path. Bytes, messages and pipes have none."""
        return self._source.path

    def copy(self) -> Document:
        """One whose message may be changed. Its payloads stay where they are."""
        message = type(self.message)()
        message.CopyFrom(self.message)
        return Document(
            message, self.encoding, self.name, self._source, self._markers, self.unread_types
        )

    def whole(self, part: Proto) -> Proto:
        """A copy of a tensor or other part with its payloads, or itself if it lacks nothing."""
        if self._markers is None or self._markers.find(part.SerializeToString()) < 0:
            return part
        restored = b"".join(self.blocks(part))
        with naming(self.name):
            try:
                return part.FromString(restored)
            except DecodeError:
                raise ReadError("has a damaged tensor. Download or export it again.") from None

    def blocks(self, part: Proto) -> Iterator[bytes]:
        """The binary form of `part` with its payloads, which are read a block at a time."""
        pieces = self._pieces(part)
        if len(pieces) == 1 and isinstance(pieces[0], bytes):
            yield pieces[0]
            return
        with naming(self.name), self._source.open() as stream:
            for piece in pieces:
                if isinstance(piece, bytes):
                    yield piece
                    continue
                for done in range(0, piece.length, _BLOCK):
                    length = min(_BLOCK, piece.length - done)
                    block = read_at(stream, piece.offset + done, length)
                    if len(block) < length:
                        raise ReadError(CHANGED)
                    yield block

    def payload_bytes(self, part: Proto, size: int, offset: int, length: int) -> bytes | None:
        """A few of a tensor's `size` bytes. None unless they were left in the file as one field."""
        spans = [piece for piece in self._pieces(part) if isinstance(piece, Span)]
        if len(spans) != 1 or not 0 < spans[0].length - size <= _LONGEST_HEADER:
            return None
        with naming(self.name), self._source.open() as stream:
            return read_at(stream, spans[0].offset + spans[0].length - size + offset, length)

    def size_of(self, part: Proto) -> int:
        """The bytes in `blocks(part)`."""
        return size_of(self._pieces(part))

    def _pieces(self, part: Proto) -> list[bytes | Span]:
        with suppress(EncodeError):  # which is how protobuf itself reports the limit
            serialized = part.SerializeToString(deterministic=True)
            pieces = splice(serialized, self._markers) if self._markers else [serialized]
            if size_of(pieces) <= MAX_MESSAGE_BYTES:
                return pieces
        raise ModelError(
            "The model would be over protobuf's limit of 2 GB, so no runtime would load it. "
            "Save the original with its weights apart, as external data or variables."
        )

    def external_bytes(self, location: str, offset: int, length: int | None) -> bytes | None:
        """Bytes of a file beside the model, to its end if `length` is None.

        None if the file is missing, too short, not a regular file, or outside the model's folder.
        """
        from shapewright.files.external import read_external

        return read_external(self.path, location, offset, length) if self.path else None
