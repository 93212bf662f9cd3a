"""`infer`."""

from __future__ import annotations

from shapewright.api.sources import Dims, Inputs, Names, Opened, Source, Values
from shapewright.result.shapes import Shapes


def infer(
    model: Source,
    *,
    dims: Dims | None = None,
    inputs: Inputs | None = None,
    values: Values | None = None,
    outputs: Names | None = None,
    signature: str | None = None,
    tags: Names | None = None,
) -> Shapes:
    """Gives every tensor's shape as a formula of the input sizes.

    Args:
        model: A path, the bytes of a file, or a protobuf message.
        dims: Numbers or formulas for free sizes, and for those that the data decides:
            `{"height": 224, "total": "past + length"}`.
        inputs: Whole shapes: `{"x": [1, 3, "height", None]}`. None or -1 leaves a dim free.
            Here and in `dims` and `values`, `*` in a name stands for any text.
        values: The values of small inputs: `{"sr": 16000}`.
        outputs: The tensors that count as outputs, in place of the file's.
        signature: Which signature; by default `serving_default`, or in TFLite the first.
        tags: Which graph of a SavedModel; by default that for `serve`.

    Raises:
        ReadError: The model cannot be read, or has no such size or input.
    """
    opened = Opened(
        model,
        dims=dims,
        inputs=inputs,
        values=values,
        outputs=outputs,
        signature=signature,
        tags=tags,
    )
    return Shapes(opened.infer())
