"""Whether a model runs at the given sizes and, if not, why and where it would."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from shapewright.algebra import Condition, Symbol, evaluate, substitute_in, symbols_of
from shapewright.analysis.accepted import Need, allowed_values, is_data, needs_of
from shapewright.engine.frame import Frame, Region
from shapewright.engine.inference import Inference, infer_model
from shapewright.engine.inputs import Request, resolve_input
from shapewright.graph.records import BUG, NO_RULE, SKIPPED, Remark, Requirement, Site

_MOST_CANDIDATES = 5000
_MOST_INFERENCES = 12  # to find one size that runs, where no condition shows the way


def failure_of(inference: Inference) -> Requirement | None:
    """A requirement that no sizes and no data meet."""
    failed = (r for r in inference.scope.requirements if r.condition is False)
    unmet = (need.source for need in needs_of(inference) if need.condition is False)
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


def doubts_of(inference: Inference) -> Iterator[tuple[Site, str]]:
    """The nodes of which the sizes do not tell whether they run."""
    for kind, site, text in live_remarks(inference):
        if kind in (NO_RULE, SKIPPED):
            yield site, text
        elif kind == BUG:
            yield site, f"a bug in shapewright, please report it: {text}"
    origins = inference.scope.ledger.origins
    for requirement in inference.scope.requirements:
        symbols = symbols_of(requirement.condition)
        if data := [found for found in symbols if is_data(found) and not found.compute]:
            is_fed = all(origins[found.name].site is None for found in data)
            decider = "an input's value (see --value)" if is_fed else "the data"
            yield requirement.site, f"needs {requirement.condition}, which {decider} decides"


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
            None if isinstance(d, int) and not isinstance(o, int) else d for d, o in pairs
        ]
    while True:
        general = infer_model(model, Request({}, shapes, request.values))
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


def broken_needs(general: General) -> list[Need]:
    needs = needs_of(general.inference)
    return [need for need in needs if substitute_in(need.condition, general.given) is False]


def nearest_sizes(general: General, size: Symbol, broken: Iterable[Need]) -> list[int]:
    """The next below and above that run, leaving aside sizes that fail for other reasons."""
    groups = [symbols_of(need.condition) for need in broken]
    apart = frozenset().union(*groups).difference(*(group for group in groups if size in group))
    others = {s: n for s, n in general.given.items() if s is not size and s not in apart}
    conditions = _conditions_on(general.inference, size, others)
    allowed, number = allowed_values(size, conditions, {}, 1), general.given[size]
    nearest: list[int] = []
    for candidates in (allowed.downward(number - 1), allowed.upward(number + 1)):
        likely = (n for n in islice(candidates, _MOST_CANDIDATES) if _meets(conditions, size, n))
        tried = islice(likely, 2 if groups else _MOST_INFERENCES)
        nearest += islice((n for n in tried if not failure_of(general.at({**others, size: n}))), 1)
    return nearest


def sizes_that_run(inference: Inference, size: Symbol, low: int, high: int) -> list[int]:
    """Those of one free size, from `low` to `high`."""

    def runs(number: int) -> bool:
        request = inference.request._replace(dims={**inference.request.dims, size.name: number})
        return not failure_of(infer_model(inference.model, request))

    if failure_of(inference):
        return []
    conditions = _conditions_on(inference, size, {})
    allowed = allowed_values(size, conditions, {}, max(low, 1))
    hard = [
        c
        for c in conditions
        if isinstance(c, bool) or c.symbols != {size} or allowed.narrow(c) is None
    ]
    found = [n for n in allowed.downward(high) if _meets(hard, size, n)][::-1]
    # The premises are least safe at the smallest sizes, so those are inferred as numbers.
    smallest = next(
        (at for at, n in enumerate(found[:_MOST_INFERENCES]) if runs(n)), _MOST_INFERENCES
    )
    return [0] * (low == 0 and runs(0)) + found[smallest:]


def _conditions_on(
    inference: Inference, size: Symbol, others: Mapping[Symbol, int]
) -> list[Condition]:
    """With those on float arithmetic, which has no formula but can be computed."""
    found = [substitute_in(need.condition, others) for need in needs_of(inference)]
    raw = (requirement.condition for requirement in inference.scope.requirements)
    computed = [c for c in raw if any(s.compute for s in symbols_of(c))]
    return [c for c in found if size in symbols_of(c)] + computed


def _meets(conditions: Iterable[Condition], size: Symbol, number: int) -> bool:
    for condition in conditions:
        with suppress(KeyError):  # it rests on another size too, and so may hold
            if not evaluate(condition, {size.name: number}):
                return False
    return True
