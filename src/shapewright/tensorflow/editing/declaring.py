"""Writes inferred shapes wherever a TensorFlow file declares one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from shapewright.algebra import symbols_of
from shapewright.engine.frame import Frame
from shapewright.graph.tensor import Tensor
from shapewright.schemas import Proto
from shapewright.tensorflow.attributes import read_pattern
from shapewright.tensorflow.editing.functions import held_nodes, nodes_of
from shapewright.tensorflow.editing.nodes import write_shape
from shapewright.tensorflow.validation import BODIES

_OPAQUE = ("resource", "variant")


class Declarer:
    """Once a size has been freed, `is_stale` says that no old number can be trusted."""

    def __init__(self, *, is_stale: bool) -> None:
        self._is_stale, self.count = is_stale, 0

    def declare(self, frame: Frame, holder: Proto) -> None:
        regions = {node.name: own.regions.get(node) for own, node in held_nodes(frame)}
        for node in nodes_of(holder):
            region = regions.get(node.name) if node.op in BODIES else None
            for name in ("_output_shapes", "output_shapes" if region else ""):
                shapes = node.attr[name].list.shape if name in node.attr else ()
                own, names = frame, [f"{node.name}:{port}" for port in range(len(shapes))]
                if region and node.op.endswith("While"):  # they must hold on every trip
                    own, names = region.frames[0], [*region.frames[0].graph.inputs]
                self._write_all(shapes, map(own.get, names))
        if frame.outer is not None:
            arguments = [frame.get(name) for name in frame.graph.inputs]
            if "_input_shapes" in holder.attr:
                self._write_all(holder.attr["_input_shapes"].list.shape, arguments)
            for at, attributes in holder.arg_attr.items():
                if "_output_shapes" in attributes.attr:
                    self._write_all(attributes.attr["_output_shapes"].list.shape, arguments[at:])

    def _write_all(self, shapes: Iterable[Proto], tensors: Iterable[Tensor | None]) -> None:
        for shape, x in zip(shapes, tensors, strict=False):
            self.write(shape, x)

    def write(self, shape: Proto, x: Tensor | None) -> None:
        """Where the data decides a size, the file may know more."""
        if x is not None and (x.dtype in _OPAQUE or (x.held is not None and x.dims is not None)):
            return
        old = None if self._is_stale else read_pattern(shape)
        if x is None or x.dims is None:
            new = old
        else:
            before = old if old is not None and len(old) == x.rank else (None,) * x.rank
            new = tuple(
                size if isinstance(size, int) else None if _is_free(size) else known
                for size, known in zip(x.dims, before, strict=True)
            )
        if new != read_pattern(shape):
            write_shape(shape, new)
            self.count += 1

    def declare_objects(
        self,
        meta: Proto,
        function: str,
        inputs: Mapping[str, Tensor],
        outputs: Mapping[str, Tensor],
    ) -> None:
        """What `tf.saved_model.load` holds the calls of a signature's function to."""
        objects = meta.object_graph_def
        saved = objects.concrete_functions[function]
        structures = [
            (saved.canonicalized_input_signature, inputs),
            (saved.output_signature, outputs),
        ]
        for node in objects.nodes:
            if node.bare_concrete_function.concrete_function_name == function:
                structures.append(
                    (node.bare_concrete_function.function_spec.input_signature, inputs)
                )
            elif node.function.concrete_functions == [function]:
                structures.append((node.function.function_spec.input_signature, inputs))
        for structure, tensors in structures:
            for key, spec in _specs(structure):
                if (x := tensors.get(key) or tensors.get(spec.name)) is not None:
                    self.write(spec.shape, x)


def _is_free(size: object) -> bool:
    return all(found.is_input for found in symbols_of(size))


def _specs(value: Proto, key: str = "") -> Iterator[tuple[str, Proto]]:
    match value.WhichOneof("kind"):
        case "tensor_spec_value":
            yield key, value.tensor_spec_value
        case "dict_value":
            for name, item in value.dict_value.fields.items():
                yield from _specs(item, name)
        case "tuple_value" | "list_value" as kind:
            for item in getattr(value, kind).values:
                yield from _specs(item)
