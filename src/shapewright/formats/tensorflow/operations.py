"""The nodes of a GraphDef or a function, with their inputs resolved to `node:port`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

from shapewright.errors import ReadError
from shapewright.formats.protobuf.document import Document
from shapewright.formats.tensorflow.attributes import plain_attribute, read_constant
from shapewright.formats.tensorflow.dtypes import DTYPES
from shapewright.formats.tensorflow.signatures import MAX_OUTPUTS, WIDE, Signature, signature_of
from shapewright.graph.progress import staged
from shapewright.schemas import Proto

if TYPE_CHECKING:
    from shapewright.formats.tensorflow.placement import FlowContext

_FLOW = ("Switch", "Merge", "Enter", "Exit", "NextIteration")
_ROLES = {**{op: op for op in _FLOW}, **{f"Ref{op}": op for op in _FLOW}, "_SwitchN": "Switch"}


class Kind:
    """An operator with its attributes. Nodes that agree in both share one."""

    __slots__ = (
        "attributes",
        "dtypes",
        "given",
        "is_stateful",
        "op",
        "role",
        "signature",
        "starts",
    )

    def __init__(
        self,
        op: str,
        attributes: dict[str, Any],
        signature: Signature | None,
        given: Iterable[str] = (),
    ) -> None:
        self.op, self.role = op, _ROLES.get(op, "")
        self.signature = signature
        self.given = tuple(given)  # the attributes in the file, with those that say nothing
        self.attributes = {**(signature.defaults if signature else {}), **attributes}
        self.is_stateful = signature is None or signature.is_stateful
        self.dtypes: Sequence[str | None] | None
        self.starts: Mapping[str, int] | None
        self.dtypes, self.starts = signature.expand(self.attributes) if signature else (None, None)


class Op:
    __slots__ = (
        "controls",
        "inputs",
        "kind",
        "name",
        "original",
        "outputs",
        "place",
        "proto",
        "sources",
    )

    place: FlowContext  # the region in which it runs

    def __init__(self, proto: Proto, name: str, kind: Kind) -> None:
        self.proto, self.name, self.kind = proto, name, kind
        self.inputs: list[str] = []
        self.sources: list[Op] = []  # the makers of the inputs
        self.controls: list[Op] = []
        self.original: tuple[Op, str] | None = None  # what an Identity is a copy of, once placed
        count = 1 if kind.dtypes is None else len(kind.dtypes)
        self.outputs = [name + ":0"] if count == 1 else [f"{name}:{at}" for at in range(count)]

    @property
    def needs(self) -> list[Op]:
        return self.sources + self.controls if self.controls else self.sources


def node_of(tensor: str) -> str:
    """The node of a tensor that is resolved to `node:port`."""
    return tensor.rpartition(":")[0]


def node_name(text: str) -> str:
    """The node in an input as a file spells it: `node`, `node:1`, `node:output:0` or `^node`."""
    return text.removeprefix("^").partition(":")[0]


def port_of(tensor: str) -> int:
    return int(tensor.rpartition(":")[2])


class Body(dict[str, Op]):
    """The operations of a graph or a function, by name, in the order of the file."""

    def __init__(self, library: Library, ops: Iterable[Op], in_function: bool) -> None:
        self._document, self._in_function = library.document, in_function
        wide = 0
        for op in ops:
            if len(op.outputs) > WIDE and (wide := wide + len(op.outputs)) > MAX_OUTPUTS:
                raise self.refusal(f"passes the limit of {MAX_OUTPUTS:,} outputs at {op.name!r}")
            if self.setdefault(op.name, op) is not op:
                raise self.refusal(f"has two nodes named {op.name!r}")
            if ":" in op.name or not op.name:
                raise self.refusal(f"has a node named {op.name!r}, which no input can refer to")
        for op in self.values():
            for text in op.proto.input[:] if op.proto else ():
                if text.startswith("^"):
                    op.controls.append(self._named(text[1:], op.name))
                else:
                    source, tensor = self.resolve(text, op.name)
                    op.sources.append(source)
                    op.inputs.append(tensor)

    def refusal(self, problem: str) -> ReadError:
        return ReadError(f"{self._document.name} {problem}. Export it again.")

    def _named(self, name: str, reader: str) -> Op:
        if name not in self:
            raise self.refusal(
                f"has a dangling name: {reader!r} reads {name!r}, which nothing makes"
            )
        return self[name]

    def resolve(self, text: str, reader: str) -> tuple[Op, str]:
        """The maker and the full name of `node`, `node:port` or `node:argument:index`."""
        source = self.get(text)
        if source is not None and source.outputs:
            return source, source.outputs[0]
        name, *rest = text.split(":")
        source, digits = self._named(name, reader), rest.pop() if rest else "0"
        if self._in_function and not digits.isdecimal():
            rest, digits = [digits], "0"
        port = int(digits) if digits.isdecimal() and len(digits) < 9 else MAX_OUTPUTS
        if source.kind.starts is None:
            # Without a definition, an argument's place is unknown. Its name keeps it apart.
            tensor = ":".join([name, *rest, str(port)])
            source.outputs += [] if tensor in source.outputs else [tensor]
            return source, tensor
        port += source.kind.starts.get(rest[0], MAX_OUTPUTS) if rest else 0
        if port >= len(source.outputs):
            raise self.refusal(
                f"has a dangling name: {reader!r} reads {text!r}, which {name!r} lacks"
            )
        return source, source.outputs[port]


class Library:
    """Reads the bodies of one GraphDef."""

    def __init__(self, document: Document, graph: Proto) -> None:
        self.document, self.graph = document, graph
        self.functions = {function.signature.name: function for function in graph.library.function}
        self._kinds: dict[Any, Kind] = {}

    def main(self) -> Body:
        return Body(self, self._ops(staged("Reading", self.graph.node[:])), in_function=False)

    def body_of(self, holder: Proto) -> Body:
        """Of the graph, or of a function. Arguments come first, as operations without a node."""
        if holder is self.graph:
            return self.main()
        arguments = [Op(None, a.name, _ARGUMENT) for a in holder.signature.input_arg[:]]
        return Body(self, chain(arguments, self._ops(holder.node_def[:])), in_function=True)

    def _ops(self, protos: Iterable[Proto]) -> Iterable[Op]:
        for proto in protos:
            op, attr = proto.op, proto.attr
            # Names that start with _ are hints, such as `_output_shapes`, and may be false.
            values = {name: attr[name] for name in sorted(attr) if not name.startswith("_")}
            key = (op, *values, *[value.SerializeToString() for value in values.values()])
            kind = self._kinds.get(key)
            if kind is None:
                kind = Kind(op, self._attributes(values), self._signature(op), values)
                self._kinds[key] = kind
            yield Op(proto, proto.name, kind)

    def _attributes(self, values: Mapping[str, Proto]) -> dict[str, Any]:
        read = {
            name: read_constant(self.document, v.tensor)
            if v.HasField("tensor")
            else plain_attribute(v)
            for name, v in values.items()
        }
        return {name: value for name, value in read.items() if value is not None}

    def _signature(self, op: str) -> Signature | None:
        if op not in self.functions:
            return signature_of(op)
        own = self.functions[op].signature
        outputs, inputs = (
            [(a.name, a.type if a.type in DTYPES else a.type_attr, "") for a in arguments]
            for arguments in (own.output_arg, own.input_arg)
        )
        return Signature(outputs, {}, own.is_stateful, inputs)


_ARGUMENT = Kind("argument", {}, Signature([("", "", "")], {}, False))
