"""Copies a binary message without its large payloads, which are stepped over and never read."""

import re
from functools import cache
from typing import IO, Any, TypeAlias

from google.protobuf.message import DecodeError

from shapewright.formats.protobuf.markers import Markers, Span
from shapewright.formats.protobuf.roots import PAYLOAD_FIELDS
from shapewright.schemas import wire

Descriptor: TypeAlias = Any  # upb's descriptors are not the classes that the stubs describe

LARGE = 4096
"""Submessages are entered, and payloads dropped, from this many bytes on."""
MAX_DEPTH = 100
"""Messages within messages; protobuf's own parser stops there too."""

_BLOCK = 16384


def skim(stream: IO[bytes], size: int, descriptor: Descriptor, markers: Markers) -> bytes:
    """The message in `stream`, with a marker in place of each large payload."""
    return _Skimmer(stream, markers).message(descriptor, 0, size, depth=0)


class _Skimmer:
    """Positions are offsets in the stream; indices are offsets in the block last read."""

    __slots__ = ("_block", "_block_start", "_markers", "_stream")

    def __init__(self, stream: IO[bytes], markers: Markers) -> None:
        self._stream = stream
        self._markers = markers
        self._block = b""
        self._block_start = 0

    def message(self, descriptor: Descriptor, start: int, end: int, depth: int) -> bytes:
        if depth > MAX_DEPTH:
            raise RecursionError
        if descriptor.full_name in PAYLOAD_FIELDS:
            return self._tensor(descriptor, start, end)
        holders = tensor_holders(descriptor)
        pieces = []
        copied = position = start
        while (position := self._after_small_fields(position, end)) < end:
            tag, value, after = self._field(position, end)
            if tag & 7 == wire.GROUP:
                break  # The tags inside a group are not this message's, so leave the rest whole.
            if tag & 7 != wire.LENGTH:  # an attribute of a forest lists millions of numbers
                after = self._after_unpacked(tag, after, end)
            elif after - value >= LARGE and tag in holders:
                pieces.append(self._copy(copied, position))
                inner = self.message(holders[tag], value, after, depth + 1)
                pieces += wire.encode_varint(tag), wire.encode_varint(len(inner)), inner
                copied = after
            position = after
        pieces.append(self._copy(copied, end))
        return b"".join(pieces)

    def _tensor(self, descriptor: Descriptor, start: int, end: int) -> bytes:
        spans = self._payload_spans(_payload_numbers(descriptor), start, end)
        if sum(span.length for span in spans) < LARGE:
            return self._copy(start, end)
        pieces = []
        for span in spans:
            pieces += [self._copy(start, span.offset), self._markers.encode(span)]
            start = span.offset + span.length
        pieces.append(self._copy(start, end))
        return b"".join(pieces)

    def _payload_spans(self, numbers: frozenset[int], position: int, end: int) -> list[Span]:
        spans: list[Span] = []
        while position < end:
            tag, _, after = self._field(position, end)
            if tag & 7 == wire.GROUP:
                return []
            if tag >> 3 in numbers:
                if tag & 7 != wire.LENGTH:
                    after = self._after_unpacked(tag, after, end)
                if spans and spans[-1].offset + spans[-1].length == position:
                    position = spans.pop().offset
                spans.append(Span(position, after - position))
            position = after
        return spans

    def _after_small_fields(self, position: int, end: int) -> int:
        """Steps over the small submessages in this block. This loop runs once for every node."""
        index = self._index(position)
        block = self._block
        limit = min(len(block) - 2, end - self._block_start)
        large_second_byte = LARGE >> 7
        while index < limit and block[index] & 0x87 == 2:  # a one-byte tag, then a length
            length = block[index + 1]
            if length < 0x80:
                index += length + 2
            elif block[index + 2] < large_second_byte:
                index += (block[index + 2] << 7) + (length & 0x7F) + 3
            else:
                break
        # A field that overruns `end` is copied as it is, for the parser to refuse.
        return self._block_start + index

    def _after_unpacked(self, tag: int, position: int, end: int) -> int:
        """Steps over the numbers in this block that each repeat `tag`, with no Python loop."""
        index = self._index(position)
        run = self._block[index : end - self._block_start]
        prefix = wire.encode_varint(tag)
        if not run.startswith(prefix):
            return position
        if tag & 7 == wire.VARINT:
            match = re.match(rb"(?:%s[\x80-\xff]{0,9}[\x00-\x7f])+" % re.escape(prefix), run)
            return position + (match.end() if match else 0)
        stride = len(prefix) + wire.FIXED_WIDTHS[tag & 7]
        count = len(run) // stride
        for column in range(len(prefix)):
            tags = run[column::stride]
            count = min(count, len(tags) - len(tags.lstrip(prefix[column : column + 1])))
        return position + count * stride

    def _field(self, position: int, end: int) -> tuple[int, int, int]:
        index = self._index(position)
        tag, value, after = wire.read_field(self._block, index)
        if self._block_start + after > end:
            raise DecodeError("a field is longer than the message that holds it")
        return tag, self._block_start + value, self._block_start + after

    def _index(self, position: int) -> int:
        """Moves the block, if need be, to hold a field header at `position`."""
        if not 0 <= position - self._block_start <= len(self._block) - wire.LONGEST_HEADER:
            self._block = wire.read_at(self._stream, position, _BLOCK)
            self._block_start = position
        return position - self._block_start

    def _copy(self, start: int, end: int) -> bytes:
        if self._block_start <= start <= end <= self._block_start + len(self._block):
            return self._block[start - self._block_start : end - self._block_start]
        return wire.read_at(self._stream, start, end - start)


@cache
def _payload_numbers(descriptor: Descriptor) -> frozenset[int]:
    names = PAYLOAD_FIELDS[descriptor.full_name]
    return frozenset(descriptor.fields_by_name[name].number for name in names)


@cache
def tensor_holders(descriptor: Descriptor) -> dict[int, Descriptor]:
    """By tag, the types of the fields that can have a tensor somewhere inside."""
    return {
        wire.tag(field.number, wire.LENGTH): field.message_type
        for field in descriptor.fields
        if field.message_type and _reaches_tensor(field.message_type, set())
    }


def _reaches_tensor(descriptor: Descriptor, seen: set[str]) -> bool:
    if descriptor.full_name in seen:
        return False
    seen.add(descriptor.full_name)
    return descriptor.full_name in PAYLOAD_FIELDS or any(
        _reaches_tensor(field.message_type, seen)
        for field in descriptor.fields
        if field.message_type
    )
