"""Makes the Switches and Merges of a cond into an If or a Case."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shapewright.formats.tensorflow.dtypes import CODES
from shapewright.formats.tensorflow.editing.function_builder import Builder
from shapewright.formats.tensorflow.editing.nodes import (
    output_of,
)
from shapewright.formats.tensorflow.editing.scopes import Arguments, Scope
from shapewright.formats.tensorflow.editing.wiring import refuse
from shapewright.formats.tensorflow.operations import Op, node_of
from shapewright.formats.tensorflow.regions import Branch
from shapewright.schemas import Proto


class _Results(NamedTuple):
    merges: list[Op]
    indices: list[str]  # the second outputs of Merges, where they are read
    shared: list[str]  # inner tensors that a later part of the same side reads

    @property
    def tensors(self) -> list[str]:
        return [*(merge.outputs[0] for merge in self.merges), *self.indices, *self.shared]


def raise_branch(builder: Builder, branch: Branch, scope: Scope) -> bool:
    """False if nothing needs it."""
    wiring, arguments = builder.wiring, Arguments(builder.names)
    merges = [merge for merge in branch.merges if merge in wiring.needed]
    inner = [op for op in branch.ops if op.place is not branch.place]
    shared, effects = wiring.escaping(branch, inner)
    indices = [merge.outputs[1] for merge in merges if merge.outputs[1] in wiring.readers]
    results = _Results(merges, indices, shared)
    if not results.tensors and not effects:
        return False
    codes = [CODES[builder.dtype(tensor) or "float32"] for tensor in results.tensors]
    waited = [control for merge in merges for control in wiring.controls(merge)]
    effects += [control for control in waited if control in inner]
    arms, texts = [Scope(scope) for _ in branch.sides], []
    for at, arm in enumerate(arms):
        builder.arguments[arm] = arguments
        builder.items(branch.arms[at], arm)
        chosen = {merge: _input_from(builder, branch, at, merge) for merge in merges}
        texts.append(_texts(builder, arm, chosen, results))
    labels = [f"case{at}" for at in range(len(arms))] if branch.is_case else ["else", "then"]
    names = [
        builder.function(arm, f"{branch.name}_{label}", [*zip(own, codes, strict=True)], effects)
        for arm, label, own in zip(arms, labels, texts, strict=True)
    ]
    op, test = (
        "Case" if branch.is_case else "If",
        builder.text(scope, branch.first_switch.inputs[1]),
    )
    outside = [control for control in waited if control not in inner]
    node = builder.holder_node(scope, branch.name, op, [test], arms, outside)
    _write_attributes(node, names, arguments.codes, codes, is_case=branch.is_case)
    builder.declare(node, ["" if tensor in shared else tensor for tensor in results.tensors])
    given = {
        tensor: output_of(node.name, port, in_function=scope.in_function)
        for port, tensor in enumerate(results.tensors)
    }
    scope.stand_ins.update((op.name, node.name) for op in effects)
    for merge in merges:
        builder.identity(builder.copy(merge, scope), merge, scope, [given[merge.outputs[0]]])
    scope.texts.update((tensor, given[tensor]) for tensor in (*indices, *shared))
    return True


def _input_from(builder: Builder, branch: Branch, side: int, merge: Op) -> int:
    for at, (source, tensor) in enumerate(zip(merge.sources, merge.inputs, strict=True)):
        if builder.tree.placement.place_of(source, tensor) is branch.sides[side]:
            return at
    return refuse([merge], "get nothing from one side of their branch")


def _texts(builder: Builder, arm: Scope, chosen: Mapping[Op, int], results: _Results) -> list[str]:
    """How one side names the results. `chosen` is the input of each Merge that it gives."""
    indices = (chosen[builder.body[node_of(tensor)]] for tensor in results.indices)
    return [
        *(builder.text(arm, merge.inputs[at]) for merge, at in chosen.items()),
        *(builder.constant(arm, np.array(at, np.int32)) for at in indices),
        *(arm.texts.get(tensor) or _filler(builder, arm, tensor) for tensor in results.shared),
    ]


def _filler(builder: Builder, scope: Scope, tensor: str) -> str:
    """What the other side gives for a tensor that only a later part of this side reads."""
    dtype = builder.dtype(tensor) or ""
    if not (dtype == "bool" or dtype.startswith(("float", "int", "uint", "complex"))):
        refuse([builder.body[node_of(tensor)]], f"pass a {dtype} out of their branch")
    return builder.constant(scope, np.zeros((), dtype))


def _write_attributes(
    node: Proto,
    functions: Sequence[str],
    taken: Sequence[int],
    given: Sequence[int],
    *,
    is_case: bool,
) -> None:
    for name, codes in (("Tin", taken), ("Tout", given)):
        node.attr[name].list.SetInParent()
        node.attr[name].list.type[:] = codes
    if is_case:
        for name in functions:
            node.attr["branches"].list.func.add(name=name)
    else:
        node.attr["Tcond"].type = CODES["bool"]
        node.attr["else_branch"].func.name, node.attr["then_branch"].func.name = functions
