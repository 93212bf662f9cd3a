"""The note that stands in for a payload left in the file.

A marker is an unknown field of the tensor itself, so it goes wherever the tensor is moved or
copied. It names a range of whole fields, tags included: putting those bytes in the marker's place
restores the tensor. It also holds a token drawn for each document, which no file can imitate.
"""

import os
import struct
from typing import NamedTuple

from shapewright.schemas import wire

_FIELD_NUMBER = 2**29 - 2
_TOKEN_BYTES = 16
_SPAN = struct.Struct("<QQ")


class Span(NamedTuple):
    offset: int
    length: int


class Markers:
    """Makes and finds the markers of one document."""

    __slots__ = ("_prefix",)

    def __init__(self) -> None:
        self._prefix = (
            wire.encode_varint(wire.tag(_FIELD_NUMBER, wire.LENGTH))
            + wire.encode_varint(_TOKEN_BYTES + _SPAN.size)
            + os.urandom(_TOKEN_BYTES)
        )

    def encode(self, span: Span) -> bytes:
        return self._prefix + _SPAN.pack(*span)

    def find(self, serialized: bytes, start: int = 0) -> int:
        """The index of the next marker, or -1."""
        return serialized.find(self._prefix, start)

    def decode(self, marker: bytes) -> Span:
        return Span(*_SPAN.unpack_from(marker, len(self._prefix)))
