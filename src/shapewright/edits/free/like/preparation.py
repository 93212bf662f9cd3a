"""Brings another export to the state that the model is in when its sizes are freed."""

from __future__ import annotations

from collections.abc import Mapping

from shapewright.algebra import Size, Symbol
from shapewright.analysis.dataflow import Dataflow
from shapewright.edits.described import DescribedModel
from shapewright.edits.editor import ModelEditor
from shapewright.edits.free.like.export import Export
from shapewright.edits.free.like.matching import DifferenceError
from shapewright.edits.plan import Plan, Shapes, spelled
from shapewright.engine.inputs import Request, Value, resolve_input
from shapewright.errors import listed


def export_of(name: str, editor: ModelEditor, plan: Plan, values: Mapping[str, Value]) -> Export:
    """Raises DifferenceError unless its inputs differ in the freed sizes, and in those alone."""
    editor = editor.copy()
    base = editor.infer(Request(values=values))
    tensors = base.bound.tensors
    # Converters leave placeholders that nothing reads, and not as many in each export.
    needed = set(Dataflow(base).inputs_behind(base.outputs.values()))
    freed = {key for key, dims in plan.sample.items() if dims != plan.start[key]}
    if not (plan.start.keys() >= needed and tensors.keys() >= freed):
        raise DifferenceError(f"its inputs are {listed(tensors)}, not {listed(plan.start)}")
    sizes: dict[str, int] = {}
    shapes: Shapes = {}
    for key, wanted in plan.sample.items():
        if key not in needed and key not in freed:
            continue
        dims = tensors[key].dims
        if wanted is None or dims is None:
            shapes[key] = wanted and plan.start[key]
            continue
        if len(dims) != len(wanted):
            raise DifferenceError(f"its {key} is {list(dims)}, which is another rank")
        own: list[Size] = []
        for axis, (size, dim) in enumerate(zip(wanted, dims, strict=True)):
            if isinstance(size, Symbol) and size in plan.traced:
                if not isinstance(dim, int):
                    raise DifferenceError(f"axis {axis} of its {key} is {dim}, and no number")
                size = sizes.setdefault(size.name, dim)  # noqa: PLW2901
            if isinstance(dim, int) and isinstance(size, int) and dim != size:
                raise DifferenceError(
                    f"its {key} is {list(dims)}, and must have {size} on axis {axis}"
                )
            own.append(size)
        shapes[key] = tuple(own)
    traced = plan.traced_by_name
    if (sizes := traced | sizes) == traced:
        raise DifferenceError(f"it has the model's own {spelled(traced, plan)}")
    if pinned := [resolve_input(base.model, key) for key in values]:
        editor.pin({key: tensors[key] for key in pinned})
    editor.set_inputs(shapes)
    return Export(name, DescribedModel(editor, editor.prepare()), sizes)
