"""The result of `why`."""

from __future__ import annotations

from shapewright.algebra import Symbol, symbols_of
from shapewright.analysis.axis_rules import AXIS
from shapewright.analysis.deciders import Deciders
from shapewright.analysis.origins import Origins, Slot
from shapewright.analysis.tensors import plumbing_in, qualified, rank_losses
from shapewright.engine.data_sizes import sizes_made
from shapewright.engine.inference import Inference
from shapewright.engine.simplification import simplified
from shapewright.errors import no_such
from shapewright.graph.names import full_name
from shapewright.graph.nodes import HIDDEN, shown
from shapewright.graph.records import Site
from shapewright.result.records import Record, Unknown
from shapewright.result.shapes import unknowns_in
from shapewright.result.sizes import Dim, wrap
from shapewright.result.tensors import Tensor, public_tensor, sizes_in


class Step(Record):
    """A size where it starts, or just after a node has changed it."""

    size: Dim | None
    tensor: str
    axis: int | None  # of the tensor; None where the size is one of its elements
    node: str | None  # None for an input or a constant
    op: str | None
    is_input: bool
    reason: str | None  # why knowledge ends here, if it does


class Trace(Record):
    """Where each dim of one tensor comes from."""

    name: str
    tensor: Tensor
    is_read: bool  # by the node that was asked about
    dims: tuple[tuple[Step, ...], ...]  # for each axis, the earliest step first


class Why(Record):
    """The trace of a tensor, or those of a node's outputs and inputs."""

    node: str | None
    op: str | None
    traces: tuple[Trace, ...]
    unknowns: dict[str, Unknown]  # those in the traces' shapes, or the one that was asked about
    # To each unknown, the nodes from each input that decides it.
    paths: dict[str, dict[str, tuple[str, ...]]]


def explain_origin(inference: Inference, name: str) -> Why:
    origins = Origins(inference)
    flow, facts = origins.flow, inference.scope.facts
    name = inference.outputs.get(name) or inference.model.aliases.get(name, name)
    name = name if name in flow else _full_name(origins, name)
    keyed = (tensor for tensor, port in inference.model.ports.items() if port.key == name)
    name = name if name in flow else next(keyed, None) or full_name(name, flow)
    asked: list[Symbol] = []
    if name not in flow and isinstance(size := inference.bound.names.get(name), Symbol):
        fed = inference.bound.tensors.items()
        name = next((own for own, x in fed if size in (x.dims or ())), name)
    if name not in flow and name in inference.scope.environment.origins:
        name, site, asked = _unknown_named(origins, name)
    else:
        site = None if name in flow else _node_named(origins, name)
    made = [qualified(flow.frames[site], y) for y in site.node.outputs if y] if site else [name]
    read = flow.reads(site) if site else []
    losses, traces = rank_losses(inference), []
    for own in dict.fromkeys(made + read):
        if own in flow and HIDDEN not in own:
            tensor = public_tensor(simplified(flow[own].tensor, facts), facts)
            tensor.lost = str(losses[own]) if own in losses else None
            rank = (
                len(tensor.shape or ())
                if tensor.element is None
                else 1 + len(tensor.element.shape or ())
            )
            histories = (origins.history(Slot(own, AXIS, axis)) for axis in range(rank))
            dims = tuple(tuple(step_at(origins, slot) for slot in found) for found in histories)
            traces.append(Trace(name=own, tensor=tensor, is_read=own not in made, dims=dims))
    site = site or flow[name].site
    sizes = (size for t in traces for size in sizes_in(simplified(flow[t.name].tensor, facts)))
    unknowns, deciders = unknowns_in(inference, [*asked, *sizes]), Deciders(inference)
    paths = {
        unknown: {x: tuple(s.name for s in path) for x, path in deciders.paths(unknown).items()}
        for unknown in unknowns
    }
    node, op = site and site.name, site and site.node.op
    return Why(node=node, op=op, traces=tuple(traces), unknowns=unknowns, paths=paths)


def _unknown_named(origins: Origins, name: str) -> tuple[str, Site | None, list[Symbol]]:
    """The input of which it is a value or else the node at which it arose, and its symbol."""
    flow, environment = origins.flow, origins.flow.inference.scope.environment
    site = environment.origins[name].site
    if site is None:
        name_of_input = environment.fed[name]
        x = flow[name_of_input].tensor
        found = symbols_of(*(x.values or ()), *sizes_in(x))
        return name_of_input, None, [s for s in found if s.name == name]
    if site not in flow.frames:
        return site.name, _node_named(origins, site.name), []
    frame = flow.frames[site]
    made = sizes_made(frame, site.node, [frame[y] for y in site.node.outputs])
    return site.name, site, [s for s in symbols_of(*dict(made).values()) if s.name == name]


def step_at(origins: Origins, slot: Slot) -> Step:
    made, size = origins.flow[slot.tensor], origins.size(slot)
    return Step(
        size=None if size is None else wrap(size),
        tensor=made.frame.scope.prefix + shown(made.name),
        axis=slot.at if slot.kind == AXIS else None,
        node=made.site and made.site.name,
        op=made.node and made.node.op,
        is_input=slot.tensor in origins.flow.inference.bound.tensors,
        reason=origins.ends_here(slot),
    )


def _full_name(origins: Origins, name: str) -> str:
    """A screen leaves out the calls around a SavedModel's signature, and so may a user."""
    flow = origins.flow
    if flow.inference.model.is_plumbing is None:
        return name
    hidden = set(plumbing_in(flow.inference))
    shown = [(own, flow[own].site) for own in flow if own not in hidden]
    names = (full for own, site in shown for full in (own, site.name if site else ""))
    return min((full for full in names if full.endswith(f"/{name}")), key=len, default=name)


def _node_named(origins: Origins, name: str) -> Site:
    """A runtime names a node inside a nested graph without the nodes around it."""
    sites = origins.flow.frames
    exact = [site for site in sites if site.name == name]
    own = [site for site in sites if site.node.name == name and not sites[site].is_dead]
    if found := exact or own:
        return max(found, key=lambda site: (not site.node.call.graphs, len(site.node.outputs)))
    known = {*origins.flow, *(site.name for site in sites)}
    raise no_such("tensor or node", name, (other for other in known if HIDDEN not in other))
