"""Shapes to and from the `TensorShapeProto` of either format."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable
from itertools import repeat
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

from shapewright.algebra import Symbol, symbol
from shapewright.algebra.parsing import parse_size
from shapewright.errors import ReadError
from shapewright.messages import Message, onnx, tensorflow
from shapewright.result.sizes import Dim, Size

if TYPE_CHECKING:
    from google.protobuf.message import Message as FrameworkMessage

Dims: TypeAlias = Iterable[Dim | str | None]

_HYPHENATED = re.compile(r"[^\W\d]\w*(-[^\W\d]\w*)+")  # `batch-size` is a name, not a difference


# What a message says beyond the sizes travels with them, so that it can be written back.
class _Labelled(int):
    """A fixed size that keeps the name of its axis."""

    label = ""


class _Spelled(Size):
    """A free size that keeps its name as it was written, and ONNX's denotation."""

    spelling = label = ""


class _LabelledShape(tuple[Dim | None, ...]):
    """A shape that keeps the denotations of its unknown dims, as None cannot."""

    labels: tuple[str, ...] = ()


@overload
def shape_to_proto(
    shape: Dims | None, format: Literal["tensorflow"]
) -> tensorflow.TensorShapeProto: ...
@overload
def shape_to_proto(shape: Dims, format: Literal["onnx"]) -> onnx.TensorShapeProto: ...
@overload
def shape_to_proto(shape: None, format: Literal["onnx"]) -> None: ...
def shape_to_proto(shape: Dims | None, format: str) -> Message | None:
    """The shape as a message of the format "onnx" or "tensorflow".

    A name or a formula is kept as the dim's name, and None or -1 is an unknown dim. A shape of None
    is an unknown rank, which ONNX expresses by having no shape: the result is then None.
    """
    if format not in ("onnx", "tensorflow"):
        raise ReadError(f"The format must be 'onnx' or 'tensorflow', not {format!r}.")
    if shape is None:
        return None if format == "onnx" else tensorflow.TensorShapeProto(unknown_rank=True)
    if isinstance(shape, str | bytes) or not isinstance(shape, Iterable):
        raise ReadError(f"A shape is a list of dims, not {shape!r}.")
    labels = shape.labels if isinstance(shape, _LabelledShape) else repeat("")
    dims = list(map(_parts, shape, labels))
    if format == "onnx":
        return onnx.TensorShapeProto(dim=[_onnx_dim(*dim) for dim in dims])
    dim_class = tensorflow.TensorShapeProto.Dim
    return tensorflow.TensorShapeProto(
        dim=[dim_class(size=size, name=name if size < 0 else label) for size, name, label in dims]
    )


def _parts(dim: Dim | str | None, label: str) -> tuple[int, str, str]:
    """The size, the name of a free size, and the label of the axis."""
    if isinstance(dim, _Spelled):
        return -1, dim.spelling, dim.label
    if dim is None or isinstance(dim, Size | str):
        return -1, "" if dim is None else str(dim), label
    return _checked(operator.index(dim)), "", dim.label if isinstance(dim, _Labelled) else ""


def _onnx_dim(size: int, name: str, label: str) -> onnx.TensorShapeProto.Dimension:
    return onnx.TensorShapeProto.Dimension(
        dim_value=size if size >= 0 else None, dim_param=name or None, denotation=label or None
    )


def shape_from_proto(proto: Message | FrameworkMessage | None) -> tuple[Dim | None, ...] | None:
    """The shape in either format's `TensorShapeProto`: this package's, or a framework's own.

    A named free dim becomes a Size, an unknown dim None, and an unknown rank a shape of None.
    """
    if proto is None:
        return None
    message: Any = proto
    is_ours = isinstance(proto, Message)
    descriptor = getattr(proto, "DESCRIPTOR", None)
    kind = (
        message.get_descriptor().get_full_name()
        if is_ours
        else getattr(descriptor, "full_name", "")
    )
    names: dict[str, Symbol] = {}
    if kind == "onnx.TensorShapeProto":
        message = message if is_ours else onnx.TensorShapeProto.from_proto(message)
        shape = tuple(
            _dim(dim.dim_value if dim.has_dim_value() else -1, dim.dim_param, dim.denotation, names)
            for dim in message.dim
        )
        labels = tuple(dim.denotation for dim in message.dim)
        if not any(label for label, size in zip(labels, shape, strict=True) if size is None):
            return shape
        labelled = _LabelledShape(shape)
        labelled.labels = labels
        return labelled
    if kind != "tensorflow.TensorShapeProto":
        raise ReadError(f"Expected a TensorShapeProto, not a {kind or type(proto).__name__}.")
    if message.unknown_rank and message.dim:
        raise ReadError("A shape with unknown_rank cannot also have dims.")
    if message.unknown_rank:
        return None
    return tuple(_dim(d.size, d.name, d.name if d.size >= 0 else "", names) for d in message.dim)


def _checked(size: int) -> int:
    if not -1 <= size < 1 << 63:
        raise ReadError(f"A dim cannot have the size {size}. An unknown one is -1.")
    return size


def _dim(size: int, name: str, label: str, names: dict[str, Symbol]) -> Dim | None:
    def named(text: str) -> Symbol:
        return names.setdefault(text, symbol(text, order=len(names)))

    if _checked(size) >= 0 and label:
        labelled = _Labelled(size)
        labelled.label = label
        return labelled
    if size >= 0 or not name:
        return size if size >= 0 else None
    formula = None if _HYPHENATED.fullmatch(name) else parse_size(name, named)
    free = _Spelled(named(name) if formula is None or isinstance(formula, int) else formula)
    free.spelling, free.label = name, label
    return free
