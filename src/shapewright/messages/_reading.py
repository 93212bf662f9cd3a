"""What messages and builders share: reading fields."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, ClassVar

from shapewright.messages import _classes, _text, _values
from shapewright.messages._descriptors import Descriptor, FieldDescriptor, OneofDescriptor


class Readable:
    __slots__ = ()

    _descriptor: ClassVar[Descriptor]
    _message_class: ClassVar[Any]

    def _contents(self) -> tuple[Mapping[FieldDescriptor, Any], bytes]:
        """The fields that are set, as they are stored, and the unknown ones."""
        raise TypeError("this is the base of all messages; use one of a schema")

    @classmethod
    def get_descriptor(cls) -> Descriptor:
        return cls._descriptor

    def get_descriptor_for_type(self) -> Descriptor:
        return self._descriptor

    def get_unknown_fields(self) -> bytes:
        """The fields that the schema does not know, in wire form."""
        return self._contents()[1]

    def is_initialized(self) -> bool:
        """Always true, as these schemas require no field."""
        return True

    def find_initialization_errors(self) -> list[str]:
        return []

    def get_initialization_error_string(self) -> str:
        return ""

    def get_all_fields(self) -> Mapping[FieldDescriptor, Any]:
        """The fields that are set, in order of number."""
        fields = sorted(self._contents()[0], key=FieldDescriptor.get_number)
        return MappingProxyType({field: self.get_field(field) for field in fields})

    def get_field(self, field: FieldDescriptor) -> Any:
        """A value; for a repeated field a tuple, and for a map a read-only mapping."""
        if self._own(field)._is_repeated:
            return self._view(field, _presented_all)
        return _values.presented(field, self._stored(field))

    def has_field(self, field: FieldDescriptor) -> bool:
        return self._own(field, repeated=False) in self._contents()[0]

    def get_repeated_field(self, field: FieldDescriptor, index: int) -> Any:
        """One element. That of a map is an entry: a message with a `key` and a `value`."""
        if not self._own(field)._is_map:
            return _values.presented(field, self._stored_at(field, index))
        pairs = self._view(field, _pairs)
        parts = zip(field._entry, pairs[_values.checked_index(index, len(pairs))], strict=True)
        return _classes.class_of(field._raw.message_type)._of(None, (dict(parts), b""))

    def get_repeated_field_count(self, field: FieldDescriptor) -> int:
        return len(self._stored(self._own(field, repeated=True)))

    def has_oneof(self, oneof: OneofDescriptor) -> bool:
        return self.get_oneof_field_descriptor(oneof) is not None

    def get_oneof_field_descriptor(self, oneof: OneofDescriptor) -> FieldDescriptor | None:
        self._require_member(oneof, OneofDescriptor)
        return next((field for field in oneof.get_fields() if field in self._contents()[0]), None)

    def __str__(self) -> str:
        return _text.java_text(self)

    def _require_member(self, member: FieldDescriptor | OneofDescriptor, kind: type) -> None:
        if not isinstance(member, kind):
            raise TypeError(f"expected a {kind.__name__}, not {_values.type_name(member)}")
        if member.get_containing_type() is not self._descriptor:
            own = self._descriptor.get_full_name()
            raise ValueError(f"{member.get_full_name()} does not belong to {own}")

    def _own(self, field: FieldDescriptor, repeated: bool | None = None) -> FieldDescriptor:
        if self._descriptor._fields.get(getattr(field, "_number", 0)) is not field or field is None:
            self._require_member(field, FieldDescriptor)
        if repeated is not None and field._is_repeated != repeated:
            kind = "a map" if field._is_map else "repeated" if field._is_repeated else "singular"
            raise TypeError(f"{field.get_full_name()} is {kind}")
        return field

    def _stored(self, field: FieldDescriptor) -> Any:
        fields = self._contents()[0]
        if field in fields:
            return fields[field]
        return {} if field._is_map else () if field._is_repeated else _values.default(field)

    def _view(self, field: FieldDescriptor, make: Callable[[FieldDescriptor, Any], Any]) -> Any:
        """What `make` gives for a whole list or map. A message remembers it."""
        return make(field, self._stored(field))

    def _stored_at(self, field: FieldDescriptor, index: int) -> Any:
        items = self._stored(self._own(field, repeated=True))
        return items[_values.checked_index(index, len(items))]

    def _get_bytes(self, field: FieldDescriptor) -> bytes:
        return _encoded(self._stored(field))

    def _get_bytes_at(self, field: FieldDescriptor, index: int) -> bytes:
        return _encoded(self._stored_at(field, index))

    def _get_number(self, field: FieldDescriptor) -> int:
        return int(self._stored(field))

    def _get_number_at(self, field: FieldDescriptor, index: int) -> int:
        return int(self._stored_at(field, index))

    def _get_numbers(self, field: FieldDescriptor) -> tuple[int, ...]:
        return tuple(self._stored(field))

    def _contains(self, field: FieldDescriptor, key: Any) -> bool:
        return _values.checked(field._entry[0], key) in self._stored(field)

    def _look_up(self, field: FieldDescriptor, key: Any) -> Any:
        stored = self._stored(field)[_values.checked(field._entry[0], key)]
        return _values.presented(field._entry[1], stored)

    def _look_up_or(self, field: FieldDescriptor, key: Any, default: Any) -> Any:
        return self._look_up(field, key) if self._contains(field, key) else default


def _presented_all(field: FieldDescriptor, stored: Any) -> Any:
    if not field._is_map:
        return tuple(_values.presented(field, item) for item in stored)
    key, value = field._entry
    return MappingProxyType(
        {_values.presented(key, k): _values.presented(value, v) for k, v in stored.items()}
    )


def _pairs(_: FieldDescriptor, stored: Any) -> Any:
    return tuple(stored.items())


def _encoded(text: str | bytes) -> bytes:
    return text.encode() if isinstance(text, str) else text
