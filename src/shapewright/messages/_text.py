"""The text form as Java prints it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import count
from typing import TYPE_CHECKING, Any

from google.protobuf.message import DecodeError

from shapewright.messages import _values, _wire
from shapewright.messages._descriptors import FieldDescriptor
from shapewright.schemas import wire

if TYPE_CHECKING:
    from shapewright.messages._reading import Readable

_ESCAPES = {
    **{byte: chr(byte) if 0x20 <= byte < 0x7F else f"\\{byte:03o}" for byte in range(256)},
    **{
        ord(char): "\\" + name
        for char, name in zip("\a\b\f\n\r\t\v\\'\"", "abfnrtv\\'\"", strict=True)
    },
}


def java_text(message: Readable) -> str:
    return "".join(line + "\n" for line in _lines(message))


def _lines(message: Readable) -> Iterator[str]:
    for field, value in message.get_all_fields().items():
        if field._is_map:
            for pair in sorted(value.items(), key=lambda pair: pair[0]):
                parts = zip(field._entry, pair, strict=True)
                yield from _block(field._name, (line for p in parts for line in _field_lines(*p)))
        else:
            for item in value if field._is_repeated else (value,):
                yield from _field_lines(field, item)
    yield from _unknown_lines(_wire.ordered_fields(message.get_unknown_fields()), 0)


def _block(name: object, lines: Iterable[str]) -> list[str]:
    return [f"{name} {{", *("  " + line for line in lines), "}"]


def _field_lines(field: FieldDescriptor, value: Any) -> list[str]:
    if field._type == "MESSAGE":
        return _block(field._name, _lines(value))
    if isinstance(value, str | bytes):
        text = _quoted(value.encode() if isinstance(value, str) else value)
    elif isinstance(value, float):
        text = _float(value, is_single=field._type == "FLOAT")
    else:
        text = value.name if isinstance(value, _values.Enum) else str(value).lower()
    return [f"{field._name}: {text}"]


def _quoted(data: bytes) -> str:
    return '"' + data.decode("latin-1").translate(_ESCAPES) + '"'


def _float(value: float, *, is_single: bool) -> str:
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    stored = _values.as_float32 if is_single else float
    shortest = next(t for n in count(1) if stored(float(t := f"{value:.{n}e}")) == value)
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(float(shortest))
    digits, exponent = shortest.split("e")
    return f"{digits}E{int(exponent)}"


def _unknown_lines(fields: Iterable[_wire.Field], depth: int) -> Iterator[str]:
    for field in fields:
        if field.wire_type == wire.VARINT:
            yield f"{field.number}: {_wire.varint_in(field)}"
        elif field.wire_type in wire.FIXED_WIDTHS:
            yield f"{field.number}: 0x{field.payload[::-1].hex()}"
        elif depth < _wire.MAX_DEPTH and (inner := _as_fields(field.payload)) is not None:
            is_group = field.wire_type == wire.GROUP
            name = field.number if is_group else f"{field.number}:"
            yield from _block(name, _unknown_lines(inner, depth + 1))
        else:
            yield f"{field.number}: {_quoted(field.payload)}"


def _as_fields(data: bytes) -> list[_wire.Field] | None:
    """Bytes that happen to parse print as a message."""
    try:
        return _wire.ordered_fields(data)
    except DecodeError:
        return None
