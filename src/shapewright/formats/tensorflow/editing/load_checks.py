"""What TensorFlow runs at free sizes, but refuses to import once the graph declares them."""

from __future__ import annotations

from shapewright.analysis.node_context import NodeContext
from shapewright.analysis.verdict import live_frames
from shapewright.edits import kinds
from shapewright.engine.inference import Inference
from shapewright.errors import ModelError
from shapewright.formats.tensorflow.editing.descriptions import describe


def require_importable(inference: Inference) -> None:
    """A kernel gives an empty result for a window that is a little too large. An import fails."""
    for frame in live_frames(inference):
        for node in frame.graph.nodes:
            y = frame[node.outputs[0]] if node.outputs and not node.call.is_idle else None
            if (
                y
                and 0 in (y.dims or ())
                and _overhangs(context := NodeContext(inference, frame, node))
            ):
                raise ModelError(
                    f"The window of {context} is larger than {context.described(0)}. "
                    "With these sizes in the file, TensorFlow would not load it."
                )


def _overhangs(context: NodeContext) -> bool:
    kind, dims = describe(context).kind, context.input(0).dims
    if not isinstance(kind, kinds.Window) or kind.padding is None or dims is None:
        return False
    windows = zip(kind.axes, kind.kernel, kind.dilations, kind.padding, strict=True)
    slack = (dims[axis] + a + b - (size - 1) * gap - 1 for axis, size, gap, (a, b) in windows)
    return any(isinstance(size, int) and size < 0 for size in slack)
