"""A .tflite file that has been read, and the way back to the bytes that were left in it."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator
from copy import copy
from typing import TYPE_CHECKING, Any

from shapewright.errors import ReadError
from shapewright.files.refusals import CHANGED, naming
from shapewright.files.sources import Source
from shapewright.formats.tflite.decoding import Decoder
from shapewright.formats.tflite.integrity import check_indices
from shapewright.formats.tflite.schema import Span, Table

if TYPE_CHECKING:
    from pathlib import Path

KIND = "tflite.Model"
_BLOCK = 1 << 20

Payload = Span | bytes | tuple[()]  # in the file, new, or empty


class LiteFile:
    """An edit gives it another `model`. Tables never change, so copies share them."""

    kind = KIND

    def __init__(self, source: Source, name: str) -> None:
        self.name, self._source, self.size = name, source, source.size
        with source.open() as stream:
            decoder = Decoder(stream, source.size)
            self.model = self.original = decoder.model()
        self.end = decoder.end  # what follows was appended, as a zip of labels is
        check_indices(self.model)

    @property
    def path(self) -> Path | None:
        return self._source.path

    def copy(self) -> LiteFile:
        return copy(self)

    def blocks(self, pieces: Iterable[Span | bytes]) -> Iterator[bytes]:
        with naming(self.name), self._source.open() as stream:
            for piece in pieces:
                if isinstance(piece, bytes):
                    yield piece
                    continue
                for done in range(0, piece.length, _BLOCK):
                    length = min(_BLOCK, piece.length - done)
                    stream.seek(piece.offset + done)
                    if len(block := stream.read(length)) < length:
                        raise ReadError(CHANGED)
                    yield block

    def content(self, payload: Payload) -> bytes:
        return b"".join(self.blocks([payload])) if isinstance(payload, Span) else bytes(payload)

    def numbers(self, payload: Payload, code: str) -> tuple[Any, ...]:
        content = self.content(payload)
        return struct.unpack_from(f"<{len(content) // struct.calcsize(code)}{code}", content)

    def buffer(self, index: int) -> Payload:
        """Buffer 0 stands for none, whatever it holds."""
        if not index:
            return ()
        buffer: Table = self.model.buffers[index]
        return buffer.outside() or buffer.data or ()

    def metadata(self, name: str) -> Payload:
        return next((self.buffer(e.buffer) for e in self.model.metadata if e.name == name), ())


def length_of(payload: Payload) -> int:
    return payload.length if isinstance(payload, Span) else len(payload)
