"""Lists the tensors of an inferred model."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference
from shapewright.engine.simplification import simplified
from shapewright.graph.nodes import HIDDEN, Node
from shapewright.graph.records import Site
from shapewright.graph.scope import FlagSide
from shapewright.graph.tensor import Collection, Either, Maybe, Tensor

# The qualified name, the tensor, its frame, and the node that makes it unless it is given.
Row: TypeAlias = tuple[str, Tensor, Frame, Node | None]


def rows(inference: Inference) -> Iterator[Row]:
    """Every tensor, in the order of the nodes, simplified by all that the model requires."""
    return _rows(inference.frame, inference, {})


def _rows(frame: Frame, inference: Inference, shared: dict[Tensor, Tensor]) -> Iterator[Row]:
    """`shared` remembers the results for frames that add no facts to those of the whole model."""
    scope, graph = frame.scope, frame.graph
    is_plain = frame.outer is None or (
        frame.depth == 1 and isinstance(scope, FlagSide) and not scope.has_facts
    )
    prefix, final = scope.prefix, shared if is_plain else {}

    def finished(tensor: Tensor) -> Tensor:
        own = tensor if is_plain else simplified(tensor, scope.facts)
        final[tensor] = simplified(own, inference.scope.facts)
        return final[tensor]

    is_root = frame.outer is None
    for name in dict.fromkeys(
        (*(inference.bound.tensors if is_root else graph.inputs), *graph.constants)
    ):
        if name[:1] != HIDDEN and (
            tensor := frame[name]
        ):  # an input keeps its own names, so that they can be bound
            yield (
                prefix + name,
                tensor if is_root else final.get(tensor) or finished(tensor),
                frame,
                None,
            )
    regions = frame.regions
    for node in graph.nodes:
        if regions and node in regions:
            for inner in regions[node].frames:
                yield from _rows(inner, inference, shared)
        for name in node.outputs:
            if name and name[0] != HIDDEN:
                tensor = frame[name]
                yield prefix + name, final.get(tensor) or finished(tensor), frame, node


def lacks_rank(tensor: Tensor) -> bool:
    """Whether knowledge is missing; a sequence or a handle has no rank to miss."""
    if isinstance(tensor.held, Maybe):
        return lacks_rank(tensor.held.value)
    if isinstance(tensor.held, Collection):
        return False
    return tensor.dims is None and (tensor.held is None or isinstance(tensor.held, Either))


class Loss(NamedTuple):
    """Where a rank was lost, and why."""

    node: str | None  # None for an input
    reason: str

    def __str__(self) -> str:
        return self.reason if self.node is None else f"at {self.node}: {self.reason}"


def rank_losses(inference: Inference) -> dict[str, Loss]:
    """For each tensor of unknown rank."""
    scopes = inference.frame.scopes()
    remarks = {remark.site: remark.text for scope in scopes for remark in scope.remarks}
    remarks.update(
        (requirement.site, f"it {requirement.text}")
        for scope in scopes
        for requirement in scope.requirements
        if requirement.condition is False
    )
    losses: dict[str, Loss] = {}
    for name, tensor, frame, node in rows(inference):
        if not lacks_rank(tensor):
            continue
        if node is None:
            losses[name] = Loss(None, f"the input {name} has no known rank")
            continue
        site = Site(frame.scope.prefix, node)
        inherited = (losses.get(qualified(frame, read)) for read in node.inputs)
        own = (
            "its rank differs from case to case" if tensor.held else "its rank could not be derived"
        )
        loss = next(filter(None, inherited), None) if node.call.rule else None
        losses[name] = loss or Loss(site.name, remarks.get(site, own))
    return losses


def owner(frame: Frame, name: str) -> Frame:
    """The frame that holds the tensor which `frame` reads under this name."""
    while name not in frame and frame.outer is not None:
        frame = frame.outer
    return frame


def qualified(frame: Frame, name: str) -> str:
    return owner(frame, name).scope.prefix + name


def plumbing_in(inference: Inference) -> Iterator[str]:
    """Where the format has plumbing: its tensors, and those that the outputs do not need."""
    if (is_plumbing := inference.model.is_plumbing) is None:
        return
    idle: set[int] = set()
    for frame in inference.frame.walk():
        for holder, region in frame.regions.items():
            if holder.call.is_idle or id(frame) in idle:
                idle.update(map(id, region.frames))
    for name, tensor, frame, node in rows(inference):
        is_idle = id(frame) in idle or (node is not None and node.call.is_idle)
        if is_idle or is_plumbing(frame.graph, node, tensor):
            yield name
