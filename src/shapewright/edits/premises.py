"""Keeps what inference takes for granted about the inputs out of a rewritten model."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import TypeVar

from shapewright.algebra import Size, Symbol, symbol
from shapewright.analysis.node_context import final
from shapewright.edits import kinds
from shapewright.edits.described import DescribedModel, Operation
from shapewright.edits.editor import ModelEditor
from shapewright.edits.plan import Plan, Shapes
from shapewright.engine.inference import Inference, infer_model
from shapewright.engine.inputs import Request
from shapewright.errors import ModelError, listed

_T = TypeVar("_T")


def solve_without_premises(
    editor: ModelEditor,
    plan: Plan,
    batched: Collection[str],
    solve: Callable[[DescribedModel, Plan], _T],
) -> tuple[_T, Inference]:
    """Runs a pass on a model in which no default, shared name or empty input misleads it.

    A default that sets a size becomes a constant. If the pass succeeds only with equal sizes
    under one name, the editor's notes say so.
    """
    model = DescribedModel(editor, editor.prepare(batched))
    if gone := [name for name in steering_defaults(model) if name not in plan.start]:
        editor.drop_defaults(gone)
        editor.notes.append(f"Made {listed(gone)} constant: the edit depends on the default")
        model = DescribedModel(editor, editor.prepare(batched))
    usual = model.inference
    untied, shared = _untied(plan, usual)
    skips_a_side = bool(usual.nonempty) and any(frame.is_dead for frame in usual.frame.walk())
    if shared or skips_a_side:
        request = _request(untied.sample if batched else untied.start, usual)
        inference = infer_model(usual.model, request, allow_empty=skips_a_side)
        try:
            return solve(DescribedModel(editor, inference), untied), inference
        except ModelError:
            premises = [f"all input dims named {name} are equal" for name in shared]
            premises += ["no input is empty"] * skips_a_side
            editor.notes += [f"The result holds only where {text}" for text in premises]
            model = DescribedModel(editor, editor.prepare(batched))
    return solve(model, plan), model.inference


def steering_defaults(model: DescribedModel) -> list[str]:
    """The inputs with a default that could be fed so that a shape or a branch changes."""
    inference = model.inference
    defaults = {n: d for n, d in inference.model.defaults.items() if n not in inference.inputs}
    pending = [(n, at) for n in model.operations for at in _settings(n)] if defaults else []
    reached: set[str] = set()
    while pending:
        node, at = pending.pop()
        frame, name = model.source(node.frame, node.node.inputs[at])
        for key in {node.key(at), frame.scope.prefix + name} - reached:
            reached.add(key)
            maker = model.makers.get(key)
            if maker and not isinstance(maker.kind, kinds.ShapeOf) and node.input(at).values:
                pending += [(maker, n) for n in range(len(maker.inputs)) if maker.has(n)]

    def steers(name: str) -> bool:
        x, declared = final(inference, inference.frame, name), defaults[name].dims
        pairs = zip(x.dims or (), declared or (), strict=False)
        is_loose = any(isinstance(size, int) and size != dim for size, dim in pairs)
        return is_loose or (name in reached and x.values is not None)

    return [name for name in defaults if name in inference.frame and steers(name)]


def _settings(node: Operation) -> list[int]:
    """The operands whose elements may decide a shape or a branch."""
    is_open = node.frames or isinstance(node.kind, kinds.Opaque)
    return [
        at
        for at in range(len(node.inputs))
        if node.has(at)
        if at not in node.data or (is_open and node.input(at).dtype in ("int32", "int64", "bool"))
    ]


def _untied(plan: Plan, inference: Inference) -> tuple[Plan, list[str]]:
    """Each dim that stays free gets a name of its own. Also gives the names that were shared."""
    taken = {str(size) for dims in plan.general.values() for size in dims or ()}
    taken |= inference.bound.names.keys()
    earlier: set[Symbol] = set()
    own: dict[tuple[str, int], Size] = {}
    shared: dict[str, None] = {}
    for name, dims in plan.start.items():
        for axis, size in enumerate(dims or ()):
            if isinstance(size, Symbol) and size in earlier and name in inference.inputs:
                text = size.name
                while text in taken:
                    text += "_"
                taken.add(text)
                own[name, axis], shared[size.name] = symbol(text), None
            earlier.update([size] if isinstance(size, Symbol) else ())

    def renamed(shapes: Shapes) -> Shapes:
        return {
            name: dims and tuple(own.get((name, axis), size) for axis, size in enumerate(dims))
            for name, dims in shapes.items()
        }

    start, sample, general = map(renamed, (plan.start, plan.sample, plan.general))
    return plan._replace(start=start, sample=sample, general=general), [*shared]


def _request(shapes: Shapes, inference: Inference) -> Request:
    inputs = {
        name: [size if isinstance(size, int) else str(size) for size in dims]
        for name, dims in shapes.items()
        if dims is not None and name in inference.inputs
    }
    return Request({}, inputs)
