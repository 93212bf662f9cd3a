"""An ONNX model that is being edited."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np

from shapewright.analysis.node_context import NodeContext, final
from shapewright.edits.editor import ASSUMED_KEY, ModelEditor
from shapewright.edits.functions import Array
from shapewright.edits.kinds import Description
from shapewright.edits.patch import Patch
from shapewright.edits.plan import Shapes
from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference
from shapewright.engine.inputs import Request, Selection, bind, no_such
from shapewright.errors import ModelError
from shapewright.formats.onnx.dtypes import CODES
from shapewright.formats.onnx.editing.constants import read_array, stored_tensors
from shapewright.formats.onnx.editing.decompositions import decompose
from shapewright.formats.onnx.editing.descriptions import describe
from shapewright.formats.onnx.editing.folding import Folder, editable_nodes, hides_folds
from shapewright.formats.onnx.editing.graphs import Names, every_graph, reads, remove, tidy
from shapewright.formats.onnx.editing.inlining import dropping_unused_functions, inline_call
from shapewright.formats.onnx.editing.patches import apply_patch
from shapewright.formats.onnx.editing.value_infos import (
    ValueInfoWriter,
    rename_dims,
    tensor_type_of,
    write_dims,
)
from shapewright.formats.onnx.editing.writer import NodeWriter
from shapewright.formats.onnx.reader import read_model
from shapewright.graph.nodes import Model
from shapewright.graph.tensor import Tensor
from shapewright.schemas import Proto


class OnnxEditor(ModelEditor):
    _stored: dict[int, dict[str, Proto]]  # the constants of each frame, by its id

    @property
    def _model(self) -> Proto:
        return self.document.message

    def read(self) -> Model:
        return read_model(self.document, Selection())

    @contextmanager
    def _tidying(self, given: Sequence[str] = ()) -> Iterator[None]:
        drop_functions = dropping_unused_functions(self._model)
        yield
        self._tidy(given)
        drop_functions()

    def _tidy(self, given: Sequence[str] = ()) -> None:
        self.counts["Removed {} that nothing needs", "node"] += tidy(self._model.graph, given)

    def end_at_outputs(self) -> None:
        graph, names = self._model.graph, dict.fromkeys(self.selection.outputs or ())
        known = {value.name: value for value in (*graph.value_info, *graph.input, *graph.output)}
        with self._tidying():
            ends = type(graph)(output=[known.get(name) or {"name": name} for name in names])
            del graph.output[:]
            graph.output.extend(ends.output)
        self._drop_unused_inputs()

    def start_from(self, names: Sequence[str]) -> list[str]:
        graph, inference = self._model.graph, self.infer()
        starts = [name for name in dict.fromkeys(names) if name not in inference.inputs]
        with self._tidying(starts):
            remove(graph.initializer, lambda weight: weight.name in starts)
            remove(graph.input, lambda value: value.name in starts)
            for name in starts:
                if name not in inference.frame:
                    raise no_such("tensor", name, inference.frame)
                x = final(inference, inference.frame, name)
                if x.dims is None or x.dtype not in CODES:
                    raise ModelError(f"{name} cannot be an input: its type or rank is not known.")
                declared = graph.input.add(name=name).type.tensor_type
                declared.elem_type = CODES[x.dtype]
                write_dims(declared, [n if isinstance(n, int) else str(n) for n in x.dims])
        fresh = Names(every_graph(graph)).fresh
        for node in graph.node:  # it stays for another of its outputs
            if not {*starts}.isdisjoint(node.output):
                node.output[:] = [fresh(n) if n in starts else n for n in node.output]
        self._drop_unused_inputs()
        return starts

    def _drop_unused_inputs(self) -> None:
        graph = self._model.graph
        used = {
            *(name for node in graph.node for name in reads(node)),
            *(v.name for v in graph.output),
        }
        remove(graph.input, lambda value: value.name not in used)

    def pin(self, values: Mapping[str, Tensor]) -> None:
        graph = self._model.graph
        remove(graph.input, lambda value: value.name in values)
        remove(graph.initializer, lambda weight: weight.name in values)
        writer = NodeWriter(self._model, graph)
        for name, x in values.items():
            writer.constant(np.array(x.values, x.dtype).reshape(x.fixed_shape), name)

    def set_inputs(self, shapes: Shapes) -> None:
        present = bind(self.read(), Request()).tensors
        renamed: dict[str, int | str] = {}
        for value in self._model.graph.input:
            dims = shapes.get(value.name)
            if dims is None or not value.type.HasField("tensor_type"):
                continue
            declared = tensor_type_of(value.type)
            old = present.get(value.name, Tensor()).dims or (None,) * len(dims)
            texts = [dim.dim_param for dim in declared.shape.dim] or [""] * len(dims)
            spelled: list[int | str] = []
            for size, before, text in zip(dims, old, texts, strict=True):
                is_kept = str(size) == str(before) and text not in ("", "?", "None")
                spelled.append(size if isinstance(size, int) else text if is_kept else str(size))
                renamed.update({text: spelled[-1]} if text not in ("", "?", "None") else {})
            write_dims(declared, spelled)
        rename_dims(self._model.graph, renamed)

    def _inline_calls(
        self, is_wanted: Callable[[NodeContext], bool], allow_empty: bool
    ) -> Inference:
        while True:
            inference = self.infer(allow_empty=allow_empty)
            steps = editable_nodes(inference, inference.frame) if self._model.functions else ()
            calls = [s for s in steps if s.region and s.region.kind == "call" and is_wanted(s)]
            if not calls:
                return inference
            with self._tidying():
                names = Names(every_graph(self._model.graph))
                for step in calls:
                    graph, node = step.frame.graph.source, step.node
                    inline_call(self._model, graph, node.source, node.name, names)
            self.counts["Inlined {}", "function call"] += len(calls)

    def fold(self, *, arithmetic: bool) -> None:
        inference = self._inline_calls(partial(hides_folds, arithmetic=arithmetic), True)
        drop_functions = dropping_unused_functions(self._model)
        folder = Folder(self._model, inference, arithmetic=arithmetic)
        folder.fold(inference.frame)
        self.counts["Folded {} that the sizes decide", "If"] += folder.counts["If"]
        self.counts["Folded {} of size arithmetic", "node"] += folder.counts["node"]
        if folder.counts or arithmetic:
            self._tidy()
            drop_functions()

    def prepare(self, batched: Collection[str] = ()) -> Inference:
        """Calls of a function share its nodes, so they are inlined."""
        inference, self._stored = self._inline_calls(lambda _: True, False), {}
        if count := batched and decompose(self._model, inference, batched):
            self._tidy()
            self.counts["Split {} into steps that keep samples apart", "node"] += count
        return self.infer() if count else inference

    def describe(self, node: NodeContext) -> Description:
        return describe(node)

    def array(self, frame: Frame, name: str) -> Array | None:
        if id(frame) not in self._stored:
            self._stored[id(frame)] = stored_tensors(frame.graph.source)
        proto = self._stored[id(frame)].get(name)
        return None if proto is None else read_array(self.document, proto)

    def apply(self, patch: Patch, inference: Inference) -> None:
        with self._tidying():
            apply_patch(self._model, patch)

    def record(self, assumptions: Sequence[str]) -> None:
        entries = self._model.metadata_props
        earlier = [entry.value for entry in entries if entry.key == ASSUMED_KEY]
        remove(entries, lambda entry: entry.key == ASSUMED_KEY)
        entries.add(key=ASSUMED_KEY, value="\n".join([*earlier, *assumptions]))

    def declare(self) -> None:
        inference = self.infer()
        # After no trip, the shape of a loop's output depends on its body's declarations.
        if any(r.kind == "loop" for f in inference.frame.walk() for r in f.regions.values()):
            ValueInfoWriter(inference).declare(inference.frame)
            inference = self.infer()
        value_infos = ValueInfoWriter(inference)
        value_infos.declare(inference.frame)
        self.counts["Declared the shapes of {}", "tensor"] = value_infos.count
        for value in self._model.graph.output:
            if not value.type.WhichOneof("value"):
                raise ModelError(f"{value.name} cannot be an output: its type is not known.")
