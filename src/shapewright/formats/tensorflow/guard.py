"""Refuses to run a graph that would write a file, start a process or open a connection."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from functools import cache
from typing import NamedTuple, NoReturn

from shapewright.errors import ModelError
from shapewright.formats.protobuf.document import Document
from shapewright.formats.tensorflow import effects
from shapewright.formats.tensorflow.operations import node_name
from shapewright.schemas import Proto

_CALLS = {"PartitionedCall": 0, "StatefulPartitionedCall": 0, "If": 1, "StatelessIf": 1}
_PASSED_ON = ("Identity", "Reshape", "Squeeze", "ExpandDims", "StopGradient", "Enter", "Switch")
_STACKED = ("Pack", "Merge", "PlaceholderWithDefault", "IdentityN")
_STRING = 7


class _Node(NamedTuple):
    function: str  # "" in the main graph
    name: str

    def __str__(self) -> str:
        return f"{self.name} in the function {self.function}" if self.function else self.name


class Guard:
    """Checks all that a session would run, the functions that it calls included.

    `setup` runs first, and then `fetched`, with the tensors in `inputs` given. `fed` has the nodes
    that either may be given.
    """

    def __init__(
        self,
        document: Document,
        graph: Proto,
        *,
        setup: Iterable[str],
        fetched: Iterable[str],
        inputs: Container[str],
        fed: Container[str],
        is_stateful: Callable[[str], bool],
    ) -> None:
        self._document, self._library, self._fed = document, graph.library, fed
        self._is_stateful = cache(is_stateful)
        self._effect = cache(lambda op: effects.effect_of(op, self._is_stateful))
        self._functions = {str(f.signature.name): f for f in graph.library.function}
        self._nodes = {_Node("", str(node.name)): node for node in graph.node}
        for name, function in self._functions.items():
            self._nodes.update((_Node(name, str(node.name)), node) for node in function.node_def)
        self._callers: dict[str, list[_Node]] = defaultdict(list)
        self.paths: dict[
            str, _Node
        ] = {}  # by each fed node that holds a path, a node that opens it
        self.prints = False  # to standard output
        self._reached: dict[_Node, None] = {}
        self._reach([*_makers("", setup, ()), *self._folded()], ())
        self._reach(_makers("", fetched, inputs), inputs)
        for node in self._reached:
            self._check(node)

    def check_feed(self, tensor: str, strings: Iterable[bytes]) -> None:
        reader = self.paths.get(node_name(tensor))
        if reader and any(map(effects.is_remote, strings)):
            self._refuse(reader, f"{effects.CONNECTS} to read the path in {tensor}")

    def _refuse(self, node: _Node, effect: str) -> NoReturn:
        raise ModelError(
            f"The model is not run: the node {node} ({self._nodes[node].op}) {effect}. "
            "Leave out --run, or choose --outputs that do not need that node."
        )

    def _folded(self) -> Iterator[_Node]:
        """TensorFlow may run a node of constants to infer a shape, as soon as it loads a graph."""
        read = {
            _Node(node.function, node_name(name))
            for node, proto in self._nodes.items()
            for name in _data_inputs(proto)
        }
        for node, proto in self._nodes.items():
            op = str(proto.op)
            is_suspect = op in effects.CONDITIONAL or self._effect(op)
            if is_suspect and node in read and self._is_constant(node):
                yield node

    def _is_constant(self, root: _Node) -> bool:
        seen, pending = {root}, [root]
        while pending:
            node = pending.pop()
            proto = self._nodes.get(node)
            if proto is None or "Placeholder" in str(proto.op) or self._is_stateful(str(proto.op)):
                return False
            more = {_Node(node.function, node_name(name)) for name in _data_inputs(proto)} - seen
            seen |= more
            pending += more
        return True

    def _reach(self, pending: list[_Node], inputs: Container[str]) -> None:
        """A function's stateful nodes run whether or not its results need them, so all count."""
        while pending:
            node = pending.pop()
            if node in self._reached or (proto := self._nodes.get(node)) is None:
                continue
            self._reached[node] = None
            pending += _makers(node.function, proto.input, () if node.function else inputs)
            for name in self._called(node):
                if name not in self._callers:
                    pending += [_Node(name, str(n.name)) for n in self._functions[name].node_def]
                self._callers[name].append(node)

    def _called(self, node: _Node) -> set[str]:
        proto = self._nodes[node]
        named = {*_functions_in(proto.attr.values())}
        for op in sorted(named - self._functions.keys()):  # An operator may stand for a function.
            if op in effects.CONDITIONAL or self._effect(op):
                self._refuse(node, f"calls {op}, which may act outside this process")
        if proto.op == "SymbolicGradient":
            named |= {gradient.gradient_func for gradient in self._library.gradient}
        called = {*named, str(proto.op)} & self._functions.keys()
        # The optimiser may swap a function for another that implements the same interface.
        if interfaces := {_interface(self._functions[name]) for name in called} - {b""}:
            called |= {name for name, f in self._functions.items() if _interface(f) in interfaces}
        return called

    def _check(self, node: _Node) -> None:
        proto = self._nodes[node]
        op = str(proto.op)
        if op not in self._functions and (effect := self._effect(op)):
            self._refuse(node, effect)
        if op in effects.URL_ATTRIBUTES and (urls := self._texts(node, effects.URL_ATTRIBUTES[op])):
            self._refuse(node, effects.CONNECTS if effects.is_remote(urls[0]) else effects.WRITES)
        if op == effects.PRINT:
            streams = self._texts(node, "output_stream")
            self.prints |= b"stdout" in streams
            if any(b"://" in stream for stream in streams):
                self._refuse(node, effects.WRITES)
        if op in effects.CACHES and self._strings(node, (1,), None) != [b""]:
            self._refuse(node, effects.WRITES)
        paths: list[bytes] | None = []
        if op in effects.PATH_ATTRIBUTES:
            paths = self._texts(node, effects.PATH_ATTRIBUTES[op])
        elif op in effects.PATH_INPUTS:
            paths = self._strings(node, effects.PATH_INPUTS[op], self.paths)
        if paths is None:
            self._refuse(node, "reads from a computed path, which may open a connection")
        if any(map(effects.is_remote, paths)):
            self._refuse(node, f"{effects.CONNECTS} to read a remote file")

    def _texts(self, node: _Node, name: str) -> list[bytes]:
        attributes = self._nodes[node].attr
        if name not in attributes:
            return []
        if attributes[name].placeholder:
            self._refuse(node, f"gets its {name} from its caller, and may act outside this process")
        return [text for text in (attributes[name].s, *attributes[name].list.s) if text]

    def _strings(
        self, reader: _Node, ports: Iterable[int], fed: dict[str, _Node] | None
    ) -> list[bytes] | None:
        """All that these inputs may hold, or None if they are computed.

        Fed nodes among their sources go into `fed`; without it, they count as computed.
        """
        found: set[bytes] = set()
        pending = [source for port in ports for source in self._sources(reader, port, port + 1)]
        seen = set()
        while pending:
            if (node := pending.pop()) in seen:
                continue
            seen.add(node)
            proto = self._nodes.get(node)
            if not node.function and node.name in self._fed:
                if fed is None:
                    return None
                fed[node.name] = reader
                if proto is None or proto.op in ("Placeholder", "PlaceholderV2"):
                    continue
            if proto is not None and proto.op == "Const" and "value" in proto.attr:
                tensor = self._document.whole(proto.attr["value"].tensor)
                # Packed strings have their lengths in front, so none passes for `file://`.
                found.update(tensor.string_val or [b"\0" + tensor.tensor_content])
            elif (sources := self._passed_to(node)) is not None:
                pending += sources
            else:
                return None
        return sorted(b"" if text == b"\0" else text for text in found)

    def _sources(self, node: _Node, start: int, end: int | None = None) -> list[_Node]:
        names = _data_inputs(self._nodes[node])[start:end]
        return [_Node(node.function, node_name(name)) for name in names]

    def _passed_to(self, node: _Node) -> list[_Node] | None:
        """The nodes whose strings it hands on unchanged. None if it makes its own."""
        proto = self._nodes.get(node)
        if proto is None:
            return self._arguments(node) if node.function else None
        if proto.op in _PASSED_ON or proto.op in _STACKED:
            return self._sources(node, 0, 1 if proto.op in _PASSED_ON else None)
        if proto.op != "ReadVariableOp":
            return None
        # TensorFlow 2 keeps an asset's path in a variable. Any string variable may be this one.
        sources = []
        for other in self._reached:
            writer = self._nodes[other]
            op = str(writer.op)
            if any(value.type == _STRING for value in writer.attr.values()):
                if op.startswith("Resource") and not op.startswith("ResourceGather"):
                    return None
                sources += self._sources(other, 1) if op == "AssignVariableOp" else []
        return sources

    def _arguments(self, parameter: _Node) -> list[_Node] | None:
        names = [each.name for each in self._functions[parameter.function].signature.input_arg]
        sources = []
        for caller in self._callers.get(parameter.function, ()):
            op = self._nodes[caller].op
            skipped = 0 if op in self._functions else _CALLS.get(op)
            if skipped is None or parameter.name not in names:
                return None
            port = skipped + names.index(parameter.name)
            sources += self._sources(caller, port, port + 1)
        return sources or None


def _makers(function: str, tensors: Iterable[str], given: Container[str]) -> list[_Node]:
    names = (name for name in map(str, tensors) if name not in given and f"{name}:0" not in given)
    return [_Node(function, node_name(name)) for name in names]


def _data_inputs(node: Proto) -> list[str]:
    return [name for name in map(str, node.input) if not name.startswith("^")]


def _functions_in(values: Iterable[Proto]) -> Iterator[str]:
    for value in values:
        for function in (value.func, *value.list.func):
            if function.name:
                yield str(function.name)
                yield from _functions_in(function.attr.values())


def _interface(function: Proto) -> bytes:
    return bytes(function.attr["api_implements"].s) if "api_implements" in function.attr else b""
