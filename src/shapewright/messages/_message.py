"""The immutable message."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from typing import IO, TYPE_CHECKING, Any, TypeVar

from google.protobuf import message as protobuf
from google.protobuf import text_format
from google.protobuf.unknown_fields import UnknownFieldSet

from shapewright import schemas
from shapewright.messages import _classes, _values, _wire
from shapewright.messages._descriptors import FieldDescriptor
from shapewright.messages._reading import Readable
from shapewright.messages._storage import storage_class
from shapewright.messages._wire import Data, DecodeError
from shapewright.schemas import Proto

if TYPE_CHECKING:
    from shapewright.messages._builder import Builder

_M = TypeVar("_M", bound="Message")
_P = TypeVar("_P", bound=protobuf.Message)
_store = object.__setattr__


class Message(Readable):
    """A message that never changes. Make one with keywords, a builder or `parse_from`.

    It starts either from parsed bytes or from its fields, and works out the other on demand.
    """

    __slots__ = ("_decoded", "_encoded", "_hash", "_parsed")

    _parsed: Proto | None
    _decoded: tuple[Mapping[FieldDescriptor, Any], bytes] | None
    _encoded: Proto | None  # ready to write; a parsed map may still hold a key twice
    _hash: int | None

    def __new__(cls: type[_M], **fields: Any) -> _M:
        builder = cls.new_builder()
        for name, value in fields.items():
            field = cls._descriptor.find_field_by_name(name.removesuffix("_"))
            if field is None:
                raise TypeError(f"{cls.__qualname__} has no field {name!r}")
            if value is not None:
                builder.set_field(field, value)
        return builder.build()  # type: ignore[return-value]

    @classmethod
    def _of(cls: type[_M], parsed: Proto | None, decoded: Any = None) -> _M:
        message = object.__new__(cls)
        _store(message, "_parsed", parsed)
        _store(message, "_decoded", decoded)
        _store(message, "_encoded", None if cls._descriptor._holds_map else parsed)
        _store(message, "_hash", None)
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
    def new_builder(cls, prototype: Any = None) -> Builder:
        """An empty builder, or one that starts as a copy of `prototype`."""
        builder: Builder = cls._message_class.Builder()
        return builder if prototype is None else builder.merge_from(prototype)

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
        return (self._encoded or self._encode()).SerializeToString()  # type: ignore[no-any-return]

    def to_byte_string(self) -> bytes:
        return self.to_byte_array()

    def get_serialized_size(self) -> int:
        return len(self.to_byte_array())

    def write_to(self, stream: IO[bytes]) -> None:
        _require_stream(stream).write(self.to_byte_array())

    def write_delimited_to(self, stream: IO[bytes]) -> None:
        _require_stream(stream).write(_wire.delimited(self.to_byte_array()))

    @classmethod
    def from_proto(cls: type[_M], message: protobuf.Message) -> _M:
        """A copy of a mutable message of the same type, such as onnx's or TensorFlow's own."""
        cls._require_same_type(message)
        return cls.parse_from(message.SerializeToString())

    def to_proto(self, message_class: type[_P]) -> _P:
        """A mutable copy, of a class such as `onnx.TensorShapeProto`."""
        self._require_same_type(message_class)
        return message_class.FromString(self.to_byte_array())

    @classmethod
    def from_text(cls: type[_M], text: str) -> _M:
        return cls._read(text, text_format.Parse, text_format.ParseError)

    def to_text(self) -> str:
        """protobuf's text form. Unlike `str()`, it leaves out unknown fields, so it reads back."""
        return text_format.MessageToString(self._mutable(), descriptor_pool=schemas.POOL)

    @classmethod
    def from_json(cls: type[_M], text: str) -> _M:
        from google.protobuf import json_format

        return cls._read(text, json_format.Parse, json_format.ParseError)

    def to_json(self) -> str:
        """protobuf's JSON form, which leaves out unknown fields."""
        from google.protobuf import json_format

        return json_format.MessageToJson(self._mutable(), descriptor_pool=schemas.POOL)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and (self is other or self._key() == other._key())

    def __hash__(self) -> int:
        if self._hash is None:
            _store(self, "_hash", hash((self._descriptor.get_full_name(), self._key())))
        return self._hash  # type: ignore[return-value]

    def __repr__(self) -> str:
        parts = [
            f"{_classes.property_name(field)}={_shown(value)}"
            for field, value in self.get_all_fields().items()
        ]
        if unknown := self.get_unknown_fields():
            parts.append(f"<unknown fields {unknown.hex()}>")
        return f"{type(self).__name__}({', '.join(parts)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _classes.restore, (self._descriptor.get_full_name(), self.to_byte_array())

    def __copy__(self: _M) -> _M:
        return self

    def __deepcopy__(self: _M, memo: object) -> _M:
        return self

    def _snapshot(self: _M) -> _M:
        return self

    def _mutable(self) -> Proto:
        return self.to_proto(schemas.message_class(self._descriptor.get_full_name()))

    @classmethod
    def _read(cls: type[_M], text: str, parse: Callable[..., Any], failure: type[Exception]) -> _M:
        target = schemas.message_class(cls._descriptor.get_full_name())()
        try:
            return cls.from_proto(parse(text, target, descriptor_pool=schemas.POOL))
        except (failure, RecursionError, protobuf.EncodeError) as error:
            raise DecodeError(str(error)) from None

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
            fields = {field: _decoded(field, value) for field, value in pairs}
            _store(self, "_decoded", (fields, _unknown_in(parsed)))
        return self._decoded  # type: ignore[return-value]

    def _encode(self) -> Proto:
        target = storage_class(self._descriptor._raw)()
        self._write_into(target)
        _store(self, "_encoded", target)
        return target

    def _write_into(self, target: Proto) -> None:
        if self._encoded is not None:
            target.CopyFrom(self._encoded)
            return
        fields, unknown = self._contents()
        for field, stored in fields.items():
            if field._is_map:
                for pair in stored.items():
                    entry = getattr(target, field._name).add()
                    for part, value in zip(field._entry, pair, strict=True):
                        _write_one(entry, part, value)
            elif not field._is_repeated:
                _write_one(target, field, stored)
            elif field._type == "MESSAGE":
                for item in stored:
                    item._write_into(getattr(target, field._name).add())
            else:
                getattr(target, field._name).extend(stored)
        if unknown:
            target.MergeFromString(unknown)


