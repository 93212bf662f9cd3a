"""The resolver for `--like`: keeps the readings that fit every export, and takes the simplest."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np

from shapewright.algebra import Expr, Size, Symbol, product, symbols_of
from shapewright.edits import kinds
from shapewright.edits.described import Operation
from shapewright.edits.free import candidates
from shapewright.edits.free.candidates import ONE_CONSTANT, ROUNDED, Fit, Observation, Sizes, fits
from shapewright.edits.free.factors import new_of
from shapewright.edits.free.formulas import Formula, Real, is_near
from shapewright.edits.free.like.differences import same_results
from shapewright.edits.free.like.export import Matched
from shapewright.edits.free.like.tables import TableEvidence
from shapewright.edits.free.questions import (
    SIDES,
    Address,
    Question,
    Reading,
    Verdict,
    formula,
    stays,
)
from shapewright.edits.free.rivals import deciding, distinct, probes
from shapewright.edits.free.solution import Solution
from shapewright.edits.free.system import Parameter, System, Table
from shapewright.edits.free.tabulation import is_few, listed
from shapewright.edits.functions import Array
from shapewright.edits.plan import spelled

# What it costs to compute a number from a size other than that of the axis on which it acts.
_INPUT, _OTHER = 0.25, 0.75
_LAST = 1.375  # for the last position of any size, or the number of its distances
_FEW = 8  # integers in a constant that get a formula each
_MOST_TIED = 6


class Witness:
    def __init__(self, system: System, others: Sequence[Matched]) -> None:
        self._system, self._others = system, others
        self._traced = system.plan.traced_by_name
        self._known: list[Sizes] = [self._traced, *(other.sizes for other in others)]
        self._parameters = {own.address: own for own in system.parameters}
        self._siblings: dict[Operation, list[Parameter]] = defaultdict(list)
        for parameter in system.parameters:
            self._siblings[parameter.node].append(parameter)
        self._rules: dict[Hashable, None] = {}  # such as SAME, which some pad has shown
        self._numbers = {own.address: own for own in system.numbers}
        self._tables = {own.address: own for own in system.tables}

    def __call__(self, question: Question, solution: Solution) -> Verdict:
        address = question.address
        if question.kind == "table" and address in self._tables:
            return self._table(question, solution, self._tables[address])
        if question.kind == "size":
            parameter = self._parameters[address]
            found: Sequence[float | None] = [o.size(solution, parameter) for o in self._others]
            return self._number(question, solution, parameter.node, found, None)
        if question.kind == "number":
            number = self._numbers[address]
            node, at = number.node, number.operand
            dtype = node.input(at).dtype if isinstance(at, int) else "float32"
            found = [other.number(number) for other in self._others]
            return self._number(question, solution, node, found, dtype)
        # A side that runs in neither file is still unseen.
        is_result = address.parameter in ("output", "value")
        is_seen = address.parameter != "side" and (
            not is_result or all(map(same_results, self._others))
        )
        return self._staying(question) if is_seen else Verdict(question)

    def _staying(self, question: Question, along: Size | None = None) -> Verdict:
        """Something that is equal in all files stays, if the sizes moved."""
        batch = self._system.plan.batch
        sizes = symbols_of(along) or self._system.plan.traced.keys() - {batch}
        if unmoved := self._unmoved(sizes):
            return Verdict(question, reason=f"One more export, at another {unmoved}, would decide")
        return Verdict(question, question.readings[0] if question.readings else None)

    def _unmoved(self, sizes: Iterable[Symbol]) -> str:
        names = sorted(size.name for size in sizes)
        return " and ".join(n for n in names if len({own.get(n) for own in self._known}) == 1)

    def _number(
        self,
        question: Question,
        solution: Solution,
        node: Operation,
        found: Sequence[float | None],
        dtype: str | None,
    ) -> Verdict:
        numbers = [n for n in (question.traced, *found) if n is not None]
        if len(numbers) < len(self._known):
            return Verdict(question)
        observed = [*map(Observation, self._known, numbers)]
        is_equal = all(n == numbers[0] or (dtype and is_near(n, numbers[0])) for n in numbers)
        own = {
            reading.value: reading
            for reading in question.readings
            if isinstance(reading.value, int | float | Expr | Real)
            if fits(reading.value, observed, dtype)
        }
        rule = self._rule(question, solution, node, [*own.values()], is_equal=is_equal)
        if rule:
            self._rules |= {rule.key: None} if rule.value is not None else {}
            return Verdict(question._replace(readings=(rule,)), rule)
        best = (self._rivals_of_staying if is_equal else self._simplest)(
            question, solution, node, observed, dtype, own
        )
        at = probes(solution, self._known) if len(best) > 1 else []
        best = distinct(best[: 4 * _MOST_TIED], at)[:_MOST_TIED] if at else best[:_MOST_TIED]
        tied = [own.get(value) or formula(value) for value in best]
        if is_equal:
            tied[0] = next((r for r in question.readings if r.value is None), stays())
        # A size such as floor(sqrt(n)) may be the right one, though no patch can compute it.
        usable = [r for r in tied if question.kind != "size" or not isinstance(r.value, Real)]
        question = question._replace(readings=tuple(usable))
        if best and self._crosses_axes(question, node, best[0], solution):
            reason = "One more export, with its sides in another proportion, would decide"
            return Verdict(question._replace(readings=()), reason=reason)
        if len(tied) == len(usable) == 1:
            return Verdict(question, tied[0])
        if len(tied) > 1 and (sizes := deciding(best, at)):
            return Verdict(
                question,
                reason=f"One more export, at {spelled(sizes, self._system.plan)}, would decide",
            )
        values = " and ".join(
            f"{n:.6g} at {spelled(sizes, self._system.plan)}" for sizes, n in observed
        )
        return Verdict(question, reason=f"No formula gives {values}, for")

    def _rule(
        self,
        question: Question,
        solution: Solution,
        node: Operation,
        fitting: Sequence[Reading],
        *,
        is_equal: bool,
    ) -> Reading | None:
        """The named rule for pads that gives a number, if the files show it at work."""
        rules = [reading for reading in fitting if reading.name]
        shown = [reading for key in self._rules for reading in rules if reading.key == key]
        if shown or not rules:
            return next(iter(shown), None)
        if is_equal and not self._is_computed(node):
            return None
        # Until SAME puts something in front, it looks like a pad of the end alone.
        is_front = is_equal and question.address.parameter == "before" and question.traced == 0
        if is_front and not self._has_moved(node, ("before",)):
            return stays() if self._rules else None
        formulas = [own.value for own in rules if isinstance(own.value, int | Expr)]
        is_one = not rules[1:] or not distinct(formulas, probes(solution, self._known))[1:]
        return rules[0] if is_one else None

    def _crosses_axes(
        self, question: Question, node: Operation, chosen: Formula, solution: Solution
    ) -> bool:
        """Whether it resizes one side of an image to the other, which may fit by chance."""
        if question.kind != "size" or self._others[1:] or not isinstance(node.kind, kinds.Resize):
            return False
        value = self._system.values.get(node.key(node.data[0]))
        if value is None or value.axes is None:
            return False
        sides = [symbols_of(solution.value(new_of(axis))) for axis in value.axes]
        own, used = sides[question.address.element], symbols_of(chosen)
        return bool(own and used) and used.isdisjoint(own) and used in sides

    def _is_computed(self, node: Operation) -> bool:
        """One rule gives all the amounts of a pad, so any that differs shows it at work.

        So does a pad of nothing, which no source would have written with numbers.
        """
        is_idle = isinstance(node.kind, kinds.Pad) and {*node.kind.padding} == {(0, 0)}
        return is_idle or self._has_moved(node, SIDES)

    def _has_moved(self, node: Operation, sides: Sequence[str]) -> bool:
        return any(
            ours != theirs and address.node == node.name and address.parameter in sides
            for other in self._others
            for address, (ours, theirs) in other.numbers.items()
        )

    def _bases(self, question: Question, solution: Solution, node: Operation) -> dict[Size, float]:
        """The sizes that a number may have been computed from, each with its cost."""
        system = self._system
        found: dict[Size, float] = {}

        def add(size: Size, cost: float) -> None:
            size = solution.facts.simplify(solution.value(size))
            if symbols_of(size) and symbols_of(size) <= system.plan.traced.keys():
                found[size] = min(cost, found.get(size, cost))

        add(question.along, 0)
        is_anchored = bool(found)
        for parameter in self._siblings[node]:  # as the end of a crop follows its start
            if parameter.address.element == question.address.element:
                add(parameter.variable, 0)
                if is_anchored and parameter.address.parameter == "start":
                    add(question.along - parameter.variable, 0)  # as in x[k : n - k]
        keys = [*map(node.key, node.data), node.output_key(0)]
        for value in filter(None, map(system.values.get, keys)):
            for axis in (*(value.axes or ()), *((size,) for size in value.summed)):
                for size in (new_of(axis), *(factor.new for factor in axis)):
                    add(size, _OTHER if is_anchored else 0)
        inputs = system.plan.within_sample
        wanted = symbols_of(question.along) & {*inputs}
        for size in system.plan.traced:
            add(size, _INPUT if size in (wanted or inputs) else _OTHER)
        add(product(inputs), _INPUT if not is_anchored else _OTHER)
        for sightings in system.sightings.values():
            for size in {new_of(sighting.axis) for sighting in sightings}:
                add(size, _OTHER)
        return dict(sorted(found.items(), key=lambda item: (item[1], str(item[0]))))

    def _simplest(
        self,
        question: Question,
        solution: Solution,
        node: Operation,
        observed: Sequence[Observation],
        dtype: str | None,
        own: dict[Formula, Reading],
    ) -> list[Formula]:
        """All that fit and that are equally simple."""
        if usual := [value for value, reading in own.items() if reading.convention]:
            return usual if all(own[value].name for value in usual) else usual[:1]
        found = [Fit(ROUNDED + _INPUT, value) for value in own]
        found += [Fit(ONE_CONSTANT, size) for size in self._margins(question, solution, observed)]
        for base, cost in self._bases(question, solution, node).items():
            if cost <= min((fit.cost for fit in found), default=cost):
                # The graph has many sizes, so a formula of one of them may well fit by chance.
                extra = ONE_CONSTANT if cost == _OTHER else cost
                made = candidates.formulas(base, observed, dtype)
                found += [Fit(c + extra if c else cost, f) for c, f in made]
                lasts = () if symbols_of(question.along) else (base - 1, 2 * base - 1)
                found += [Fit(_LAST, f) for _, f in made if f in lasts]
        least = min((fit.cost for fit in found), default=0)
        return [*dict.fromkeys(fit.formula for fit in found if fit.cost == least)]

    def _rivals_of_staying(
        self,
        question: Question,
        solution: Solution,
        node: Operation,
        observed: Sequence[Observation],
        dtype: str | None,
        own: dict[Formula, Reading],
    ) -> list[Formula]:
        """The number itself, and the formulas that these sizes would not have moved."""
        plan, number = self._system.plan, observed[0].number
        found: list[Formula] = [number]
        found += [f for f, reading in own.items() if reading.convention or reading.name]
        if question.kind == "number":  # an axis of its own tensor may just not have moved
            found += [
                f
                for f, cost in self._bases(question, solution, node).items()
                if f in own and not cost
            ]
        found += self._margins(question, solution, observed)
        along = question.along if symbols_of(question.along) <= plan.traced.keys() else 1
        inputs = plan.within_sample
        bases = [along] if symbols_of(along) else []
        bases += [size for size in inputs if symbols_of(along) <= {size}]
        for base in bases:
            found += candidates.shares(base, observed, is_size=question.kind == "size")
        return [*dict.fromkeys(found)]

    def _margins(
        self, question: Question, solution: Solution, observed: Sequence[Observation]
    ) -> Iterator[Size]:
        """A side of a pad that fills an axis up to a multiple, or up to another size."""
        side, along = question.address.parameter, question.along
        other = question.address._replace(parameter="after" if side == "before" else "before")
        pairs = [matched.numbers.get(other) for matched in self._others]
        if side not in SIDES or not symbols_of(along) or None in pairs:
            return
        rest = [pairs[0][0], *(pair[1] for pair in pairs)]  # type: ignore[index]
        totals = [
            Observation(sizes, n + more) for (sizes, n), more in zip(observed, rest, strict=True)
        ]
        if not any(total.number for total in totals):
            return
        node = self._parameters[question.address].node
        wholes = [base - along for base in self._bases(question, solution, node)]
        wholes += [-along % (1 << bits) for bits in range(1, 8)]
        for total in (total for total in wholes if symbols_of(total) and fits(total, totals)):
            ways = [total // 2 if side == "before" else total - total // 2, total]
            yield from (size for size in ways if fits(size, observed))

    def _table(self, question: Question, solution: Solution, table: Table) -> Verdict:
        node, at, model = table.node, table.operand, self._system.model
        arrays = [model.array(node, at), *(other.array(node, at) for other in self._others)]
        known = [array for array in arrays if array is not None]
        if len(known) < len(arrays):
            return Verdict(question)
        dims = [solution.value(new_of(axis)) for axis in table.axes]
        is_list = is_few(known[0].size) and not symbols_of(*dims)
        is_list &= len({array.shape for array in known}) == 1
        fit = TableEvidence(solution, table, self._others, known).readings(question)
        is_indices = known[0].dtype.kind == "i" and known[0].size <= _FEW
        if is_list and (is_indices or not fit):
            return self._elements(question, solution, table, known)
        question = question._replace(readings=tuple(fit))
        if not fit:
            return Verdict(question, reason="No reading gives the constant that each file has, for")
        if fit[1:] and not fit[0].convention:
            return Verdict(question, reason="One more export, at larger sizes, may decide")
        return self._staying(question, product(dims))

    def _elements(
        self, question: Question, solution: Solution, table: Table, arrays: Sequence[Array]
    ) -> Verdict:
        """A few indices or factors are each a number of their own."""
        node, x, formulas = table.node, table.node.input(table.operand), list[Formula]()
        dtype = x.dtype if arrays[0].dtype.kind == "f" else None
        for ours, *theirs in np.stack([array.ravel() for array in arrays], 1).tolist():
            address, subject = Address(node.name, "element"), question.subject
            part = Question(address, node.op, "number" if dtype else "size", subject, ours, ())
            narrowed, reading, reason = self._number(part, solution, node, theirs, dtype)
            if dtype and not narrowed.readings:  # other weights, which the check will report
                return Verdict(question, stays())
            if reading is None or callable(reading.value):
                return Verdict(question._replace(readings=()), reason=reason)
            formulas.append(ours if reading.value is None else reading.value)
        is_fixed = all(isinstance(own, int | float) for own in formulas)
        reading = stays() if is_fixed else listed(formulas, x.shape, x.dtype)
        return Verdict(question._replace(readings=(reading,)), reading)
