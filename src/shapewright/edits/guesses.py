"""What a baked number is taken to be where nothing that consumes it decides."""

from __future__ import annotations

from shapewright.algebra import Size, symbols_of
from shapewright.analysis.steps import Step
from shapewright.edits.equations import Doubt, Equations, Guess
from shapewright.edits.factors import Factor
from shapewright.errors import ModelError


class Guesser:
    def __init__(self, equations: Equations) -> None:
        self._equations = equations

    def size(self, step: Step, old: int, what: str, like: Size = 1) -> Guess:
        """It stays, unless it equals a size that changes. `like` tells height from width."""
        found = self._related(old, like)
        if len({symbols_of(size) for size in found}) > 1:
            raise ModelError(f"{step} {what}, which may be {found[0]} or {found[-1]}")
        if found:
            problem = f"{step} {what}, which may be fixed or may be {found[0]}"
            return Guess(found[0], Doubt(problem, f"{step} follows the earlier size {found[0]}"))
        beside = [*self._related(old - 1, like), *self._related(old + 1, like)] if old > 4 else []
        if beside:
            return stays(step, old, f"{what}, which may be fixed or may rest on {beside[0]}")
        return Guess(old)

    def share(self, step: Step, old: int, what: str, like: Size = 1, most: int = 4) -> Guess:
        """As `size`, for a number that may also be a small multiple or a large share of one."""
        guess = self.size(step, old, what, like)
        if guess.doubt or old <= 2:
            return guess
        for ratio in range(2, most + 1):
            wholes = [old * ratio, *([old // ratio] if old % ratio == 0 else [])]
            for size in (size for whole in wholes for size in self._related(whole, like)):
                if self._equations.batch not in symbols_of(size):
                    return stays(step, old, f"{what}, which may be fixed or may rest on {size}")
        return guess

    def from_end(self, step: Step, count: int, old: Size, new: Size) -> Guess:
        """A crop that takes off just what was added before is no share of the axis."""
        is_restored = self._equations.value(new) - count in self._equations.changing(old - count)
        return self.share(step, count, f"counts {count} from the end", new, 1 if is_restored else 3)

    def check_held(self, step: Step, size: Factor, source: Size) -> None:
        """What holds a crop or a resize to its number may itself have been made for that size."""
        is_held = self._equations.value(size.new) == size.old and self._equations.changes(source)
        if is_held and isinstance(size.old, int) and size.old > 2:
            for other in self._related(size.old, source)[:1]:
                what = f"gives a size of {size.old}, which may be {other}"
                self._equations.doubt(stays(step, size.old, what).doubt)

    def _related(self, old: int, like: Size) -> list[Size]:
        found, wanted = self._equations.changing(old), symbols_of(self._equations.value(like))
        return [size for size in found if not wanted or symbols_of(size) == wanted]

    def resized(self, step: Step, old: int, before: Size, source: Size) -> Guess:
        """The target of a resize, on an axis that was `before` and is now `source`."""
        what, source = f"resizes to {old}", self._equations.value(source)
        guess = self.size(step, old, what, source)
        if guess.size != old or not self._equations.changes(source):
            return guess
        if isinstance(before, int) and old % before == 0:
            problem = f"{step} {what}, which may be fixed or may be {old // before * source}"
            convention = f"{step} scales by {old // before}"
            return Guess(old // before * source, Doubt(problem, convention))
        return stays(step, old, f"{what}, which may be fixed or may rest on {source}")

    def index(self, step: Step, index: int, old: int, new: Size, *, is_end: bool = False) -> Guess:
        """A position, counted from the front, on an axis that was `old` and is now `new`."""
        new = self._equations.value(new)
        if not self._equations.changes(new):
            return self.size(step, index, f"reads up to {index}") if is_end else Guess(index)
        related = self._related(index, new) if index > 2 else []
        # A crop that takes off just what was added before gives the earlier size back.
        if restored := [size for size in related if is_end and isinstance(new - size, int)]:
            return Guess(restored[0])
        what = f"reads index {index} of an axis of {old} that becomes {new}"
        is_fraction = index > 2 and old % index == 0 and old <= 8 * index
        if related:
            return self.size(step, index, what, new)
        if (2 * index < old and index <= 2) or (4 * index < old and not is_fraction):
            return Guess(index) if old > 1 else stays(step, index, what)
        if old - index == 1 or 4 * (old - index) <= old:
            problem = f"{step} {what}, and may count from either end"
            return Guess(new - (old - index), Doubt(problem, f"{step} counts from the end"))
        if 4 * index <= old:
            return stays(step, index, f"{what}, which may be a share of it")
        raise ModelError(f"{step} {what}, and the file does not show how that index was found")


def stays(step: Step, old: int, what: str, kept: str = "") -> Guess:
    return Guess(old, Doubt(f"{step} {what}", f"{step} keeps its {kept or old}"))
