"""Turns nodes whose results are known into constants."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from shapewright.analysis.node_context import NodeContext
from shapewright.edits.patch import Replace
from shapewright.engine.frame import Frame
from shapewright.formats.tensorflow.editing.nodes import become, write_constant
from shapewright.formats.tensorflow.editing.values import ValueWriter
from shapewright.formats.tensorflow.ops.control_flow import passed_on
from shapewright.graph.nodes import Graph
from shapewright.schemas import Proto

# They pass a value on, lead it through a branch or a loop, or have an effect besides.
_KEPT = (
    *("Identity", "Placeholder", "Switch", "Merge", "Enter", "Exit", "NextIteration", "LoopCond"),
    *("Print", "Assign", "Variable", "CountUpTo", "CheckNumerics", "Debug"),
)
_WIRING = ("Switch", "RefSwitch", "_SwitchN", "Enter", "RefEnter")


def is_foldable(context: NodeContext) -> bool:
    node = context.node
    if context.region or node.call.rule is passed_on or not hasattr(node.source, "attr"):
        return False
    is_flow = node.op.startswith("TensorArray") and "Size" not in node.op
    return not (
        is_flow or any(word in node.op for word in _KEPT) or _is_unstructured(context.frame)
    )


def _is_unstructured(frame: Frame) -> bool:
    """There a constant would be alive where the node that it replaces is dead."""
    if _has_loose_wiring(frame.graph):
        return True
    return frame.graph.keeps_names and frame.outer is not None and _is_unstructured(frame.outer)


@lru_cache(16)
def _has_loose_wiring(graph: Graph) -> bool:
    return any(node.op in _WIRING and node.call.rule is not passed_on for node in graph.nodes)


def fold_in_place(change: Replace, values: ValueWriter) -> None:
    site = values.site(change.node.frame)
    holder = site.holder
    op = holder.body[change.node.node.name]
    controls = dict.fromkeys([*(f"^{control.name}" for control in op.controls), *site.controls])
    write_constant(op.proto, change.value.settings["array"], [*controls])
    if holder.in_function:  # it spells a tensor by the operator that makes it
        holder.respell(op.outputs[0], holder.output(op.proto))


def drop_default(node: Proto, infos: Sequence[Proto], meta: Proto) -> None:
    """Makes a PlaceholderWithDefault pass its default on. `infos` are its signature inputs."""
    dtype = node.attr["dtype"].type
    become(node, "Identity", [*node.input], ())
    node.attr["T"].type = dtype
    for signature in meta.signature_def.values() if infos else ():
        for key in [key for key, info in signature.inputs.items() if info in infos]:
            del signature.inputs[key]
