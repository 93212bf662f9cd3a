"""Gives a model of one sample a batch, so that each sample gives what it gave alone.

This is a vmap that adds no axis where it can help it. Each tensor has a place for the batch. A
node takes the batch on an axis that it treats index by index or, failing that, on a new one in
front. Where the batch sits in between changes only the cost, so nothing is searched for.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple, NoReturn

from shapewright.algebra import Symbol, symbols_of
from shapewright.analysis.mapping import rerun
from shapewright.analysis.steps import Step, final, reads_of, steps_of
from shapewright.analysis.tensors import qualified
from shapewright.edits.lanes import Lane, lanes_of
from shapewright.edits.places import COPY, FRONT, Layouts, Place
from shapewright.edits.writer import Writer
from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference
from shapewright.errors import ModelError
from shapewright.graph.nodes import Graph
from shapewright.graph.tensor import Shape, Tensor

Places = Sequence[Place | None]


class Passage(NamedTuple):
    """A way through a node that needs no change to the node."""

    cost: int
    inputs: dict[int, Place]
    outputs: Places


class Batcher(ABC):
    """A format's subclass knows its operators that hold sizes or axes."""

    def __init__(self, inference: Inference, batch: Symbol) -> None:
        self.inference, self.batch = inference, batch
        self.facts = inference.scope.facts.given(batch >= 1)
        self.layouts = Layouts(batch, self.facts)
        self.places: dict[str, Place] = {}
        self.rewritten = 0
        self.writer: Writer
        self._passages: dict[Hashable, Passage | None] = {}

    @abstractmethod
    def writer_for(self, frame: Frame, outer: Writer | None) -> Writer: ...
    @abstractmethod
    def handle(self, step: Step) -> Places:
        """Takes the batch through a node. `through` serves for any that holds no sizes."""

    @abstractmethod
    def lift(self, step: Step) -> bool:
        """Makes the node work on inputs and outputs at FRONT, if it can."""

    @abstractmethod
    def replace_output(self, name: str, moved: str) -> None: ...

    def run(self, axes: Mapping[str, int]) -> dict[str, Place]:
        """Rewrites the graph, apart from the declarations. Gives the places of the outputs."""
        frame = self.inference.frame
        self.writer = self.writer_for(frame, None)
        self.walk(
            frame,
            {name: Place(axes[name]) if name in axes else None for name in self.inference.inputs},
        )
        found = {}
        for key, name in self.inference.outputs.items():
            source, shape = self.places.get(name), final(self.inference, frame, name).dims
            # A shared output with room for the batch, such as a length, is given to each sample.
            if source or (shape and shape[0] == 1 and name not in self.inference.inputs):
                dims = self.dims(frame, name)
                found[key] = self._final_place(dims, source) if source else Place(0)
                if found[key] != source:
                    moved = self.layouts.move(self.writer, name, dims, source, found[key])
                    self.replace_output(name, moved)
        return found

    def _final_place(self, dims: Shape, place: Place) -> Place:
        if place != FRONT and dims[place.axis] == 1:
            return place
        if 1 in dims and (free := self.layouts.after_reshape(dims, place, dims)) and free != FRONT:
            place = free
        if dims[:1] == (1,) and (place == FRONT or dims[place.axis] != 1):
            return Place(0)
        return place if place.axis <= 0 or dims[place.axis] == 1 else FRONT

    def walk(self, frame: Frame, inputs: Mapping[str, Place | None]) -> None:
        for name, place in inputs.items():
            self._store(frame, name, place)
        for step in steps_of(self.inference, frame):
            names = (qualified(frame, name) for name in reads_of(step.node) if name)
            places = self.handle(step) if any(name in self.places for name in names) else ()
            for port, name in enumerate(step.node.outputs):
                self._store(frame, name, places[port] if port < len(places) else None)

    def _store(self, frame: Frame, name: str, place: Place | None) -> None:
        x = (frame[name] if name in self.inference.inputs else None) or final(
            self.inference, frame, name
        )
        if name and place:
            self.places[frame.scope.prefix + name] = place
        if name and x.dims is not None:
            self.writer.offer(name, self.layouts.shape(x.dims, place))

    def dims(self, frame: Frame, name: str) -> Shape:
        dims = final(self.inference, frame, name).dims
        if dims is None:
            raise ModelError(f"the rank of {name} is not known")
        return dims

    def place(self, step: Step, at: int) -> Place | None:
        return self.places.get(step.key(at)) if step.has(at) else None

    def batched(self, step: Step) -> dict[int, Place]:
        return {at: place for at in range(len(step.inputs)) if (place := self.place(step, at))}

    def refuse(self, step: Step, reason: str) -> NoReturn:
        raise ModelError(f"{step} {reason}")

    def moved(self, step: Step, at: int, place: Place) -> str:
        name = step.node.inputs[at]
        dims = self.dims(step.frame, name)
        return self.layouts.move(self.writer, name, dims, self.place(step, at), place)

    def bring(self, step: Step, at: int, place: Place) -> None:
        if place != self.place(step, at):
            self.writer.feed(step.node, at, self.moved(step, at, place))

    def through(self, step: Step) -> Places:
        batched = self.batched(step)
        key = (step.node.call, *step.inputs, *batched.items())
        if key not in self._passages:
            self._passages[key] = min(
                self._options(step, batched), key=lambda p: p.cost, default=None
            )
        passage = self._passages[key]
        is_in_front = all(
            self.layouts.cost(step.input(at).dims or (), place, FRONT) < COPY
            for at, place in batched.items()
        )
        has_ranks = all(x is None or x.dims is not None for x in step.inputs)
        may_lift = has_ranks and (passage is None or (passage.cost >= COPY and is_in_front))
        if may_lift and self.lift(step):
            self.rewritten += 1
            return [FRONT] * len(step.outputs)
        if passage is None:
            self.refuse(step, self._obstacle(step, min(batched)))
        for at, place in passage.inputs.items():
            self.bring(step, at, place)
        return passage.outputs

    def _obstacle(self, step: Step, at: int) -> str:
        if step.node.call.rule is None:
            return f"has no rule, so what it does with a batch in {step.described(at)} is not known"
        sizes = symbols_of(*(size for y in step.outputs for size in y.dims or ()))
        if sizes - symbols_of(*(size for x in step.inputs if x for size in x.dims or ())):
            return (
                f"gives a size that the data in {step.described(at)} decides, which would differ "
                "from sample to sample. --outputs can cut the model before it"
            )
        return f"has no axis on which it would keep the samples of {step.described(at)} apart"

    def _options(self, step: Step, batched: Mapping[int, Place]) -> Iterator[Passage]:
        # Scalars at FRONT are vectors of one element with the batch on them.
        are_scalars = all(x.dims == () for x in (*map(step.input, batched), *step.outputs))
        inputs = [
            Tensor(x.dtype, (1,)) if x and are_scalars and at in batched else x
            for at, x in enumerate(step.inputs)
        ]
        if are_scalars:
            lanes = lanes_of(step.node, inputs, {*batched})
            if any(batched.keys() <= lane.inputs.keys() for lane in lanes):
                yield Passage(0, {}, [FRONT] * len(step.outputs))
            return
        for lane in lanes_of(step.node, inputs, {*batched}):
            if batched.keys() <= lane.inputs.keys():
                yield from self._along(step, lane, batched)

    def _along(self, step: Step, lane: Lane, batched: Mapping[int, Place]) -> Iterator[Passage]:
        sizes = {at: step.input(at).shape[axis] for at, axis in lane.inputs.items()}
        size = sizes[min(batched)]
        left = {at for at in lane.stretched - batched.keys() if sizes[at] == 1}
        if any(own != size for at, own in sizes.items() if at not in left):
            return
        present = (place.before for at, place in batched.items() if place.axis == lane.inputs[at])
        for before in dict.fromkeys((*present, 1, size)):
            inputs = {at: Place(axis, before) for at, axis in lane.inputs.items() if at not in left}
            outputs = [
                Place(lane.outputs[port], before) if port in lane.outputs else None
                for port in range(len(step.outputs))
            ]
            if self.gives(step, inputs, outputs):
                cost = self.layouts.cost
                costs = (cost(step.input(at).shape, batched.get(at), p) for at, p in inputs.items())
                yield Passage(sum(costs), inputs, outputs)

    def gives(self, step: Step, inputs: Mapping[int, Place], outputs: Places) -> bool:
        """Whether the node as it is turns inputs at these places into the right shapes."""
        arguments = [
            Tensor(x.dtype, self.layouts.shape(x.shape, inputs[at])) if x and at in inputs else x
            for at, x in enumerate(step.inputs)
        ]
        mapped = rerun(step.node, arguments, facts=self.facts)
        alone = rerun(step.node, step.inputs, facts=self.facts)
        if mapped is None or alone is None or self.batch in symbols_of(*mapped.required):
            return False
        for y, sample, place in zip(mapped.outputs, alone.outputs, outputs, strict=False):
            wanted = None if sample.dims is None else self.layouts.shape(sample.dims, place)
            # As text, because float arithmetic gets a new symbol each time that it is done.
            if place and (wanted is None or self._text(y.dims) != self._text(wanted)):
                return False
        return True

    def _text(self, dims: Shape | None) -> str:
        return str(dims and [*map(self.facts.simplify, dims)])

    def reshaped(self, step: Step) -> tuple[Place, Place]:
        """The place for the input of a reshape, and that of its output."""
        source, name = self.place(step, 0), step.node.inputs[0]
        if source is None or len(self.batched(step)) > 1:
            self.refuse(step, "takes a shape that the data of each sample decides")
        dims, target = self.dims(step.frame, name), self.dims(step.frame, step.node.outputs[0])
        place = self.layouts.after_reshape(dims, source, target)
        return (source, place) if place else (FRONT, FRONT)


def reached(graph: Graph, batched: set[str], shape_readers: Sequence[str]) -> set[str]:
    """The tensors that may differ from sample to sample, if these do."""
    found = set(batched)
    for node in graph.nodes:
        if node.op not in shape_readers and not found.isdisjoint(reads_of(node)):
            found.update(name for name in node.outputs if name)
    return found
