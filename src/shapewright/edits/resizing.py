"""Frees sizes within a sample, by working out what each axis is.

Every number that may be a baked size becomes a variable. The operators' axis maps give equations
between them. What is solved is written back; what is not must be harmless, or a convention.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

from shapewright.algebra import Expr, Size, product, symbols_of
from shapewright.analysis.mapping import rerun
from shapewright.analysis.steps import Step, final, reads_of, steps_of
from shapewright.analysis.tensors import qualified
from shapewright.edits.continuing import continued
from shapewright.edits.equations import Doubt
from shapewright.edits.factors import Axis, Factor, axis_of, is_kept, merged, new_of, old_of
from shapewright.edits.following import Following, follow
from shapewright.edits.patterns import Array, Pattern, ramps_of, unmerged_pattern
from shapewright.edits.places import Place
from shapewright.edits.plan import Plan
from shapewright.edits.seen import Seen, unchanged
from shapewright.edits.solving import Solver
from shapewright.edits.weights import find_weights, makes_weights
from shapewright.edits.writer import Writer
from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference
from shapewright.graph.nodes import Node
from shapewright.graph.tensor import Tensor


class Resizer(Solver, ABC):
    """A format's subclass knows its operators that hold sizes, and how to write them."""

    shape_readers: Sequence[str]

    def __init__(self, inference: Inference, plan: Plan) -> None:
        super().__init__(inference, plan)
        self.inference = inference
        self.rewritten: set[Node] = set()
        self.regenerated = 0
        self.windows: dict[tuple[str, Size], int] = {}  # into which a tensor's axis is split
        self._writes: list[Callable[[], None]] = []
        self._maps: Following = {}
        self._weights: set[str] = set()
        self._writers: list[Writer] = []  # of the present graph, after those around it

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
    def numbers(self, step: Step, at: int) -> Array | None:
        """As `array`, but not of sizes, and also of a constant that is stored quantised."""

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
        self.checking(self._check_outputs)
        self.solve()
        for write in self._writes:
            write()
        return list(self.equations.doubts)

    def walk(self, frame: Frame, inputs: Mapping[str, Seen]) -> list[Seen]:
        """Gives the graph's outputs."""
        outer = self._writers[-1] if self._writers else None
        self._writers.append(self.writer_for(frame, outer))
        for name, seen in inputs.items():
            self._store(frame.scope.prefix, name, seen)
        steps = list(steps_of(self.inference, frame))
        self._weights |= find_weights(steps, self.holds_weights)
        for step in steps:
            for name, seen in zip(step.node.outputs, self._visit(step), strict=False):
                self._store(frame.scope.prefix, name, seen)
        self._writers.pop()
        return [
            self.seen.get(qualified(frame, name)) or unchanged(final(self.inference, frame, name))
            for name in frame.graph.outputs
        ]

    def writing(self, write: Callable[[Writer], None]) -> None:
        """Runs once all is checked, with the writer of the present graph."""
        self._writes.append(partial(write, self._writers[-1]))

    def batch_places(self) -> dict[str, Place]:
        """Where the outputs hold a batch that was freed like any other size."""
        places = {}
        for key, name in self.inference.outputs.items():
            for at, axis in enumerate(self.seen.get(name, Seen(())).axes or ()):
                sizes = [self.value(factor.new) for factor in axis]
                if self.plan.batch in sizes:
                    places[key] = Place(at, product(sizes[: sizes.index(self.plan.batch)]))
        return places

    def _check_outputs(self) -> None:
        """A constant output, such as anchors or a length, shows nothing of how it was made."""
        for key, name in self.inference.outputs.items():
            x, seen = final(self.inference, self.inference.frame, name), self.seen.get(name)
            if seen and (seen.is_data or seen.values or any(map(self.changes, seen.axes or ()))):
                continue
            for size, old in self.plan.resized.items():
                if size is not self.plan.batch or old in (x.dims or ()):
                    problem = f"the output {key} is a constant, which may rest on {size}"
                    self.doubt(problem, f"the output {key} stays as it is")

    def _store(self, prefix: str, name: str, seen: Seen) -> None:
        if name:
            self.seen[prefix + name] = seen
            self.equations.note(seen.axes or ())
            if not is_kept(merged(seen.axes or ())) or seen.is_data:
                self.writing(partial(self._offer, name, seen))

    def _offer(self, name: str, seen: Seen, writer: Writer) -> None:
        writer.offer(name, [self.value(new_of(axis)) for axis in seen.axes or ()])

    def _visit(self, step: Step) -> Sequence[Seen]:
        """Nothing is stored for a constant: it is solved anew for each use."""
        read = [self.seen.get(qualified(step.frame, n)) for n in reads_of(step.node) if n]
        if not any(read) and not step.region:
            is_leaf = not read or step.op == "Identity" or all(y.is_constant for y in step.outputs)
            is_end = bool(read) and not {*step.node.outputs}.isdisjoint(step.frame.graph.outputs)
            if makes_weights(step, self._weights) or (is_leaf and not is_end):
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
                    if symbols_of(size):
                        self.facts.assume(size >= 1)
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
        old_batch = 1 if self.plan.batch is None else self.plan.resized.get(self.plan.batch, 1)
        pattern, owners = unmerged_pattern(array, old_batch)
        free = {*pattern.axes, *(range(len(owners))[-2:] if pattern.triangle else ())}
        what = f"reads the constant {step.described(at)}"
        sizes: list[Size] = list(pattern.array.shape)
        axes: list[Axis] = [()] * array.ndim
        for axis, old in enumerate(pattern.array.shape):
            if axis in free and owners[axis] not in fixed_axes:
                guess = partial(self.guesser.share, step, old, what)
                sizes[axis] = self.equations.variable(old, guess)
            axes[owners[axis]] += axis_of(old, sizes[axis])
        self.writing(partial(self._regenerate, step, at, pattern, sizes, axes))
        return Seen(tuple(axes), is_position=bool(ramps_of(pattern.array, pattern.axes)[1]))

    def _regenerate(
        self,
        step: Step,
        at: int,
        pattern: Pattern,
        sizes: Sequence[Size],
        axes: Sequence[Axis],
        writer: Writer,
    ) -> None:
        solved = enumerate(map(self.value, sizes))
        if changed := {axis: n for axis, n in solved if n != pattern.array.shape[axis]}:
            made = self.regenerate(writer, continued(self, step, at, pattern, changed), changed)
            if len(axes) < len(sizes):
                made = writer.reshape(made, [self.value(new_of(axis)) for axis in axes])
            writer.feed(step.node, at, made)
            self.regenerated += 1

    def given(self, step: Step, at: int, x: Tensor) -> list[Factor]:
        """The elements of an input that holds sizes: what they were, and what they come to."""
        seen = self.seen.get(step.key(at)) if step.has(at) else None
        new = seen.values if seen and seen.values is not None else x.values
        if x.values is None or new is None or not all(isinstance(v, int | Expr) for v in new):
            self.refuse(step, "takes sizes that cannot be followed")
        return list(map(Factor, x.values, new))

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
        own = list(merged(summed))
        own += [Factor(old_of(group), new_of(group)) for group in (*summed, own)]
        return Seen(
            None if axes is None else tuple(axes),
            summed=tuple(dict.fromkeys((*earlier, *own)))[-16:],
            is_data=any(seen.is_data for seen in sources),
            is_position=not is_learned and any(seen.is_position for seen in sources),
        )
