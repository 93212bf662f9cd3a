"""Turns an ONNX model into the neutral graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from math import prod
from typing import Any, NamedTuple, NoReturn

from shapewright.engine.inputs import Selection
from shapewright.engine.walker import reject
from shapewright.errors import ReadError, no_such
from shapewright.formats.onnx.attributes import attribute_problem
from shapewright.formats.onnx.bodies import body_problem
from shapewright.formats.onnx.definitions import definition_of, too_new
from shapewright.formats.onnx.enforcement import Enforcement
from shapewright.formats.onnx.ops import LATEST_OPSETS, find_rule
from shapewright.formats.onnx.tensors import read_constant, read_declared, read_sparse
from shapewright.formats.protobuf.document import Document
from shapewright.graph.nodes import MAX_NESTING, Graph, Model, Node, reads_of
from shapewright.graph.progress import staged
from shapewright.graph.records import MAX_NESTED_NODES
from shapewright.graph.registry import CUSTOM, Call
from shapewright.graph.tensor import Tensor
from shapewright.schemas import Proto

# The fields of an attribute, by its type.
_FIELDS = {
    1: "f", 2: "i", 3: "s", 4: "t", 5: "g", 6: "floats", 7: "ints", 8: "strings",
    11: "sparse_tensor", 13: "tp",
}  # fmt: skip
_INTS = 7
_BODY_COST = 100  # in nodes


class _Context(NamedTuple):
    """What the nodes of one graph or function are read against."""

    opsets: Mapping[str, int]
    arguments: Mapping[str, Proto]  # the attributes of the node that calls the function
    calls: dict[Any, Call]
    functions: tuple[str, ...] = ()  # being read
    depth: int = 0


def read_model(document: Document, selection: Selection, *, as_declared: bool = False) -> Model:
    """With `as_declared`, false declarations count. An edit writes its own."""
    if selection.signature or selection.tags:
        raise ReadError("An ONNX model has no signatures or tags.")
    model = _Reader(document, as_declared).model()
    if not selection.outputs:
        return model
    graph = model.graph
    known = {
        *model.inputs,
        *graph.constants,
        *(name for node in graph.nodes for name in node.outputs),
    } - {""}
    for name in selection.outputs:
        if name not in known:
            raise no_such("tensor", name, known)
    return model._replace(outputs={name: name for name in selection.outputs})


def opsets_of(proto: Proto) -> dict[str, int]:
    return {domain_of(entry): entry.version for entry in proto.opset_import}


def domain_of(proto: Proto) -> str:
    return "" if proto.domain == "ai.onnx" else str(proto.domain)


class _Reader:
    def __init__(self, document: Document, as_declared: bool) -> None:
        self._document = document
        self._enforcement = Enforcement() if as_declared else None
        self._functions = {
            (domain_of(f), f.name, f.overload): f for f in document.message.functions
        }
        self._bodies: dict[Any, Graph] = {}
        self._every_node: list[Node] = []
        self._parameters = 0
        self._budget = MAX_NESTED_NODES  # a function is read anew for each set of attributes

    def _refuse(self, problem: str) -> NoReturn:
        raise ReadError(f"{self._document.name} {problem}. Export it again.")

    def model(self) -> Model:
        proto = self._document.message
        if proto.ir_version >= 3 and not proto.opset_import:
            self._refuse("is truncated: it ends before it names its opsets")
        opsets = opsets_of(proto) or {"": 1}
        graph = self._graph(proto.graph, _Context(opsets, {}, {}))
        self._require_closed(graph)
        declared = {value.name: read_declared(value.type) for value in proto.graph.input}
        weights = {name: d for name, d in declared.items() if name in graph.constants}
        details = {
            "ir_version": proto.ir_version,
            "opsets": {domain or "ai.onnx": version for domain, version in opsets.items()},
            "producer": f"{proto.producer_name} {proto.producer_version}".strip(),
        }
        inputs = {name: d for name, d in declared.items() if name not in weights}
        defaults = weights if proto.ir_version >= 4 else {}
        outputs = {name: name for name in graph.outputs if name}
        operators = self._count_operators()
        if any(op.startswith("com.microsoft.") for op in operators):
            from shapewright.formats.onnx.packed import LAYOUTS, hidden_parameters

            self._parameters += hidden_parameters(graph) if operators.keys() & LAYOUTS else 0
        model = Model(
            "ONNX", graph, inputs, defaults, outputs, details, self._parameters, operators, {}
        )
        if self._enforcement:
            self._enforcement.model = model
            self._enforcement.doubt = too_new(proto.ir_version, opsets)
            self._enforcement.add(graph)
        return model

    def _require_closed(self, graph: Graph) -> None:
        for name in graph.captures:
            reader = next((node.name for node in graph.nodes if name in reads_of(node)), None)
            user = f"node {reader!r} reads" if reader else "it has the output"
            self._refuse(f"has a dangling name: {user} {name!r}, which nothing makes")

    def _graph(self, proto: Proto, context: _Context) -> Graph:
        constants = {t.name: read_constant(self._document, t) for t in proto.initializer[:]}
        for sparse in proto.sparse_initializer[:]:
            constants[sparse.values.name] = read_sparse(self._document, sparse)
        for tensor in constants.values():
            self._parameters += prod(tensor.fixed_shape)
        inputs = [value.name for value in proto.input[:] if value.name not in constants]
        return self._body(
            proto, inputs, [value.name for value in proto.output[:]], constants, context
        )

    def _body(
        self,
        proto: Proto,
        inputs: Sequence[str],
        outputs: Sequence[str],
        constants: dict[str, Tensor],
        context: _Context,
    ) -> Graph:
        if context.depth > MAX_NESTING:
            raise ReadError(f"{self._document.name} nests graphs more than {MAX_NESTING} deep.")
        protos = proto.node[:] if context.depth else staged("Reading", proto.node[:])
        nodes = self._nodes(protos, _Context(*context[:-1], context.depth + 1))
        made = {"", *inputs, *constants}
        early: dict[str, None] = {}  # read before, or without, being made here
        for node in nodes:
            reads = reads_of(node) if node.call.graphs else node.inputs
            if not made.issuperset(reads):
                early.update((name, None) for name in reads if name not in made)
            for name in node.outputs:
                if name in made and name:
                    self._refuse(f"makes the tensor {name!r} twice")
                made.add(name)
        if not made.isdisjoint(early):
            nodes = self._sorted(nodes)
        captures = [name for name in {**early, **dict.fromkeys(outputs)} if name not in made]
        if not all(isinstance(name, str) for name in (*made, *captures)):
            self._refuse("has a name that is not UTF-8")
        return Graph(inputs, outputs, nodes, constants, captures, proto)

    def _sorted(self, nodes: list[Node]) -> list[Node]:
        from shapewright.graph.node_order import CycleError, in_order

        makers = {name: node for node in nodes for name in node.outputs if name}
        try:
            return in_order(nodes, lambda node: (makers[n] for n in reads_of(node) if n in makers))
        except CycleError as error:
            self._refuse(f"has a cycle through the node {error.cycle[0].name!r}")

    def _nodes(self, protos: Iterable[Proto], context: _Context) -> list[Node]:
        nodes: list[Node] = []
        calls, holders = context.calls, set()
        for proto in protos:
            outputs = proto.output[:]
            inputs = proto.input[:]
            given = tuple(map(bool, inputs)) if "" in inputs else len(inputs)
            key = (proto.op_type, proto.domain, given, len(outputs))
            # An If shares no call, and its graphs may be large.
            if key[0] != "If" and (attributes := proto.attribute):
                key += tuple([attribute.SerializeToString() for attribute in attributes[:]])  # type: ignore[assignment]
            found = calls.get(key)
            if found is None:
                found = self._call(proto, context)
                if not found.graphs and key[0] != "If":
                    calls[key] = found
            name = str(proto.name or f"{proto.op_type}_{len(nodes)}")
            if found.graphs:  # its name qualifies those inside it
                name = f"{name}_{len(nodes)}" if name in holders else name
                holders.add(name)
            nodes.append(Node(name, found, inputs, outputs, proto))
        self._every_node += nodes
        return nodes

    def _count_operators(self) -> dict[str, int]:
        operators: Counter[str] = Counter()
        for found, count in Counter(node.call for node in self._every_node).items():
            operators[found.op] += count
            value = found.attributes.get("value") if found.op == "Constant" else None
            if isinstance(value, Tensor) and value.values is None:
                self._parameters += count * prod(value.fixed_shape)
        return dict(operators)

    def _call(self, proto: Proto, context: _Context) -> Call:
        domain, op_type = domain_of(proto), str(proto.op_type)
        op = f"{domain}.{op_type}" if domain else op_type
        resolved = {
            a.name: context.arguments.get(a.ref_attr_name) if a.ref_attr_name else a
            for a in proto.attribute[:]
        }
        given = {name: attribute for name, attribute in resolved.items() if attribute is not None}
        version = context.opsets.get(domain, LATEST_OPSETS.get(domain, 1))
        rule = find_rule(domain, op_type, version)
        function = self._functions.get((domain, op_type, proto.overload))
        definition = definition_of(op, version)
        if function is not None and (rule is None or isinstance(definition, str)):
            return Call(op, _call_function, {"body": self._function(op, function, given, context)})
        values = {name: self._attribute(attribute, context) for name, attribute in given.items()}
        attributes = {name: value for name, value in values.items() if value is not None}
        attributes |= {"opset": version, "output_count": len(proto.output)}
        if definition is None or CUSTOM.find(domain, op_type, version):
            return Call(op, rule, attributes)
        if isinstance(definition, str):
            return _rejected(op, attributes, definition)
        codes = {name: _type_of(attribute) for name, attribute in given.items()}
        found = Call(op, rule, attributes)
        found.diagnose = partial(definition.diagnose, len(proto.output), codes)
        if version > LATEST_OPSETS.get(domain, 1):  # a later version may allow more
            return found
        problem = definition.problem(proto.input[:], len(proto.output), codes)
        problem = problem or attribute_problem(op, attributes, len(proto.input))
        if problem := problem or body_problem(op, attributes, len(proto.input)):
            return _rejected(op, attributes, problem)
        found.before = definition.check
        if self._enforcement:
            for body in found.graphs:
                self._enforcement.add(body, op)
        return found

    def _function(self, op: str, proto: Proto, given: dict[str, Proto], caller: _Context) -> Graph:
        name = f"{op}:{proto.overload}"
        if name in caller.functions:
            self._refuse(f"has a function that calls itself: {op}")
        arguments = {**{attribute.name: attribute for attribute in proto.attribute_proto}, **given}
        key = (name, *((own, a.SerializeToString()) for own, a in arguments.items()))
        if key not in self._bodies:
            self._budget -= len(proto.node) + _BODY_COST
            if self._budget < 0:
                raise ReadError(
                    f"{self._document.name} has functions that expand to too many nodes."
                )
            opsets = {**caller.opsets, **opsets_of(proto)}
            context = _Context(opsets, arguments, {}, (*caller.functions, name), caller.depth)
            body = self._body(proto, proto.input[:], proto.output[:], {}, context)
            self._require_closed(body)
            self._bodies[key] = body
        return self._bodies[key]

    def _attribute(self, proto: Proto, context: _Context) -> Any:
        field = _FIELDS.get(_type_of(proto), "")
        value = getattr(proto, field, None)
        match field:
            case "t":
                return read_constant(self._document, value)
            case "sparse_tensor":
                return read_sparse(self._document, value)
            case "g":
                return self._graph(value, context)
            case "tp":
                return read_declared(value)
            case "s":
                return proto.s.decode(errors="replace")
            case "strings":
                return tuple(text.decode(errors="replace") for text in proto.strings)
            case "ints" | "floats":
                return tuple(getattr(proto, field))
        return value


def _type_of(attribute: Proto) -> int:
    """The first IR version wrote no type. There, one with no value is an empty list."""
    if attribute.type:
        return int(attribute.type)
    present = {field.name for field, _ in attribute.ListFields()}
    return next((code for code, field in _FIELDS.items() if field in present), _INTS)


def _rejected(op: str, attributes: Mapping[str, Any], problem: str) -> Call:
    """No rule sees a malformed node."""
    return Call(op, lambda *_: reject(problem), attributes)


def _call_function(*arguments: Tensor | None, body: Graph) -> list[Tensor]:
    from shapewright.engine.regions import call

    return call(body, [*arguments, *[None] * (len(body.inputs) - len(arguments))])
