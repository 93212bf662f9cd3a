"""Prints a message as text or JSON, but only if reading that back gives the same message."""

from collections.abc import Iterator, Mapping

from google.protobuf import descriptor_pool, json_format, text_format, unknown_fields
from google.protobuf.message import DecodeError, Message

from shapewright import schemas
from shapewright.errors import ModelError
from shapewright.formats.protobuf.document import Encoding
from shapewright.formats.protobuf.text import parse_into
from shapewright.schemas import Proto

_FAILURES = (text_format.Error, json_format.Error, DecodeError, TypeError, ValueError)


def printed(message: Proto, encoding: Encoding) -> bytes:
    if (text := _faithful(message, encoding)) is not None:
        return text.encode()
    if loss := next(_losses(message, encoding, message.DESCRIPTOR.name), None):
        form = "JSON" if encoding == "json" else "Text"
        raise ModelError(f"{form} would lose {loss}. Write the model in binary form instead.")
    return _print(message, encoding).encode()  # Only the order of bytes inside an Any differs.


def _print(message: Proto, encoding: Encoding) -> str:
    if encoding == "json":
        return (
            json_format.MessageToJson(message, sort_keys=True, descriptor_pool=schemas.POOL) + "\n"
        )
    # With no types to look up, an Any is printed as its bytes, which any reader can take.
    return text_format.MessageToString(
        message, as_utf8=False, descriptor_pool=descriptor_pool.DescriptorPool()
    )


def _faithful(message: Proto, encoding: Encoding) -> str | None:
    try:
        text = _print(message, encoding)
        copy = parse_into(type(message)(), text, encoding)
    except _FAILURES:
        return None
    before, after = (each.SerializeToString(deterministic=True) for each in (message, copy))
    return text if before == after else None


def _losses(message: Proto, encoding: Encoding, place: str) -> Iterator[str]:
    """What a message that does not come back the same loses, and where."""
    if unknown := unknown_fields.UnknownFieldSet(message):
        yield f"the unknown field {unknown[0].field_number} of {place}"
    if message.DESCRIPTOR.full_name == "google.protobuf.Any":
        try:
            packed = schemas.POOL.FindMessageTypeByName(message.TypeName())
            parts = [(place, schemas.message_class(packed.full_name).FromString(message.value))]
        except (KeyError, DecodeError):
            yield f"{place}, an Any that cannot be read as {message.type_url!r}"
            return
    else:
        parts = []
        for field, value in message.ListFields():
            if inner := _messages(f"{place}.{field.name}", value):
                parts += inner
            elif not _field_survives(message, field.name, encoding):
                what = (
                    "text that is not UTF-8"
                    if field.type == field.TYPE_STRING
                    else "the exact bits"
                )
                yield f"{what} in {place}.{field.name}"
    for inner_place, part in parts:
        if _faithful(part, encoding) is None:
            yield from _losses(part, encoding, inner_place)


def _messages(place: str, value: Proto) -> list[tuple[str, Proto]]:
    """The messages in a field, each with its place."""
    if isinstance(value, Message):
        return [(place, value)]
    if isinstance(value, str | bytes | int | float):
        return []
    items = sorted(value.items()) if isinstance(value, Mapping) else enumerate(value)
    return [(f"{place}[{key!r}]", item) for key, item in items if isinstance(item, Message)]


def _field_survives(message: Proto, name: str, encoding: Encoding) -> bool:
    alone = type(message)()
    alone.CopyFrom(message)
    for field, _ in message.ListFields():
        if field.name != name:
            alone.ClearField(field.name)
    return _faithful(alone, encoding) is not None
