"""An ONNX model that is being edited."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np

from shapewright.analysis.independence.rules import Operators
from shapewright.analysis.node_context import NodeContext, final
from shapewright.edits.editor import ASSUMED_KEY
from shapewright.edits.functions import Array
from shapewright.edits.kinds import Description
from shapewright.edits.patch import Patch
from shapewright.edits.plan import Shapes, same_by_name
from shapewright.engine.frame import Frame
from shapewright.engine.inference import EQUAL_NAMES, NONEMPTY, Inference, infer_model
from shapewright.engine.inputs import Request, Selection, bind
from shapewright.errors import ModelError, listed, no_such
from shapewright.formats.onnx.dtypes import CODES
from shapewright.formats.onnx.editing.computations import compute
from shapewright.formats.onnx.editing.constants import read_array, read_sample, stored_tensors
from shapewright.formats.onnx.editing.decompositions import decompose
from shapewright.formats.onnx.editing.descriptions import describe
from shapewright.formats.onnx.editing.folding import Folder, editable_nodes, hides_folds
from shapewright.formats.onnx.editing.graphs import every_graph, names_in, reads, remove, tidy
from shapewright.formats.onnx.editing.inlining import dropping_unused_functions, inline_call
from shapewright.formats.onnx.editing.load_checks import make_loadable, require_settled_loops
from shapewright.formats.onnx.editing.patches import apply_patch
from shapewright.formats.onnx.editing.value_infos import (
    ValueInfoWriter,
    rename_dims,
    tensor_type_of,
    write_dims,
)
from shapewright.formats.onnx.editing.writer import NodeWriter
from shapewright.formats.onnx.independence import OPERATORS
from shapewright.formats.onnx.reader import read_model
from shapewright.formats.protobuf.editor import ProtobufEditor
from shapewright.graph.nodes import Model
from shapewright.graph.tensor import Tensor
from shapewright.schemas import Proto


class OnnxEditor(ProtobufEditor):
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
        graph = self._model.graph
        inputs = [value.name for value in graph.input] if self._model.ir_version >= 4 else []
        self.counts["Removed {} that nothing needs", "node"] += tidy(graph, given)
        left = {value.name for value in graph.input}
        if gone := [name for name in inputs if name not in left]:
            self.notes.append(f"Removed inputs with a default that nothing reads: {listed(gone)}")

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
        fresh = names_in(graph).fresh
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
                is_named = text not in ("", "?", "None")
                is_kept = is_named and before is not None and same_by_name([size], [before])
                spelled.append(size if isinstance(size, int) else text if is_kept else str(size))
                renamed.update({text: spelled[-1]} if is_named else {})
            write_dims(declared, spelled)
        rename_dims(self._model.graph, renamed)

    def _inline_calls(
        self, is_wanted: Callable[[NodeContext], bool], infer: Callable[[], Inference]
    ) -> Inference:
        while True:
            inference = infer()
            nodes = editable_nodes(inference, inference.frame) if self._model.functions else ()
            calls = [n for n in nodes if n.region and n.region.kind == "call" and is_wanted(n)]
            if not calls:
                return inference
            with self._tidying():
                names = names_in(self._model.graph)
                for context in calls:
                    graph, node = context.frame.graph.source, context.node
                    inline_call(self._model, graph, node.source, node.name, names)
            self.counts["Inlined {}", "function call"] += len(calls)

    def drop_defaults(self, names: Collection[str]) -> None:
        remove(self._model.graph.input, lambda value: value.name in names)

    def fold_branches(self, *, arithmetic: bool) -> None:
        holders = (self._model.graph, *self._model.functions)
        nodes = (node for own in holders for graph in every_graph(own) for node in graph.node)
        if not (arithmetic or any(n.op_type == "If" for n in nodes)):
            return
        hides = partial(hides_folds, arithmetic=arithmetic)
        inference = self._inline_calls(hides, self.infer_unconditionally)
        drop_functions = dropping_unused_functions(self._model)
        folder = Folder(self._model, inference, arithmetic=arithmetic)
        folder.fold(inference.frame)
        self.counts["Folded {} that the sizes decide", "If"] += folder.counts["If"]
        if folder.counts:
            self._tidy()
            drop_functions()

    def compute(self, node: NodeContext, operands: Mapping[int, Array]) -> Array | None:
        return compute(node, operands)

    def can_fold(self, node: NodeContext) -> bool:
        """Calls of a function share its nodes."""
        frame = node.frame
        while frame.outer is not None:
            if frame.outer.regions[frame.scope.node].kind == "call":
                return False
            frame = frame.outer
        return True

    def batch_operators(self) -> Operators:
        return OPERATORS

    def require_loads(self, inference: Inference) -> None:
        require_settled_loops(inference)

    def infer_unconditionally(self) -> Inference:
        self._forget_constants()
        return super().infer_unconditionally()

    def prepare(self, batched: Collection[str] = ()) -> Inference:
        """Calls of a function share its nodes, so they are inlined."""
        inference = self._inline_calls(lambda _: True, self.infer)
        self._forget_constants()
        if count := batched and decompose(self._model, inference, batched):
            self._tidy()
            self.counts["Split {} into steps that keep samples apart", "node"] += count
        return self.infer() if count else inference

    def describe(self, node: NodeContext) -> Description:
        return describe(node)

    def _constants_in(self, frame: Frame) -> Mapping[str, Proto]:
        return stored_tensors(frame.graph.source)

    def array(self, frame: Frame, name: str) -> Array | None:
        proto = self._constant(frame, name)
        return None if proto is None else read_array(self.document, proto)

    def sample(self, frame: Frame, name: str, run: range) -> Array | None:
        proto = self._constant(frame, name)
        return None if proto is None else read_sample(self.document, proto, run)

    def apply(self, patch: Patch, inference: Inference) -> None:
        with self._tidying():
            apply_patch(self._model, patch)

    def record(self, assumptions: Sequence[str]) -> None:
        entries = self._model.metadata_props
        earlier = [entry.value for entry in entries if entry.key == ASSUMED_KEY]
        remove(entries, lambda entry: entry.key == ASSUMED_KEY)
        entries.add(key=ASSUMED_KEY, value="\n".join([*earlier, *assumptions]))

    def _value_infos(self) -> ValueInfoWriter:
        model = self.read()
        usual = infer_model(
            model._replace(inputs=model.inputs | model.defaults, defaults={}), Request()
        )
        has_premises = any(kind in (NONEMPTY, EQUAL_NAMES) for kind, _ in usual.premises())
        return ValueInfoWriter(
            usual, infer_model(model, Request(), any_inputs=True) if has_premises else usual
        )

    def declare(self) -> None:
        value_infos = self._value_infos()
        if counts := make_loadable(self._model, value_infos.certain):
            self.counts.update(counts)
            self._tidy()
            value_infos = self._value_infos()
        # After no trip, the shape of a loop's output depends on its body's declarations.
        if any(
            r.kind == "loop" for f in value_infos.certain.frame.walk() for r in f.regions.values()
        ):
            value_infos.declare_all()
            value_infos = self._value_infos()
        value_infos.declare_all()
        self.counts["Declared the shapes of {}", "tensor"] = value_infos.count
        for value in self._model.graph.output:
            if not value.type.WhichOneof("value"):
                raise ModelError(f"{value.name} cannot be an output: its type is not known.")
