"""The little of protobuf's wire format that it takes to step over fields without reading them."""

from typing import IO, NamedTuple

from google.protobuf.message import DecodeError

VARINT, FIXED64, LENGTH, GROUP, FIXED32 = 0, 1, 2, 3, 5
FIXED_WIDTHS = {FIXED64: 8, FIXED32: 4}
LONGEST_HEADER = 20
"""Bytes in a tag and the varint after it, at most."""

_OUTLINED_FIELDS = 1000


class Outline(NamedTuple):
    """What the first top-level fields of some bytes look like, read with no schema."""

    tags: frozenset[int]
    missing: int
    """Bytes that the last field promises beyond the end."""
    malformed: bool


def tag(number: int, wire_type: int) -> int:
    return number << 3 | wire_type


def encode_varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def read_varint(data: bytes, start: int) -> tuple[int, int]:
    """The number at `start`, and the index after it."""
    value = shift = 0
    for byte in data[start : start + 10]:
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return value, start + shift // 7
    raise DecodeError("a number has no end")


def read_field(data: bytes, start: int) -> tuple[int, int, int]:
    """The tag of the field at `start`, and where its value starts and ends, maybe beyond `data`.

    A group does not state its length, so its value is given as empty.
    """
    field_tag, value = read_varint(data, start)
    wire_type = field_tag & 7
    if field_tag >> 3:
        if wire_type == LENGTH:
            length, value = read_varint(data, value)
            return field_tag, value, value + length
        if wire_type == VARINT:
            return field_tag, value, read_varint(data, value)[1]
        if wire_type in FIXED_WIDTHS:
            return field_tag, value, value + FIXED_WIDTHS[wire_type]
        if wire_type == GROUP:
            return field_tag, value, value
    raise DecodeError("a field has an impossible tag")


def outline(stream: IO[bytes], size: int) -> Outline:
    tags: set[int] = set()
    position = 0
    for _ in range(_OUTLINED_FIELDS):
        if position >= size:
            break
        try:
            field_tag, _, length = read_field(read_at(stream, position, LONGEST_HEADER), 0)
        except DecodeError:
            return Outline(frozenset(tags), missing=0, malformed=True)
        if field_tag & 7 == GROUP:
            break  # The tags that follow are the group's own.
        tags.add(field_tag)
        position += length
    return Outline(frozenset(tags), missing=max(position - size, 0), malformed=False)


def read_at(stream: IO[bytes], offset: int, length: int) -> bytes:
    stream.seek(offset)
    return stream.read(length)
