"""Wire bytes: streams, length prefixes and the fields that no schema knows."""

from __future__ import annotations

import errno
import io
from collections.abc import Iterator
from typing import IO, NamedTuple, TypeAlias

from google.protobuf import message

from shapewright.schemas import wire

Data: TypeAlias = bytes | bytearray | memoryview | IO[bytes]

MAX_DEPTH = 100
END_GROUP = 4
_BLOCK = 1 << 16
_LONGEST_VARINT = 10
# Java writes the unknown values of one field number in this order of wire types.
_ORDER = (wire.VARINT, wire.FIXED32, wire.FIXED64, wire.LENGTH, wire.GROUP)


class DecodeError(message.DecodeError, ValueError):
    """Bytes, text or JSON that do not parse as the message."""


class Field(NamedTuple):
    number: int
    wire_type: int
    payload: bytes  # without tag, length or the end of a group
    whole: bytes


def read_all(data: Data) -> bytes:
    content = data.read() if hasattr(data, "read") else data
    if not isinstance(content, bytes | bytearray | memoryview):
        raise TypeError(f"expected bytes or a binary stream, not {type(content).__name__}")
    return bytes(content)


def read_delimited(stream: IO[bytes]) -> bytes | None:
    """One length-prefixed message and no more. None if the stream has ended."""
    if not hasattr(stream, "read"):
        raise TypeError(f"expected a binary stream, not {type(stream).__name__}")
    prefix = b""
    while not prefix or prefix[-1] >= 0x80:
        byte = stream.read(1)
        if not byte and not prefix:
            return None
        if not byte or len(prefix) == _LONGEST_VARINT:
            raise DecodeError("the length of a message has no end")
        prefix += byte
    left, blocks = wire.read_varint(prefix, 0)[0], []
    while left:  # in blocks, so that a false length allocates nothing
        blocks.append(stream.read(min(left, _BLOCK)))
        if not blocks[-1]:
            raise DecodeError(f"the stream ends {left:,} bytes before its message does")
        left -= len(blocks[-1])
    return b"".join(blocks)


def write_all(stream: IO[bytes], data: bytes) -> None:
    """A raw stream may take only a part of what it is given."""
    if not hasattr(stream, "write"):
        raise TypeError(f"expected a binary stream, not {type(stream).__name__}")
    rest: bytes | memoryview = data
    while rest:
        count: int | None = stream.write(rest)
        if count is None and not isinstance(stream, io.RawIOBase):
            return  # a writer that does not count takes everything
        if not count:
            done = len(data) - len(rest)
            raise BlockingIOError(errno.EAGAIN, f"the stream took only {done:,} bytes", done)
        rest = memoryview(rest)[count:]


def fields_in(data: bytes) -> Iterator[Field]:
    position = 0
    while position < len(data):
        try:
            tag, start, end, after = _field_at(data, position, 0)
        except message.DecodeError as error:
            raise DecodeError(str(error)) from None
        yield Field(tag >> 3, tag & 7, data[start:end], data[position:after])
        position = after


def _field_at(data: bytes, position: int, depth: int) -> tuple[int, int, int, int]:
    tag, start, end = wire.read_field(data, position)
    if end > len(data) or depth >= MAX_DEPTH or tag >> 32:
        raise DecodeError("a field is cut short, or nested too deeply")
    if tag & 7 != wire.GROUP:
        return tag, start, end, end
    while (closing := wire.read_varint(data, end))[0] != wire.tag(tag >> 3, END_GROUP):
        end = _field_at(data, end, depth + 1)[3]
    return tag, start, end, closing[1]


def ordered_fields(unknown: bytes) -> list[Field]:
    return sorted(fields_in(unknown), key=lambda f: (f.number, _ORDER.index(f.wire_type)))


def varint_in(field: Field) -> int:
    return wire.read_varint(field.payload, 0)[0] % (1 << 64)


def canonical(unknown: bytes) -> bytes:
    """Unknown fields as Java writes them: in order, and with no padded numbers."""
    pieces: list[bytes] = []
    for field in ordered_fields(unknown):
        payload = field.payload
        if field.wire_type == wire.VARINT:
            payload = wire.encode_varint(varint_in(field))
        elif field.wire_type == wire.LENGTH:
            payload = delimited(payload)
        elif field.wire_type == wire.GROUP:
            payload = canonical(payload) + wire.encode_varint(wire.tag(field.number, END_GROUP))
        pieces += wire.encode_varint(wire.tag(field.number, field.wire_type)), payload
    return b"".join(pieces)


def delimited(data: bytes) -> bytes:
    return wire.encode_varint(len(data)) + data
