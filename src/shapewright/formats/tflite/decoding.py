"""Reads a flatbuffer's tables, holds every offset to the file, and steps over the weights.

The `flatbuffers` package checks no offset, needs the whole file in memory, and imports NumPy.
"""

from __future__ import annotations

import struct
from typing import IO, Any

from shapewright.errors import ReadError
from shapewright.files.refusals import CHANGED
from shapewright.formats.tflite.schema import OUTSIDE, Field, Span, Table, members, table_class

_PAGE = 1 << 14
_MOST_PAGES = 256
_MOST_READINGS = 16  # of each byte, on average: tables may share their parts, but not without end
_SCALARS = {code: struct.Struct("<" + code) for code in "?bBhHiIqQfd"}
_OFFSET, _SIGNED, _SHORT = _SCALARS["I"], _SCALARS["i"], _SCALARS["H"]
# Vectors that may be as long as the weights are left in the file: those of bytes and floats, and
# all in these tables.
_BULKY = ("QuantizationParameters", "Int32Vector", "Uint16Vector")


def damaged(problem: str) -> ReadError:
    return ReadError(f"is damaged or truncated: {problem}. Download or convert it again.")


class Decoder:
    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream, self._size = stream, size
        self._pages: dict[int, bytes] = {}
        self._budget = _MOST_READINGS * size
        self._present: dict[tuple[str, int], tuple[list[tuple[Field, int]], bool]] = {}
        self.end = 0  # of all that the tables hold or point at

    def model(self) -> Table:
        return self._table("Model", self._target(0, "the root"))

    def _claim(self, at: int, length: int, what: str) -> None:
        if at < 0 or at + length > self._size:
            raise damaged(f"{what} lies outside the file")
        self.end = max(self.end, at + length)

    def _bytes(self, at: int, length: int, what: str) -> bytes:
        self._claim(at, length, what)
        self._budget -= length
        if self._budget < 0:
            raise damaged("its tables point at the same bytes over and over")
        number, start = divmod(at, _PAGE)
        if start + length > _PAGE:
            return self._read(at, length)
        if number not in self._pages:
            if len(self._pages) == _MOST_PAGES:
                self._pages.clear()
            self._pages[number] = self._read(at - start, min(_PAGE, self._size - at + start))
        return self._pages[number][start : start + length]

    def _read(self, at: int, length: int) -> bytes:
        self._stream.seek(at)
        if len(content := self._stream.read(length)) < length:
            raise ReadError(CHANGED)
        return content

    def _number(self, form: struct.Struct, at: int, what: str) -> Any:
        return form.unpack(self._bytes(at, form.size, what))[0]

    def _target(self, at: int, what: str) -> int:
        return at + int(self._number(_OFFSET, at, what))

    def _fields(self, kind: str, at: int) -> tuple[list[tuple[Field, int]], bool]:
        """Those that a vtable lists, with their offsets, and whether it has unknown ones too."""
        if (kind, at) not in self._present:
            what, known = f"the layout of a table ({kind})", table_class(kind)
            count = max(self._number(_SHORT, at, what) // 2 - 2, 0)
            offsets = struct.unpack(f"<{count}H", self._bytes(at + 4, 2 * count, what))
            fields = [(f, offsets[f.slot]) for f in known.layout if any(offsets[f.slot :][:1])]
            self._present[kind, at] = fields, any(offsets[known.slot_count :])
        return self._present[kind, at]

    def _table(self, kind: str, at: int) -> Table:
        vtable = at - self._number(_SIGNED, at, f"a table ({kind})")
        fields, is_foreign = self._fields(kind, vtable)
        values: dict[str, Any] = {"foreign_at": at} if is_foreign else {}
        for (name, _, code), offset in fields:
            what = f"{kind}.{name}"
            if code in _SCALARS:
                values[name] = self._number(_SCALARS[code], at + offset, what)
            elif code[0] != "|":
                values[name] = self._object(kind, code, self._target(at + offset, what), what)
            elif member := values.get(f"{name}_type"):
                values[name] = self._member(code[1:], member, self._target(at + offset, what), what)
        found = table_class(kind)(**values)
        if kind in OUTSIDE and (span := found.outside()):
            self._claim(*span, f"the data of a table ({kind})")
        return found

    def _member(self, union: str, member: int, at: int, what: str) -> Table:
        if member < len(members(union)):
            return self._table(members(union)[member], at)
        self._claim(at, _OFFSET.size, what)
        return Table(foreign_at=at)

    def _object(self, owner: str, code: str, at: int, what: str) -> Any:
        if code != "s" and code[0] != "[":
            return self._table(code, at)
        count, start, element = self._number(_OFFSET, at, what), at + _OFFSET.size, code[1:]
        if code == "s":  # it ends with a zero
            return self._bytes(start, count + 1, what)[:-1].decode(errors="surrogateescape")
        length = count * _SCALARS.get(element, _OFFSET).size
        if element in ("B", "f") or owner in _BULKY:
            self._claim(start, length, what)
            return Span(start, length) if count else ()
        content = self._bytes(start, length, what)
        if element in _SCALARS:
            return struct.unpack(f"<{count}{element}", content)
        offsets = enumerate(struct.unpack(f"<{count}I", content))
        return tuple([self._table(element, start + 4 * n + offset) for n, offset in offsets])
