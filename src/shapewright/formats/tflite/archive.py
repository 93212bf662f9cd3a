"""Moves the zip archive of labels and vocabularies that may be appended to a model."""

from __future__ import annotations

import struct

from shapewright.errors import ModelError
from shapewright.formats.tflite.document import LiteFile
from shapewright.formats.tflite.schema import Span

_END, _ENTRY = b"PK\x05\x06", b"PK\x01\x02"
_END_BYTES, _ENTRY_BYTES, _MOST_COMMENT_BYTES = 22, 46, 0xFFFF
_ZIP64 = 0xFFFFFFFF  # in place of an offset that is stored elsewhere


def moved_tail(file: LiteFile, start: int, target: int) -> list[Span | bytes]:
    """The old file from `start` on, to be written at `target`.

    A zip's directory has offsets from the start of the whole file, which must move with it.
    """
    last = max(file.end, file.size - _END_BYTES - _MOST_COMMENT_BYTES)
    ending = file.content(Span(last, file.size - last))
    found = ending.rfind(_END)
    if found < 0 or found + _END_BYTES > len(ending):
        return [Span(start, file.size - start)]
    length, stated = struct.unpack_from("<II", ending, found + 12)
    first = last + found - length
    try:
        if first < file.end or stated == _ZIP64:
            raise ValueError
        directory = bytearray(file.content(Span(first, file.size - first)))
        _shift(directory, length, first - stated + target - start)
    except (ValueError, struct.error):
        raise ModelError(
            f"The zip archive at the end of {file.name} is damaged or in the ZIP64 form, and would "
            "be lost. Pack the model's metadata again."
        ) from None
    return [Span(start, first - start), bytes(directory)]


def _shift(directory: bytearray, length: int, shift: int) -> None:
    places, at = [length + 16], 0
    while at < length:
        if not directory.startswith(_ENTRY, at):
            raise ValueError
        places.append(at + 42)
        at += _ENTRY_BYTES + sum(struct.unpack_from("<3H", directory, at + 28))
    for place in places:
        (offset,) = struct.unpack_from("<I", directory, place)
        if offset == _ZIP64:
            raise ValueError
        struct.pack_into("<I", directory, place, offset + shift)
