"""Gathers variables, equations and checks, and refuses what their solution does not allow."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from typing import NoReturn

from shapewright.algebra import Cond, Size, equal, evaluate, symbols_of
from shapewright.algebra.allowed import Allowed
from shapewright.analysis.steps import Step
from shapewright.edits.equations import Doubt, Equations, Guess
from shapewright.edits.factors import Axis, Factor, is_kept, new_of, old_of
from shapewright.edits.guesses import Guesser
from shapewright.edits.plan import Plan
from shapewright.edits.seen import Seen
from shapewright.engine.inference import Inference
from shapewright.errors import ModelError

_FEW_SIZES = 4096  # a size with no more values than this has not been freed


class Solver:
    def __init__(self, inference: Inference, plan: Plan) -> None:
        self.plan = plan
        self.equations = Equations(plan.resized, plan.batch)
        self.guesser = Guesser(self.equations)
        self.seen: dict[str, Seen] = {}
        self.facts = inference.assumed.given(*(size >= 1 for size in plan.resized))
        self._checks: list[Callable[[], None]] = []

    def solve(self) -> None:
        self.equations.solve()
        for left, right, step in self.equations.equations:
            self._verify(self.value(left), self.value(right), step)
        for check in self._checks:
            check()

    def value(self, size: Size) -> Size:
        return self.equations.value(size)

    def changes(self, axis: Iterable[Factor]) -> bool:
        return self.equations.changes(new_of(axis))

    def checking(self, check: Callable[[], None]) -> None:
        """Runs once the variables are solved."""
        self._checks.append(check)

    def doubt(self, problem: str, convention: str) -> None:
        self.equations.doubt(Doubt(problem, convention))

    def note(self, guess: Guess) -> None:
        """Goes along with a guess that changes nothing."""
        self.equations.doubt(guess.doubt)

    def forbid(self, step: Step, axes: Iterable[Axis], reason: str) -> None:
        """The node cannot follow a change of these axes."""

        def check(axis: Axis) -> None:
            if self.changes(axis):
                self.refuse(step, reason.format(old=old_of(axis), new=self.value(new_of(axis))))

        for axis in axes:
            self.checking(partial(check, axis))

    def refuse(self, step: Step, reason: str) -> NoReturn:
        raise ModelError(f"{step} {reason}")

    def loosened(self, size: Factor, guess: Callable[[int], Guess]) -> Factor:
        """A plain number above 1 may be a baked size."""
        if not (size.is_kept and isinstance(size.old, int) and size.old > 1):
            return size
        return Factor(size.old, self.equations.variable(size.old, partial(guess, size.old)))

    def mixes(self, step: Step, axis: Axis, *, at_once: bool = False) -> None:
        """The node combines or picks along this axis."""

        def check() -> None:
            for size in symbols_of(self.value(new_of(axis))):
                if size is self.plan.batch:
                    self.refuse(step, "works across the batch, so its samples do not stand alone")
                if self.plan.resized.get(size) == 1:
                    self.doubt(
                        f"{step} works along {size}, and at the old size of 1 a mask or a position "
                        "leaves no trace in the file",
                        f"nothing was folded away because {size} was 1",
                    )

        if at_once:
            check()
        elif not is_kept(axis):
            self.checking(check)

    def _verify(self, left: Size, right: Size, step: Step) -> None:
        """An equation that is left may narrow the sizes that run, but must leave them free."""
        condition = self.facts.reduce(equal(left, right))
        numbers = {size.name: n for size, n in self.plan.numbers.items()}
        if condition is True or (
            all(size in self.plan.numbers for size in symbols_of(condition))
            and evaluate(condition, numbers)
        ):
            return
        if not self.equations.changes(left):
            left, right = right, left
        if isinstance(condition, Cond) and self.equations.changes(right):
            ties_sizes = symbols_of(left) != symbols_of(right) and any(
                condition.symbols <= symbols_of(*(dims or ())) for dims in self.plan.sample.values()
            )
            if not (ties_sizes or _leaves_few(condition)):
                return
        self.refuse(step, f"needs {left} to be {right}, because of {self._holder(step, right)}")

    def _holder(self, step: Step, size: Size) -> str:
        """The input that holds a node to this size."""
        inputs = {
            at: self.seen.get(step.key(at)) for at, x in enumerate(step.inputs) if x and x.dims
        }
        for at, seen in inputs.items():
            if not (seen and seen.is_data):
                return f"the constant {step.described(at)}"
        counts = {
            at: [self.value(new_of(axis)) for axis in seen.axes or ()].count(size)
            for at, seen in inputs.items()
            if seen
        }
        return step.described(max(counts, key=counts.__getitem__, default=0))


def _leaves_few(condition: Cond) -> bool:
    size, *others = condition.symbols
    allowed = Allowed(size, 1)
    if others or allowed.narrow(condition) is None or allowed.end is None:
        return False
    return next(islice(allowed.upward(), _FEW_SIZES, None), None) is None
