"""Which premises the shapes of some tensors depend on."""

from __future__ import annotations

from collections.abc import Mapping

from shapewright.algebra import symbols_of
from shapewright.engine.inference import (
    DEFAULTS,
    EQUAL_NAMES,
    FLOATS,
    NONEMPTY,
    Inference,
    infer_model,
)
from shapewright.engine.inputs import resolve_input
from shapewright.result.shapes import Shapes
from shapewright.result.tensors import Tensor


def premises_behind(result: Shapes, tensors: Mapping[str, Tensor]) -> list[str]:
    """One on the inputs counts if a shape comes out differently without it."""
    inference = result._inference
    model, request = inference.model, inference.request

    def differs(without: Inference) -> bool:
        others = Shapes(without).tensors
        return any(others.get(name) != tensor for name, tensor in tensors.items())

    def matters(kind: str) -> bool:
        if kind == NONEMPTY:
            return differs(infer_model(model, request, allow_empty=True))
        if kind == DEFAULTS:
            unfed = {n: d for n, d in model.defaults.items() if n not in inference.bound.tensors}
            return differs(infer_model(model._replace(inputs=model.inputs | unfed), named))
        if kind == FLOATS:
            sizes = symbols_of(*(size for size, _ in inference.scope.environment.float_limits))
            return any(size.name in x.names for x in tensors.values() for size in sizes)
        return kind != EQUAL_NAMES  # the names in the formulas say that themselves

    # With more inputs, the only one that had no need of a name gets it.
    named = request._replace(
        inputs={resolve_input(model, name): dims for name, dims in request.inputs.items()},
        values={resolve_input(model, name): value for name, value in request.values.items()},
    )
    return [text for kind, text in inference.premises() if matters(kind)]
