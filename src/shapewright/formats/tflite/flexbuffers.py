"""The little of FlexBuffers that the options of custom operators need."""

from __future__ import annotations

import struct
from typing import Any

_INT, _UINT, _FLOAT, _STRING, _MAP, _VECTOR, _BLOB, _BOOL = 1, 2, 3, 5, 9, 10, 25, 26
_FLOATS = {4: "<f", 8: "<d"}
_MOST_ITEMS = 256


def read_flexbuffer(content: bytes) -> Any:
    """A dict or a list of numbers and bytes, with None for what is nested. None if malformed."""
    try:
        return _value(content, len(content) - 2 - content[-1], content[-1], content[-2], True)
    except (IndexError, KeyError, ValueError):
        return None


def string_vector(*strings: bytes) -> bytes:
    """A FlexBuffer in which all lengths and offsets have 4 bytes."""
    content, starts = b"", []
    for string in strings:
        starts.append(len(content) + 4)
        content += struct.pack("<I", len(string)) + string + bytes(4 - len(string) % 4)
    content += struct.pack("<I", len(strings))
    vector = len(content)
    for start in starts:
        content += struct.pack("<I", len(content) - start)
    content += bytes([_STRING << 2 | 2] * len(strings)) + bytes(-len(strings) % 4)
    return content + struct.pack("<IBB", len(content) - vector, _VECTOR << 2 | 2, 4)


def _slice(content: bytes, at: int, length: int) -> bytes:
    if at < 0 or at + length > len(content):
        raise IndexError
    return content[at : at + length]


def _unsigned(content: bytes, at: int, width: int) -> int:
    return int.from_bytes(_slice(content, at, width), "little")


def _value(content: bytes, at: int, width: int, packed: int, is_root: bool = False) -> Any:
    kind, inner = packed >> 2, 1 << (packed & 3)
    if kind in (_INT, _UINT, _BOOL):
        return int.from_bytes(_slice(content, at, width), "little", signed=kind == _INT)
    if kind == _FLOAT:
        return struct.unpack(_FLOATS[width], _slice(content, at, width))[0]
    if kind not in ((_MAP, _VECTOR) if is_root else (_STRING, _BLOB)):
        return None
    start = at - _unsigned(content, at, width)
    count = _unsigned(content, start - inner, inner)
    if not is_root:
        return _slice(content, start, count)
    kinds = _slice(content, start + count * inner, min(count, _MOST_ITEMS))
    items = [_value(content, start + n * inner, inner, own) for n, own in enumerate(kinds)]
    if kind == _VECTOR:
        return items
    keys = start - 3 * inner - _unsigned(content, start - 3 * inner, inner)
    step = _unsigned(content, start - 2 * inner, inner)
    return {_key(content, keys + n * step, step): item for n, item in enumerate(items)}


def _key(content: bytes, at: int, width: int) -> str:
    start = at - _unsigned(content, at, width)
    return _slice(content, start, content.index(0, start) - start).decode()
