"""How a tensor that a loop carries changes from trip to trip.

Each of its sizes gets a law, as a guess. The body is inferred at an arbitrary trip under the
guesses; a law that the result does not bear out gives way to a weaker one. When none changes, they
hold on every trip, by induction.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from shapewright.algebra import Expr, Facts, Size, Symbol, choice, equal, substitute, symbols_of
from shapewright.engine.settling import has_named_elements
from shapewright.graph.tensor import Collection, Tensor
from shapewright.rules.collections import common_pattern

Slot: TypeAlias = tuple[str, int]  # "dim", "value" or "length", and which of them
NewUnknown: TypeAlias = Callable[[Slot, Size | None, Size | None], Size]
_MAX_GUESSES = 3


class Kind(Enum):
    STEPS = auto()  # start + formula*trip
    FOLLOWS = auto()  # start at first, then the formula at the trip before
    GROWS = auto()  # never below its start
    FREE = auto()


class Law(NamedTuple):
    kind: Kind = Kind.STEPS
    formula: Size = 0
    guesses: int = 0


class Memory:
    """What was found of one carried tensor. A loop in a loop starts from it the next time."""

    def __init__(self) -> None:
        self.laws: dict[Slot, Law] = {}
        self.lost: set[str] = set()  # the fields of the tensor that do not stay
        self.contents: Collection | None = None


class Carried:
    def __init__(self, start: Tensor, memory: Memory, trip: Symbol) -> None:
        self._start, self._memory, self._trip = start, memory, trip
        self._is_remembered = memory.contents is not None

    def _template(self) -> Tensor:
        start, memory = self._start._replace(**dict.fromkeys(self._memory.lost)), self._memory
        if isinstance(start.held, Collection) and memory.contents:
            blank = start.held.blank and memory.contents.blank
            pattern = common_pattern(start.held, memory.contents)
            return start._replace(
                held=start.held._replace(pattern=pattern, items=None, blank=blank)
            )
        return start

    def at(self, trip: Size, new_unknown: NewUnknown) -> Tensor:
        """The tensor after this many trips."""
        tensor = self._template()
        sizes = {
            slot: self._size_at(slot, start, trip, new_unknown)
            for slot, start in slots_of(tensor).items()
        }
        dtype, dims, values, span, held = tensor
        dims = dims and tuple(sizes["dim", axis] for axis in range(len(dims)))
        values = values and tuple(sizes.get(("value", at), v) for at, v in enumerate(values))
        if isinstance(held, Collection):
            held = held._replace(length=sizes["length", 0])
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

    def revise(
        self, before: Tensor, after: Tensor, facts: Facts, is_inner: Callable[[Symbol], bool]
    ) -> bool:
        """Weakens what one trip from `before` to `after` contradicts. True if anything was."""
        memory = self._memory
        lost = _lost_fields(before, after) - memory.lost
        memory.lost |= lost
        changed = self._revise_contents(before, after, is_inner) or bool(lost)
        old, new = slots_of(before), slots_of(after)
        for slot, start in slots_of(self._template()).items():
            law = memory.laws.get(slot, Law())
            if not self._holds(slot, law, start, new[slot], facts):
                step = facts.simplify(new[slot] - old[slot])
                memory.laws[slot] = self._weaker(slot, law, step, new[slot], is_inner)
                changed = True
        return changed

    def _holds(self, slot: Slot, law: Law, start: Size, after: Size, facts: Facts) -> bool:
        if law.kind in (Kind.GROWS, Kind.FREE):
            return law.kind is Kind.FREE or facts.proves(after >= start)
        return facts.proves(equal(after, self._size_at(slot, start, self._trip + 1, _no_unknown)))

    def _weaker(
        self, slot: Slot, law: Law, step: Size, after: Size, is_inner: Callable[[Symbol], bool]
    ) -> Law:
        if law.kind is Kind.GROWS:
            return Law(Kind.FREE)
        if law.guesses < _MAX_GUESSES:
            if not self._is_flag(slot) and not any(map(is_inner, symbols_of(step))):
                return Law(Kind.STEPS, step, law.guesses + 1)
            if not any(map(is_inner, symbols_of(after) - {self._trip})):
                return Law(Kind.FOLLOWS, after, law.guesses + 1)
        return Law(Kind.FREE if self._is_flag(slot) else Kind.GROWS)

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
        if joined == old:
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
    return slots


def _has_counters(tensor: Tensor) -> bool:
    if tensor.values is None or not has_named_elements(tensor):
        return False
    return all(isinstance(value, int | Expr) for value in tensor.values)


def _lost_fields(before: Tensor, after: Tensor) -> set[str]:
    keeps_counters = before.dims == after.dims and _has_counters(before) and _has_counters(after)
    kept = {
        "dtype": after.dtype in (before.dtype, None),  # both formats hold a loop to its dtypes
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
