"""Lays out a model's tables as a flatbuffer, in front of the bytes that stay from the old file.

Offsets point forward, so a new table can refer to old bytes. Usually only the weights stay. If a
table has fields that the schema lacks, any of which may be an offset, the whole old file does.
"""

from __future__ import annotations

import struct
from typing import Any

from shapewright.errors import ModelError
from shapewright.formats.tflite.archive import moved_tail
from shapewright.formats.tflite.document import LiteFile
from shapewright.formats.tflite.schema import IDENTIFIER, OUTSIDE, Span, Table

_ALIGNMENT = 16  # of weights, as the converter has it
_MOST_BYTES = 2**31 - 1


def pieces_of(file: LiteFile) -> list[Span | bytes]:
    """The file as it is now: new bytes, and spans of the old file."""
    if file.model is file.original:
        return [Span(0, file.size)]
    encoder = _Encoder(file.model)
    tail = encoder.tail(file)
    return [bytes(encoder.head), *tail]


def flatbuffer_of(model: Table) -> bytes:
    """For a model of new tables alone."""
    return bytes(_Encoder(model).head)


def _width(code: str) -> int:
    return struct.calcsize(code) if len(code) == 1 and code != "s" else 4


class _Encoder:
    def __init__(self, model: Table) -> None:
        self.head = bytearray(bytes(4) + IDENTIFIER)
        self._vtables: dict[bytes, int] = {}
        # The places that point at old bytes, each with its target.
        self._vectors: list[tuple[int, Span, int]] = []  # and the number of elements
        self._foreign: list[tuple[int, int]] = []
        self._outside: list[tuple[int, Span]] = []
        self._link(0, "Model", model)
        self._align(_ALIGNMENT)

    def tail(self, file: LiteFile) -> list[Span | bytes]:
        """What follows the head, which points into it from then on."""
        return self._whole_tail(file) if self._foreign else self._used_tail(file)

    def _whole_tail(self, file: LiteFile) -> list[Span | bytes]:
        shift = len(self.head)
        for place, old in (*self._foreign, *((at, s.offset - 4) for at, s, _ in self._vectors)):
            self._point(place, old + shift)
        for place, span in self._outside:
            struct.pack_into("<Q", self.head, place, span.offset + shift)
        return moved_tail(file, 0, shift)

    def _used_tail(self, file: LiteFile) -> list[Span | bytes]:
        tail: list[Span | bytes] = []
        starts: dict[tuple[Span, bytes], int] = {}
        end = len(self.head)

        def start_of(span: Span, prefix: bytes) -> int:
            nonlocal end
            if (span, prefix) not in starts:
                gap = bytes(-(end + len(prefix)) % _ALIGNMENT) + prefix
                tail.extend((gap, span))
                starts[span, prefix] = end + len(gap)
                end += len(gap) + span.length
            return starts[span, prefix]

        for place, span, count in self._vectors:
            self._point(place, start_of(span, struct.pack("<I", count)) - 4)
        for place, span in self._outside:
            struct.pack_into("<Q", self.head, place, start_of(span, b""))
        return tail + moved_tail(file, file.end, end)

    def _align(self, alignment: int, ahead: int = 0) -> int:
        """So that what comes after `ahead` more bytes is aligned. Gives the place reached."""
        self.head += bytes(-(len(self.head) + ahead) % alignment)
        return len(self.head)

    def _point(self, place: int, target: int) -> None:
        if target > _MOST_BYTES:
            raise ModelError(
                "The model would be over a flatbuffer's limit of 2 GB, so no runtime would load it."
            )
        struct.pack_into("<I", self.head, place, target - place)

    def _link(self, place: int, code: str, value: Any) -> None:
        """Writes a value, and its offset at this place."""
        if isinstance(value, Span):
            self._vectors.append((place, value, value.length // _width(code[1:])))
        elif not isinstance(value, Table):
            self._point(place, self._vector(code[1:], value))
        elif value.foreign_at is None:
            self._point(place, self._table(value))
        elif value.kind in OUTSIDE and value.outside():
            raise ModelError(
                "The model's buffers have fields that this release does not know, so they cannot "
                "be moved. Upgrade shapewright."
            )
        else:
            self._foreign.append((place, value.foreign_at))

    def _vector(self, element: str, value: Any) -> int:
        if isinstance(value, str):
            text = value.encode(errors="surrogateescape")
            start = self._align(4)
            self.head += struct.pack("<I", len(text)) + text + b"\0"
            return start
        is_bytes, is_scalar = isinstance(value, bytes), len(element) == 1
        start = self._align(_ALIGNMENT if is_bytes else max(_width(element), 4), 4)
        self.head += struct.pack("<I", len(value))
        if is_scalar:
            self.head += value if is_bytes else struct.pack(f"<{len(value)}{element}", *value)
            return start
        self.head += bytes(4 * len(value))
        for at, item in enumerate(value, 1):
            self._link(start + 4 * at, element, item)
        return start

    def _table(self, table: Table) -> int:
        values = vars(table)
        fields = [field for field in table.layout if values.get(field.name) is not None]
        fields.sort(key=lambda field: -_width(field.type))  # so that each is aligned
        offsets, size = [0] * max((field.slot + 1 for field in fields), default=0), 4
        for field in fields:
            offsets[field.slot] = size
            size += _width(field.type)
        vtable = struct.pack(f"<{len(offsets) + 2}H", 2 * len(offsets) + 4, size, *offsets)
        if vtable not in self._vtables:
            self._vtables[vtable] = self._align(2)
            self.head += vtable
        start = self._align(8 if fields and _width(fields[0].type) == 8 else 4, 4)
        self.head += struct.pack("<i", start - self._vtables[vtable]) + bytes(size - 4)
        for name, slot, code in fields:
            place = start + offsets[slot]
            if name == OUTSIDE.get(table.kind, ("",))[0] and (span := table.outside()):
                self._outside.append((place, span))
            elif len(code) == 1 and code != "s":
                struct.pack_into("<" + code, self.head, place, values[name])
            else:
                self._link(place, code, values[name])
        return start
