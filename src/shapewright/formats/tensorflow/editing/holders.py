"""The graph and the functions that a patch changes, each function for one call alone."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from shapewright.formats.tensorflow.dtypes import CODES
from shapewright.formats.tensorflow.editing.functions import nodes_of
from shapewright.formats.tensorflow.editing.nodes import (
    keep_only,
    output_of,
    set_attributes,
    spell,
    write_shape,
)
from shapewright.formats.tensorflow.lowering import needed_by
from shapewright.formats.tensorflow.operations import Library, node_of, port_of
from shapewright.formats.tensorflow.regions import Tree
from shapewright.formats.tensorflow.signatures import signature_of
from shapewright.graph.names import Names
from shapewright.schemas import Proto

_SCOPE = "shapewright/"  # of the nodes that edits add


class Holder:
    """A graph or a function. Tensors and nodes go by the names that they had before the patch."""

    def __init__(self, library: Library, proto: Proto) -> None:
        self._library, self.proto = library, proto
        self.in_function = proto is not library.graph
        self.body = library.body_of(proto)
        self.tree = Tree(self.body)
        results = proto.ret.items() if self.in_function else ()
        self._results = {key: self.body.resolve(text, key)[1] for key, text in results}
        self.names = Names([*self.body, *self._results])
        self._stand_ins: dict[str, Proto] = {}
        self._spellings: dict[str, str] = {}

    def add(self, op: str, inputs: Iterable[str], name: str = "", **attributes: Any) -> Proto:
        name = name or self.names.fresh(f"{_SCOPE}{op.lstrip('_')}")
        node = nodes_of(self.proto).add(name=name, op=op, input=inputs)
        set_attributes(node, **attributes)
        return node

    def output(self, node: Proto, port: int = 0) -> str:
        """How nodes name an output of a new node."""
        if not self.in_function:
            return output_of(node.name, port, in_function=False)
        signature = signature_of(node.op)
        assert signature is not None
        if len(signature.outputs) > 1:
            return f"{node.name}:{signature.outputs[port][0]}:0"
        return f"{node.name}:{signature.outputs[0][0]}:{port}"

    def text(self, tensor: str) -> str:
        """How nodes name a tensor."""
        if stand_in := self._stand_ins.get(node_of(tensor)):
            return self.output(stand_in, port_of(tensor))
        return self.raw_text(tensor)

    def raw_text(self, tensor: str) -> str:
        """How nodes name an output of the node itself, even if another has taken its name."""
        if tensor in self._spellings:
            return self._spellings[tensor]
        op = self.body[tensor.partition(":")[0]]
        text = spell(op, tensor, in_function=self.in_function)
        return text if op.proto is None else op.proto.name + text.removeprefix(op.name)

    def stand_in(self, name: str) -> Proto:
        """An Identity that takes a node's name and readers, so that its outputs can be swapped."""
        if name not in self._stand_ins:
            op = self.body[name]
            op.proto.name = self.names.fresh(f"{name}/raw")
            inputs = [*map(self.raw_text, op.outputs), *(f"^{c.name}" for c in op.controls)]
            self._stand_ins[name] = self.identity(name, inputs, op.kind.dtypes or [None])
            for tensor in op.outputs if self.in_function else ():
                self.reroute(tensor, self.text(tensor))
        return self._stand_ins[name]

    def identity(self, name: str, inputs: Sequence[str], dtypes: Sequence[str | None]) -> Proto:
        node = self.add("IdentityN" if dtypes[1:] else "Identity", inputs, name)
        if dtypes[1:]:
            node.attr["T"].list.type[:] = [CODES[dtype or ""] for dtype in dtypes]
        else:
            set_attributes(node, T=dtypes[0])
        return node

    def respell(self, tensor: str, text: str) -> None:
        """For the output of a node that has become another operator."""
        self._spellings[tensor] = text
        self.reroute(tensor, text)

    def reroute(self, tensor: str, text: str) -> None:
        """The nodes and results that read this tensor before the patch read another."""
        for op in self.body.values():
            is_folded = op.proto is None or op.proto.op == "Const"
            for at in (at for at, read in enumerate(op.inputs) if read == tensor and not is_folded):
                op.proto.input[at] = text
        for key in (key for key, result in self._results.items() if result == tensor):
            self.proto.ret[key] = text

    def result_key(self, at: int) -> str:
        return str(self.proto.signature.output_arg[at].name)

    def add_argument(self, dtype: str, *, is_returned: bool) -> None:
        signature, name = self.proto.signature, self.names.fresh("shapewright_argument")
        signature.input_arg.add(name=name, type=CODES[dtype])
        if "_input_shapes" in self.proto.attr:
            write_shape(self.proto.attr["_input_shapes"].list.shape.add(), None)
        if is_returned:
            result = signature.output_arg.add(name=self.names.fresh(name), type=CODES[dtype])
            self.proto.ret[result.name] = self.output(self.add("Identity", [name], T=dtype))

    def tidy(self, kept: Iterable[str] = ()) -> int:
        """Drops what the patch has left unused. Gives the number of old nodes that went."""
        read = {source.name for op in self.body.values() for source in op.needs}
        roots = [*kept, *(name for name in self.body if name not in read)]
        if self.in_function:
            texts = (*self.proto.ret.values(), *self.proto.control_ret.values())
            roots += [text.partition(":")[0] for text in texts]
        body = self._library.body_of(self.proto)
        needed = {op.name for op in needed_by(body[name] for name in roots if name in body)}
        keep_only(nodes_of(self.proto), needed)
        old = (op.name for op in self.body.values() if op.proto and not op.name.startswith(_SCOPE))
        return sum(name not in needed for name in old)
