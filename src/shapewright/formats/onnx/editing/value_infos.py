"""Writes inferred shapes into a model's declarations."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from shapewright.algebra import Size, Symbol, substitute, symbol, symbols_of
from shapewright.analysis.node_context import NodeContext, contexts_in, final
from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference
from shapewright.formats.onnx.dtypes import CODES
from shapewright.formats.onnx.editing.folding import misleads_loader
from shapewright.formats.onnx.editing.graphs import every_graph, remove
from shapewright.graph.nodes import reads_of
from shapewright.graph.tensor import Collection, Maybe, Tensor
from shapewright.result.bridge import shape_to_proto
from shapewright.schemas import Proto

Dims = tuple[int | str | None, ...]
Pattern = tuple[Size | None, ...] | None


@lru_cache(4096)
def _encoded(dims: Dims) -> bytes:
    return shape_to_proto(dims, "onnx").to_byte_array()


def write_dims(tensor_type: Proto, dims: Sequence[int | str | None]) -> None:
    """What else the dims say, such as their denotations, stays."""
    shape = tensor_type.shape
    new = type(shape).FromString(_encoded(tuple(dims)))
    if len(shape.dim) != len(dims) or not dims:
        shape.SetInParent()
        del shape.dim[:]
        shape.dim.extend(new.dim)
        return
    for old, dim in zip(shape.dim, new.dim, strict=True):
        old.ClearField("value")
        old.MergeFrom(dim)


def tensor_type_of(declared: Proto) -> Proto:
    while (kind := declared.WhichOneof("value")) in ("sequence_type", "optional_type"):
        declared = getattr(declared, kind).elem_type
    return getattr(declared, kind) if kind == "sparse_tensor_type" else declared.tensor_type


def rename_dims(graph: Proto, names: Mapping[str, int | str]) -> None:
    """For the declarations that inference cannot replace."""
    for each in every_graph(graph) if names else ():
        for value in (*each.output, *each.value_info):
            for dim in tensor_type_of(value.type).shape.dim:
                if (new := names.get(dim.dim_param)) is not None:
                    setattr(dim, "dim_value" if isinstance(new, int) else "dim_param", new)


def _counts_back_too_early(context: NodeContext) -> bool:
    """Before opset 11, runtimes take negative axes here, and ONNX's inference skips them."""
    is_early = context.op in ("Squeeze", "Unsqueeze") and context.attribute("opset") < 11
    return is_early and any(axis < 0 for axis in context.attribute("axes", ()))


def _skippable_bodies(inference: Inference) -> Iterator[str]:
    """The prefixes of the graphs in loops that have a scan output, and that may make no trip."""
    for frame in inference.frame.walk():
        for node, region in frame.regions.items():
            scans = filter(None, node.outputs[len(node.inputs) - 2 :] if node.op == "Loop" else ())
            shapes = (final(inference, frame, name).dims for name in scans)
            if not all(dims and frame.scope.facts.proves(dims[0] >= 1) for dims in shapes):
                yield from (inner.scope.prefix for body in region.frames for inner in body.walk())


