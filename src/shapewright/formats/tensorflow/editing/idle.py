"""What the chosen outputs do not need, and no edit rewrites: gradients, other signatures."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from shapewright.analysis.axis_rules import rerun
from shapewright.engine.inference import Inference
from shapewright.errors import listed
from shapewright.formats.tensorflow.editing import metas, objects
from shapewright.formats.tensorflow.editing.functions import held_nodes
from shapewright.formats.tensorflow.interface import is_pivot, signature_names
from shapewright.formats.tensorflow.lowering import needed_by
from shapewright.formats.tensorflow.operations import Body, Op, node_of
from shapewright.formats.tensorflow.reader import Source
from shapewright.graph.nodes import Model
from shapewright.graph.tensor import Pattern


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


def misfits(inference: Inference, among: set[str]) -> list[str]:
    """Those that fail on the shapes that they now get. TensorFlow would not load them."""
    unsure = {remark.site.node for scope in inference.frame.scopes() for remark in scope.remarks}
    return [
        node.name
        for frame, node in held_nodes(inference.frame)
        if node.call.is_idle and node.name in among and not (node.call.graphs or node in unsure)
        if all(x and x.dims is not None for x in map(frame.__getitem__, node.inputs))
        if all(frame[name].dims is None for name in node.outputs if name)
        if rerun(node, [frame[name] for name in node.inputs]) is None
    ]


def and_more(first: str, count: int) -> str:
    return first if count == 1 else f"{first} and {count - 1} more"


def unedited(
    source: Source, old_shapes: Mapping[str, Pattern], twins: Sequence[objects.Twin]
) -> list[str]:
    """Notes on the other ways to call the model. `old_shapes` are those of the changed inputs."""
    if (meta := source.meta) is None:
        return []
    reached = downstream(source.tree.body, old_shapes)
    others = [name for name in signature_names(meta) if name != source.signature]
    apart = [name for name in others if reached.isdisjoint(metas.nodes_of_signature(meta, name))]
    notes = {
        "Left other signatures at their old sizes": apart,
        "Left other signatures unchecked, though they read the changed inputs": [
            name for name in others if name not in apart
        ],
        "Left Python functions that take only the old sizes": objects.left_alone(
            meta, twins, [*old_shapes.values()]
        ),
    }
    return [f"{text}: {listed(names)}" for text, names in notes.items() if names]


def unneeded(source: Source, changed: Iterable[str], outputs: Iterable[str]) -> list[str]:
    """A note on the nodes that depend on a changed input, and were not edited."""
    body = source.tree.body
    reached, needed = downstream(body, changed), needed_by(body[node_of(t)] for t in outputs)
    left = [op.name for op in body.values() if op.name in reached and op not in needed]
    wiring = {name for name in left if is_pivot(body[name]) or body[name].kind.role == "Exit"}
    left = [name for name in left if body[name].needs and name not in wiring]
    what = left and and_more(left[0], len(left))
    return [f"Left {what} unedited: not needed by the outputs"] if left else []


def used_defaults(model: Model) -> set[str]:
    """The inputs with a default that the outputs depend on."""
    nodes = (node for node in model.graph.nodes if not node.call.is_idle)
    return {name for node in nodes for name in node.outputs if name in model.defaults}
