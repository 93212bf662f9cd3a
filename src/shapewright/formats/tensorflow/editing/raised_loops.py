"""Makes the frame of a while_loop into a While."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from shapewright.formats.tensorflow.dtypes import CODES
from shapewright.formats.tensorflow.editing.function_builder import Builder
from shapewright.formats.tensorflow.editing.nodes import (
    output_of,
)
from shapewright.formats.tensorflow.editing.scopes import Arguments, Scope
from shapewright.formats.tensorflow.editing.wiring import Wiring, refuse
from shapewright.formats.tensorflow.operations import Op, node_of
from shapewright.formats.tensorflow.regions import Loop


def raise_loop(builder: Builder, loop: Loop, scope: Scope) -> None:
    wiring, arguments = builder.wiring, Arguments(builder.names)
    variables = [variable for variable in loop.variables if variable.merge in wiring.needed]
    merges = [variable.merge for variable in variables]
    switches = [switch for switch in loop.switches if switch in wiring.needed]
    _require_layout(wiring, loop, merges, switches)
    inner = [op for op in loop.ops if op not in loop.enters and op not in switches]
    shared, effects = wiring.escaping(loop, inner)
    if shared:
        refuse([builder.body[node_of(t)] for t in shared], "are read from outside their loop")
    dtypes = {merge.outputs[0]: builder.dtype(merge.outputs[0]) for merge in merges}
    state = {tensor: arguments.name(tensor, dtype) for tensor, dtype in dtypes.items()}
    head, body = Scope(scope), Scope(scope)
    for own, only in zip((head, body), _head_ops(wiring, loop, inner, merges), strict=True):
        builder.arguments[own] = arguments
        own.texts.update(state)
        builder.items(loop.head, own, only)
    builder.items(loop.body, body)
    texts = [body.texts[variable.next.outputs[0]] for variable in variables]
    texts += [name for name, _ in arguments.taken.values()][len(texts) :]
    results = [*zip(texts, arguments.codes, strict=True)]
    test = [(head.texts[loop.tests[0].outputs[0]], CODES["bool"])]
    head_name = builder.function(head, f"{loop.name}_cond", test, effects)
    body_name = builder.function(body, f"{loop.name}_body", results, effects)
    starts = [builder.text(scope, v.enter.inputs[0], dtypes[v.merge.outputs[0]]) for v in variables]
    controls = (c for v in variables for op in (v.enter, v.merge) for c in wiring.controls(op))
    outside = [control for control in controls if control not in inner]
    node = builder.holder_node(scope, loop.name, "While", starts, (head, body), outside)
    node.attr["T"].list.type[:] = arguments.codes
    node.attr["cond"].func.name, node.attr["body"].func.name = head_name, body_name
    entered = loop.enters[0].kind.attributes
    node.attr["parallel_iterations"].i = entered.get("parallel_iterations", 10)
    builder.declare(node, arguments.taken)
    for switch in switches:
        port = merges.index(switch.sources[0])
        scope.texts[switch.outputs[0]] = output_of(node.name, port, in_function=scope.in_function)
    scope.stand_ins.update((op.name, node.name) for op in effects)


def _require_layout(
    wiring: Wiring, loop: Loop, merges: Sequence[Op], switches: Sequence[Op]
) -> None:
    stray = [switch for switch in switches if switch.sources[0] not in merges]
    stray += [
        enter
        for enter in loop.enters
        if enter in wiring.needed and not enter.kind.attributes.get("is_constant")
        if not {*merges}.issuperset(wiring.readers[enter.outputs[0]])
    ]
    if stray or len(loop.tests) != 1:
        refuse(stray or loop.ops, "are not laid out as a while_loop lays them out")


def _head_ops(
    wiring: Wiring, loop: Loop, inner: Sequence[Op], merges: Sequence[Op]
) -> tuple[set[Op], set[Op]]:
    """Of what runs before the test, what the test needs, and what the body computes again."""
    in_body = {op for item in loop.body for op in ([item] if isinstance(item, Op) else item.ops)}
    in_head = {op for op in loop.ops if op.place.is_within(loop.place)}
    in_head -= {*in_body, *merges, *loop.switches}
    later = wiring.needed.intersection(inner) - in_head - {*merges}
    tested = _within(in_head, loop.tests)
    reused = _within(in_head, (s for op in later for s in (*op.sources, *wiring.controls(op))))
    if twice := [op for op in loop.ops if op in tested and op in reused and op.kind.is_stateful]:
        refuse(twice, "have effects, and both the test and the body of their loop read them")
    return tested, reused


def _within(allowed: set[Op], roots: Iterable[Op]) -> set[Op]:
    """What these need, as far as it is among the `allowed`."""
    found: set[Op] = set()
    pending = list(roots)
    while pending:
        if (op := pending.pop()) in allowed and op not in found:
            found.add(op)
            pending += op.needs
    return found
