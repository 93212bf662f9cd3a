"""Shapes as trtexec and Triton take them."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence

from google.protobuf.text_encoding import CEscape

from shapewright.errors import ModelError
from shapewright.result.shapes import Shapes
from shapewright.result.sizes import Dim
from shapewright.result.tensors import Tensor

_PLATFORMS = {
    "ONNX": "onnxruntime_onnx",
    "TensorFlow GraphDef": "tensorflow_graphdef",
    "TensorFlow SavedModel": "tensorflow_savedmodel",
}
_TRITON_TYPES = {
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


def trtexec_flags(inputs: Sequence[str], profiles: Sequence[Shapes]) -> str:
    """One line for a shell. `inputs` are those that the file leaves free."""
    if not inputs:
        raise ModelError("Every input has a fixed shape, so trtexec needs no shape flags.")
    flags = []
    for label, profile in zip(("min", "opt", "max"), profiles, strict=True):
        shapes = (_trtexec_shape(name, profile.inputs[name]) for name in inputs)
        flags.append(f"--{label}Shapes={shlex.quote(','.join(shapes))}")
    return " ".join(flags)


def _trtexec_shape(name: str, tensor: Tensor) -> str:
    if re.search("[,']", name) or not name.isprintable():
        raise ModelError(f"trtexec has no way to spell the input name {name!r}. Rename it.")
    spelled = name if re.fullmatch(r"[\w./-]+", name) else f"'{name}'"
    return f"{spelled}:{'x'.join(map(str, _shape_of(name, tensor)))}"


def _shape_of(name: str, tensor: Tensor) -> Sequence[Dim | None]:
    if tensor.shape is None:
        why = "is a sequence" if tensor.element else "has no known rank"
        raise ModelError(f"{name} {why}, so its dims cannot be stated. See `shapewright why`.")
    return tensor.shape


def triton_config(result: Shapes, most: Mapping[str, int]) -> str:
    """Triton batches requests if a size with a range in `most` leads every tensor, and only so."""
    if result.summary.format not in _PLATFORMS:
        raise ModelError(f"Triton does not serve a {result.summary.format}.")
    shapes = [_shape_of(*item) for item in (*result.inputs.items(), *result.outputs.items())]
    leading = {str(shape[0]) if shape else "" for shape in shapes}
    inner = {name for shape in shapes for dim in shape[1:] for name in getattr(dim, "names", ())}
    batch = most.get(leading.pop(), 0) if len(leading) == 1 and not leading & inner else 0
    lines = [f'platform: "{_PLATFORMS[result.summary.format]}"', f"max_batch_size: {batch}"]
    for kind, tensors in (("input", result.inputs), ("output", result.outputs)):
        for name, tensor in tensors.items():
            is_port = "GraphDef" in result.summary.format and name.endswith(":0")
            fields = _triton_fields(name[:-2] if is_port else name, tensor, bool(batch))
            lines += [f"{kind} {{", *(f"  {field}" for field in fields), "}"]
    return "\n".join(lines)


def _triton_fields(name: str, tensor: Tensor, is_batched: bool) -> Iterator[str]:
    if tensor.dtype not in _TRITON_TYPES:
        raise ModelError(f"Triton has no type for {name}, which is {tensor}.")
    shape = _shape_of(name, tensor)[is_batched:]
    numbers = ", ".join(str(dim) if isinstance(dim, int) else "-1" for dim in shape)
    is_fixed = all(isinstance(dim, int) for dim in shape)
    yield f'name: "{CEscape(name.encode(), as_utf8=False)}"'
    yield f"data_type: TYPE_{_TRITON_TYPES[tensor.dtype]}"
    yield f"dims: [{numbers or 1}]" + ("" if is_fixed else f"  # {', '.join(map(str, shape))}")
    if not shape:
        yield "reshape { shape: [] }"
