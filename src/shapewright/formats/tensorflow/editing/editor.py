"""A TensorFlow model that is being edited."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from shapewright.analysis.independence.rules import Operators
from shapewright.analysis.node_context import NodeContext
from shapewright.edits.editor import ASSUMED_KEY
from shapewright.edits.functions import Array
from shapewright.edits.kinds import Constant, Description
from shapewright.edits.patch import Patch
from shapewright.edits.plan import Shapes, same_by_name
from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference, infer_model
from shapewright.engine.inputs import Request, Selection, bind
from shapewright.errors import ModelError, listed
from shapewright.formats.protobuf.document import Document
from shapewright.formats.protobuf.editor import ProtobufEditor
from shapewright.formats.tensorflow.contexts import add_collections, contexts_of
from shapewright.formats.tensorflow.editing import cuts, idle, metas, objects
from shapewright.formats.tensorflow.editing.arithmetic import drop_default, is_foldable
from shapewright.formats.tensorflow.editing.computations import compute
from shapewright.formats.tensorflow.editing.constants import read_array, read_sample
from shapewright.formats.tensorflow.editing.declarations import DeclarationWriter, loosen_default
from shapewright.formats.tensorflow.editing.descriptions import describe
from shapewright.formats.tensorflow.editing.folding import Folder
from shapewright.formats.tensorflow.editing.frames import frame_indices
from shapewright.formats.tensorflow.editing.functions import Functions, copy_of, held_nodes
from shapewright.formats.tensorflow.editing.inputs import input_nodes, pin_input
from shapewright.formats.tensorflow.editing.load_checks import require_importable
from shapewright.formats.tensorflow.editing.nodes import keep_only, write_shape
from shapewright.formats.tensorflow.editing.patches import apply_patch
from shapewright.formats.tensorflow.editing.preparation import patchable
from shapewright.formats.tensorflow.editing.raising import raise_all
from shapewright.formats.tensorflow.independence import OPERATORS
from shapewright.formats.tensorflow.interface import choose_meta, find_tensor
from shapewright.formats.tensorflow.operations import Op, node_of
from shapewright.formats.tensorflow.reader import Source, read_graph, read_model
from shapewright.graph.nodes import Model
from shapewright.graph.tensor import Pattern, Tensor
from shapewright.schemas import Proto

_REMOVED = "Removed {} that nothing needs"
_SET_APART = "An edited function is no longer swapped for its variant on a GPU, such as cuDNN's"


class TensorFlowEditor(ProtobufEditor):
    index_type = "int32"
    declares_items = True

    def __init__(self, document: Document, selection: Selection) -> None:
        super().__init__(document, selection)
        model = read_model(self.document, selection)
        self._signature: str | None = model.graph.source.signature
        # An edit may leave other ends, so outputs that were guessed are kept in mind.
        self._outputs = [*model.outputs] if selection.outputs or not self._signature else None
        self._kept_inputs: set[str] = set()
        self._loose: list[str] = []  # constants that go if nothing reads them
        self._is_stale = False  # no declared size can be trusted
        self._old_shapes: dict[str, Pattern] = {}  # of the input nodes that have changed
        self._prepared: Model | None = None  # as the passes that free sizes read it
        source, entry = model.graph.source, self._entry(model)
        self._twins = objects.twins_of(source, entry) if entry else []

    def read(self) -> Model:
        return read_model(
            self.document, self.selection._replace(signature=self._signature, outputs=self._outputs)
        )

    def _inferred(self) -> tuple[Inference, Source]:
        """For whatever is fed: an input with a default may be, and it may be empty."""
        model = self.read()
        if self._is_stale and model.defaults:
            frame, body = infer_model(model, Request()).frame, model.graph.source.tree.body
            for name in (n for n in model.defaults if node_of(n) not in self._kept_inputs):
                loosen_default(body[node_of(name)].proto, frame[name])
            model = self.read()
        model = model._replace(inputs={**model.inputs, **model.defaults}, defaults={})
        return infer_model(model, Request(), any_inputs=True), model.graph.source

    def _ends(self, model: Model) -> list[str]:
        """The tensors of the outputs."""
        keyed = {
            node.outputs[0]: node.inputs[0] for node in model.graph.nodes if node.source is None
        }
        return [keyed.get(name, name) for name in model.outputs.values()]

    def _entry(self, model: Model) -> Op | None:
        return objects.entry_call(model.graph.source, self._ends(model))

    def _kept(self, model: Model) -> list[str]:
        """The nodes that stay even if nothing reads them."""
        meta = model.graph.source.meta
        ends = map(node_of, self._ends(model))
        return [*ends, *self._kept_inputs, *metas.machinery(meta), *metas.signature_nodes(meta)]

    @contextmanager
    def _editing(self, source: Source, *, is_cut: bool = False) -> Iterator[Functions]:
        graph, meta = source.library.graph, source.meta
        functions, count = Functions(graph, meta), len(graph.node)
        yield functions
        if functions.has_set_apart and _SET_APART not in self.notes:
            self.notes.append(_SET_APART)
        self.counts["Removed {} that nothing uses", "function"] += functions.collect(
            everything=is_cut
        )
        names = {node.name for node in graph.node}
        if self._outputs and not self._signature:
            self._outputs = [name for name in self._outputs if node_of(name) in names]
        if meta is None or (count == len(names) and names == source.tree.body.keys()):
            return
        lost = metas.forget_missing(meta, names)
        if self._signature in lost:
            raise ModelError(
                f"An output of the signature {self._signature} would never be computed."
            )
        self.notes += [f"Dropped the signature {name}, whose outputs have gone" for name in lost]
        if [meta.collection_def.pop(key) for key in metas.CONTEXTS if key in meta.collection_def]:
            add_collections(meta, contexts_of(read_graph(self.document, self.selection).tree))

    def _drop_objects(self, meta: Proto | None) -> None:
        """They call the old functions, with the old inputs and outputs."""
        if meta is not None and meta.HasField("object_graph_def"):
            metas.drop_objects(meta)
            self.notes.append(
                "Dropped the Python objects: the result loads with its signatures alone"
            )

    def end_at_outputs(self) -> None:
        model = self.read()
        source, ends = model.graph.source, self._ends(model)
        cuts.require_top_level(source, ends)
        self._drop_objects(source.meta)
        with self._editing(source, is_cut=True):
            if self._signature:
                cuts.end_signature(source.meta.signature_def[self._signature], model.outputs, ends)
                self._outputs = None
            self.counts[_REMOVED, "node"] += cuts.keep_needed(source, ends)

    def start_from(self, names: Sequence[str]) -> list[str]:
        inference, source = self._inferred()
        tensors = [*dict.fromkeys(find_tensor(source.tree.body, name) for name in names)]
        cuts.require_top_level(source, tensors)
        self._drop_objects(source.meta)
        ends = self._ends(inference.model)
        with self._editing(source, is_cut=True):
            signature = source.meta.signature_def[self._signature] if self._signature else None
            starts = cuts.start_at(source, inference.frame, tensors, signature)
            self.counts[_REMOVED, "node"] += cuts.keep_needed(source, ends)
        return starts

    def pin(self, values: Mapping[str, Tensor]) -> None:
        source = self.read().graph.source
        self._drop_objects(source.meta)
        for name, node, infos in [*input_nodes(source, values)]:
            self._loose += pin_input(source, name, node, infos, values[name])

    def set_inputs(self, shapes: Shapes) -> None:
        model = self.read()
        present = bind(model, Request()).tensors
        changed = [
            name
            for name, dims in shapes.items()
            if dims is not None and (name in model.inputs or name in model.defaults)
            if not same_by_name(dims, present.get(name, Tensor()).dims)
        ]
        for name, node, infos in input_nodes(model.graph.source, changed):
            self._kept_inputs = {*self._kept_inputs, node.name}
            numbers = present.get(name, Tensor()).pattern
            self._old_shapes = {node.name: numbers, **self._old_shapes}
            pairs = zip(numbers or (), shapes[name] or (), strict=False)
            self._is_stale |= any(number not in (None, size) for number, size in pairs)
            dims = [size if isinstance(size, int) else str(size) for size in shapes[name] or ()]
            own = [node.attr["shape"].shape] if "Placeholder" in node.op else []
            for shape in (*own, *(info.tensor_shape for info in infos)):
                write_shape(shape, dims)

    def drop_defaults(self, names: Collection[str]) -> None:
        source = self.read().graph.source
        for _, node, infos in [*input_nodes(source, names)]:
            drop_default(node, infos, source.meta)

    def infer_unconditionally(self) -> Inference:
        self._forget_constants()
        return self._inferred()[0]

    def require_loads(self, inference: Inference) -> None:
        require_importable(inference)

    def batch_operators(self) -> Operators:
        return OPERATORS

    def compute(self, node: NodeContext, operands: Mapping[int, Array]) -> Array | None:
        return compute(node, operands)

    def can_fold(self, node: NodeContext) -> bool:
        return is_foldable(node)

    def apply_folds(self, patch: Patch, inference: Inference) -> None:
        is_stale = self._is_stale
        if patch.changes:
            self.apply(patch, inference)
        self._is_stale = is_stale

    def fold_branches(self, *, arithmetic: bool) -> None:
        inference, source = self._inferred()
        ends = [node_of(tensor) for tensor in self._ends(inference.model)]
        kept = self._kept(inference.model)

        def fold(frame: Frame, holder: Proto) -> None:
            folder = Folder(source.library, frame, holder)
            folder.fold(*((kept, self._loose) if frame.outer is None else ()))
            self.counts["Folded {} whose side is known", "branch"] += folder.counts["branch"]
            self.counts[_REMOVED, "node"] += folder.counts["node"]

        with self._editing(source) as functions:
            functions.change_all(inference.frame, source.library.graph, fold)
            present = {node.name for node in source.library.graph.node}
            lost = [name for name in ends if name not in present]
            if lost and (self.selection.outputs or lost == ends):
                raise ModelError(f"{listed(lost)} would then never be computed.")

    def prepare(self, batched: Collection[str] = ()) -> Inference:
        self._forget_constants()
        self._prepared = patchable(self.read())
        return infer_model(self._prepared, Request())

    def describe(self, node: NodeContext) -> Description:
        is_prepared = node.inference.model is self._prepared
        if is_prepared and frame_indices(node.frame, node.node) is not None:
            return Description(Constant(), ())
        return describe(node)

    def _constants_in(self, frame: Frame) -> Mapping[str, Proto]:
        nodes = (node for _, node in held_nodes(frame) if node.op in ("Const", "HostConst"))
        return {node.outputs[0]: node.source.attr["value"].tensor for node in nodes}

    def array(self, frame: Frame, name: str) -> Array | None:
        if (proto := self._constant(frame, name)) is not None:
            return read_array(self.document, proto)
        maker = next((node for node in frame.graph.nodes if name in node.outputs), None)
        return None if maker is None else frame_indices(frame, maker)

    def sample(self, frame: Frame, name: str, run: range) -> Array | None:
        proto = self._constant(frame, name)
        return None if proto is None else read_sample(self.document, proto, run)

    def apply(self, patch: Patch, inference: Inference) -> None:
        model, self._is_stale = inference.model, True
        source, entry = model.graph.source, self._entry(model)
        before = entry and copy_of(entry.proto)
        inputs = (op.name for op in source.tree.body.values() if "Placeholder" in op.kind.op)
        with self._editing(source) as functions:
            kept = [*self._kept(model), *inputs]
            self.counts[_REMOVED, "node"] += apply_patch(patch, inference, functions, kept)
        if model.defaults:
            lost = sorted(idle.used_defaults(model) - idle.used_defaults(self.read()))
            self.notes += [f"The input {name} no longer has an effect" for name in lost]
        if entry and before != entry.proto:  # the objects call it without the graph
            self._drop_objects(source.meta)

    def record(self, assumptions: Sequence[str]) -> None:
        if meta := choose_meta(self.document, self.selection.tags):
            meta.collection_def[ASSUMED_KEY].bytes_list.value.extend(map(str.encode, assumptions))

    def _drop_misfits(self, inference: Inference, source: Source) -> bool:
        """Of the nodes that the outputs do not need. Gives whether there were any."""
        body = source.tree.body
        if misfits := idle.misfits(inference, idle.downstream(body, self._old_shapes)):
            gone = idle.downstream(body, misfits)
            with self._editing(source):
                keep_only(source.library.graph.node, body.keys() - gone)
            what = idle.and_more(misfits[0], len(gone))
            self.notes.append(f"Dropped {what}: not needed by the outputs, and no longer fitting")
        return bool(misfits)

    def declare(self) -> None:
        inference, source = self._inferred()
        if self._old_shapes and self._drop_misfits(inference, source):
            inference, source = self._inferred()
        declarations, frame = DeclarationWriter(is_stale=self._is_stale), inference.frame
        with self._editing(source) as functions:
            functions.change_all(frame, source.library.graph, declarations.declare)
        declarations.declare_signatures(source, frame)
        self.counts["Rewrote {}", "declared shape"] = declarations.count
        if self._old_shapes:
            if entry := self._entry(inference.model):
                with self._editing(source):
                    objects.update(source, frame, entry, self._twins)
            notes = idle.unedited(source, self._old_shapes, self._twins)
            if self._is_stale:
                notes += idle.unneeded(source, self._old_shapes, self._ends(inference.model))
            self.notes = [*dict.fromkeys([*self.notes, *notes])]

    def raise_to_functions(self) -> None:
        """Turns every TensorFlow 1 branch and loop into an If, a Case or a While."""
        inference, source = self._inferred()
        cuts.require_top_level(source, self._ends(inference.model))
        with self._editing(source):
            counts = raise_all(source, inference.frame)
        self.counts["Made {} into If or Case", "branch"] += counts["branch"]
        self.counts["Made {} into While", "loop"] += counts["loop"]
