"""The immutable message."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from typing import IO, TYPE_CHECKING, Any, ClassVar, TypeVar

from google.protobuf import message as protobuf
from google.protobuf.unknown_fields import UnknownFieldSet

from shapewright.messages import _classes, _encoding, _values, _wire
from shapewright.messages._descriptors import FieldDescriptor
from shapewright.messages._lists import SHORTEST, ParsedList
from shapewright.messages._reading import Readable
from shapewright.messages._storage import storage_class
from shapewright.messages._wire import Data, DecodeError
from shapewright.schemas import Proto

if TYPE_CHECKING:
    from shapewright.messages._builder import Builder

_M = TypeVar("_M", bound="Message")
_P = TypeVar("_P", bound=protobuf.Message)
_store = object.__setattr__
_LONGEST_KEPT = 1 << 16  # or each level around a weight would keep a copy of it


class Message(Readable):
    """A message that never changes. Make one with keywords, a builder or `parse_from`.

    It starts either from parsed bytes or from its fields, and works out the other on demand.
    """

    __slots__ = ("_decoded", "_delimited", "_hash", "_parsed", "_views")

    _keywords: ClassVar[Mapping[str, FieldDescriptor]]
    _parsed: Proto | None
    _decoded: tuple[Mapping[FieldDescriptor, Any], bytes] | None
    _delimited: bytes | None  # the wire form after its length, once a parent has asked for it
    # Unset until first used, which makes a message quicker to make.
    _hash: int
    _views: dict[object, Any]

    def __new__(cls: type[_M], /, **fields: Any) -> _M:
        builder = cls.new_builder()
        for name, value in fields.items():
            field = cls._keywords.get(name)
            if field is None:
                raise TypeError(f"{cls.__qualname__} has no field {name!r}")
            if value is None:
                continue
            for rival in field._rivals:
                if rival in builder._fields:
                    raise ValueError(f"{cls.__qualname__} takes {rival._name} or {name}, not both")
            builder.set_field(field, value)
        return builder.build()  # type: ignore[return-value]

    @classmethod
    def _of(cls: type[_M], parsed: Proto | None, decoded: Any = None) -> _M:
        message = object.__new__(cls)
        _store(message, "_parsed", parsed)
        _store(message, "_decoded", decoded)
        _store(message, "_delimited", None)
        return message

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__qualname__} is immutable; use to_builder()")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    @classmethod
    def get_default_instance(cls: type[_M]) -> _M:
        """The one shared empty message."""
        return _empty(cls)  # type: ignore[no-any-return, arg-type]

    def get_default_instance_for_type(self: _M) -> _M:
        return self.get_default_instance()

    @classmethod
    def new_builder(cls, prototype: Any = _values.ABSENT) -> Builder:
        """An empty builder, or one that starts as a copy of `prototype`."""
        builder: Builder = cls._message_class.Builder()
        if prototype is None:
            raise TypeError(f"expected a {cls._descriptor.get_full_name()} to copy, not None")
        return builder if prototype is _values.ABSENT else builder.merge_from(prototype)

    def new_builder_for_type(self) -> Builder:
        return self.new_builder()

    def to_builder(self) -> Builder:
        return self.new_builder()._load(self)

    @classmethod
    def parser(cls: type[_M]) -> type[_M]:
        """The class itself, which has `parse_from`."""
        return cls

    def get_parser_for_type(self: _M) -> type[_M]:
        return type(self)

    @classmethod
    def parse_from(cls: type[_M], data: Data) -> _M:
        """Decodes bytes, or a binary stream to its end."""
        content = data if type(data) is bytes else _wire.read_all(data)
        try:
            return cls._of(storage_class(cls._descriptor._raw).FromString(content))
        except protobuf.DecodeError as error:
            raise DecodeError(str(error)) from None

    @classmethod
    def parse_delimited_from(cls: type[_M], stream: IO[bytes]) -> _M | None:
        """Reads one length-prefixed message and no further; None at a clean end."""
        content = _wire.read_delimited(stream)
        return None if content is None else cls.parse_from(content)

    def to_byte_array(self) -> bytes:
        """The wire form: known fields by number, then unknown ones."""
        if self._parsed is not None:
            data: bytes = self._parsed.SerializeToString()
            if not self._descriptor._holds_map or _encoding.has_tidy_maps(self._descriptor, data):
                return data
        return _encoding.encode(*self._contents())

    def to_byte_string(self) -> bytes:
        return self.to_byte_array()

    def get_serialized_size(self) -> int:
        return len(self.to_byte_array())

    def write_to(self, stream: IO[bytes]) -> None:
        _wire.write_all(stream, self.to_byte_array())

    def write_delimited_to(self, stream: IO[bytes]) -> None:
        _wire.write_all(stream, self._delimited or self._delimit())

    @classmethod
    def from_proto(cls: type[_M], message: protobuf.Message) -> _M:
        """A copy of a mutable message of the same type, such as onnx's or TensorFlow's own."""
        cls._require_same_type(message)
        return cls.parse_from(message.SerializeToString())

    def to_proto(self, message_class: type[_P]) -> _P:
        """A mutable copy, of a class such as `onnx.TensorShapeProto`."""
        self._require_same_type(message_class)
        try:
            return message_class.FromString(self.to_byte_array())
        except protobuf.DecodeError as error:
            raise DecodeError(str(error)) from None

    @classmethod
    def from_text(cls: type[_M], text: str) -> _M:
        return cls._read(text, as_json=False)

    def to_text(self) -> str:
        """protobuf's text form. Unlike `str()`, it leaves out unknown fields, so it reads back."""
        return self._write(as_json=False)

    @classmethod
    def from_json(cls: type[_M], text: str) -> _M:
        return cls._read(text, as_json=True)

    def to_json(self) -> str:
        """protobuf's JSON form, which leaves out unknown fields."""
        return self._write(as_json=True)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and (self is other or self._key() == other._key())

    def __hash__(self) -> int:
        if not hasattr(self, "_hash"):
            _store(self, "_hash", hash((self._descriptor.get_full_name(), self._key())))
        return self._hash

    def __repr__(self) -> str:
        parts = [
            f"{_classes.property_name(field)}={_shown(value)}"
            for field, value in self.get_all_fields().items()
        ]
        if unknown := self.get_unknown_fields():
            parts.append(f"<unknown fields {unknown.hex()}>")
        return f"{type(self).__name__}({', '.join(parts)})"

    def __reduce__(self) -> tuple[Any, ...]:
        name = self._descriptor.get_full_name()
        if self._parsed is not None:
            return _classes.restore, (name, self.to_byte_array())
        # The bytes of a built one need not parse back: it may be nested too deeply, for one.
        fields, unknown = self._contents()
        return _classes.assemble, (name, {f._number: v for f, v in fields.items()}, unknown)

    def __copy__(self: _M) -> _M:
        return self

    def __deepcopy__(self: _M, memo: object) -> _M:
        return self

    def _snapshot(self: _M) -> _M:
        return self

    def _view(self, field: FieldDescriptor, make: Callable[[FieldDescriptor, Any], Any]) -> Any:
        if not hasattr(self, "_views"):
            _store(self, "_views", {})
        if (view := self._views.get((field, make))) is None:
            view = self._views[field, make] = make(field, self._stored(field))
        return view

    def _delimit(self) -> bytes:
        data = _wire.delimited(self.to_byte_array())
        if len(data) <= _LONGEST_KEPT:
            _store(self, "_delimited", data)
        return data

    def _write(self, *, as_json: bool) -> str:
        from shapewright.messages import _formats

        return _formats.write(self, as_json=as_json)

    @classmethod
    def _read(cls: type[_M], text: str, *, as_json: bool) -> _M:
        from shapewright.messages import _formats

        return cls.parse_from(_formats.read(cls._descriptor, text, as_json=as_json))

    @classmethod
    def _require_same_type(cls, other: object) -> None:
        name = cls._descriptor.get_full_name()
        found = getattr(getattr(other, "DESCRIPTOR", None), "full_name", type(other).__name__)
        if found != name:
            raise TypeError(f"expected a {name}, not a {found}")

    def _key(self) -> tuple[Any, ...]:
        fields, unknown = self._contents()
        parts = []
        for field, stored in fields.items():
            if field._is_map:
                stored = frozenset((k, _values.comparable(v)) for k, v in stored.items())  # noqa: PLW2901
            elif field._is_repeated:
                stored = tuple(map(_values.comparable, stored))  # noqa: PLW2901
            parts.append((field._number, _values.comparable(stored)))
        return frozenset(parts), unknown and _wire.canonical(unknown)

    def _contents(self) -> tuple[Mapping[FieldDescriptor, Any], bytes]:
        if self._decoded is None:
            parsed: Proto = self._parsed
            pairs = ((self._descriptor._fields[raw.number], v) for raw, v in parsed.ListFields())
            unknown = _unknown_in(parsed)
            holder = None if unknown or self._descriptor._holds_map else parsed
            fields = {field: _decoded(field, value, holder) for field, value in pairs}
            _store(self, "_decoded", (fields, unknown))
        return self._decoded  # type: ignore[return-value]


@cache
def _empty(cls: Any) -> Any:
    return cls._of(None, ({}, b""))


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, _values.Enum):
        return f"{type(value).__name__}.{value.name}"
    return repr(dict(value) if isinstance(value, Mapping) else value)


def _decoded(field: FieldDescriptor, value: Any, holder: Proto | None = None) -> Any:
    """With a `holder`, which protobuf writes faithfully, a long list is left in it."""
    if field._is_map:
        return {entry.key: _decoded(field._entry[1], entry.value) for entry in value}
    if field._type != "MESSAGE":
        return tuple(value) if field._is_repeated else value
    wrap = _classes.class_of(field._raw.message_type)._of
    if field._is_repeated and holder is not None and len(value) >= SHORTEST:
        return ParsedList(holder, field._name, wrap)
    return tuple(map(wrap, value)) if field._is_repeated else wrap(value)


def _unknown_in(parsed: Proto) -> bytes:
    if not len(UnknownFieldSet(parsed)):
        return b""
    rest = type(parsed)()
    rest.CopyFrom(parsed)
    for field, _ in parsed.ListFields():
        rest.ClearField(field.name)
    return bytes(rest.SerializeToString())
