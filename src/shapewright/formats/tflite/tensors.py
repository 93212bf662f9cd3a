"""What a file says of a tensor: its name, dtype, shape, quantisation and elements."""

from __future__ import annotations

from math import prod
from struct import calcsize
from typing import TYPE_CHECKING

from shapewright.formats.tflite.operators import printed
from shapewright.formats.tflite.schema import Span, Table, members
from shapewright.graph.constants import STRUCT_CODES, constant, is_worth_reading
from shapewright.graph.nodes import HIDDEN, Quantization
from shapewright.graph.tensor import Pattern, Tensor

if TYPE_CHECKING:
    from shapewright.formats.tflite.document import LiteFile


DTYPES = {code: name.lower() for code, name in enumerate(members("TensorType"))}
CODES = {name: code for code, name in DTYPES.items()}
_FOLLOWED = ("int32", "int64", "bool", "float32", "float64")  # narrower ones hold codes


def names_of(subgraph: Table) -> list[str]:
    """A file need not name its tensors, or name them apart. Inputs and outputs choose first."""
    names, taken = [""] * len(subgraph.tensors), set[str]()
    for index in dict.fromkeys((*subgraph.inputs, *subgraph.outputs, *range(len(names)))):
        name = printed(subgraph.tensors[index].name).lstrip(HIDDEN) or f"tensor_{index}"
        while name in taken:
            name += f"@{index}"
        names[index] = name
        taken.add(name)
    return names


def pattern_of(tensor: Table) -> Pattern:
    """`shape` has a number for each free dim too, and a scalar looks like an unknown rank."""
    dims, signature = tensor.shape, tensor.shape_signature
    if not dims and not tensor.has_rank:
        return None
    marks = signature if len(signature) == len(dims) else dims
    return tuple([None if min(pair) < 0 else pair[0] for pair in zip(dims, marks, strict=True)])


def is_quantized(tensor: Table) -> bool:
    parameters = tensor.quantization
    return parameters is not None and bool(parameters.scale or parameters.details)


def scale_tensors(tensor: Table) -> dict[str, int]:
    """The tensors that hold its scales and zero points, if it is quantised by blocks."""
    details = tensor.quantization and tensor.quantization.details
    names = [name for name in ("scales", "zero_points") if hasattr(details, name)]
    return {name: index for name in names if (index := getattr(details, name)) != -1}


def quantization_of(file: LiteFile, tensor: Table) -> Quantization | None:
    parameters = tensor.quantization
    if parameters is None or not parameters.scale:
        return None
    scales, zeros = file.numbers(parameters.scale, "f"), file.numbers(parameters.zero_point, "q")
    axis = parameters.quantized_dimension if scales[1:] else None
    return Quantization(scales, zeros or (0,) * len(scales), axis)


def is_stored(file: LiteFile, tensor: Table) -> bool:
    return bool(file.buffer(tensor.buffer) or tensor.external_buffer)


def read_constant(file: LiteFile, tensor: Table) -> Tensor:
    """Also for a tensor that nothing fills, such as the state of an LSTM."""
    dtype, dims, payload = DTYPES.get(tensor.type), tensor.shape, file.buffer(tensor.buffer)
    if min(dims, default=0) < 0:
        return Tensor(dtype)
    count = prod(dims)
    is_plain = not (tensor.is_variable or tensor.sparsity or is_quantized(tensor))
    if not (is_plain and dtype in _FOLLOWED and is_worth_reading(dtype, count)):
        return Tensor(dtype, dims)
    length = count * calcsize(STRUCT_CODES[dtype])
    if isinstance(payload, Span):
        payload = Span(payload.offset, min(payload.length, length))
    return constant(dtype, dims, file.numbers(payload, STRUCT_CODES[dtype]))
