"""The ONNX operators that hold sizes or indices, for giving a model a batch."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from shapewright.algebra import Symbol, product
from shapewright.analysis.steps import Step
from shapewright.edits.batching import Batcher, Places
from shapewright.edits.places import FRONT, Place
from shapewright.edits.writer import Writer
from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference
from shapewright.onnx.editing import batched_flow
from shapewright.onnx.editing.graphs import rename
from shapewright.onnx.editing.lifting import lift
from shapewright.onnx.editing.operands import operand
from shapewright.onnx.editing.writer import OnnxWriter, set_attribute
from shapewright.schemas import Proto


class OnnxBatcher(Batcher):
    writer: OnnxWriter

    def __init__(self, inference: Inference, batch: Symbol, model: Proto) -> None:
        super().__init__(inference, batch)
        self._model = model
        self._handlers: dict[str, Callable[[Step], Places]] = {
            **dict.fromkeys(("Shape", "Size"), self._shape),
            **dict.fromkeys(("Reshape", "Flatten", "Squeeze", "Unsqueeze"), self._reshape),
            **dict.fromkeys(("GatherND", "ScatterND"), self._by_coordinates),
            "Expand": self._expand,
            "Resize": self._resize,
            "Gather": self._gather,
            "AffineGrid": self._affine_grid,
            "MaxPool": self._max_pool,
            "CastLike": lambda step: [self.place(step, 0)],
            **{op: partial(handler, self) for op, handler in batched_flow.HANDLERS.items()},
        }

    def writer_for(self, frame: Frame, outer: Writer | None) -> OnnxWriter:
        return OnnxWriter(self._model, frame.graph.source, self.facts, outer)

    def handle(self, step: Step) -> Places:
        return self._handlers.get(step.op, self.through)(step)

    def lift(self, step: Step) -> bool:
        return lift(self, step)

    def replace_output(self, name: str, moved: str) -> None:
        graph, inner = self._model.graph, self.writer.names.fresh(f"{name}/unmoved")
        rename(graph, {name: inner, moved: name})
        for value in graph.output:
            value.name = name if value.name == inner else value.name

    def aligned(self, step: Step, at: int, place: Place, rank: int) -> str:
        """An input at FRONT, with axes of size 1 added so that it broadcasts as at this rank."""
        dims = step.input(at).shape
        if len(dims) == rank:
            return self.moved(step, at, FRONT)
        is_first = self.layouts.lead(dims, place) == 1
        x = step.node.inputs[at] if is_first else self.moved(step, at, FRONT)
        return self.writer.reshape(x, (self.batch, *[1] * (rank - len(dims)), *dims))

    def _shape(self, step: Step) -> Places:
        """A sample's shape is the same for all of them."""
        y = step.outputs[0]
        if y.values is None or None in y.values:
            self.refuse(step, f"reads the shape of {step.described(0)}, which is not known")
        sizes = self.writer.vector(y.values)
        self.writer.become(
            step.node, "Identity", sizes if y.dims else self.writer.reshape(sizes, ())
        )
        return ()

    def _reshape(self, step: Step) -> Places:
        source, place = self.reshaped(step)
        if step.op in ("Squeeze", "Unsqueeze") and source != FRONT:
            source, place = self._same_axis(step) or (source, place)
        self.bring(step, 0, source)
        target = step.input(1).values
        is_computed = step.op == "Reshape" and (target is None or None in target)
        if is_computed or not self.gives(step, {0: source}, [place]):
            dims = self.layouts.shape(step.outputs[0].shape, place)
            self.writer.become(
                step.node, "Reshape", step.node.source.input[0], self.writer.target(dims)
            )
            self.rewritten += 1
        return [place]

    def _same_axis(self, step: Step) -> tuple[Place, Place] | None:
        """Among several axes of size 1, the batch stays with its own."""
        source, axes = self.place(step, 0), operand(step, 1, "axes")
        assert source is not None
        x, y = step.input(0), step.outputs[0]
        ones = [axis for axis, size in enumerate(x.shape) if size == 1]
        listed = (
            {axis % max(x.rank, y.rank) for axis in axes.ints()} if axes and axes.values else ones
        )
        others = [axis for axis in range(max(x.rank, y.rank)) if axis not in listed]
        if step.op == "Unsqueeze":
            return source, source._replace(axis=others[source.axis])
        if source.axis in others:
            return source, source._replace(axis=others.index(source.axis))
        return (
            (source, FRONT)
            if self.layouts.lead(x.shape, source) == 1 and 1 not in y.shape[:1]
            else None
        )

    def _expand(self, step: Step) -> Places:
        place = self.place(step, 0)
        if place is None or self.place(step, 1):
            self.refuse(step, "takes a shape that the data of each sample decides")
        dims, target = (
            self.dims(step.frame, n) for n in (step.node.inputs[0], step.node.outputs[0])
        )
        added = len(target) - len(dims)
        if place == FRONT or dims[place.axis] != target[added + place.axis]:
            self.writer.feed(step.node, 0, self.aligned(step, 0, place, len(target)))
            return [FRONT]
        after = place._replace(axis=added + place.axis)
        if not self.gives(step, {0: place}, [after]):
            pairs = zip((None,) * added + dims, target, strict=True)
            self.writer.feed(
                step.node, 1, self.writer.vector([1 if a == b else b for a, b in pairs])
            )
            self.rewritten += 1
        return [after]

    def _resize(self, step: Step) -> Places:
        sizes, x, y = step.input(3), step.input(0), step.outputs[0]
        if sizes.dims in (None, (0,)) or x.dims is None or y.dims is None:
            return self.through(step)
        listed = [axis % x.rank for axis in step.attribute("axes", range(x.rank))]
        is_plain = step.attribute("keep_aspect_ratio_policy", "stretch") == "stretch"
        is_plain &= step.attribute("coordinate_transformation_mode") != "tf_crop_and_resize"
        if (
            0 not in listed
            or not is_plain
            or x.dims[0] != y.dims[0]
            or {*self.batched(step)} != {0}
        ):
            return self.through(step)
        self.bring(step, 0, Place(0))
        scale = self.writer.vector([self.batch if axis == 0 else 1 for axis in listed])
        self.writer.feed(step.node, 3, self.writer.op("Mul", step.node.inputs[3], scale))
        self.rewritten += 1
        return [Place(0)]

    def _affine_grid(self, step: Step) -> Places:
        dims = step.input(1).dims
        if {*self.batched(step)} != {0} or not dims or not isinstance(dims[0], int):
            return self.through(step)
        self.bring(step, 0, Place(0))
        scale = self.writer.vector([self.batch, *[1] * (dims[0] - 1)])
        self.writer.feed(step.node, 1, self.writer.op("Mul", step.node.inputs[1], scale))
        self.rewritten += 1
        return [Place(0)]

    def _max_pool(self, step: Step) -> Places:
        """Its indices count through the whole input, and must start anew with each sample."""
        if not any(step.node.outputs[1:]):
            return self.through(step)
        writer, name = self.writer, step.node.outputs[1]
        count = writer.size(product(self.dims(step.frame, step.node.inputs[0])))
        self.bring(step, 0, Place(0))
        step.node.source.output[1] = whole = writer.names.fresh(f"{name}/whole")
        before = writer.op("Mul", writer.op("Div", whole, count), count)
        writer.graph.node.add(op_type="Sub", input=[whole, before], output=[name])
        self.rewritten += 1
        return [Place(0), Place(0)]

    def _gather(self, step: Step) -> Places:
        """Where both differ from sample to sample, the indices get the offsets of their rows."""
        if len(self.batched(step)) < 2:
            return self.through(step)
        dims, indices = (self.dims(step.frame, name) for name in step.node.inputs)
        axis, writer = step.attribute("axis", 0) % len(dims), self.writer
        self.bring(step, 0, Place(axis))
        own = writer.cast(self.moved(step, 1, FRONT), "int64", step.input(1).dtype)
        zero = writer.constant(np.zeros((), np.float32))
        is_back = writer.cast(writer.op("Less", writer.cast(own, "float32"), zero), "int64", "bool")
        rows = writer.op("Add", writer.counting(self.batch, len(indices)), is_back)
        own = writer.op("Add", own, writer.op("Mul", rows, writer.size(dims[axis])))
        self.rewritten += 1
        if indices:
            writer.feed(step.node, 1, writer.reshape(own, self.layouts.shape(indices, Place(0))))
            return [Place(axis)]
        target = step.outputs[0].shape
        # The samples come out on an axis of their own, in place of the one that was picked from.
        place = Place(axis - 1, target[axis - 1]) if axis else FRONT
        picked = writer.op("Gather", step.node.source.input[0], own, axis=axis)
        writer.become(
            step.node, "Reshape", picked, writer.target(self.layouts.shape(target, place))
        )
        return [place]

    def _by_coordinates(self, step: Step) -> Places:
        """The number of the sample becomes the first coordinate."""
        shared = step.attribute("batch_dims", 0)
        if (
            step.op == "GatherND"
            and not self.place(step, 0)
            and not shared
            and step.input(1).rank > 1
        ):
            return self.through(step)
        indices, writer = self.dims(step.frame, step.node.inputs[1]), self.writer
        for at in range(len(step.inputs)):
            self.bring(step, at, FRONT)
        if shared:
            set_attribute(step.node.source, "batch_dims", shared + 1)
        else:
            column = writer.vector((self.batch, *indices[:-1], 1))
            rows = writer.op("Expand", writer.counting(self.batch, len(indices)), column)
            both = writer.op("Concat", rows, step.node.source.input[1], axis=len(indices))
            writer.feed(step.node, 1, both)
        self.rewritten += 1
        return [FRONT]
