"""The schema of a message, with Java's methods."""

from __future__ import annotations

from functools import cache, cached_property
from typing import Any

from google.protobuf.descriptor import FieldDescriptor as _Raw

from shapewright.messages._storage import is_proto3
from shapewright.schemas import wire

_TYPE_NAMES = {code: name[5:] for name, code in vars(_Raw).items() if name.startswith("TYPE_")}


class _Named:
    def __init__(self, raw: Any) -> None:
        self._raw = raw

    def get_name(self) -> str:
        return str(self._raw.name)

    def get_full_name(self) -> str:
        return str(self._raw.full_name)

    def get_containing_type(self) -> Descriptor | None:
        return self._raw.containing_type and describe(self._raw.containing_type)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.get_full_name()}>"


class Descriptor(_Named):
    """A message type."""

    @cached_property
    def _fields(self) -> dict[int, FieldDescriptor]:
        return {raw.number: FieldDescriptor(raw) for raw in self._raw.fields}

    @cached_property
    def _oneofs(self) -> dict[str, OneofDescriptor]:
        """Those that the schema writes out; `optional` in proto3 adds one that starts with _."""
        return {o.name: OneofDescriptor(o) for o in self._raw.oneofs if not o.name.startswith("_")}

    @cached_property
    def _holds_map(self) -> bool:
        """At any depth."""
        seen, pending = {self}, [self]
        while pending:
            for field in pending.pop().get_fields():
                if field.is_map_field():
                    return True
                if (inner := field.get_message_type()) and inner not in seen:
                    seen.add(inner)
                    pending.append(inner)
        return False

    @cached_property
    def _is_flat(self) -> bool:
        return not any(f._is_repeated or f._type in ("MESSAGE", "BYTES") for f in self.get_fields())

    def get_fields(self) -> tuple[FieldDescriptor, ...]:
        return tuple(self._fields.values())

    # `Any` stands for None here, so that a caller who names a real field need not rule it out.
    def find_field_by_name(self, name: str) -> FieldDescriptor | Any:
        """None if there is no such field."""
        return next((field for field in self.get_fields() if field.get_name() == name), None)

    def find_field_by_number(self, number: int) -> FieldDescriptor | Any:
        """None if there is no such field."""
        return self._fields.get(number)

    def get_oneofs(self) -> tuple[OneofDescriptor, ...]:
        return tuple(self._oneofs.values())

    def get_nested_types(self) -> tuple[Descriptor, ...]:
        return tuple(map(describe, self._raw.nested_types))


class FieldDescriptor(_Named):
    """A field of a message type."""

    def __init__(self, raw: Any) -> None:
        super().__init__(raw)
        self._name: str = raw.name
        self._number: int = raw.number
        self._type: str = _TYPE_NAMES[raw.type]
        # protobuf 7 has only the first of these, and protobuf 4 only the second.
        self._is_repeated: bool = getattr(raw, "is_repeated", None) or getattr(raw, "label", 0) == 3
        self._is_map: bool = bool(raw.message_type and raw.message_type.GetOptions().map_entry)
        self._has_presence: bool = raw.has_presence or raw.containing_type.GetOptions().map_entry
        self._is_lenient_text = self._type == "STRING" and not is_proto3(raw.containing_type.file)
        self._length_tag = wire.encode_varint(wire.tag(raw.number, wire.LENGTH))
        self._varint_tag = wire.encode_varint(wire.tag(raw.number, wire.VARINT))

    def get_index(self) -> int:
        """Its place among the fields of its type, in the order of the schema."""
        return int(self._raw.index)

    def get_number(self) -> int:
        return self._number

    def get_type(self) -> str:
        """Java's name for it: "INT64", "STRING", "MESSAGE" and so on."""
        return self._type

    def is_repeated(self) -> bool:
        return self._is_repeated

    def is_map_field(self) -> bool:
        return self._is_map

    def has_presence(self) -> bool:
        """Whether a value that equals the default can be told from none."""
        return self._has_presence

    def get_message_type(self) -> Descriptor | None:
        return self._raw.message_type and describe(self._raw.message_type)

    def get_containing_oneof(self) -> OneofDescriptor | None:
        oneof = self._raw.containing_oneof
        return oneof and describe(self._raw.containing_type)._oneofs.get(oneof.name)

    @cached_property
    def _rivals(self) -> tuple[FieldDescriptor, ...]:
        """The other members of its oneof."""
        oneof = self.get_containing_oneof()
        return tuple(field for field in oneof.get_fields() if field is not self) if oneof else ()

    @cached_property
    def _entry(self) -> tuple[FieldDescriptor, ...]:
        """The key and the value of a map."""
        return describe(self._raw.message_type).get_fields()


class OneofDescriptor(_Named):
    """A set of fields of which at most one is set."""

    def get_fields(self) -> tuple[FieldDescriptor, ...]:
        fields = describe(self._raw.containing_type)._fields
        return tuple(fields[raw.number] for raw in self._raw.fields)

    def get_field_count(self) -> int:
        return len(self._raw.fields)


@cache
def describe(raw: Any) -> Descriptor:
    return Descriptor(raw)
