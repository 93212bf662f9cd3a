"""The builder."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import IO, Any, TypeVar

from shapewright.messages import _classes, _values, _wire
from shapewright.messages._descriptors import FieldDescriptor, OneofDescriptor
from shapewright.messages._lists import ParsedList
from shapewright.messages._message import Message
from shapewright.messages._reading import Readable
from shapewright.messages._wire import Data
from shapewright.schemas import wire

_B = TypeVar("_B", bound="Builder")


class Builder(Readable):
    """Puts a message together. Each method that changes it returns the builder itself.

    A live builder of a nested message is stored in that message's place. So it follows the message
    when others move, and is detached when the message is replaced or removed.
    """

    __slots__ = ("_fields", "_unknown")

    def __init__(self) -> None:
        self._fields: dict[FieldDescriptor, Any] = {}  # never with an empty list or map
        self._unknown = b""

    def build(self) -> Message:
        """An immutable snapshot. The builder stays usable."""
        fields = {field: _frozen(field, stored) for field, stored in self._fields.items()}
        message: Message = self._message_class._of(None, (fields, self._unknown))
        if self._descriptor._is_flat:  # a few bytes, and a list of such is then written by a join
            message._delimit()
        return message

    def build_partial(self) -> Message:
        return self.build()

    def get_default_instance_for_type(self) -> Message:
        return self._message_class.get_default_instance()  # type: ignore[no-any-return]

    def clear(self: _B) -> _B:
        self._fields, self._unknown = {}, b""
        return self

    def clone(self: _B) -> _B:
        return type(self)()._load(self.build())

    def merge_from(self: _B, other: Message | Builder | Data) -> _B:
        """Set scalars overwrite, messages merge, and lists and unknown fields append.

        In a message a proto3 default counts as unset. In bytes or a stream it overwrites.
        """
        if not isinstance(other, Message | Builder):
            return self._merge_bytes(_wire.read_all(other))
        if other._descriptor is not self._descriptor:
            names = (x._descriptor.get_full_name() for x in (other, self))
            raise TypeError("cannot merge a {} into a {}".format(*names))
        fields, unknown = other._snapshot()._contents()
        for field, stored in fields.items():
            if field._is_repeated:
                self._extend(field, stored)
            elif field._type == "MESSAGE":
                self._merge(field, stored)
            else:
                self._put(field, stored)
        return self.merge_unknown_fields(unknown) if unknown else self

    def merge_delimited_from(self, stream: IO[bytes]) -> bool:
        """Merges one length-prefixed message, and says whether there was one."""
        content = _wire.read_delimited(stream)
        if content is not None:
            self._merge_bytes(content)
        return content is not None

    def set_unknown_fields(self: _B, unknown: bytes) -> _B:
        self._unknown = _wire.canonical(_wire.read_all(unknown))
        return self

    def merge_unknown_fields(self: _B, unknown: bytes) -> _B:
        return self.set_unknown_fields(self._unknown + _wire.read_all(unknown))

    def set_field(self: _B, field: FieldDescriptor, value: Any) -> _B:
        """A list replaces a repeated field, and a mapping or a list of entries a map."""
        if self._own(field)._is_map:
            if isinstance(value, Mapping):
                return self._put(field, _checked_entries(field, value))
            return self._put(field, dict(map(_pair, _values.checked_all(field, value))))
        check = _values.checked_all if field._is_repeated else _values.checked
        return self._put(field, check(field, value))

    def clear_field(self: _B, field: FieldDescriptor) -> _B:
        self._fields.pop(self._own(field), None)
        return self

    def clear_oneof(self: _B, oneof: OneofDescriptor) -> _B:
        field = self.get_oneof_field_descriptor(oneof)
        return self if field is None else self.clear_field(field)

    def set_repeated_field(self: _B, field: FieldDescriptor, index: int, value: Any) -> _B:
        stored = _values.checked(self._own(field, repeated=True), value)
        at = _values.checked_index(index, len(self._stored(field)))
        if field._is_map:
            pairs = list(self._fields[field].items())
            pairs[at] = _pair(stored)
            return self._put(field, dict(pairs))
        self._fields[field][at] = stored
        return self

    def add_repeated_field(self: _B, field: FieldDescriptor, value: Any) -> _B:
        stored = _values.checked(self._own(field, repeated=True), value)
        return self._extend(field, [_pair(stored) if field._is_map else stored])

    def new_builder_for_field(self, field: FieldDescriptor) -> Builder:
        """An empty builder of a message field's type or a map's entry, not linked to this one."""
        if self._own(field)._type != "MESSAGE":
            raise TypeError(f"{field.get_full_name()} holds no message")
        builder: Builder = _classes.class_of(field._raw.message_type).Builder()
        return builder

    def get_field_builder(self, field: FieldDescriptor) -> Builder:
        """The live builder of a message field, which counts as set from now on."""
        live = self._live(field, self._stored(self._own(field, repeated=False)))
        self._put(field, live)
        return live

    def get_repeated_field_builder(self, field: FieldDescriptor, index: int) -> Builder:
        if self._own(field)._is_map:
            raise TypeError(f"{field.get_full_name()} is a map, whose entries have no live builder")
        live = self._live(field, self._stored_at(field, index))
        self._fields[field][index] = live
        return live

    def __repr__(self) -> str:
        return f"{self.build()!r}.to_builder()"

    def __reduce__(self) -> tuple[Any, ...]:
        return Message.to_builder, (self.build(),)

    def _contents(self) -> tuple[Mapping[FieldDescriptor, Any], bytes]:
        return self._fields, self._unknown

    def _snapshot(self) -> Message:
        return self.build()

    def _load(self: _B, message: Message) -> _B:
        fields, self._unknown = message._contents()
        self._fields = {field: _thawed(field, stored) for field, stored in fields.items()}
        return self

    def _live(self, field: FieldDescriptor, stored: Any) -> Builder:
        return (
            stored
            if isinstance(stored, Builder)
            else self.new_builder_for_field(field)._load(stored)
        )

    def _put(self: _B, field: FieldDescriptor, stored: Any) -> _B:
        for rival in field._rivals:
            self._fields.pop(rival, None)
        self._fields[field] = stored
        # Without presence a default is the same as nothing; -0.0 is not the default.
        if not field._has_presence and not stored and _values.comparable(stored) != (-0.0).hex():
            del self._fields[field]
        return self

    def _merge(self: _B, field: FieldDescriptor, value: Any) -> _B:
        message = _values.checked(field, value)
        if field not in self._fields:
            return self._put(field, message)
        self.get_field_builder(field).merge_from(message)
        return self

    def _merge_bytes(self: _B, content: bytes) -> _B:
        """Singular fields go one by one: an explicit default overwrites, live builders stay."""
        fields, unknown = self._message_class.parse_from(content)._contents()
        for piece in list(_wire.fields_in(content)):  # damaged bytes must change nothing
            field = self._descriptor.find_field_by_number(piece.number)
            if field is None or field._is_repeated:
                continue
            if piece.wire_type == wire.LENGTH and field._type == "MESSAGE":
                self.get_field_builder(field)._merge_bytes(piece.payload)
            elif not (alone := self._message_class.parse_from(piece.whole)).get_unknown_fields():
                self._put(field, alone._stored(field))
        for field, stored in fields.items():
            if field._is_repeated:
                self._extend(field, stored)
        return self.merge_unknown_fields(unknown) if unknown else self

    def _list(self, field: FieldDescriptor) -> list[Any]:
        """A repeated field as a plain list, whose length may change."""
        if not isinstance(items := self._fields.get(field, ()), list):
            items = self._fields[field] = list(items)
        return items

    def _extend(self: _B, field: FieldDescriptor, stored: Any) -> _B:
        if stored and field._is_map:
            self._fields.setdefault(field, {}).update(stored)
        elif stored:
            self._list(field).extend(stored)
        return self

    def _insert(self: _B, field: FieldDescriptor, index: int, stored: Any) -> _B:
        if index is _values.ABSENT:
            return self._extend(field, (stored,))
        at = _values.checked_index(index, len(self._stored(field)), inserting=True)
        self._list(field).insert(at, stored)
        return self

    def _add(self: _B, field: FieldDescriptor, first: Any, second: Any = _values.ABSENT, /) -> _B:
        index, value = (second, first) if second is _values.ABSENT else (first, second)
        return self._insert(field, index, _values.checked(field, value))

    def _add_all(self: _B, field: FieldDescriptor, values: Iterable[Any]) -> _B:
        return self._extend(field, _values.checked_all(field, values))

    def _add_builder(self, field: FieldDescriptor, index: int = _values.ABSENT) -> Builder:
        live = self.new_builder_for_field(field)
        self._insert(field, index, live)
        return live

    def _builders(self, field: FieldDescriptor) -> tuple[Builder, ...]:
        count = self.get_repeated_field_count(field)
        return tuple(self.get_repeated_field_builder(field, index) for index in range(count))

    def _remove(self: _B, field: FieldDescriptor, index: int) -> _B:
        self._stored_at(field, index)
        del self._list(field)[index]
        return self._put(field, self._fields[field])

    def _set_bytes(self: _B, field: FieldDescriptor, value: bytes) -> _B:
        return self._put(field, _values.text_from_bytes(field, value))

    def _add_bytes(self: _B, field: FieldDescriptor, value: bytes) -> _B:
        return self._extend(field, [_values.text_from_bytes(field, value)])

    def _put_entry(self: _B, field: FieldDescriptor, key: Any, value: Any) -> _B:
        return self._put_entries(field, {key: value})

    def _put_entries(self: _B, field: FieldDescriptor, entries: Mapping[Any, Any]) -> _B:
        return self._extend(field, _checked_entries(field, entries))

    def _remove_entry(self: _B, field: FieldDescriptor, key: Any) -> _B:
        entries = self._stored(field)
        entries.pop(_values.checked(field._entry[0], key), None)
        return self._put(field, entries)


def _checked_entries(field: FieldDescriptor, entries: Any) -> dict[Any, Any]:
    if not isinstance(entries, Mapping):
        raise _values.refuse(field, "a mapping", entries)
    key, value = field._entry
    return {_values.checked(key, k): _values.checked(value, v) for k, v in entries.items()}


def _pair(entry: Message) -> tuple[Any, Any]:
    key, value = map(entry._stored, entry._descriptor.get_fields())
    return key, value


def _thawed(field: FieldDescriptor, stored: Any) -> Any:
    if isinstance(stored, ParsedList):
        return stored.snapshot()
    return dict(stored) if field._is_map else list(stored) if field._is_repeated else stored


def _frozen(field: FieldDescriptor, stored: Any) -> Any:
    if isinstance(stored, ParsedList):
        return stored.snapshot()
    if field._is_map:
        return dict(stored)
    if field._type != "MESSAGE":
        return tuple(stored) if field._is_repeated else stored
    return tuple(item._snapshot() for item in stored) if field._is_repeated else stored._snapshot()
