"""Reads from a TensorFlow checkpoint's index how long its data files must be.

The index is a LevelDB table. Its first entry is a BundleHeaderProto, and each other one a
BundleEntryProto.
"""

from collections.abc import Iterator

from google.protobuf.message import DecodeError

from shapewright.schemas.wire import VARINT, read_field, read_varint

TABLE_MAGIC = 0xDB4775248B80FB57.to_bytes(8, "little")
_FOOTER_BYTES, _TRAILER_BYTES = 48, 5
_NUM_SHARDS, _SHARD_ID, _OFFSET, _SIZE = 1, 3, 4, 5
_MOST_SHARDS = 100_000


def shard_sizes(index: bytes) -> dict[str, int]:
    """By the suffix of each data file, its least size. A damaged index is a DecodeError."""
    if len(index) < _FOOTER_BYTES or not index.endswith(TABLE_MAGIC):
        raise DecodeError("the table has no footer")
    footer = index[-_FOOTER_BYTES:]
    after_metaindex = read_varint(footer, read_varint(footer, 0)[1])[1]
    handles = _values(_block(index, footer[after_metaindex:]))
    entries = (_numbers(value) for handle in handles for value in _values(_block(index, handle)))
    count = next(entries, {}).get(_NUM_SHARDS, 0)
    if count > _MOST_SHARDS:
        raise DecodeError("too many shards")
    ends: dict[int, int] = {}
    for entry in entries:
        shard = entry.get(_SHARD_ID, 0)
        ends[shard] = max(ends.get(shard, 0), entry.get(_OFFSET, 0) + entry.get(_SIZE, 0))
    return {f".data-{at:05}-of-{count:05}": ends.get(at, 0) for at in range(count)}


def _block(table: bytes, handle: bytes) -> bytes:
    start, after = read_varint(handle, 0)
    end = start + read_varint(handle, after)[0]
    if end + _TRAILER_BYTES > len(table):
        raise DecodeError("a block lies past the end")
    return _unsnapped(table[start:end]) if table[end] else table[start:end]


def _values(block: bytes) -> Iterator[bytes]:
    restarts = int.from_bytes(block[-4:], "little")
    at, end = 0, len(block) - 4 * (restarts + 1)
    while at < end:
        _, at = read_varint(block, at)  # the bytes that its key shares with the one before
        key, at = read_varint(block, at)
        length, at = read_varint(block, at)
        yield block[at + key : at + key + length]
        at += key + length


def _numbers(message: bytes) -> dict[int, int]:
    numbers, at = {}, 0
    while at < len(message):
        tag, value, at = read_field(message, at)
        if tag & 7 == VARINT:
            numbers[tag >> 3] = read_varint(message, value)[0]
    return numbers


def _unsnapped(packed: bytes) -> bytes:
    """Early versions of TensorFlow compressed the index with Snappy."""
    plain, at = bytearray(), read_varint(packed, 0)[1]
    while at < len(packed):
        high, kind = divmod(packed[at], 4)
        width = (max(high - 59, 0), 1, 2, 4)[kind]
        number = int.from_bytes(packed[at + 1 : at + 1 + width], "little")
        at += 1 + width
        if kind == 0:
            length = (number if width else high) + 1
            plain += packed[at : at + length]
            at += length
            continue
        length, back = (high % 8 + 4, high // 8 * 256 + number) if kind == 1 else (high + 1, number)
        if not 0 < back <= len(plain):
            raise DecodeError("a copy starts outside the block")
        for _ in range(length):
            plain.append(plain[-back])
    return bytes(plain)
