"""Names, order and dead nodes in a GraphProto."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any

from shapewright.graph.names import Names
from shapewright.graph.node_order import in_order
from shapewright.schemas import Proto


def subgraphs(node: Proto) -> Iterator[Proto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def every_graph(graph: Proto) -> Iterator[Proto]:
    yield graph
    for node in graph.node:
        for inner in subgraphs(node):
            yield from every_graph(inner)


def weights_of(graph: Proto) -> list[Proto]:
    return [*graph.initializer, *(sparse.values for sparse in graph.sparse_initializer)]


def defined_in(graph: Proto) -> list[str]:
    """The tensors that the graph itself makes or is given."""
    given = (value.name for value in (*graph.input, *weights_of(graph)))
    return [*dict.fromkeys([*given, *(n for node in graph.node for n in node.output if n)])]


def reads(node: Proto) -> list[str]:
    """With what its graphs read from outside."""
    names: list[str] = node.input[:]
    for graph in subgraphs(node):
        own = set(defined_in(graph))
        inner = [name for each in graph.node for name in reads(each)]
        names += [name for name in (*inner, *(v.name for v in graph.output)) if name not in own]
    return names


def rename(graph: Proto, names: Mapping[str, str]) -> None:
    """In nested graphs too."""
    for each in every_graph(graph) if names else ():
        for value in (*each.input, *each.output, *each.value_info, *weights_of(each)):
            value.name = names.get(value.name, value.name)
        for node in each.node:
            for field in (node.input, node.output):
                if not names.keys().isdisjoint(field):
                    field[:] = [names.get(name, name) for name in field]


def remove(field: Any, is_unwanted: Callable[[Proto], bool]) -> int:
    """From a repeated field. Gives the number removed."""
    unwanted = [at for at, item in enumerate(field) if is_unwanted(item)]
    for at in reversed(unwanted):
        del field[at]
    return len(unwanted)


def tidy(graph: Proto, given: Container[str] = ()) -> int:
    """Sorts the nodes, and drops what the outputs do not need. Gives the number of dead nodes.

    `given` are tensors whose makers no longer count. A node without outputs was replaced.
    """
    nodes = list(graph.node)
    makers = {n: at for at, node in enumerate(nodes) for n in node.output if n and n not in given}
    needed, pending, dead = set(), [value.name for value in graph.output], 0
    needs: dict[int, list[int]] = {}
    while pending:
        if (name := pending.pop()) in needed:
            continue
        needed.add(name)
        if name in makers and (at := makers[name]) not in needs:
            dead += sum(map(tidy, subgraphs(nodes[at])))
            pending += (names := reads(nodes[at]))
            needs[at] = [makers[name] for name in names if name in makers]
    dead += sum(at not in needs and bool(node.output) for at, node in enumerate(nodes))
    order = in_order(sorted(needs), needs.__getitem__)
    if order != [*range(len(nodes))]:
        kept = type(graph)(node=[nodes[at] for at in order])
        del graph.node[:]
        graph.node.extend(kept.node)
    unused = {weight.name for weight in weights_of(graph)} - needed
    remove(graph.initializer, lambda weight: weight.name in unused)
    remove(graph.sparse_initializer, lambda weight: weight.values.name in unused)
    remove(graph.input, lambda value: value.name in unused)
    present = set(defined_in(graph))
    remove(graph.value_info, lambda value: value.name not in present)
    remove(graph.quantization_annotation, lambda note: note.tensor_name not in present)
    return dead


def names_in(graph: Proto) -> Names:
    """Hands out names that no tensor or node of this graph, or of one in it, has."""
    return Names(
        name
        for own in every_graph(graph)
        for name in (*defined_in(own), *(node.name for node in own.node))
    )
