"""Tells which message a binary file holds, from a few of its field headers and with no schema."""

import re
from typing import IO

from google.protobuf.message import DecodeError

from shapewright.formats.protobuf.markers import Span
from shapewright.formats.protobuf.roots import GRAPH_DEF, META_GRAPH, ONNX_MODEL, SAVED_MODEL, Root
from shapewright.schemas.wire import LENGTH, LONGEST_HEADER, VARINT, read_at, read_field, tag

_OPERATOR = re.compile(rb"[A-Za-z_][ -~\x80-\xff]*")
_OPERATOR_BYTES = 64
_FIELDS_TRIED = 64
_NODE, _OP, _INNER = 1, 2, 2


def root_of(stream: IO[bytes], size: int, tags: frozenset[int]) -> Root | None:
    """The root that the file starts as, even if it is truncated. `tags` are its top level's."""
    if tag(7, LENGTH) in tags and tags.isdisjoint({tag(1, LENGTH), tag(2, VARINT)}):
        # A MetaGraph's field 7 is its object graph, and it has no IR version.
        is_meta_graph = tag(1, VARINT) not in tags and _tensorflow_root(stream, size) is META_GRAPH
        return META_GRAPH if is_meta_graph else ONNX_MODEL
    if tags & {tag(11, LENGTH), tag(12, LENGTH)}:  # the inputs and outputs of a bare ONNX graph
        return None
    return _tensorflow_root(stream, size)


def _tensorflow_root(stream: IO[bytes], size: int) -> Root | None:
    """Each of the three holds the one before in its field 2: the depth of the nodes tells which."""
    message: Span | None = Span(0, size)
    for root in (GRAPH_DEF, META_GRAPH, SAVED_MODEL):
        # Where a graph has a node, a MetaGraph has its info, whose field 2 starts with a line feed.
        op = _first(stream, _first(stream, message, _NODE), _OP)
        if op and _OPERATOR.fullmatch(read_at(stream, op.offset, min(op.length, _OPERATOR_BYTES))):
            return root
        message = _first(stream, message, _INNER)
    return None


def _first(stream: IO[bytes], message: Span | None, number: int) -> Span | None:
    """The value of the first field of this number."""
    if message is None:
        return None
    position = message.offset
    for _ in range(_FIELDS_TRIED):
        if position >= message.offset + message.length:
            break
        try:
            found, start, end = read_field(read_at(stream, position, LONGEST_HEADER), 0)
        except (DecodeError, OverflowError, OSError, ValueError):  # a length that no file has
            break
        if found == tag(number, LENGTH):
            return Span(position + start, end - start)
        position += end
    return None