class ValueInfoWriter:
    """Writes inferred shapes into a model's ValueInfoProtos.

    Runtimes compute with declared ranks and numbers, so these come from `certain`, which holds for
    any inputs. Formulas are only labels: they come from `usual`, where they are shorter.
    """

    def __init__(self, usual: Inference, certain: Inference) -> None:
        self.certain, self._usual, self.count = certain, usual, 0
        self._usual_frames = {frame.scope.prefix: frame for frame in usual.frame.walk()}
        graph = certain.frame.graph
        self._skippable = {*_skippable_bodies(usual)}
        self._unread = {*graph.outputs} - {name for n in graph.nodes for name in reads_of(n)}
        self._spelled = {
            size: text
            for bound in (usual.bound, certain.bound)
            for name, x in bound.tensors.items()
            for size, text in zip(x.dims or (), bound.declared[name].dims or (), strict=True)
            if isinstance(size, Symbol) and isinstance(text, str)
        }
        self._renamed = {
            size: symbol(text, order=size.order)
            for size, text in self._spelled.items()
            if text.isidentifier()
        }

    def declare_all(self) -> None:
        self._declare(self.certain.frame, {})

    def _declare(self, frame: Frame, outside: Mapping[str, bool]) -> None:
        graph = frame.graph.source
        misjudged = self._misjudged(frame, outside)
        known = {value.name: value for value in graph.value_info}
        # A loop's counter and flag get the rank that their declarations have.
        skipped = 2 if frame.outer is not None and frame.scope.node.op == "Loop" else 0
        for value in graph.input[skipped:] if frame.outer is not None else ():
            self._write(value, frame, misjudged)
        for value in graph.output[skipped // 2 :]:
            self._write(value, frame, misjudged)
        for name in (name for node in frame.graph.nodes for name in node.outputs):
            x = frame[name]
            if x and name not in frame.graph.outputs and (name in known or _is_plain(x)):
                self._write(known.get(name) or graph.value_info.add(name=name), frame, misjudged)
        ends = {value.name for value in (*graph.input, *graph.output)}
        remove(graph.value_info, lambda value: value.name in ends or value.name not in frame)
        for region in frame.regions.values():
            for inner in region.frames if region.kind != "call" else ():
                if inner.is_dead:
                    self._forget(inner.graph.source)
                else:
                    self._declare(inner, misjudged)

    def _forget(self, graph: Proto) -> None:
        for each in every_graph(graph):
            del each.value_info[:]
            for value in each.output:
                for dim in tensor_type_of(value.type).shape.dim:
                    dim.ClearField("value")

    def _misjudged(self, frame: Frame, outside: Mapping[str, bool]) -> dict[str, bool]:
        """Tensors that ONNX's checker may take for others, and whether even in their rank."""
        found = dict(outside)
        for context in contexts_in(self.certain, frame):
            target = context.input(1) if context.op == "Reshape" else Tensor()
            is_stated = target.is_constant and -1 not in target.elements()
            read = (
                [found[name] for name in reads_of(context.node) if name in found] if found else []
            )
            if _counts_back_too_early(context):
                found.update(dict.fromkeys(context.node.outputs, True))
            elif misleads_loader(context):
                found.update(dict.fromkeys(context.node.outputs, context.outputs[0].dims is None))
            elif read and not is_stated:
                found.update(dict.fromkeys(context.node.outputs, any(read)))
        return found

    def _write(self, value: Proto, frame: Frame, misjudged: Mapping[str, bool]) -> None:
        x = final(self.certain, frame, value.name).unwrapped
        dims = self._dims(x, frame, value.name)
        is_container = isinstance(x.held, Collection | Maybe)
        if value.type.HasField("map_type") or (is_container and not value.type.WhichOneof("value")):
            return
        if value.type.sequence_type.elem_type.HasField("map_type"):
            return
        if x.dtype in CODES:
            tensor_type_of(value.type).elem_type = CODES[x.dtype]
        is_end = frame.outer is None and value.name in frame.graph.outputs
        if misjudged.get(value.name) and not is_end:
            tensor_type_of(value.type).ClearField("shape")
        elif dims is not None:
            is_misjudged = misjudged.get(value.name) is False
            spelled = [self._dim(size, frame, is_misjudged) for size in dims]
            if frame.scope.prefix in self._skippable:
                # After no trip, a scan output has each number that is declared, and else 0.
                old = tensor_type_of(value.type).shape.dim
                stated = {axis for axis, dim in enumerate(old) if dim.HasField("dim_value")}
                spelled = [
                    None if isinstance(size, int) and axis not in stated else size
                    for axis, size in enumerate(spelled)
                ]
            write_dims(tensor_type_of(value.type), spelled)
            self.count += 1
        elif x.held is not None and frame.outer is not None:  # its rank differs from run to run
            tensor_type_of(value.type).ClearField("shape")

    def _dims(self, x: Tensor, frame: Frame, name: str) -> Pattern:
        certain, twin = _pattern(x), self._usual_frames.get(frame.scope.prefix)
        if self._usual is self.certain or twin is None or twin.is_dead:
            return certain
        usual = _pattern(final(self._usual, twin, name).unwrapped)
        if frame.outer is None and name in self._unread:  # nothing is computed from it
            return certain if usual is None else usual
        if certain is None or usual is None or len(usual) != len(certain):
            return certain
        pairs = zip(certain, usual, strict=True)
        return tuple(a if isinstance(a, int) or isinstance(b, int) else b for a, b in pairs)

    def _dim(self, size: Size | None, frame: Frame, is_misjudged: bool) -> int | str | None:
        if size is None or isinstance(size, int):
            return None if is_misjudged else size
        # onnxruntime takes equal names for equal sizes, which on two trips they need not be.
        if frame.outer is not None and not all(found.is_input for found in symbols_of(size)):
            return None
        if isinstance(size, Symbol) and self._spelled.get(size):
            return self._spelled[size]
        named = substitute(size, self._renamed)
        return None if isinstance(named, int) else str(named)


def _pattern(x: Tensor) -> Pattern:
    return x.held.pattern if isinstance(x.held, Collection) and x.dims is None else x.dims


def _is_plain(x: Tensor) -> bool:
    return x.dtype in CODES and x.dims is not None and not isinstance(x.held, Maybe)
