"""Writes the wire form. A message is joined from the bytes of the messages inside it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any
from zlib import adler32

from google.protobuf.message import DecodeError

from shapewright import schemas
from shapewright.messages._descriptors import Descriptor, FieldDescriptor
from shapewright.messages._lists import ParsedList
from shapewright.messages._storage import storage_class
from shapewright.messages._wire import delimited
from shapewright.schemas import wire

_VARINTS = frozenset(("INT32", "INT64", "UINT32", "UINT64", "BOOL", "ENUM"))
_UINT64 = (1 << 64) - 1


def encode(fields: Mapping[FieldDescriptor, Any], unknown: bytes) -> bytes:
    """Known fields by number, then the unknown ones as they are, whatever their numbers."""
    pieces: list[bytes] = []
    for field in sorted(fields, key=FieldDescriptor.get_number) if len(fields) > 1 else fields:
        stored, tag = fields[field], field._length_tag
        if field._is_map:
            key, value = field._entry
            for k, v in stored.items():
                pieces += tag, delimited(encode({key: k, value: v}, b""))
        elif isinstance(stored, ParsedList) and (whole := stored.encoded()) is not None:
            pieces.append(whole)
        elif field._type == "MESSAGE":
            items = stored if field._is_repeated else (stored,)
            pieces += tag, tag.join([item._delimited or item._delimit() for item in items])
        elif isinstance(stored, str | bytes):
            pieces += tag, delimited(stored.encode() if isinstance(stored, str) else stored)
        elif field._type in _VARINTS and not field._is_repeated:
            pieces += field._varint_tag, wire.encode_varint(stored & _UINT64)
        else:
            alone = storage_class(field._raw.containing_type)(**{field._name: stored})
            pieces.append(alone.SerializeToString())
    pieces.append(unknown)
    return b"".join(pieces)


def has_tidy_maps(descriptor: Descriptor, data: bytes) -> bool:
    """Whether each map entry has a key of its own, a value and nothing else.

    protobuf's own class then writes the same bytes in another order, which keeps their count and
    their sum. Should both match by chance, the untidy bytes still parse to the same message.
    """
    try:
        mapped = schemas.message_class(descriptor.get_full_name()).FromString(data)
    except DecodeError:
        return False
    mapped.DiscardUnknownFields()
    tidy = mapped.SerializeToString()
    return len(tidy) == len(data) and adler32(tidy) & 0xFFFF == adler32(data) & 0xFFFF