@cache
def _empty(cls: Any) -> Any:
    return cls._of(None, ({}, b""))


def _require_stream(stream: IO[bytes]) -> IO[bytes]:
    if not hasattr(stream, "write"):
        raise TypeError(f"expected a binary stream, not {type(stream).__name__}")
    return stream


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, _values.Enum):
        return f"{type(value).__name__}.{value.name}"
    return repr(dict(value) if isinstance(value, Mapping) else value)


def _write_one(target: Proto, field: FieldDescriptor, stored: Any) -> None:
    if field._type == "MESSAGE":
        inner = getattr(target, field._name)
        inner.SetInParent()
        stored._write_into(inner)
    else:
        setattr(target, field._name, stored)


def _decoded(field: FieldDescriptor, value: Any) -> Any:
    if field._is_map:
        return {entry.key: _decoded(field._entry[1], entry.value) for entry in value}
    if field._type != "MESSAGE":
        return tuple(value) if field._is_repeated else value
    wrap = _classes.class_of(field._raw.message_type)._of
    return tuple(map(wrap, value)) if field._is_repeated else wrap(value)


def _unknown_in(parsed: Proto) -> bytes:
    if not len(UnknownFieldSet(parsed)):
        return b""
    rest = type(parsed)()
    rest.CopyFrom(parsed)
    for field, _ in parsed.ListFields():
        rest.ClearField(field.name)
    return bytes(rest.SerializeToString())
