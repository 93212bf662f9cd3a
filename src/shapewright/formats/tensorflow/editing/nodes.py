"""Writes NodeDefs: their inputs, their attributes and constants."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from shapewright.errors import ModelError
from shapewright.formats.tensorflow.dtypes import CODES
from shapewright.formats.tensorflow.operations import Op, port_of
from shapewright.result.bridge import shape_to_proto
from shapewright.schemas import Proto

Dims = Sequence[int | str | None] | None

_COLOCATION = b"loc:@"


def spell(op: Op, tensor: str, *, in_function: bool) -> str:
    """How a node names this output of `op`."""
    port = port_of(tensor)
    if op.proto is None or (port == 0 and not in_function):
        return op.name
    if not in_function or tensor.count(":") == 2:
        return tensor
    if op.kind.starts is None:
        raise ModelError(f"{op.name} cannot go into a function: {op.kind.op} is not known")
    argument = [name for name, start in op.kind.starts.items() if start <= port][-1]
    return f"{op.name}:{argument}:{port - op.kind.starts[argument]}"


def output_of(name: str, port: int = 0, *, in_function: bool) -> str:
    """Of an Identity, a Const, an If, a Case, a While or a call, which all name theirs alike."""
    return f"{name}:output:{port}" if in_function else f"{name}:{port}" if port else name


def become(node: Proto, op: str, inputs: Iterable[str], kept: Container[str] = ("T",)) -> None:
    """The node keeps its name, its device, its hints and the attributes that are `kept`."""
    node.op, node.input[:] = op, list(inputs)
    for name in list(node.attr):
        if name not in kept and (not name.startswith("_") or name == "_output_shapes"):
            del node.attr[name]


def set_attributes(node: Proto, **values: Any) -> None:
    """A dtype goes by its name, and other text as bytes."""
    for name, value in values.items():
        attribute = node.attr[name]
        attribute.Clear()
        match value:
            case bool():
                attribute.b = value
            case int():
                attribute.i = value
            case bytes():
                attribute.s = value
            case str():
                attribute.type = CODES[value]
            case None:
                raise ModelError(f"{node.name} would need a type that is not known")
            case _:
                attribute.list.SetInParent()
                attribute.list.i.extend(value)


def add_input(node: Proto, text: str) -> None:
    """Data comes before the nodes that it waits for."""
    node.input.insert(sum(not other.startswith("^") for other in node.input), text)


def write_constant(node: Proto, array: Any, controls: Iterable[str] = ()) -> None:
    become(node, "Const", controls, ())
    tensor = node.attr["value"].tensor
    node.attr["dtype"].type = tensor.dtype = CODES[array.dtype.name]
    write_shape(tensor.tensor_shape, array.shape)
    tensor.tensor_content = np.asarray(array, array.dtype.newbyteorder("<")).tobytes()


@lru_cache(4096)
def _encoded(dims: tuple[int | str | None, ...] | None) -> bytes:
    return shape_to_proto(dims, "tensorflow").to_byte_array()


def write_shape(shape: Proto, dims: Dims) -> None:
    shape.SetInParent()
    shape.ParseFromString(_encoded(None if dims is None else tuple(dims)))


def forget_absent(nodes: Iterable[Proto], names: Container[str]) -> None:
    """TensorFlow refuses a node that is to be placed with one that is not there."""
    for node in nodes:
        if "_class" in node.attr:
            classes = node.attr["_class"].list.s
            kept = [c for c in classes if c.removeprefix(_COLOCATION).decode() in names]
            classes[:] = kept
            if not kept:
                del node.attr["_class"]


def keep_only(nodes: Any, names: Container[str]) -> int:
    """In a repeated field of nodes. Gives the number that went."""
    gone = [at for at, node in enumerate(nodes) if node.name not in names]
    for at in reversed(gone):
        del nodes[at]
    forget_absent(nodes if gone else (), names)
    return len(gone)
