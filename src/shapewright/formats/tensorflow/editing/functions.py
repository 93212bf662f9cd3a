"""Changes a function for one call alone, and drops the functions that nothing uses."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

from shapewright.engine.frame import Frame
from shapewright.formats.tensorflow.validation import BODIES
from shapewright.graph.names import Names
from shapewright.graph.nodes import Node
from shapewright.schemas import Proto

# Changes the nodes of a graph, or of a copy of a function, by what its frame holds.
Change: TypeAlias = Callable[[Frame, Proto], None]
_INTERFACE = "api_implements"


def nodes_of(holder: Proto) -> Proto:
    return holder.node_def if hasattr(holder, "node_def") else holder.node


def references(node: Proto) -> Iterator[Proto]:
    """The attributes that name a function."""
    pending = list(node.attr.values())
    while pending:
        value = pending.pop()
        for function in [value.func] if value.HasField("func") else value.list.func:
            yield function
            pending += function.attr.values()


def bodies_of(node: Proto) -> list[Proto]:
    """Those that name a side of a branch, a part of a loop or a callee, in the engine's order."""
    values = [node.attr[name] for name in BODIES.get(node.op, ())]
    return [f for v in values for f in ([v.func] if v.HasField("func") else v.list.func)]


def set_body(node: Proto, at: int, name: str) -> None:
    if slots := bodies_of(node):
        slots[at].name = name
    else:  # its operator is the function
        node.op = name


def copy_of(message: Proto) -> Proto:
    other = type(message)()
    other.CopyFrom(message)
    return other


def held_nodes(frame: Frame) -> Iterator[tuple[Frame, Node]]:
    """The nodes of a graph or a function, with those in its TensorFlow 1 branches and loops."""
    for node in frame.graph.nodes:
        yield frame, node
        for inner in frame.regions[node].frames if node in frame.regions else ():
            yield from held_nodes(inner) if inner.graph.keeps_names else ()


class Functions:
    """A graph's library of functions during one edit.

    Create it before an edit, and `collect` afterwards.
    """

    def __init__(self, graph: Proto, meta: Proto | None) -> None:
        self._graph, self._meta = graph, meta
        self._names = Names(f.signature.name for f in graph.library.function)
        self._used = self._reachable()
        self._copies: dict[tuple[str, bytes], str] = {}
        self.has_set_apart = False  # a function from its variants for other devices

    def change_all(self, frame: Frame, holder: Proto, change: Change) -> None:
        """Applies `change` to the functions that `holder` calls, and then to itself."""
        nodes = {node.name: node for node in nodes_of(holder)}
        for own, node in held_nodes(frame):
            region = own.regions.get(node)
            if region is None or not region.frames or region.frames[0].graph.keeps_names:
                continue
            proto = nodes[node.name]
            for at, inner in enumerate(region.frames):
                if not inner.is_dead:
                    name = self._changed(inner, change, is_entry=frame.outer is None)
                    set_body(proto, at, name)
        change(frame, holder)

    def _changed(self, frame: Frame, change: Change, *, is_entry: bool) -> str:
        function = copy_of(frame.graph.source)
        self.change_all(frame, function, change)
        return self.store(frame.graph.source, function, is_entry=is_entry)

    def store(self, original: Proto, function: Proto, *, is_entry: bool) -> str:
        """Puts a changed copy into the library. Gives the name by which to call it."""
        name = str(original.signature.name)
        if function == original:
            return name
        if is_entry and name in self._loaded():  # `tf.saved_model.load` calls it by this name
            original.CopyFrom(function)
            self._set_apart(original)
            return name
        key = name, function.SerializeToString(deterministic=True)
        if key not in self._copies:
            self._copies[key] = function.signature.name = self._names.fresh(name)
            self._graph.library.function.append(function)
            self._set_apart(self._graph.library.function[-1])
        return self._copies[key]

    def _set_apart(self, function: Proto) -> None:
        """Grappler swaps a function for any other with its interface, as Keras's RNNs have.

        The start of the interface's name stays, since TFLite's converter fuses an LSTM by it.
        """
        if _INTERFACE in function.attr:
            function.attr[_INTERFACE].s += b"_" + function.signature.name.encode()
            self.has_set_apart = True

    def _loaded(self) -> Iterable[str]:
        return self._meta.object_graph_def.concrete_functions if self._meta else ()

    def _reachable(self, more: Iterable[str] = ()) -> set[str]:
        functions = {f.signature.name: f for f in self._graph.library.function}
        gradients = {g.function_name: g.gradient_func for g in self._graph.library.gradient}

        def called(nodes: Iterable[Proto]) -> list[str]:
            return [n for node in nodes for n in (node.op, *(f.name for f in references(node)))]

        found: set[str] = set()
        pending = [*called(self._graph.node), *self._loaded(), *more] if functions else []
        while pending:
            if (name := pending.pop()) in functions and name not in found:
                found.add(name)
                pending += [*called(functions[name].node_def), gradients.get(name, "")]
        return found

    def collect(self, *, everything: bool = False) -> int:
        """Drops the functions that the edit left unused, or all unused ones. Gives their number."""
        library = self._graph.library
        known = {*self._used, *self._copies.values()}
        others = (f.signature.name for f in library.function if f.signature.name not in known)
        used = self._reachable(() if everything else others)
        gone = [at for at, f in enumerate(library.function) if f.signature.name not in used]
        for at in reversed(gone):
            del library.function[at]
        # A copy takes the name of its original, if that has gone.
        back = {name: copy for (name, _), copy in self._copies.items() if copy in used}
        back = {copy: name for name, copy in back.items() if name not in used}
        for function in library.function if back else ():
            function.signature.name = back.get(function.signature.name, function.signature.name)
        for holder in (self._graph, *library.function) if back else ():
            for node in nodes_of(holder):
                node.op = back.get(node.op, node.op)
                for reference in references(node):
                    reference.name = back.get(reference.name, reference.name)
        present = {f.signature.name for f in library.function}
        for at, entry in reversed([*enumerate(library.gradient)]):
            if entry.function_name not in present:
                del library.gradient[at]
        return len(self._used - present)
