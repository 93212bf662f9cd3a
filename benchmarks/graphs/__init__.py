"""Large and deeply nested graphs, as the bytes of their files.

Each kind takes the number of nodes, inner ones included, or the depth of the loops. It reads `x`,
a float32[batch, 8], and makes `y`.
"""

from collections.abc import Callable
from functools import partial

from graphs import layouts, onnx, tensorflow, tflite
from graphs.writer import Writer

Layout = Callable[[Writer, int], layouts.Outputs]
WRITERS: dict[str, Callable[..., Writer]] = {
    "onnx": onnx.OnnxWriter,
    "tf": tensorflow.TensorFlowWriter,
    "tflite": tflite.LiteWriter,
}


def _written(form: str, layout: Layout, size: int) -> bytes:
    writer = WRITERS[form]()
    return writer.finish(layout(writer, size))


LARGE: dict[str, Callable[[int], bytes]] = {
    f"{form}-{name}": partial(_written, form, layout)
    for form in WRITERS
    for name, layout in (("chain", layouts.chain), ("fan", layouts.fan), ("if", layouts.ifs))
}
LARGE["tf-switch"] = tensorflow.switches
NESTED: dict[str, Callable[[int], bytes]] = {
    "onnx-loops": onnx.loops,
    "tf-while": tensorflow.whiles,
    "tf-frames": tensorflow.frames,
}
