"""Plans a binary message in which each marker gives way to the payload that it stands for."""

from shapewright.formats.protobuf.markers import Markers, Span
from shapewright.schemas import wire

_END_GROUP = 4


def splice(serialized: bytes, markers: Markers) -> list[bytes | Span]:
    """The bytes to write and the spans to copy, in order, with every enclosing length corrected."""
    pieces: list[bytes | Span] = []
    copied = position = 0
    while (marker := markers.find(serialized, copied)) >= 0:
        start, (tag, value, position) = position, _field(serialized, position)
        while position <= marker:
            start, (tag, value, position) = position, _field(serialized, position)
        pieces.append(serialized[copied:start])
        if start == marker:
            pieces.append(markers.decode(serialized[start:position]))
        else:
            inner = splice(serialized[value:position], markers)
            pieces += [wire.encode_varint(tag) + wire.encode_varint(size_of(inner)), *inner]
        copied = position
    return [*pieces, serialized[copied:]]


def size_of(pieces: list[bytes | Span]) -> int:
    return sum(piece.length if isinstance(piece, Span) else len(piece) for piece in pieces)


def _field(serialized: bytes, start: int) -> tuple[int, int, int]:
    tag, after = wire.read_varint(serialized, start)
    return (tag, after, after) if tag & 7 == _END_GROUP else wire.read_field(serialized, start)
