"""What onnxruntime runs at free sizes, but refuses or changes once it knows them at load."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from shapewright.algebra import Size
from shapewright.analysis.node_context import NodeContext
from shapewright.edits import kinds
from shapewright.engine.inference import Inference
from shapewright.errors import ModelError
from shapewright.formats.onnx.editing.descriptions import describe
from shapewright.formats.onnx.editing.folding import editable_nodes
from shapewright.formats.onnx.editing.graphs import names_in
from shapewright.formats.onnx.editing.writer import NodeWriter, set_input
from shapewright.schemas import Proto


def make_loadable(model: Proto, inference: Inference) -> Counter[tuple[str, str]]:
    """Restates such nodes in a form that gives the same. Gives the counts for the change list."""
    nodes = [*editable_nodes(inference, inference.frame)]
    counts = Counter({("Dropped {} of a Concat", "empty input"): _drop_empty_parts(nodes)})
    operands = [*_empty_targets(nodes), *_full_pads(nodes)]
    names = names_in(model.graph) if operands else None
    for context, numbers in operands:
        proto = context.node.source
        set_input(proto, 1, NodeWriter(model, context.frame.graph.source, names).numbers(numbers))
        del proto.input[3:]
        counts["Wrote out the sizes of {} for onnxruntime", "node"] += 1
    return +counts


def _empty_targets(nodes: list[NodeContext]) -> Iterator[tuple[NodeContext, list[Size]]]:
    """The loader refuses a -1 beside a size of 0."""
    for context in nodes:
        target = context.input(1) if context.op == "Reshape" else None
        if target and target.is_constant and {0, -1} <= {*target.elements()}:
            dims = context.outputs[0].dims or ()
            if context.attribute("allowzero") and dims and all(isinstance(n, int) for n in dims):
                yield context, [*dims]


def _full_pads(nodes: list[NodeContext]) -> Iterator[tuple[NodeContext, list[Size]]]:
    """The optimiser overlooks the axes of a Pad through which it moves a Transpose."""
    if not any(context.op == "Transpose" for context in nodes):
        return
    for context in nodes:
        if context.op == "Pad" and context.has(3) and context.input(1).is_constant:
            kind = describe(context).kind
            if isinstance(kind, kinds.Pad):
                yield context, [pair[side] for side in (0, 1) for pair in kind.padding]


def _drop_empty_parts(nodes: list[NodeContext]) -> int:
    """Concat skips an empty input of any shape, which the loader does not. Gives their number."""
    count = 0
    for context in nodes:
        whole = context.outputs[0].dims if context.op == "Concat" else None
        if not whole:
            continue
        axis = context.attribute("axis", 1) % len(whole)
        misfits = [at for at in range(len(context.inputs)) if _misfits(context, at, axis)]
        for at in reversed(misfits):
            if context.input(at).shape[axis] != 0:
                raise ModelError(
                    f"{context} joins the empty {context.described(at)} into {list(whole)}. "
                    "With these sizes in the file, onnxruntime would not load it."
                )
            del context.node.source.input[at]
        count += len(misfits)
    return count


def _misfits(context: NodeContext, at: int, axis: int) -> bool:
    dims = context.input(at).dims or ()
    pairs = enumerate(zip(dims, context.outputs[0].shape, strict=False))
    return 0 in dims and any(
        n != axis and isinstance(a, int) and isinstance(b, int) and a != b for n, (a, b) in pairs
    )


def require_settled_loops(inference: Inference) -> None:
    """After no trip, a scan output has 0 for each size that the loader does not know."""
    for context in editable_nodes(inference, inference.frame):
        if context.op != "Loop" or context.region is None or context.node.call.is_idle:
            continue
        is_skipped = all(frame.is_dead for frame in context.region.frames)
        for name, y in [*zip(context.node.outputs, context.outputs, strict=True)][
            len(context.inputs) - 2 :
        ]:
            is_empty = is_skipped or (y.dims or ())[:1] == (0,)
            if name and is_empty and not (y.dims and all(isinstance(n, int) for n in y.dims)):
                raise ModelError(
                    f"{context} makes no trip at these sizes. onnxruntime then takes the shape of "
                    f"{name} from the file's declarations, so the edit could change it."
                )
