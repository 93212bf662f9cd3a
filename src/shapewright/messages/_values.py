"""Checks the values that go into a field, and presents those that come out."""

from __future__ import annotations

import enum
import math
import operator
import struct
from collections.abc import Iterable
from functools import cache
from numbers import Real
from typing import Any, TypeVar

from shapewright.messages import _classes
from shapewright.messages._descriptors import FieldDescriptor

_E = TypeVar("_E", bound="Enum")

_INT32, _INT64 = range(-(1 << 31), 1 << 31), range(-(1 << 63), 1 << 63)
_RANGES = {
    **dict.fromkeys(("INT32", "SINT32", "SFIXED32", "ENUM"), _INT32),
    **dict.fromkeys(("INT64", "SINT64", "SFIXED64"), _INT64),
    **dict.fromkeys(("UINT32", "FIXED32"), range(1 << 32)),
    **dict.fromkeys(("UINT64", "FIXED64"), range(1 << 64)),
}


class Enum(enum.IntEnum):
    """An enum of a schema, or the cases of a oneof."""

    def get_number(self) -> int:
        return int(self)

    @classmethod
    def for_number(cls: type[_E], number: int) -> _E | None:
        return next((member for member in cls if member == number), None)


@cache
def enum_class(raw: Any) -> Any:
    members = [(value.name, value.number) for value in raw.values]
    return Enum(raw.name, members, **_classes.location(raw))  # type: ignore[call-arg]


def refuse(field: FieldDescriptor, wanted: str, value: object) -> TypeError:
    return TypeError(f"{field.get_full_name()} takes {wanted}, not {type(value).__qualname__}")


def checked(field: FieldDescriptor, value: Any) -> Any:
    """One value, as the field stores it. A builder is built, so it is copied and not linked."""
    kind = field._type
    if kind == "MESSAGE":
        wanted = _classes.class_of(field._raw.message_type)
        if not isinstance(value, wanted | wanted.Builder):
            raise refuse(field, wanted.__qualname__, value)
        return value._snapshot()
    if kind in _RANGES:
        if isinstance(value, bool) or not hasattr(value, "__index__"):
            raise refuse(field, "an integer", value)
        number = operator.index(value) + 0
        is_closed = kind == "ENUM" and field._raw.enum_type.is_closed
        if number not in (field._raw.enum_type.values_by_number if is_closed else _RANGES[kind]):
            raise ValueError(f"{field.get_full_name()} cannot hold {number}")
        return number
    if kind in ("FLOAT", "DOUBLE"):
        if isinstance(value, bool) or not isinstance(value, Real):
            raise refuse(field, "a number", value)
        return float(value) if kind == "DOUBLE" else as_float32(float(value))
    if kind == "BYTES":
        return as_bytes(field, value)
    if not isinstance(value, bool if kind == "BOOL" else str):
        raise refuse(field, "a bool" if kind == "BOOL" else "a str", value)
    if isinstance(value, bool):
        return value
    encoded = value.encode()  # refuses a lone surrogate
    return encoded if field._is_lenient_text else encoded.decode()


def checked_all(field: FieldDescriptor, values: Any) -> list[Any]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise refuse(field, "a list", values)
    return [checked(field, value) for value in values]


def as_bytes(field: FieldDescriptor, value: Any) -> bytes:
    if not isinstance(value, bytes | bytearray | memoryview):
        raise refuse(field, "bytes", value)
    return bytes(value)


def text_from_bytes(field: FieldDescriptor, value: Any) -> bytes | str:
    encoded = as_bytes(field, value)
    return encoded if field._is_lenient_text else encoded.decode()


def as_float32(value: float) -> float:
    try:
        return float(struct.unpack("f", struct.pack("f", value))[0])
    except OverflowError:
        return math.copysign(math.inf, value)


def presented(field: FieldDescriptor, stored: Any) -> Any:
    if field._type == "MESSAGE":
        return stored._snapshot()
    if field._type == "ENUM":
        member = enum_class(field._raw.enum_type).for_number(stored)
        return stored if member is None else member
    return stored.decode(errors="replace") if field._is_lenient_text else stored


def default(field: FieldDescriptor) -> Any:
    """What an unset field stores."""
    if field._type == "MESSAGE":
        return _classes.class_of(field._raw.message_type).get_default_instance()
    return checked(field, field._raw.default_value)


def comparable(stored: Any) -> Any:
    """As in Java, floats compare by their bits: NaN equals itself, and -0.0 is not 0.0."""
    return stored.hex() if isinstance(stored, float) else stored


def checked_index(index: int, count: int) -> int:
    if not 0 <= operator.index(index) < count:
        raise IndexError(f"index {index} is not between 0 and {count - 1}")
    return index
