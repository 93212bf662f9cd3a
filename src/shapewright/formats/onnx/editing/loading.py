"""What onnxruntime runs at free sizes, but refuses or changes once it knows them at load."""

from __future__ import annotations

from shapewright.analysis.node_context import NodeContext
from shapewright.engine.inference import Inference
from shapewright.errors import ModelError
from shapewright.formats.onnx.editing.folding import editable_nodes


def drop_empty_parts(inference: Inference) -> int:
    """Concat skips an empty input of any shape, which the loader does not. Gives their number."""
    count = 0
    for context in editable_nodes(inference, inference.frame):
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
