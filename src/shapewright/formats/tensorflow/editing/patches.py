"""Applies a patch to a TensorFlow graph and its functions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from shapewright.edits.patch import Deliver, Feed, Patch, Replace, Rewrite
from shapewright.engine.inference import Inference
from shapewright.errors import ModelError
from shapewright.formats.tensorflow.editing import sites
from shapewright.formats.tensorflow.editing.arithmetic import fold_in_place
from shapewright.formats.tensorflow.editing.functions import Functions, nodes_of, set_body
from shapewright.formats.tensorflow.editing.holders import Holder
from shapewright.formats.tensorflow.editing.nodes import output_of
from shapewright.formats.tensorflow.editing.preparation import RESULT
from shapewright.formats.tensorflow.editing.rewrites import Rewriter, Target
from shapewright.formats.tensorflow.editing.values import ValueWriter, holding
from shapewright.formats.tensorflow.operations import node_name, node_of, port_of
from shapewright.formats.tensorflow.ops.control_flow import passed_on
from shapewright.formats.tensorflow.regions import Loop
from shapewright.graph.nodes import shown


def apply_patch(
    patch: Patch, inference: Inference, functions: Functions, kept: Iterable[str]
) -> int:
    """Of the nodes that it leaves unused, all go but the `kept`. Gives their number."""
    values = ValueWriter(patch, inference)
    # Names are settled first, since a function spells a tensor by the operator that makes it.
    for change in patch.changes:
        if isinstance(change, Replace) and _is_folded(change, values):
            fold_in_place(change, values)
        elif isinstance(change, Replace) and not _is_wiring(change, values):
            values.site(change.node.frame).holder.stand_in(change.node.node.name)
    outputs = []
    for change in patch.changes:
        match change:
            case Feed():
                _feed(change, values)
            case Rewrite():
                _rewrite(change, patch, values)
            case Replace():
                if not _is_folded(change, values):
                    _replace(change, values)
            case Deliver(frame) if frame.outer is not None:
                _deliver(change, values)
            case _:
                outputs.append(change)
    _deliver_outputs(outputs, values)
    removed = 0
    for frame, site in reversed(values.sites.values()):  # each comes after the one around it
        if isinstance(site, sites.Function):
            removed += site.holder.tidy()
            name = functions.store(
                frame.graph.source, site.holder.proto, is_entry=values.is_entry(site)
            )
            set_body(site.caller.node, holding(frame)[1], name)
    return removed + values.site(inference.frame).holder.tidy(kept)


def _rewrite(change: Rewrite, patch: Patch, values: ValueWriter) -> None:
    node, site = change.node, values.site(change.node.frame)
    target = Target(
        site.holder.body[node.node.name].proto,
        lambda value: values.text(value, site),
        lambda value: values.pairs(value, site),
    )
    Rewriter(node, target, patch.builder(node.frame)).write(change.kind)


def _is_wiring(change: Feed | Replace, values: ValueWriter) -> bool:
    """Whether the node only leads a tensor in or out, and so must keep its operands and name."""
    node = change.node.node
    op = values.site(change.node.frame).holder.body.get(node.name)
    return node.call.rule is passed_on or op is None or op.kind.role in ("Switch", "Merge", "Exit")


def _is_folded(change: Replace, values: ValueWriter) -> bool:
    is_single = change.value.primitive == "constant" and len(change.node.outputs) == 1
    return is_single and not _is_wiring(change, values)


def _feed(change: Feed, values: ValueWriter) -> None:
    node, site = change.node.node, values.site(change.node.frame)
    if isinstance(node.source, Loop):
        enter = site.holder.body[node.source.variables[change.operand].enter.name]
        enter.proto.input[0] = values.text(change.value, site)
    elif node.outputs and node.outputs[0].startswith(RESULT):
        frame = change.node.frame
        for at in (at for at, name in enumerate(frame.graph.outputs) if name == node.outputs[0]):
            _deliver(Deliver(frame, at, change.value), values)
    elif node.source is None:  # an output of the signature
        frame = change.node.frame
        at = frame.graph.outputs.index(node.outputs[0])
        _deliver_outputs([Deliver(frame, at, change.value)], values)
    elif _is_wiring(change, values):
        _replace(Replace(change.node, 0, change.value), values)
    else:
        site.holder.body[node.name].proto.input[change.operand] = values.text(change.value, site)


def _replace(change: Replace, values: ValueWriter) -> None:
    frame, node = change.node.frame, change.node.node
    site = values.site(frame)
    text = values.text(change.value, site)
    if not _is_wiring(change, values):
        site.holder.stand_in(node.name).input[change.port] = text
    elif node.outputs:
        site.holder.reroute(values.tensor(frame, node.outputs[change.port]), text)


def _deliver(change: Deliver, values: ValueWriter) -> None:
    site = values.site(change.frame)
    holder, text = site.holder, values.text(change.value, site)
    name = change.frame.graph.outputs[change.result]
    if isinstance(site, sites.Function):
        result = holder.add("Identity", [text], T=change.value.dtype)
        holder.proto.ret[holder.result_key(change.result)] = holder.output(result)
    elif isinstance(site, sites.Arm):
        merge = holder.body[site.branch.merges[change.result].name]
        merge.proto.input[merge.inputs.index(shown(name))] = text
    else:  # a NextIteration, or the LoopCond
        holder.body[node_of(name)].proto.input[0] = text


def _deliver_outputs(changes: Sequence[Deliver], values: ValueWriter) -> None:
    """They keep their names, and all other readers keep the old tensors."""
    texts: dict[str, dict[int, str]] = {}
    for change in changes:
        frame, top = change.frame, values.site(change.frame)
        tensor = values.tensor(frame, frame.graph.outputs[change.result])
        calls = (r.frames[0] for n, r in frame.regions.items() if n.name == node_of(tensor))
        site = next(map(values.site, calls), top)
        if values.is_entry(site):
            holder, outputs = site.holder, top.holder.body[node_of(tensor)].outputs
            for port, name in enumerate(outputs):
                values.results.setdefault((site, name), holder.proto.ret[holder.result_key(port)])
            result = holder.add("Identity", [values.text(change.value, site)], T=change.value.dtype)
            holder.proto.ret[holder.result_key(port_of(tensor))] = holder.output(result)
        else:
            texts.setdefault(node_of(tensor), {})[port_of(tensor)] = values.text(change.value, top)
    for name, by_port in texts.items():
        _swap_outputs(values.site(changes[0].frame).holder, name, by_port, texts.values())


def _swap_outputs(
    holder: Holder, name: str, texts: dict[int, str], pending: Iterable[dict[int, str]]
) -> None:
    """The node and its readers get another name for it, and the old one goes to these tensors."""
    op, inner = holder.body[name], holder.names.fresh(f"{name}/unmoved")
    if op.kind.dtypes is None or op.kind.op.startswith("Placeholder"):
        raise ModelError(f"{name} cannot keep its name as an output")

    def renamed(text: str) -> str:
        is_same = node_name(text) == name
        return text.replace(name, inner, 1) if is_same else text

    for node in nodes_of(holder.proto):
        node.name = renamed(node.name)
        if (inputs := [*map(renamed, node.input)]) != node.input:
            node.input[:] = inputs
    for others in pending:
        others.update({port: renamed(text) for port, text in others.items()})
    ports = range(1 if op.kind.role else len(op.outputs))
    inputs = [texts.get(port) or output_of(inner, port, in_function=False) for port in ports]
    holder.identity(name, inputs, op.kind.dtypes[: len(ports)])
