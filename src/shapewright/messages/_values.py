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

ABSENT: Any = object()  # an argument that was left out; None is refused, as null is in Java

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


def type_name(value: object) -> str:
    """With its module, as NumPy has a `bool` too, and both schemas a `TensorShapeProto`."""
    name = f"{type(value).__module__}.{type(value).__qualname__}"
    return name.removeprefix("builtins.").removeprefix("shapewright.messages.")


def refuse(field: FieldDescriptor, wanted: str, value: object) -> TypeError:
    return TypeError(f"{field.get_full_name()} takes {wanted}, not {type_name(value)}")


def _is_bool(value: object) -> bool:
    return type(value).__name__ in ("bool", "bool_")  # NumPy's too, without importing it


def checked(field: FieldDescriptor, value: Any) -> Any:
    """One value, as the field stores it. A builder is built, so it is copied and not linked."""
    kind = field._type
    if kind == "MESSAGE":
        wanted = _classes.class_of(field._raw.message_type)
        if not isinstance(value, (wanted, wanted.Builder)):
            raise refuse(field, field._raw.message_type.full_name, value)
        return value._snapshot()
    if kind in _RANGES:
        if _is_bool(value) or not hasattr(value, "__index__"):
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
    if kind == "BOOL":
        if not _is_bool(value):
            raise refuse(field, "a bool", value)
        return bool(value)
    if not isinstance(value, str):
        raise refuse(field, "a str", value)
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


def checked_index(index: int, count: int, *, inserting: bool = False) -> int:
    if not hasattr(index, "__index__"):
        raise TypeError(f"an index must be an integer, not {type_name(index)}")
    if not 0 <= operator.index(index) < count + inserting:
        raise IndexError(f"index {index} is out of range for a list of length {count}")
    return operator.index(index)
