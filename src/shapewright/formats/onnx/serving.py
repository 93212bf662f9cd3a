"""An ONNX file as Triton's onnxruntime backend and TensorRT see it."""

from __future__ import annotations

from collections.abc import Iterable
from importlib.util import find_spec

from shapewright.analysis.node_context import final
from shapewright.analysis.serving import Dims, NeedsEditError, Port, Served, numbers_of
from shapewright.analysis.tensors import qualified, rows
from shapewright.engine.inference import Inference, infer_model
from shapewright.engine.inputs import Request
from shapewright.errors import RuntimeRefusedError, listed
from shapewright.formats.onnx.declarations import declarations
from shapewright.formats.onnx.running import Runner
from shapewright.formats.onnx.tensors import read_declared
from shapewright.formats.protobuf.document import Document
from shapewright.graph.nodes import Node

_FOLDED, _FOLDED_PER_WEIGHT = 1 << 26, 8  # elements; weights are often cast and transposed
_SHAPE_OPERANDS = {
    **dict.fromkeys(("Reshape", "Expand", "Tile", "TopK", "Split", "OneHot", "AffineGrid"), (1,)),
    **dict.fromkeys(("Pad", "CenterCropPad", "DFT"), (1,)),
    **dict.fromkeys(("ConstantOfShape", "HannWindow", "HammingWindow", "BlackmanWindow"), (0,)),
    "Range": (0, 1, 2),
    "Slice": (1, 2, 4),
    "Resize": (3,),
    "STFT": (1, 3),
}


def shape_operands(node: Node) -> Iterable[int]:
    if node.op == "Loop":  # its trips are the length of what it stacks
        return (0,) if len(node.outputs) > len(node.inputs) - 2 else ()
    return _SHAPE_OPERANDS.get(node.op, ())


def outputs_of_file(inference: Inference) -> Iterable[str]:
    return inference.model.graph.outputs


def served(document: Document, inference: Inference) -> Served:
    inputs = {name: numbers_of(declared) for name, declared in inference.bound.declared.items()}
    for name in (name for name, dims in inputs.items() if dims is None):
        raise NeedsEditError(f"The file gives {name} no rank, so Triton would take it for a scalar")
    outputs = _reported(document, infer_model(inference.model, Request()))
    return Served(
        "onnxruntime_onnx",
        {name: Port(name, dims) for name, dims in inputs.items()},
        {name: Port(name, outputs[name]) for name in inference.outputs},
    )


def _reported(document: Document, file: Inference) -> dict[str, Dims]:
    """onnxruntime merges the declared dims with what its own inference and its optimiser find.

    That changes nothing if the file declares every fixed dim, and nothing false. Else no reading
    of the file can tell how far it gets.
    """
    claims = {value.name: read_declared(value.type) for value in document.message.graph.output}
    declared = {name: numbers_of(claims[name]) for name in file.outputs}
    vague = [name for name, dims in declared.items() if not _is_complete(file, name, dims)]
    stale = _stale(file)
    if not vague and not stale:
        return {name: dims or () for name, dims in declared.items()}
    fault = f"does not declare all that is fixed in {listed(vague)}"
    fault = f"The file {f'declares false dims for {stale[0]}' if stale else fault}"
    if not _is_cheap_to_load(file):
        raise NeedsEditError(f"{fault}, and loading it in onnxruntime may compute too much")
    if find_spec("onnxruntime") is None:
        raise NeedsEditError(
            f"{fault}, and Triton wants just the dims that onnxruntime then finds. To have them "
            "looked up, pip install onnxruntime"
        )
    try:
        found = Runner(document, file, (), as_user=True).output_dims()
    except RuntimeRefusedError as error:
        raise NeedsEditError(f"{fault}, and {str(error).strip().rstrip('.')}") from None
    for name in file.outputs:
        if not found[name] and final(file, file.frame, name).dims:
            raise NeedsEditError(f"onnxruntime finds no rank for {name}, which Triton needs")
    return found


def _is_cheap_to_load(file: Inference) -> bool:
    """The optimiser computes every constant, and a few nodes can make those fill any memory."""
    budget = _FOLDED + _FOLDED_PER_WEIGHT * file.model.parameters
    constant: set[str] = set()
    for frame in file.frame.walk():
        constant.update(frame.scope.prefix + name for name in frame.graph.constants)
    for name, x, frame, node in rows(file):
        reads = [qualified(frame, read) for read in node.inputs if read] if node else None
        is_folded = (
            reads is not None and constant.issuperset(reads) and not (node and node.call.graphs)
        )
        # Its own inference has no limit on a rank or a size, where ours has given up.
        if x.dims is None and x.held is None and node and node.call.rule:
            return False
        # What goes into a nested graph may be a constant too.
        if is_folded or x.is_constant or (node is None and frame.outer is not None):
            constant.add(name)
        if is_folded and x.dims is not None:
            if isinstance(x.size, int):
                budget -= x.size
            elif frame.outer is None:
                return False
    return budget >= 0


def _is_complete(file: Inference, name: str, declared: Dims | None) -> bool:
    true = final(file, file.frame, name).dims
    return declared is not None and all(
        dim is not None or not isinstance(size, int)
        for dim, size in zip(declared, true or (), strict=False)
    )


def _stale(file: Inference) -> list[str]:
    """The tensors with a declared rank or number that need not hold."""
    found = []
    for frame in file.frame.walk():
        for name, declared in declarations(frame):
            dims, true = numbers_of(declared), final(file, frame, name).dims
            if dims is None or true is None or declared.kind != "tensor":
                continue
            pairs = zip(dims, true, strict=False)
            if len(dims) != len(true) or any(dim not in (None, size) for dim, size in pairs):
                found += [] if name in file.inputs else [name]
    return found
