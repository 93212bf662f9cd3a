"""A TFLite model that is being edited."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import prod

import numpy as np

from shapewright.analysis.independence.rules import Operators
from shapewright.analysis.node_context import NodeContext, final
from shapewright.analysis.verdict import live_frames, taken_frames
from shapewright.edits.editor import ASSUMED_KEY, MOST_ELEMENTS, ModelEditor
from shapewright.edits.functions import Array
from shapewright.edits.kinds import Description
from shapewright.edits.patch import Patch
from shapewright.edits.plan import Shapes
from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference, infer_model
from shapewright.engine.inputs import Request, Selection
from shapewright.engine.size_names import positional_name
from shapewright.errors import ModelError, listed
from shapewright.formats.tflite import interface
from shapewright.formats.tflite.declarations import OPAQUE
from shapewright.formats.tflite.document import LiteFile
from shapewright.formats.tflite.editing import cells, reals, rows, streams
from shapewright.formats.tflite.editing.builders import ModelBuilder, SubgraphBuilder, with_metadata
from shapewright.formats.tflite.editing.constants import read_reals, read_sample
from shapewright.formats.tflite.editing.declarations import declared, with_dims
from shapewright.formats.tflite.editing.descriptions import compute, describe, has_codes
from shapewright.formats.tflite.editing.patches import apply_changes, rename_composites
from shapewright.formats.tflite.editing.subgraphs import inline_side, unshared
from shapewright.formats.tflite.editing.values import ValueWriter
from shapewright.formats.tflite.independence import OPERATORS
from shapewright.formats.tflite.reader import Source, read_model
from shapewright.formats.tflite.schema import Table
from shapewright.graph.nodes import Model
from shapewright.graph.tensor import Tensor

_REMOVED = "Removed {} that nothing needs"
_ABOUT_PORTS = "TFLITE_METADATA"  # describes the inputs and outputs, by position
_MEMORY_PLAN = "OfflineMemoryAllocation"  # a place for each tensor, by its number and size


def _stored(frame: Frame, name: str) -> Table | None:
    """A constant as the file has it, or the one that it is dequantised from."""
    source: Source = frame.graph.source
    if name not in frame.graph.constants:
        makers = (n for n in frame.graph.nodes if n.op == "DEQUANTIZE" and name in n.outputs)
        name = next((x for node in makers for x in node.inputs), "")
    return source.tensor(name) if name else None


class LiteEditor(ModelEditor):
    document: LiteFile
    index_type = "int32"

    def __init__(self, document: LiteFile, selection: Selection) -> None:
        super().__init__(document, selection)
        self._reading, self._streams = selection, set[str]()
        self._first = model = self.read()
        source: Source = model.graph.source
        self._number = source.number
        # Tensors get other numbers, so the inputs and outputs must go by their names alone.
        tensors = [*source.subgraph.tensors]
        for name in (*model.inputs, *model.outputs):
            tensors[source.indices[name]] = tensors[source.indices[name]].replace(name=name)
        for name in (name for name, x in model.inputs.items() if x.dims == ()):
            tensors[source.indices[name]] = with_dims(tensors[source.indices[name]], ())
        subgraphs = [*document.model.subgraphs]
        subgraphs[self._number] = source.subgraph.replace(tensors=tuple(tensors))
        named = document.model.replace(subgraphs=tuple(subgraphs))
        self.document.model = unshared(named, self._number)

    def read(self) -> Model:
        return read_model(self.document, self._reading, as_declared=False)

    @contextmanager
    def _editing(self) -> Iterator[SubgraphBuilder]:
        builder = ModelBuilder(self.document.model)
        yield builder.subgraph(self._number)
        self.document.model = builder.finish()

    @contextmanager
    def _cutting(self) -> Iterator[SubgraphBuilder]:
        with self._editing() as graph:
            graph.is_cut = True
            yield graph
        left = self.document.model.subgraphs[self._number].operators
        self.counts[_REMOVED, "node"] += len(graph.operators) - len(left)

    def _set_metadata(self, name: str, content: bytes | None) -> None:
        if (content or b"") != self.document.content(self.document.metadata(name)):
            self.document.model = with_metadata(self.document.model, name, content)

    def end_at_outputs(self) -> None:
        model = self.read()
        source: Source = model.graph.source
        with self._cutting() as graph:
            graph.outputs = [source.indices[name] for name in model.outputs]
            # XNNPACK unpacks weights for its own use, and fails if it is to give them out.
            for node in (node for node in model.graph.nodes if node.op == "DEQUANTIZE"):
                for x, y in zip(node.inputs, node.outputs, strict=False):
                    is_end = y in model.outputs and x in model.graph.constants
                    array = read_reals(self.document, source.tensor(x)) if is_end else None
                    if array is not None:
                        graph.detach(node.source, 0)
                        graph.store(source.indices[y], array.astype("float32"))
        self._reading = self._reading._replace(outputs=None)

    def start_from(self, names: Sequence[str]) -> list[str]:
        inference = self.infer()
        model, source = inference.model, inference.model.graph.source
        keys = {port.key: source.indices[name] for name, port in model.ports.items() if port.key}
        every = [*source.indices]
        starts = [*dict.fromkeys(interface.find_tensor(name, every, keys) for name in names)]
        shapes: Shapes = {name: x.dims for name, x in inference.bound.tensors.items()}
        with self._cutting() as graph:
            for index in (index for index in starts if index not in graph.inputs):
                x = final(inference, inference.frame, name := every[index])
                if x.dtype in OPAQUE or graph.tensors[index].sparsity:
                    raise ModelError(f"{name} is no plain tensor, so it cannot be fed.")
                for node in (node for node in model.graph.nodes if name in node.outputs):
                    graph.detach(node.source, node.outputs.index(name))
                graph.tensors[index] = graph.tensors[index].replace(
                    name=name, buffer=None, external_buffer=None, is_variable=None
                )
                graph.inputs.append(index)
                shapes[name] = x.dims
        self.set_inputs(shapes)
        return [every[index] for index in starts]

    def pin(self, values: Mapping[str, Tensor]) -> None:
        indices = self.read().graph.source.indices
        with self._editing() as graph:
            for name, x in values.items():
                graph.store(indices[name], np.array(x.values, x.dtype).reshape(x.fixed_shape))
                graph.inputs.remove(indices[name])

    def set_inputs(self, shapes: Shapes) -> None:
        model = self.read()
        given = {n: dims for n, dims in shapes.items() if dims is not None and n in model.inputs}
        with self._editing() as graph:
            for name, dims in given.items():
                index = model.graph.source.indices[name]
                graph.tensors[index] = with_dims(graph.tensors[index], dims)
        names = {
            n: [None if isinstance(d, int) else str(d) for d in own] for n, own in given.items()
        }
        is_usual = all(
            text in (None, positional_name(model.ports[name].key or name, axis))
            for name, texts in names.items()
            for axis, text in enumerate(texts)
        )
        every = {
            k: v for k, v in interface.dim_names(self.document).items() if k != str(self._number)
        }
        content = {**every, **({} if is_usual else {str(self._number): names})}
        self._set_metadata(
            interface.DIM_NAMES_KEY, json.dumps(content).encode() if content else None
        )

    def drop_defaults(self, names: Collection[str]) -> None:
        """No input of a TFLite model has a default."""

    def fold_branches(self, *, arithmetic: bool) -> None:
        while self._fold_outermost(self.infer_unconditionally()):
            pass

    def _fold_outermost(self, inference: Inference) -> bool:
        """Those of one subgraph, as the others' inference is then out of date."""
        for frame in live_frames(inference):
            regions = ((n, r) for n, r in frame.regions.items() if r.kind == "branch")
            sides = {node: taken_frames(inference, frame, region) for node, region in regions}
            if decided := {node: taken[0] for node, taken in sides.items() if len(taken) == 1}:
                builder = ModelBuilder(self.document.model)
                graph = builder.subgraph(frame.graph.source.number)
                for node, side in decided.items():
                    inline_side(graph, node.source, side.graph.source.subgraph)
                self.document.model = builder.finish()
                self.counts["Folded {} whose side is known", "branch"] += len(decided)
                return True
        return False

    def compute(self, node: NodeContext, operands: Mapping[int, Array]) -> Array | None:
        return compute(node, operands)

    def can_fold(self, node: NodeContext) -> bool:
        outputs = map(node.frame.graph.source.tensor, filter(None, node.node.outputs))
        return not (node.region or has_codes(node) or any(y.is_variable for y in outputs))

    def prepare(self, batched: Collection[str] = ()) -> Inference:
        inference, builder = self.infer(), ModelBuilder(self.document.model)
        if rows.add_reshapes(builder, inference):
            self.document.model = builder.finish()
            inference = self.infer()
        if dtypes := reals.seen_dtypes(self.document.model):
            model = read_model(self.document, self._reading, as_declared=False, dtypes=dtypes)
            inference = infer_model(model, Request())
        if not batched or "ASSIGN_VARIABLE" not in inference.model.operators:
            return inference
        model, self._streams = streams.with_streams(self.document.model, inference, min(batched))
        return infer_model(model, Request())

    def describe(self, node: NodeContext) -> Description:
        return describe(node)

    def batch_operators(self) -> Operators:
        return OPERATORS

    def array(self, frame: Frame, name: str) -> Array | None:
        tensor = _stored(frame, name)
        if tensor is not None and tensor.is_variable:  # a cell's state starts as zeros
            return (
                np.zeros(tensor.shape, "float32") if prod(tensor.shape) <= MOST_ELEMENTS else None
            )
        array = None if tensor is None else read_reals(self.document, tensor)
        return array if array is None or name in frame.graph.constants else array.astype("float32")

    def sample(self, frame: Frame, name: str, run: range) -> Array | None:
        tensor = _stored(frame, name)
        return None if tensor is None else read_sample(self.document, tensor, run)

    def apply_folds(self, patch: Patch, inference: Inference) -> None:
        values = ValueWriter(self.document)
        apply_changes(patch.changes, patch, values)
        self.document.model = values.model.finish()

    def apply(self, patch: Patch, inference: Inference) -> None:
        values = ValueWriter(self.document)
        changes = streams.broadcast_reads(patch, inference, values)
        apply_changes(changes, patch, values)
        streams.keep_from_delegates(inference, values)
        if renamed := sorted({*rename_composites(changes, values)}):
            self.notes.append(
                f"Renamed {listed(renamed)}, so that delegates run the new decomposition"
            )
        if values.rounds_anew:
            self.notes.append("A quantised pool became a MEAN, which may round one step otherwise")
        if self._streams:
            self.notes.append(
                "Gave each sample its own state. Keep one batch size for as long as a stream lasts"
            )
        self.document.model = values.model.finish()

    def declare(self) -> None:
        inference = self.infer()
        builder = ModelBuilder(cells.with_stored_states(self.document.model, inference))
        for frame, _ in cells.stand_ins(inference):
            builder.subgraph(frame.graph.source.number)  # which drops what made the states
        if "ASSIGN_VARIABLE" in inference.model.operators:
            before = infer_model(self._first, Request())
            streams.require_same_state(before, inference, self._streams)
        rows.drop_reshapes(builder, inference)
        self.document.model = builder.finish()
        model, count = declared(self.document.model, self.infer(), self.infer_unconditionally())
        self.document.model, self.counts["Rewrote {}", "declared shape"] = model, count
        self._mend_metadata(inference.model)

    def require_writable(self) -> None:
        if any(t.is_variable for own in self.document.model.subgraphs for t in own.tensors):
            cells.require_stored_states(self.infer())

    def _mend_metadata(self, model: Model) -> None:
        file = self.document
        if file.metadata(_MEMORY_PLAN) and file.model.subgraphs != file.original.subgraphs:
            self._set_metadata(_MEMORY_PLAN, None)
            self.notes.append(f"Dropped {_MEMORY_PLAN}, which was planned for the old tensors")
        first = self._first.graph.source
        names = [*first.indices]
        old = [[names[n] for n in side] for side in (first.subgraph.inputs, first.subgraph.outputs)]
        if file.metadata(_ABOUT_PORTS) and old != [model.graph.inputs, model.graph.outputs]:
            self.notes.append(
                f"Kept {_ABOUT_PORTS}, which still describes the old inputs and outputs"
            )

    def record(self, assumptions: Sequence[str]) -> None:
        old = self.document.content(self.document.metadata(ASSUMED_KEY))
        lines = [*filter(None, [old]), *(text.encode(errors="replace") for text in assumptions)]
        self._set_metadata(ASSUMED_KEY, b"\n".join(lines))
