"""Gives each call a subgraph of its own, and writes a branch out in the graph that holds it."""

from __future__ import annotations

from shapewright.errors import ModelError
from shapewright.formats.tflite.editing.builders import SubgraphBuilder, with_scales, with_tensors
from shapewright.formats.tflite.operators import called_by, with_subgraphs
from shapewright.formats.tflite.schema import Table
from shapewright.graph.nodes import MAX_NESTING

_MOST_COPIES = 10_000


def unshared(model: Table, entry: int) -> Table:
    """No subgraph under `entry` is then run from two places, so each can be edited alone.

    One without inputs has no shapes to change, and may be an initialiser that must run only once.
    """
    subgraphs = [*model.subgraphs]
    calls = [n for subgraph in subgraphs for op in subgraph.operators for n in called_by(op)]
    uses = dict.fromkeys(range(len(subgraphs)), 0)
    for number in (*calls, *{0, *(signature.subgraph_index for signature in model.signature_defs)}):
        uses[number] += 1

    def own(number: int, depth: int) -> int:
        if depth > MAX_NESTING or len(subgraphs) > len(model.subgraphs) + _MOST_COPIES:
            raise ModelError(
                "The subgraphs call themselves, or each other too often, to be edited."
            )
        if not subgraphs[number].inputs:
            return number
        if uses[number] > 1:
            uses[number] -= 1
            subgraphs.append(subgraphs[number])
            for inner in (n for op in subgraphs[number].operators for n in called_by(op)):
                uses[inner] += 1
            number = len(subgraphs) - 1
            uses[number] = 1
        descend(number, depth + 1)
        return number

    def descend(number: int, depth: int) -> None:
        old = subgraphs[number]
        operators = [with_subgraphs(op, lambda n: own(n, depth)) for op in old.operators]
        subgraphs[number] = old.replace(operators=tuple(operators))

    descend(entry, 0)
    return model.replace(subgraphs=tuple(subgraphs))


def inline_side(graph: SubgraphBuilder, at: int, side: Table) -> None:
    """The operator's first input picks the side, and the others are the side's."""
    holder = graph.operators[at]
    numbers = dict(zip(side.inputs, holder.inputs[1:], strict=True))
    added = [index for index in range(len(side.tensors)) if index not in numbers]
    numbers |= {index: graph.add_tensor(side.tensors[index]) for index in added}
    for index in map(numbers.__getitem__, added):
        graph.tensors[index] = with_scales(graph.tensors[index], numbers.__getitem__)
    graph.expansions[at] = [with_tensors(op, numbers.__getitem__) for op in side.operators]
    for old, new in zip(holder.outputs, side.outputs, strict=False):
        graph.substitute(old, numbers[new])
