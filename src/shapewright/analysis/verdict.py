"""Whether a model runs at the given sizes and, if not, why."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from shapewright.algebra import Symbol, substitute_in, symbols_of
from shapewright.analysis.accepted import Constraint, constraints_of, is_data
from shapewright.engine.frame import Frame, Region
from shapewright.engine.inference import Inference, infer_model
from shapewright.engine.inputs import resolve_input
from shapewright.graph.records import BUG, NO_KERNEL, NO_RULE, SKIPPED, Remark, Requirement, Site


def failure_of(inference: Inference) -> Requirement | None:
    """A requirement that no sizes and no data meet."""
    failed = (r for r in inference.scope.requirements if r.condition is False)
    unmet = (
        constraint.source
        for constraint in constraints_of(inference)
        if constraint.condition is False
    )
    return next(failed, None) or next(unmet, None)


def live_frames(inference: Inference) -> Iterator[Frame]:
    """Those that the outputs may need, at the sizes that run."""
    pending = [inference.frame]
    while pending:
        yield (frame := pending.pop())
        for node, region in reversed(frame.regions.items()):
            pending += [] if node.call.is_idle else reversed(taken_frames(inference, frame, region))


def taken_frames(inference: Inference, frame: Frame, region: Region) -> list[Frame]:
    """Without those that what is required later rules out."""
    conditions = region.conditions if region.kind == "branch" else [True] * len(region.frames)
    left = (inference.scope.facts.reduce(frame.scope.facts.reduce(c)) for c in conditions)
    return [f for f, c in zip(region.frames, left, strict=True) if c is not False and not f.is_dead]


def live_remarks(inference: Inference) -> list[Remark]:
    if not inference.scope.remarks:
        return []
    frames = live_frames(inference)
    live = {Site(f.scope.prefix, n) for f in frames for n in f.graph.nodes if not n.call.is_idle}
    return [remark for remark in dict.fromkeys(inference.scope.remarks) if remark.site in live]


def unproven_nodes(inference: Inference) -> Iterator[tuple[Site, str]]:
    """The nodes that may fail although the sizes meet every condition."""
    for kind, site, text in live_remarks(inference):
        if kind in (NO_RULE, NO_KERNEL, SKIPPED):
            yield site, text
        elif kind == BUG:
            yield site, f"a bug in shapewright, please report it: {text}"
    if any(any(map(is_data, symbols_of(r.condition))) for r in inference.scope.requirements):
        from shapewright.analysis.unproven import unproven_constraints

        yield from ((found.site, found.text) for found in unproven_constraints(inference))


class General(NamedTuple):
    """The model with the given numbers taken out again, so that it has formulas and conditions."""

    inference: Inference
    given: dict[Symbol, int]

    def at(self, sizes: Mapping[Symbol, int]) -> Inference:
        dims = {size.name: number for size, number in sizes.items()}
        return infer_model(self.inference.model, self.inference.request._replace(dims=dims))


def generalised(fixed: Inference) -> General:
    model, request, declared = fixed.model, fixed.request, fixed.bound.declared
    shapes: dict[str, list[int | str | None]] = {}
    for typed, dims in request.inputs.items():
        name = resolve_input(model, typed)
        old = declared[name].dims
        old = old if old is not None and len(old) == len(dims) else (None,) * len(dims)
        pairs = zip(dims, old, strict=True)
        shapes[name] = [
            None
            if isinstance(d, int) and (not isinstance(o, int) or (model.resizes_inputs and d != o))
            else d
            for d, o in pairs
        ]
    while True:
        general = infer_model(model, request._replace(dims={}, inputs=shapes))
        if request.data_sizes and failure_of(general):  # then no input size is at fault
            request = request._replace(data_sizes=())
            continue
        given, clash = _matched(general, fixed)
        if clash is None or clash[0] not in shapes or shapes[clash[0]][clash[1]] is not None:
            return General(general, given)
        name, axis = clash  # one name was given two numbers, so this axis needs one of its own
        shapes[name][axis] = f"{general.bound.tensors[name].shape[axis]}_{len(given)}"


def _matched(
    general: Inference, fixed: Inference
) -> tuple[dict[Symbol, int], tuple[str, int] | None]:
    given: dict[Symbol, int] = {}
    for name, tensor in general.bound.tensors.items():
        pairs = zip(tensor.dims or (), fixed.bound.tensors[name].dims or (), strict=False)
        for axis, (size, number) in enumerate(pairs):
            is_given = isinstance(size, Symbol) and isinstance(number, int)
            if is_given and given.setdefault(size, number) != number:  # type: ignore[arg-type]
                return given, (name, axis)
    return given, None


def broken_constraints(general: General) -> list[Constraint]:
    constraints = constraints_of(general.inference)
    return [
        constraint
        for constraint in constraints
        if substitute_in(constraint.condition, general.given) is False
    ]
