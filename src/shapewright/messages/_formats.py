"""protobuf's own text and JSON forms, by way of its mutable messages."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from google.protobuf import json_format, text_format
from google.protobuf.message import Error as ProtobufError

from shapewright import schemas
from shapewright.messages._descriptors import Descriptor, FieldDescriptor
from shapewright.messages._values import type_name
from shapewright.messages._wire import MAX_DEPTH, DecodeError
from shapewright.schemas import Proto

if TYPE_CHECKING:
    from shapewright.messages._message import Message

_FAILURES = (text_format.Error, json_format.Error, ProtobufError, ValueError, TypeError)


def write(message: Message, *, as_json: bool) -> str:
    target = schemas.message_class(message._descriptor.get_full_name())()
    _fill(target, message)
    printer = json_format.MessageToJson if as_json else text_format.MessageToString
    return printer(target, descriptor_pool=schemas.POOL)


def read(descriptor: Descriptor, text: str, *, as_json: bool) -> bytes:
    """The wire form of what the text says."""
    if not isinstance(text, str):
        raise TypeError(f"expected a str, not {type_name(text)}")
    target = schemas.message_class(descriptor.get_full_name())()
    try:
        if as_json:
            _require_objects(descriptor, json.loads(text))
            depth = MAX_DEPTH + 1  # this parser counts the root too
            json_format.Parse(text, target, descriptor_pool=schemas.POOL, max_recursion_depth=depth)
        else:
            text_format.Parse(text, target, descriptor_pool=schemas.POOL)
        return bytes(target.SerializeToString())
    except (*_FAILURES, RecursionError) as error:
        raise DecodeError(str(error)) from None


def _fill(target: Proto, message: Message) -> None:
    """Field by field: parsing would limit the depth, and read unknown fields as known ones."""
    target.SetInParent()
    for field, stored in message._contents()[0].items():
        place = getattr(target, field._name)
        if field._is_map and field._entry[1]._type == "MESSAGE":
            for key, value in stored.items():
                _fill(place[key], value)
        elif field._is_map:
            place.update(stored)
        elif field._type == "MESSAGE":
            for item in stored if field._is_repeated else (stored,):
                _fill(place.add() if field._is_repeated else place, item)
        elif field._is_repeated:
            place.extend([_scalar(field, item) for item in stored])
        else:
            setattr(target, field._name, _scalar(field, stored))


def _scalar(field: FieldDescriptor, stored: Any) -> Any:
    try:
        return stored.decode() if field._is_lenient_text else stored
    except UnicodeDecodeError:
        name = field.get_full_name()
        raise ValueError(f"{name} is not UTF-8, so only the wire form can hold it") from None


def _require_objects(descriptor: Descriptor, value: Any) -> None:
    """protobuf's parser takes `[]` and `""` for an empty message."""
    if descriptor.get_full_name().startswith("google."):  # these have JSON forms of their own
        return
    if not isinstance(value, dict):
        raise DecodeError(f"a {descriptor.get_full_name()} must be a JSON object")
    for field in descriptor.get_fields():
        inner = (field._entry[1] if field._is_map else field).get_message_type()
        for name in {field._name, field._raw.json_name}:
            if inner is None or (found := value.get(name)) is None:
                continue
            if field._is_map and isinstance(found, dict):
                found = list(found.values())
            for item in found if field._is_repeated and isinstance(found, list) else (found,):
                _require_objects(inner, item)
