"""How many steps a model runs on its own outputs, as a decoder does on its cache."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from shapewright.algebra import (
    Cond,
    Condition,
    Size,
    Symbol,
    all_of,
    any_of,
    equal,
    evaluate,
    negate,
    substitute,
    substitute_in,
    symbol,
    symbols_of,
)
from shapewright.algebra.search import Predicate, Sample, Search, predicates
from shapewright.analysis.accepted import Constraint, constraints_of
from shapewright.analysis.counterpart import output_of
from shapewright.analysis.ranges import predicates_of
from shapewright.analysis.verdict import General, failure_of, generalised
from shapewright.engine.inference import Inference, infer_model

_MOST_ROUNDS = 200  # steps that are taken one by one, between stretches of even growth
_MOST_FOLLOWERS = 8  # sizes that are let go of one at a time
_LARGEST = (1 << 31) - 1  # no axis reaches it
_STEP = symbol("step", is_input=False)


class Steps(NamedTuple):
    """How many steps run. If `count` and `undecided` are both None, the sizes set no limit."""

    count: int | None  # type: ignore[assignment]
    first: Sample
    second: Sample | None = None
    limits: Sequence[Constraint] = ()  # that the step after the last one breaks
    undecided: str | None = None


class _UndecidedError(Exception):
    """A search ended with neither sizes nor a proof that there are none."""


def count_steps(fixed: Inference, links: Mapping[str, str]) -> tuple[Steps, Inference]:
    """`links` gives the output for each input. Also gives the inference that the steps speak of."""
    has_numbers = fixed.request.dims or fixed.request.inputs
    general = _untied(generalised(fixed) if has_numbers else General(fixed, {}), links)
    inference, pairs = general.inference, set[tuple[Size, Size]]()
    for name, key in links.items():
        x, y = inference.bound.tensors[name], output_of(inference, key)
        if x.dims is None or y.dims is None or not all(s.is_input for s in symbols_of(*y.dims)):
            return Steps(
                None, {}, undecided=f"no formula of the input sizes gives {key}"
            ), inference
        pairs.update(pair for pair in zip(x.dims, y.dims, strict=True) if pair[0] != pair[1])
    recurrence = _Recurrence(general, sorted(pairs, key=str), symbols_of(*_dims(inference, links)))
    try:
        return recurrence.steps(), inference
    except _UndecidedError:
        undecided = (
            f"{recurrence.count:,} run at least, and the conditions are too hard to follow on"
        )
        return Steps(None, recurrence.first, undecided=undecided), inference


def _dims(inference: Inference, names: Iterable[str]) -> Iterator[Size]:
    return (size for name in names for size in inference.bound.tensors[name].dims or ())


def _untied(general: General, links: Mapping[str, str]) -> General:
    """Two caches with one name for their lengths need two, if they grow differently."""
    inference, given = general
    model, inputs = inference.model, dict(inference.model.inputs)
    taken, numbers = {*inference.bound.names}, {size.name: n for size, n in given.items()}
    names: dict[Symbol, dict[Size, str]] = {}
    for name in (name for name in links if name in inputs):
        ends = (
            inference.bound.tensors[name].dims or (),
            output_of(inference, links[name]).dims or (),
        )
        dims = [*(inputs[name].dims or ())]
        for axis, (size, after) in enumerate(zip(*ends, strict=False)):
            if isinstance(size, Symbol) and axis < len(dims):
                own = names.setdefault(size, {after: size.name})
                if after not in own:
                    own[after] = f"{size.name}_{len(own) + 1}"
                    while own[after] in taken:
                        own[after] += "_"
                    numbers.update({own[after]: given[size]} if size in given else {})
                if own[after] != size.name:
                    dims[axis] = own[after]
                    inputs[name] = inputs[name]._replace(dims=tuple(dims))
    if inputs == model.inputs:
        return general
    inference = infer_model(model._replace(inputs=inputs), inference.request)
    return General(
        inference, {s: numbers[s.name] for s in inference.bound.free if s.name in numbers}
    )


class _Recurrence:
    """`pairs` holds each dim of an input that may change, with the output's that it takes.

    The first step has the given sizes, and for the others the least that run. From then on a size
    that is given, or that decides the growth, stays as it is. Any other may follow the state.
    """

    def __init__(
        self, general: General, pairs: Sequence[tuple[Size, Size]], state: frozenset[Symbol]
    ) -> None:
        self._inference, self._given, self._pairs = *general, pairs
        self._predicates = predicates_of(inference := general.inference)
        self._ends = {s: (int(s in inference.nonempty), None) for s in inference.bound.free}
        self._changing = symbols_of(*(size for size, _ in pairs))
        deciding = symbols_of(*(after for _, after in pairs)) | self._given.keys()
        self._held = [s for s in inference.bound.free if s in deciding and s not in state]
        self._held += [s for s in inference.bound.free if s in state and s not in self._changing]
        self._grows = any_of(*(after > size for size, after in pairs))
        self._demand: Condition = True
        self.first: Sample = {}
        self.count = 0

    def _solve(self, conditions: Iterable[Condition], aims: Sample) -> Sample | None:
        conditions = [*conditions]
        if any(condition is False for condition in conditions):
            return None
        more = predicates(c for c in conditions if isinstance(c, Cond))
        # An input that the last step left empty is still fed.
        ends = self._ends | {size: (0, None) for size in self._changing if aims}
        search = Search([*self._predicates, *more], ends)
        found = search.sample(aims)
        if found is None and not search.is_exact:
            raise _UndecidedError
        return found

    def _fixed_after(self, last: Sample, held: Iterable[Symbol]) -> dict[Size, int]:
        sizes: dict[Size, int] = {size: last[size.name] for size in held}
        return sizes | {size: evaluate(after, last) for size, after in self._pairs}

    def _after(self, last: Sample, held: Iterable[Symbol], demand: Condition) -> Sample | None:
        fed = [equal(size, evaluate(after, last)) for size, after in self._pairs]
        return self._solve([*fed, *(equal(size, last[size.name]) for size in held), demand], last)

    def steps(self) -> Steps:
        given = [equal(size, number) for size, number in self._given.items()]
        fit = [equal(size, after) for size, after in self._pairs if isinstance(size, int)]
        choices = ([*given, *fit, self._grows], [*given, *fit], given)
        first = next((s for c in choices if (s := self._solve(c, {})) is not None), None)
        if first is None:
            return Steps(0, {})
        self.first, self.count = first, 1
        second = self._second(first)
        before, last, after = first, first, second
        seen: list[Sample] = []
        for _ in range(_MOST_ROUNDS):
            if after is None:
                return Steps(self.count, first, second, self._broken(before, last))
            if limits := self._broken_when_empty(after):
                return Steps(self.count, first, second if self.count > 1 else None, limits)
            before, last, self.count = last, after, self.count + 1
            ahead = self._even_steps(before, last)
            if ahead is None or last in seen or max(last.values(), default=0) >= _LARGEST:
                return Steps(None, first, second)
            seen.append(last)
            before, last = (_along(before, last, count) for count in (ahead - 1, ahead))
            self.count += ahead
            after = self._after(last, self._held, self._demand)
        raise _UndecidedError

    def _second(self, first: Sample) -> Sample | None:
        """Lets go of held sizes only where a growing state needs it: of a mask's length, say."""
        held = self._held
        near = symbols_of(*(p.condition for p in self._predicates if p.sizes & self._changing))
        tied = [size for size in reversed(held) if size in near]
        drivers = symbols_of(*(after for _, after in self._pairs))
        # As in `max(past, total)`, where the caller names the next length.
        lengths = [s for s in tied if s in drivers and self._sets_length(s, first)]
        followers = [size for size in tied if size not in drivers]
        grows = evaluate(self._grows, first)
        least: list[tuple[list[Symbol], Condition]] = [([], True)]
        least = [(lengths, self._grows), *least] if lengths and grows else least
        more = [[], *([size] for size in followers[:_MOST_FOLLOWERS]), followers]
        for (needed, demand), others in product(least, more):
            freed = {*needed, *others}
            kept = [size for size in held if size not in freed]
            # To take fewer tokens at the end of the table is not to follow the state.
            rises = all_of(*(size >= first[size.name] for size in others if grows))
            if (second := self._after(first, kept, all_of(demand, rises))) is not None:
                self._held, self._demand = kept, all_of(demand, rises)
                return second
        self._held = [size for size in held if size not in near or size in drivers]
        return None

    def _sets_length(self, size: Symbol, first: Sample) -> bool:
        """Whether the state takes this size's value, and so cannot grow unless it does."""
        far = {**first, size.name: _LARGEST}
        states = {**far, **{s.name: first[s.name] + 1 for s in self._changing}}
        return any(evaluate(y, far) == evaluate(y, states) == _LARGEST for _, y in self._pairs)

    def _even_steps(self, before: Sample, last: Sample) -> int | None:
        """How many more steps run, if each size goes on changing as it last did. None for all."""
        if before == last:
            return None
        if any(predicate.is_computed for predicate in self._predicates):
            return 0
        now, then = (
            {s: last[s.name] + (last[s.name] - before[s.name]) * at for s in self._ends}
            for at in (_STEP, _STEP + 1)
        )
        wanted = [substitute_in(c, then) for c in (*(p[0] for p in self._predicates), self._demand)]
        wanted += [equal(substitute(x, then), substitute(y, now)) for x, y in self._pairs]
        wanted += [then[size] >= low for size, (low, _) in self._ends.items()]
        ends = []
        for condition in dict.fromkeys(wanted):
            if condition is False:
                return 0
            if isinstance(broken := negate(condition), Cond):
                search = Search([Predicate(broken, _STEP.symbols)], {_STEP: (0, None)})
                if (found := search.sample({})) is not None:
                    ends.append(found[_STEP.name])
                elif not search.is_exact:
                    return 0
        return min(ends, default=None)

    def _broken_when_empty(self, sample: Sample) -> list[Constraint]:
        """The conditions speak only of inputs that are not empty."""
        inference = self._inference
        empty = [size for size in inference.nonempty if sample.get(size.name) == 0]
        if not empty:
            return []
        fixed = General(inference, {}).at({size: sample[size.name] for size in self._ends})
        failure = failure_of(fixed)
        return [Constraint(all_of(*(size >= 1 for size in empty)), failure)] if failure else []

    def _broken(self, before: Sample, last: Sample) -> list[Constraint]:
        constraints = constraints_of(self._inference)
        fixed = {
            s: n for s, n in self._fixed_after(last, self._held).items() if isinstance(s, Symbol)
        }
        ahead = _along(before, last, 1)
        for sizes in (fixed, {size: ahead[size.name] for size in self._ends} | fixed):
            if found := [c for c in constraints if substitute_in(c.condition, sizes) is False]:
                return found
        return [c for c in constraints if symbols_of(c.condition) & self._changing]


def _along(before: Sample, last: Sample, count: int) -> Sample:
    return {name: n + (n - before[name]) * count for name, n in last.items()}
