"""The source's own outputs, which the user's data may hold beside the inputs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from shapewright.engine.inference import Inference
from shapewright.errors import listed
from shapewright.verify.runnable import Outputs


def outputs_in(data: Mapping[str, Any], inference: Inference) -> Outputs:
    """By the outputs' own names. A tensor `y:0` may also go by `y`, or by its key."""
    model = inference.model
    inputs = {*model.inputs, *model.defaults, *model.aliases}
    found = {}
    for key in inference.outputs:
        keyed = model.ports[key].key if key in model.ports else None
        names = (name for name in (key, key.removesuffix(":0"), keyed) if name not in inputs)
        if name := next((name for name in names if name in data), None):
            found[key] = data[name]
    return found


def without_outputs(data: Mapping[str, Any], inference: Inference) -> str:
    """Why data that has only inputs settles nothing."""
    model = inference.model
    unknown = data.keys() - {*model.inputs, *model.defaults, *model.aliases}
    stray = f"{min(unknown)}, which is no input or output" if unknown else "only inputs"
    return f"The data holds {stray}. Save the source's outputs as {listed(inference.outputs)}."


def as_found(wanted: Outputs, found: Outputs) -> Outputs:
    """A source may compute in a wider type than its export gives."""

    def cast(y: Any, like: Any) -> Any:
        if not isinstance(like, np.ndarray | np.generic):
            return [*y] if isinstance(like, list) else y
        y = np.asarray(y)
        kinds = {y.dtype.kind, like.dtype.kind}
        return y.astype(like.dtype) if len(kinds) == 1 or kinds == {"i", "u"} else y

    return {name: cast(y, found.get(name)) for name, y in wanted.items()}
