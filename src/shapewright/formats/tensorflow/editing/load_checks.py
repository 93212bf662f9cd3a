"""What TensorFlow runs at free sizes, but refuses to import once the graph declares them."""

from __future__ import annotations

from shapewright.analysis.node_context import NodeContext
from shapewright.analysis.verdict import live_frames
from shapewright.engine.at_load import Seen, outputs_at_load
from shapewright.engine.inference import Inference
from shapewright.errors import ModelError
from shapewright.formats.tensorflow.import_inference import is_empty_window


def require_importable(inference: Inference) -> None:
    for frame in live_frames(inference):
        for node in frame.graph.nodes:
            if node.call.is_idle or not is_empty_window(frame, node):
                continue
            context = NodeContext(inference, frame, node)
            inputs = map(context.input, range(len(node.inputs)))
            seen = [Seen(x.dtype, x.pattern, x.values if x.is_constant else None) for x in inputs]
            if isinstance(outputs_at_load(node, seen, is_strict=True), str):
                raise ModelError(
                    f"The window of {context} is larger than {context.described(0)}. "
                    "With these sizes in the file, TensorFlow would not load it."
                )
