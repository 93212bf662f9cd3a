"""How a tensor that a loop carries changes from trip to trip.

Each of its sizes gets a law, as a guess. The body is inferred at an arbitrary trip under the
guesses; a law that the result does not bear out gives way to a weaker one. When none changes, they
hold on every trip, by induction.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from shapewright.algebra import (
    Condition,
    Expr,
    Facts,
    Size,
    Symbol,
    choice,
    equal,
    substitute,
    symbols_of,
)
from shapewright.engine.simplification import has_named_elements
from shapewright.graph.records import ScopePath
from shapewright.graph.tensor import Collection, Tally, Tensor
from shapewright.rules.collections import common_pattern

Slot: TypeAlias = tuple[str, int]  # "dim", "value", "length", "count" or "sum", and which of them
NewUnknown: TypeAlias = Callable[[Slot, Size | None, Size | None], Size]
_MAX_GUESSES = 4
_TALLIED = ("count", "sum")


class Kind(Enum):
    STEPS = auto()  # start + formula*trip
    FOLLOWS = auto()  # start at first, then the formula at the trip before
    GROWS = auto()  # never below its start
    FREE = auto()


_FORMULAS = (Kind.STEPS, Kind.FOLLOWS)


class Law(NamedTuple):
    kind: Kind = Kind.STEPS
    formula: Size = 0
    guesses: int = 0


class Evidence(NamedTuple):
    """What is known after the body has been inferred at an arbitrary trip."""

    facts: Facts
    is_not_last: Condition
    is_inner: Callable[[Symbol], bool]


class Memory:
    """What was found of one carried tensor. A loop in a loop starts from it the next time."""

    def __init__(self) -> None:
        self.laws: dict[Slot, Law] = {}
        self.lost: set[str] = set()  # the fields of the tensor that do not stay
        self.contents: Collection | None = None


class Memories(dict[ScopePath, list[Memory]]):
    """What each loop was last found to do with its carried tensors, by its path."""


class Carried:
    """A tensor that a loop carries, with the law that each of its sizes follows."""

    def __init__(self, start: Tensor, memory: Memory, trip: Symbol) -> None:
        self._start, self._memory, self._trip = start, memory, trip
        self._is_remembered = memory.contents is not None

    @property
    def is_exact(self) -> bool:
        """Whether formulas give all of its sizes on every trip."""
        memory = self._memory
        is_uneven = memory.contents is not None and None in (memory.contents.pattern or [None])
        has_laws = all(law.kind in _FORMULAS for law in memory.laws.values())
        return has_laws and "dims" not in memory.lost and not is_uneven

    def _template(self) -> Tensor:
        start, memory = self._start._replace(**dict.fromkeys(self._memory.lost)), self._memory
        if isinstance(start.held, Collection) and memory.contents:
            blank = start.held.blank and memory.contents.blank
            pattern, tally = common_pattern(start.held, memory.contents), start.held.tally
            if tally and not blank:
                sums = tally.sums or (0,) * len(pattern or ())
                tally = None if pattern is None else Tally(tally.count, sums)
            held = start.held._replace(pattern=pattern, items=None, blank=blank, tally=tally)
            return start._replace(held=held)
        return start

    def at(self, trip: Size, new_unknown: NewUnknown) -> Tensor:
        """The tensor after this many trips."""
        tensor, laws = self._template(), self._memory.laws
        sizes = {
            slot: self._size_at(slot, start, trip, new_unknown)
            for slot, start in slots_of(tensor).items()
            # A tally is worth keeping only while it is exact.
            if slot[0] not in _TALLIED or laws.get(slot, Law()).kind in _FORMULAS
        }
        dtype, dims, values, span, held = tensor
        dims = dims and tuple(sizes["dim", axis] for axis in range(len(dims)))
        values = values and tuple(sizes.get(("value", at), v) for at, v in enumerate(values))
        if isinstance(held, Collection):
            tally = None
            if held.tally and ("count", 0) in sizes:
                sums = held.tally.sums
                sums = sums and tuple(sizes.get(("sum", axis)) for axis in range(len(sums)))
                tally = held.tally._replace(count=sizes["count", 0], sums=sums)
            held = held._replace(length=sizes["length", 0], tally=tally)
        return Tensor(dtype, dims, values, span, held)

    def _size_at(self, slot: Slot, start: Size, trip: Size, new_unknown: NewUnknown) -> Size:
        kind, formula, _ = self._memory.laws.get(slot, Law())
        if kind is Kind.STEPS:
            return start + formula * trip
        if kind is Kind.FOLLOWS:
            return choice(trip <= 0, start, substitute(formula, {self._trip: trip - 1}))
        if self._is_flag(slot):
            return new_unknown(slot, 0, 1)
        low = start if kind is Kind.GROWS else None if slot[0] == "value" else 0
        return new_unknown(slot, low, None)

    def _is_flag(self, slot: Slot) -> bool:
        return slot[0] == "value" and self._start.dtype == "bool"

    def revise(self, before: Tensor, after: Tensor, evidence: Evidence) -> bool:
        """Weakens what one trip from `before` to `after` contradicts. True if anything was."""
        memory = self._memory
        lost = _lost_fields(before, after) - memory.lost
        memory.lost |= lost
        changed = self._revise_contents(before, after, evidence.is_inner) or bool(lost)
        old, new = slots_of(before), slots_of(after)
        for slot, start in slots_of(self._template()).items():
            law = memory.laws.get(slot, Law())
            if slot not in old:
                continue  # a part of a tally that is given up, or that the next pass will have
            if slot not in new:
                memory.laws[slot], changed = Law(Kind.FREE), True
            elif not self._holds(slot, law, start, new[slot], evidence.facts):
                memory.laws[slot] = self._weaker(slot, law, start, old[slot], new[slot], evidence)
                changed = True
        return changed

    def _holds(self, slot: Slot, law: Law, start: Size, after: Size, facts: Facts) -> bool:
        if law.kind not in _FORMULAS:
            return law.kind is Kind.FREE or facts.proves(after >= start)
        wanted = self._size_at(slot, start, self._trip + 1, _no_unknown)
        if facts.proves(equal(after, wanted)):
            return True
        if law.kind is not Kind.FOLLOWS:
            return False
        at_first = equal(self._on_trip(after, 0), self._on_trip(wanted, 0))
        return facts.proves(at_first) and facts.given(self._trip >= 1).proves(equal(after, wanted))

    def _on_trip(self, size: Size, trip: Size) -> Size:
        return substitute(size, {self._trip: trip})

    def _weaker(
        self, slot: Slot, law: Law, start: Size, before: Size, after: Size, evidence: Evidence
    ) -> Law:
        facts, is_not_last, is_inner = evidence
        if law.kind is Kind.GROWS:
            return Law(Kind.FREE)
        step, guesses, is_flag = (
            facts.simplify(after - before),
            law.guesses + 1,
            self._is_flag(slot),
        )
        if guesses <= _MAX_GUESSES and not is_flag and not any(map(is_inner, symbols_of(step))):
            return Law(Kind.STEPS, step, guesses)
        if guesses > _MAX_GUESSES or any(map(is_inner, symbols_of(after) - {self._trip})):
            return Law(Kind.FREE if is_flag else Kind.GROWS)
        if law.kind is Kind.STEPS and not is_flag:
            # As chunks do, it may grow by one step on every trip but the last.
            usual = facts.given(is_not_last).simplify(step)
            if not any(map(is_inner, symbols_of(usual))):
                return Law(Kind.FOLLOWS, start + usual * self._trip + step, guesses)
            # As a state that broadcasts does, it may change on the first trip only.
            once = facts.simplify(self._on_trip(after, 0))
            if facts.proves(equal(self._on_trip(after, 1), once)):
                return Law(Kind.FOLLOWS, once, guesses)
        return Law(Kind.FOLLOWS, after, guesses)

    def _revise_contents(
        self, before: Tensor, after: Tensor, is_inner: Callable[[Symbol], bool]
    ) -> bool:
        old, new = before.held, after.held
        if not (isinstance(old, Collection) and isinstance(new, Collection)) or old == new:
            return False
        pattern = common_pattern(old, new)
        if pattern is not None:  # an unknown of the body differs from trip to trip
            pattern = tuple(None if any(map(is_inner, symbols_of(n))) else n for n in pattern)
        joined = old._replace(pattern=pattern, items=None, blank=old.blank and new.blank)
        if joined == old and not (old.tally and old.tally.chunk is not None):
            return False
        self._memory.contents = None if self._is_remembered else joined
        self._is_remembered = False
        return True


def _no_unknown(*_: object) -> Size:
    raise AssertionError("a law with a formula makes no unknown")


def slots_of(tensor: Tensor) -> dict[Slot, Size]:
    slots = {("dim", axis): size for axis, size in enumerate(tensor.dims or ())}
    if _has_counters(tensor):
        slots.update((("value", at), value) for at, value in enumerate(tensor.values or ()))
    if isinstance(tensor.held, Collection):
        slots["length", 0] = tensor.held.length
        if tally := tensor.held.tally:
            slots["count", 0] = tally.count
            slots.update((("sum", at), n) for at, n in enumerate(tally.sums or ()) if n is not None)
    return slots


def _has_counters(tensor: Tensor) -> bool:
    if tensor.values is None or not has_named_elements(tensor):
        return False
    return all(isinstance(value, int | Expr) for value in tensor.values)


def _lost_fields(before: Tensor, after: Tensor) -> set[str]:
    keeps_counters = before.dims == after.dims and _has_counters(before) and _has_counters(after)
    kept = {
        "dtype": after.dtype in (before.dtype, None),  # all formats hold a loop to its dtypes
        "dims": after.dims is not None and len(after.dims) == len(before.dims or ()),
        "values": keeps_counters or (before.dims, before.values) == (after.dims, after.values),
        "span": (before.dims, before.span) == (after.dims, after.span),
        "held": before.held == after.held
        or (
            len({getattr(tensor.held, "declared", tensor) for tensor in (before, after)}) == 1
            and isinstance(after.held, Collection)
        ),
    }
    return {
        field for field, stays in kept.items() if not stays and getattr(before, field) is not None
    }
