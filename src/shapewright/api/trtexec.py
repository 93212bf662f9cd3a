"""The optimisation profile that trtexec needs."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence

from shapewright.algebra import Symbol
from shapewright.algebra.allowed import Allowed
from shapewright.analysis.serving import shape_inputs
from shapewright.api.profiles import usual_size
from shapewright.api.sources import Opened
from shapewright.engine.inference import Inference
from shapewright.errors import ModelError, ReadError, listed
from shapewright.views.trtexec import trtexec_flags


def take_values(
    file: Inference, numbers: dict[str, int], ranges: dict[str, list[int]]
) -> dict[str, list[list[int]]]:
    """Takes out the sizes that name the elements of an input, and gives its three values."""
    found = {}
    for name in file.inputs:
        elements = [value for value in file.frame[name].values or () if isinstance(value, Symbol)]
        missing = [e.name for e in elements if e.name not in numbers and e.name not in ranges]
        if len(missing) == len(elements):
            continue
        if missing:
            raise ReadError(f"Give all of {name} or none: {listed(missing)} has no size yet.")
        columns = []
        for element in elements:
            ends = ranges.pop(element.name, None) or [numbers.pop(element.name)] * 3
            usual = ends[1] if len(ends) == 3 else usual_size(Allowed(element), *ends)
            columns.append([ends[0], usual, ends[-1]])
        found[name] = [list(row) for row in zip(*columns, strict=True)]
    return found


def flags(opened: Opened, general: Inference, profiles: Sequence[Inference]) -> str:
    if missing := [size.name for size in profiles[0].bound.free]:
        raise ReadError(
            f"trtexec needs a range for {listed(missing)}, as in --dim {missing[0]}=1..8..32."
        )
    for name, declared in general.bound.declared.items():
        if name in general.model.defaults:
            raise ModelError(f"TensorRT takes {name} for a constant, since it has a default.")
        if declared.kind != "tensor":
            raise ModelError(f"TensorRT takes only tensors, and {name} is a {declared.kind}.")
    sizes = shape_inputs(profiles[0], opened.serving().shape_operands)
    names = [
        name
        for name, declared in general.bound.declared.items()
        if name in sizes
        or declared.dims is None
        or not all(isinstance(n, int) for n in declared.dims)
    ]
    numbers = [
        {name: own for name in names if (own := _numbers(each, name, name in sizes))}
        for each in profiles
    ]
    if not numbers[0]:
        raise ModelError("Every input has a fixed shape, so trtexec needs no shape flags.")
    _require_rising(numbers)
    return trtexec_flags(numbers)


def _numbers(inference: Inference, name: str, is_shape: bool) -> Sequence[int]:
    """For a shape tensor, trtexec reads them as its elements."""
    x = inference.frame[name]
    if x.dims is None:
        raise ModelError(f"{name} has no known rank. Give its shape with --input.")
    if is_shape and not x.is_constant:
        elements = [str(value) for value in x.values or ()]
        example = shlex.quote(f"{name}={','.join('8' * len(x.elements()))}")
        ranges = f", or each of {listed(elements)} a range with --dim" if elements else ""
        raise ReadError(
            f"{name} sets a shape, so trtexec needs its values. Give them, as in "
            f"--value {example}{ranges}."
        )
    return x.ints() if is_shape else x.fixed_shape


def _require_rising(numbers: Sequence[Mapping[str, Sequence[int]]]) -> None:
    for name in numbers[0]:
        for axis, ends in enumerate(zip(*(each[name] for each in numbers), strict=True)):
            if list(ends) != sorted(ends):
                raise ModelError(
                    f"TensorRT needs each dim to rise, but the others make axis {axis} of {name} "
                    f"{ends[0]}, {ends[1]} and {ends[2]}."
                )
