"""Shapes as Triton's `config.pbtxt`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from google.protobuf.text_encoding import CEscape

from shapewright.analysis.serving import Port, Served
from shapewright.errors import ModelError
from shapewright.result.shapes import Shapes
from shapewright.result.sizes import Dim
from shapewright.result.tensors import Tensor
from shapewright.views.text import printable

_TYPES = {
    **{
        f"{sign}int{bits}": f"{sign}int{bits}".upper()
        for sign in ("", "u")
        for bits in (8, 16, 32, 64)
    },
    **{f"float{bits}": f"FP{bits}" for bits in (16, 32, 64)},
    "bfloat16": "BF16",
    "bool": "BOOL",
    "string": "STRING",
}


class Batching(NamedTuple):
    most: int = 0
    why_not: str = ""


def triton_config(result: Shapes, served: Served, batching: Batching) -> str:
    lines = [f'platform: "{served.platform}"']
    if batching.why_not:
        lines.append(f"# Not batched: {printable(batching.why_not)}.")
    lines.append(f"max_batch_size: {batching.most}")
    if batching.most:
        lines.append("dynamic_batching {}")
    for kind, tensors, ports in (
        ("input", result.inputs, served.inputs),
        ("output", result.outputs, served.outputs),
    ):
        for name, tensor in tensors.items():
            fields = _fields(ports[name], tensor, bool(batching.most), is_exact=kind == "output")
            lines += [f"{kind} {{", *(f"  {field}" for field in fields), "}"]
    for key, value in served.parameters.items():
        entry = f'  key: "{key}"', f"  value {{ string_value: {_quoted(value)} }}"
        lines += ["parameters {", *entry, "}"]
    return "\n".join(lines)


def _quoted(text: str) -> str:
    return f'"{CEscape(text.encode(), as_utf8=False)}"'


def _fields(port: Port, tensor: Tensor, is_batched: bool, *, is_exact: bool) -> Iterator[str]:
    """An input may be narrower than the backend finds it. An output must be just the same."""
    if tensor.element or tensor.dtype not in _TYPES:
        raise ModelError(f"Triton has no type for {port.name}, which is {tensor}.")
    shape: Sequence[Dim | None] | None = tensor.shape
    dims = port.dims if port.dims is not None and (is_exact or shape is None) else shape
    if dims is None:
        advice = "See `shapewright why`" if is_exact else "Give its shape with --input"
        raise ModelError(f"{port.name} has no known rank, so its dims cannot be stated. {advice}.")
    if 0 in (port.dims or ()):
        raise ModelError(f"Triton takes no dim of 0, and the file fixes one in {port.name}.")
    numbers = [str(dim) if isinstance(dim, int) and dim else "-1" for dim in dims[is_batched:]]
    true = numbers if shape is None else [str(dim) for dim in shape[is_batched:]]
    comment = "" if numbers and true == numbers else f"  # {', '.join(true) or 'a scalar'}"
    yield f"name: {_quoted(port.name)}"
    yield f"data_type: TYPE_{_TYPES[tensor.dtype]}"
    yield f"dims: [{', '.join(numbers) or 1}]{comment}"
    if is_batched and not numbers:
        yield "reshape { shape: [] }"
