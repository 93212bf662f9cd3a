"""Frees sizes within a sample, by working out what each axis is.

Every number that may be a baked size becomes a variable. The operators' axis maps give equations
between them. What is solved is written back; what is not must be harmless, or a convention.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice, pairwise
from typing import NamedTuple, NoReturn

from shapewright.algebra import Cond, Expr, Size, Symbol, equal, evaluate, product, symbols_of
from shapewright.algebra.allowed import Allowed
from shapewright.analysis.mapping import rerun
from shapewright.analysis.tensors import qualified
from shapewright.edits.equations import Doubt, Equations, Guess
from shapewright.edits.factors import Axis, Factor, axis_of, deal, is_kept, kept, new_of, old_of
from shapewright.edits.following import Following, follow
from shapewright.edits.guesses import Guesser
from shapewright.edits.patterns import Array, Pattern, pattern_of, reproduces, steps_of
from shapewright.edits.places import Place
from shapewright.edits.plan import Plan
from shapewright.edits.steps import Step, final, reads_of
from shapewright.edits.steps import steps_of as steps_in
from shapewright.edits.writer import Writer
from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference
from shapewright.errors import ModelError
from shapewright.graph.nodes import Node
from shapewright.graph.tensor import Element, Tensor


class Seen(NamedTuple):
    """What a tensor will be."""

    axes: tuple[Axis, ...] | None
    values: tuple[Element, ...] | None = None  # of a small tensor that is computed from sizes
    summed: tuple[Factor, ...] = ()  # what it has been summed over since it last met weights
    is_data: bool = False  # it rests on the elements of an input
    is_position: bool = False  # it rests on a constant that counts up

    @property
    def shape(self) -> tuple[Axis, ...]:
        assert self.axes is not None
        return self.axes


def unchanged(x: Tensor) -> Seen:
    return Seen(None if x.dims is None else tuple(map(kept, x.dims)))


class Resizer(ABC):
    """A format's subclass knows its operators that hold sizes, and how to write them."""

    shape_readers: Sequence[str]

    def __init__(self, inference: Inference, plan: Plan) -> None:
        self.inference, self.plan = inference, plan
        self.equations = Equations(plan.resized)
        self.guesser = Guesser(self.equations)
        self.seen: dict[str, Seen] = {}
        self.rewritten: set[Node] = set()
        self.regenerated = 0
        self.windows: dict[tuple[str, Size], int] = {}  # into which a tensor's axis is split
        self.facts = inference.assumed.given(*(size >= 1 for size in plan.resized))
        self._checks: list[Callable[[], None]] = []
        self._writes: list[Callable[[], None]] = []
        self._maps: Following = {}
        self._weights: set[str] = set()
        self._writer: Writer

    @abstractmethod
    def writer_for(self, frame: Frame, outer: Writer | None) -> Writer: ...
    @abstractmethod
    def handle(self, step: Step) -> Sequence[Seen]:
        """The outputs of a node. `mapped` serves for any operator that holds no sizes."""

    @abstractmethod
    def holds_weights(self, step: Step, at: int) -> bool:
        """Whether a constant here was learned, however regular it looks."""

    @abstractmethod
    def array(self, step: Step, at: int) -> Array | None:
        """The elements of an input that is a constant of moderate size."""

    @abstractmethod
    def regenerate(self, writer: Writer, pattern: Pattern, sizes: Mapping[int, Size]) -> str: ...
    @abstractmethod
    def number(self, writer: Writer, size: Size, dtype: str | None) -> str:
        """A size as a scalar."""

    def run(self) -> list[Doubt]:
        """Rewrites the graph, apart from the declarations. Gives the conventions that it used."""

        def axis(old: Size, new: Size) -> Axis:
            return axis_of(old, new if new in self.plan.resized else old)

        inputs = {
            name: Seen(tuple(map(axis, x.dims, self.plan.sample[name] or ())), is_data=True)
            for name, x in self.inference.bound.tensors.items()
            if x.dims is not None
        }
        self.walk(self.inference.frame, inputs)
        self.equations.solve()
        for left, right, step in self.equations.equations:
            self._verify(self.value(left), self.value(right), step)
        for action in (*self._checks, *self._writes):
            action()
        return list(self.equations.doubts)

    def walk(self, frame: Frame, inputs: Mapping[str, Seen]) -> list[Seen]:
        """Gives the graph's outputs."""
        self.writing(lambda outer: setattr(self, "_writer", self.writer_for(frame, outer)))
        for name, seen in inputs.items():
            self._store(frame.scope.prefix, name, seen)
        steps = list(steps_in(self.inference, frame))
        self._find_weights(steps)
        for step in steps:
            for name, seen in zip(step.node.outputs, self._visit(step), strict=False):
                self._store(frame.scope.prefix, name, seen)
        self.writing(lambda inner: setattr(self, "_writer", inner.outer))
        return [
            self.seen.get(qualified(frame, name)) or unchanged(final(self.inference, frame, name))
            for name in frame.graph.outputs
        ]

    def value(self, size: Size) -> Size:
        return self.equations.value(size)

    def changes(self, axis: Iterable[Factor]) -> bool:
        return self.equations.changes(new_of(axis))

    def checking(self, check: Callable[[], None]) -> None:
        """Runs once the variables are solved."""
        self._checks.append(check)

    def writing(self, write: Callable[[Writer], None]) -> None:
        """Runs once all is checked, with the writer of the present graph."""
        self._writes.append(lambda: write(getattr(self, "_writer", None)))  # type: ignore[arg-type]

    def doubt(self, problem: str, convention: str) -> None:
        self.equations.doubts[Doubt(problem, convention)] = None

    def note(self, guess: Guess) -> None:
        """Goes along with a guess that changes nothing."""
        if guess.doubt:
            self.doubt(*guess.doubt)

    def batch_places(self) -> dict[str, Place]:
        """Where the outputs hold a batch that was freed like any other size."""
        places = {}
        for key, name in self.inference.outputs.items():
            for at, axis in enumerate(self.seen.get(name, Seen(())).axes or ()):
                sizes = [self.value(factor.new) for factor in axis]
                if self.plan.batch in sizes:
                    places[key] = Place(at, product(sizes[: sizes.index(self.plan.batch)]))
        return places

    def forbid(self, step: Step, axes: Iterable[Axis], reason: str) -> None:
        """The node cannot follow a change of these axes."""

        def check(axis: Axis) -> None:
            if self.changes(axis):
                self.refuse(step, reason.format(old=old_of(axis), new=self.value(new_of(axis))))

        for axis in axes:
            self.checking(partial(check, axis))

    def refuse(self, step: Step, reason: str) -> NoReturn:
        raise ModelError(f"{step} {reason}")

    def _store(self, prefix: str, name: str, seen: Seen) -> None:
        if name:
            self.seen[prefix + name] = seen
            for axis in seen.axes or ():
                for size in (axis, *((factor,) for factor in axis)):
                    self.equations.note(old_of(size), new_of(size))
            if not is_kept(f for axis in seen.axes or () for f in axis) or seen.is_data:
                self.writing(partial(self._offer, name, seen))

    def _offer(self, name: str, seen: Seen, writer: Writer) -> None:
        writer.offer(name, [self.value(new_of(axis)) for axis in seen.axes or ()])

    def _find_weights(self, steps: Sequence[Step]) -> None:
        """Constants on their way to become weights are neither read nor changed."""
        fixed: set[str] = set()
        for step in steps:
            names = (name for name in reads_of(step.node) if name)
            if all(n in fixed or n in step.frame.graph.constants for n in names):
                fixed.update(step.node.outputs)
        for step in reversed(steps):
            ports = range(len(step.outputs))
            makes = step.node.outputs[0] in fixed if ports else False
            makes = makes and any(step.output_key(port) in self._weights for port in ports)
            for at, name in enumerate(step.node.inputs):
                if name in fixed or name in step.frame.graph.constants:
                    is_weight = makes or self.holds_weights(step, at)
                    self._weights.update([step.key(at)] * is_weight)

    def _visit(self, step: Step) -> Sequence[Seen]:
        """Nothing is stored for a constant: it is solved anew for each use."""
        read = [self.seen.get(qualified(step.frame, n)) for n in reads_of(step.node) if n]
        if not any(read) and not step.region:
            is_weight = any(step.output_key(p) in self._weights for p in range(len(step.outputs)))
            is_leaf = not read or step.op == "Identity" or all(y.is_constant for y in step.outputs)
            is_end = bool(read) and not {*step.node.outputs}.isdisjoint(step.frame.graph.outputs)
            if is_weight or (is_leaf and not is_end):
                return ()
        is_of_sizes = not any(x and x.values is None for x in read) and not step.region
        if step.op in self.shape_readers or (is_of_sizes and any(read)):
            computed = self._computed(step)
            if computed is not None:
                return computed
        return self.handle(step)

    def _computed(self, step: Step) -> Sequence[Seen] | None:
        """Size arithmetic is followed as it stands: it shows how the source computed its sizes."""
        arguments = list(step.inputs)
        for at, x in enumerate(arguments):
            if x and (seen := self.seen.get(step.key(at))) and seen.axes is not None:
                dims = tuple(map(new_of, seen.axes))
                arguments[at] = Tensor(x.dtype, dims, seen.values)
                for size in dims if step.op in self.shape_readers else ():
                    self.facts.assume(size >= 1) if symbols_of(size) else None
        mapped = rerun(step.node, arguments, facts=self.facts)
        pairs = list(zip(mapped.outputs if mapped else (), step.outputs, strict=False))
        if not pairs or any(y.dims != old.dims or old.values is None for y, old in pairs):
            return None
        if all(y.values == old.values and old.is_constant for y, old in pairs):
            return ()
        return [unchanged(y)._replace(values=y.elements()) for y, _ in pairs]

    def operand(self, step: Step, at: int, *, fixed_axes: Sequence[int] = ()) -> Seen:
        """A constant gets a variable for each axis along which it can be made anew."""
        if seen := self.seen.get(step.key(at)):
            return seen
        x = step.input(at)
        is_learned = step.key(at) in self._weights or self.holds_weights(step, at)
        is_read = x.dims is not None and x.size not in (0, 1) and not is_learned
        array = self.array(step, at) if is_read else None
        if array is None:
            return unchanged(x)
        pattern = pattern_of(array)
        free = {*pattern.axes, *([x.rank - 2, x.rank - 1] if pattern.triangle else [])}
        what = f"reads the constant {step.described(at)}"
        variables = {
            axis: self.equations.variable(size, partial(self.guesser.size, step, size, what))
            for axis, size in enumerate(array.shape)
            if axis in free and axis not in fixed_axes
        }
        if variables:
            self.writing(partial(self._regenerate, step, at, pattern, variables))
        axes = tuple(axis_of(n, variables.get(axis, n)) for axis, n in enumerate(array.shape))
        return Seen(axes, is_position=bool(steps_of(array, pattern.axes)[1]))

    def _regenerate(
        self, step: Step, at: int, pattern: Pattern, variables: Mapping[int, Symbol], writer: Writer
    ) -> None:
        sizes = {a: self.value(v) for a, v in variables.items()}
        sizes = {axis: n for axis, n in sizes.items() if n != pattern.array.shape[axis]}
        if not sizes:
            return
        constant = f"the constant {step.described(at)}"
        if sizes.keys() <= {*pattern.axes}:
            pattern = pattern._replace(triangle=None)
            if not reproduces(pattern.array, sizes):
                self.refuse(step, f"reads {constant}, which follows no rule that can be continued")
            self._check_ramps(step, constant, pattern.array, sizes)
        else:
            self.doubt(
                f"{step} reads {constant}, a triangle that may be causal or part of a wider band",
                f"the triangular mask at {step} is causal",
            )
        writer.feed(step.node, at, self.regenerate(writer, pattern, sizes))
        self.regenerated += 1

    def _check_ramps(
        self, step: Step, constant: str, array: Array, axes: Mapping[int, Size]
    ) -> None:
        base, steps = steps_of(array, axes)
        numbers = {*(n for s in steps.values() for n in (*s.flat, *base[s != 0].flat))}
        for number in sorted(int(n) for n in numbers if n > 2 and n == int(n)):
            if found := self.equations.changing(number):
                problem = f"reads {constant}, whose start or step of {number} may be {found[0]}"
                if array.dtype.kind != "f":
                    self.refuse(step, problem)
                self.doubt(f"{step} {problem}", f"{step} keeps its {number}")

    def given(self, step: Step, at: int, x: Tensor) -> list[Factor]:
        """The elements of an input that holds sizes: what they were, and what they come to."""
        seen = self.seen.get(step.key(at)) if step.has(at) else None
        new = seen.values if seen and seen.values is not None else x.values
        if x.values is None or new is None or not all(isinstance(v, int | Expr) for v in new):
            self.refuse(step, "takes sizes that cannot be followed")
        return list(map(Factor, x.values, new))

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

        if not is_kept(axis):
            check() if at_once else self.checking(check)

    def mapped(
        self,
        step: Step,
        operands: Mapping[int, Seen] | None = None,
        sizes: Mapping[int, Sequence[Factor]] | None = None,
        picks: bool = False,
        steering: Sequence[int] = (),
    ) -> list[Seen]:
        """The outputs by the node's axis map. With `picks`, the caller checks what it mixes.

        Inputs that are `steering` list axes or the like, and stay as they are.
        """
        given, sizes = dict(operands or {}), sizes or {}
        for at, x in enumerate(step.inputs):
            if x and at not in (*given, *sizes, *steering):
                given[at] = self.operand(step, at)
        every = [axis for seen in given.values() for axis in seen.axes or ()]
        every += [(size,) for entries in sizes.values() for size in entries]
        found = follow(step, {at: s.axes for at, s in given.items()}, sizes, self._maps, picks)
        if found is None:
            if not all(map(is_kept, every)):
                self.forbid(step, every, "has no rule that tells what a size of {new} does there")
            return [self.derived(step, given.values(), unchanged(y).axes) for y in step.outputs]
        for a, b in found.equal:
            self.equations.equate(new_of(a), new_of(b), step)
        for axis in () if picks else found.mixed:
            self.mixes(step, axis)
        outputs = [
            None if axes is None else tuple(self._known(axis) for axis in axes)
            for axes in found.outputs
        ]
        summed = () if picks else found.summed
        return [self.derived(step, given.values(), axes, summed) for axes in outputs]

    def _known(self, axis: Axis | Size) -> Axis:
        return axis if isinstance(axis, tuple) else axis_of(axis, self.equations.opaque())

    def derived(
        self,
        step: Step,
        sources: Iterable[Seen],
        axes: Iterable[Axis] | None,
        summed: Sequence[Axis] = (),
    ) -> Seen:
        sources = list(sources)
        is_learned = any(
            x and step.key(at) not in self.seen and self.holds_weights(step, at)
            for at, x in enumerate(step.inputs)
        )
        earlier = () if is_learned else (size for seen in sources for size in seen.summed)
        own = [f for axis in summed for f in axis]
        own += [Factor(old_of(group), new_of(group)) for group in (*summed, own)]
        return Seen(
            None if axes is None else tuple(axes),
            summed=tuple(dict.fromkeys((*earlier, *own)))[-16:],
            is_data=any(seen.is_data for seen in sources),
            is_position=not is_learned and any(seen.is_position for seen in sources),
        )

    def reshaped(self, step: Step, x: Seen, given: Sequence[Factor] = ()) -> list[Axis]:
        """The axes after a reshape. Entries of its target that are computed from sizes hold."""
        target = step.outputs[0].dims
        if x.axes is None or target is None:
            self.forbid(step, x.axes or (), "reshapes a size of {new} to an unknown rank")
            return list(map(kept, target or ()))
        dealt = deal(x.axes, target, partial(self._split, step))
        if dealt is None:
            reason = f"reshapes {step.described(0)} to {list(target)}, which cuts across {{new}}"
            self.forbid(step, x.axes, reason)
            return list(map(kept, target))
        reason = f"reshapes {step.described(0)}, where the place of {{new}} cannot be seen at 1"
        self.forbid(step, [(factor,) for factor in dealt.unplaced], reason)
        for outer, inner in pairwise(target):
            if isinstance(inner, int):
                self.windows.setdefault((step.key(0), outer * inner), inner)
        for at in dealt.cut_into:
            self.checking(partial(self._check_order, step, dealt.axes[at], dealt.axes))
        for axis, entry in zip(dealt.axes, given, strict=False):
            if not entry.is_kept and entry.old not in (-1, 0):
                self.equations.equate(new_of(axis), entry.new, step)
        return dealt.axes

    def _check_order(self, step: Step, merged: Axis, axes: Sequence[Axis]) -> None:
        """A view that swaps two sizes looks like one that moves a boundary."""
        fixed = [old_of(axis) for axis in axes if not self.changes(axis)]
        for factor in merged:
            if self.changes([factor]) and factor.old in fixed:
                new = self.value(factor.new)
                self.doubt(
                    f"{step} has a size of {factor.old} in its target, which may be {new}",
                    f"{step} keeps the order of its axes",
                )

    def _split(self, step: Step, whole: Factor, outer: Size, inner: Size) -> tuple[Factor, Factor]:
        if whole.is_kept:
            return Factor(outer, outer), Factor(inner, inner)
        if not (isinstance(outer, int) and isinstance(inner, int)):
            self.refuse(step, "splits an axis that holds both a free size and a freed one")

        def guess(old: int) -> Guess:
            new = self.value(whole.new)
            if not self.equations.changes(new):
                return Guess(old)
            problem = f"{step} splits {new} into {outer} x {inner}, of which either may grow"
            return Guess(old, Doubt(problem, f"the outer part of the split at {step} grows"))

        second = Factor(inner, self.equations.variable(inner, partial(guess, inner)))
        first = Factor(outer, self.equations.variable(outer, partial(guess, outer)))
        self.equations.equate(first.new * second.new, whole.new, step)
        return first, second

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
            size, *others = condition.symbols
            allowed = Allowed(size, 1)
            is_few = not others and allowed.narrow(condition) is not None
            is_few = (
                is_few and allowed.end is not None and not [*islice(allowed.upward(), 4096, 4097)]
            )
            is_within = any(
                condition.symbols <= symbols_of(*(d or ())) for d in self.plan.sample.values()
            )
            if not is_few and not (is_within and symbols_of(left) != symbols_of(right)):
                return
        constants = [
            at
            for at, x in enumerate(step.inputs)
            if x and x.dims and not self.seen.get(step.key(at), Seen(())).is_data
        ]
        holder = f"the constant {step.described(constants[0])}" if constants else step.described(0)
        self.refuse(step, f"needs {left} to be {right}, because of {holder}")
