"""The nodes that the chosen outputs do not need, such as gradients. No edit rewrites them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from shapewright.analysis.mapping import rerun
from shapewright.engine.inference import Inference
from shapewright.graph.nodes import Node
from shapewright.tensorflow.editing.functions import held_nodes
from shapewright.tensorflow.operations import Body, Op


def downstream(body: Body, names: Iterable[str]) -> set[str]:
    """These nodes, and all that read them or wait for them."""
    readers: dict[str, list[Op]] = defaultdict(list)
    for op in body.values():
        for source in op.needs:
            readers[source.name].append(op)
    found, pending = set[str](), list(names)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += (op.name for op in readers[name])
    return found


def misfits(inference: Inference, among: set[str]) -> list[Node]:
    """Those that fail on the shapes that they now get. TensorFlow would not load them."""
    unsure = {remark.site.node for scope in inference.frame.scopes() for remark in scope.remarks}
    return [
        node
        for frame, node in held_nodes(inference.frame)
        if node.call.is_idle and node.name in among and not (node.call.graphs or node in unsure)
        if all(x and x.dims is not None for x in map(frame.__getitem__, node.inputs))
        if all(frame[name].dims is None for name in node.outputs if name)
        if rerun(node, [frame[name] for name in node.inputs]) is None
    ]
