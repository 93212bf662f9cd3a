"""Puts the nodes of a branch or of a function in place of the node that holds them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping

from shapewright.formats.onnx.editing.graphs import (
    defined_in,
    every_graph,
    remove,
    rename,
    subgraphs,
)
from shapewright.formats.onnx.reader import domain_of, opsets_of
from shapewright.graph.names import Names
from shapewright.schemas import Proto


def name_counts(model: Proto) -> Counter[str]:
    """Sibling graphs may use the same names, which clash once one of them moves outwards."""
    graphs = list(every_graph(model.graph))
    tensors = Counter(name for graph in graphs for name in defined_in(graph))
    tensors |= Counter(node.name for graph in graphs for node in graph.node if node.name)
    return tensors


def inline_branch(
    graph: Proto, node: Proto, branch: Proto, names: Names, uses: Counter[str]
) -> None:
    own = {name: names.fresh(name) for name in defined_in(branch) if uses[name] > 1}
    rename(branch, own)
    for inner in branch.node:
        inner.name = names.fresh(inner.name) if uses[inner.name] > 1 else inner.name
    _splice(graph, node, branch, [value.name for value in branch.output])


def inline_call(model: Proto, graph: Proto, node: Proto, label: str, names: Names) -> None:
    [function, *_] = [
        f
        for f in reversed(model.functions)
        if (domain_of(f), f.name, f.overload) == (domain_of(node), node.op_type, node.overload)
    ]
    body = type(graph)(node=function.node)
    given = {a.name: a for a in (*function.attribute_proto, *node.attribute)}
    _bind_attributes(body, given)
    own = {n: names.fresh(f"{label}/{n}") for g in every_graph(body) for n in defined_in(g)}
    own |= {name: (node.input[at : at + 1] or [""])[0] for at, name in enumerate(function.input)}
    rename(body, own)
    for inner in body.node:
        inner.name = names.fresh(f"{label}/{inner.name or inner.op_type}")
    known = opsets_of(model)
    model.opset_import.extend(e for e in function.opset_import if domain_of(e) not in known)
    _splice(graph, node, body, [own[name] for name in function.output])


def _bind_attributes(graph: Proto, given: Mapping[str, Proto]) -> None:
    for node in graph.node:
        for inner in subgraphs(node):
            _bind_attributes(inner, given)
        remove(node.attribute, lambda a: bool(a.ref_attr_name) and a.ref_attr_name not in given)
        for attribute in node.attribute:
            if attribute.ref_attr_name:
                name = attribute.name
                attribute.CopyFrom(given[attribute.ref_attr_name])
                attribute.name = name


def _splice(graph: Proto, node: Proto, body: Proto, results: list[str]) -> None:
    """The body's results take the names of the node's outputs."""
    made = {name for inner in body.node for name in inner.output}
    taken: dict[str, str] = {}
    for result, output in zip(results, node.output, strict=False):
        if output and (result not in made or taken.setdefault(result, output) != output):
            body.node.add(op_type="Identity", input=[result], output=[output])
    rename(body, taken)
    for field in ("node", "initializer", "sparse_initializer", "value_info"):
        getattr(graph, field).extend(getattr(body, field))
    del node.output[:]
    del node.attribute[:]  # or the branch around it would copy its nodes twice


def dropping_unused_functions(model: Proto) -> Callable[[], int]:
    """Gives an action that drops the functions which are in use now, and no longer are then."""

    def used() -> set[tuple[str, str, str]]:
        bodies = {(f.domain, f.name, f.overload): f for f in model.functions}
        found: set[tuple[str, str, str]] = set()
        pending = [model.graph]
        while bodies and pending:
            for graph in every_graph(pending.pop()):
                keys = {(node.domain, node.op_type, node.overload) for node in graph.node}
                pending += [bodies[key] for key in keys - found if key in bodies]
                found |= keys
        return found

    def drop() -> int:
        gone = before - used()
        return remove(model.functions, lambda f: (f.domain, f.name, f.overload) in gone)

    before = used()
    return drop
