"""What reads and waits for what, once the nodes that only carry tensors are looked through."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NoReturn

from shapewright.errors import ModelError, listed
from shapewright.formats.tensorflow.lowering import needed_by
from shapewright.formats.tensorflow.operations import Op, node_of, port_of
from shapewright.formats.tensorflow.placement import is_loop_switch, is_switch, origin
from shapewright.formats.tensorflow.regions import Branch, Loop, Tree


class Wiring:
    """What each operation reads and waits for, without the nodes that only carry tensors."""

    def __init__(self, tree: Tree) -> None:
        self._tree, self._body = tree, tree.body
        ops = [op for op in tree.body.values() if op.place is tree.placement.top]
        read = {source for op in tree.body.values() for source in op.needs}
        self.needed = needed_by(
            op
            for op in ops
            if op.kind.role not in ("Switch", "Enter")
            if op in read or not op.name.endswith("/pred_id") or op.kind.op != "Identity"
        )
        self.readers: dict[str, list[Op]] = defaultdict(list)
        self._waiters: dict[Op, list[Op]] = defaultdict(list)
        for op in self.needed:
            for tensor in op.inputs:
                self.readers[self.original(tensor)].append(op)
            for control in self.controls(op):
                self._waiters[control].append(op)

    def original(self, tensor: str) -> str:
        """Looks through the nodes that only carry a tensor into a branch or a loop."""
        while tensor.count(":") == 1:
            op = self._body[node_of(tensor)]
            is_invariant = op.kind.role == "Enter" and op.kind.attributes.get("is_constant")
            is_passed = is_switch(op) and not (is_loop_switch(op) and port_of(tensor) == 0)
            if not (is_invariant or is_passed):
                break
            tensor = op.inputs[0]
        return tensor

    def controls(self, op: Op) -> list[Op]:
        """What it waits for. Those that only said in which region it runs are left out."""
        placement = self._tree.placement
        pending = [*op.controls, *(c for source in op.sources for c in _carried_controls(source))]
        found: set[Op] = set()
        while pending:
            control = pending.pop()
            role = control.kind.role
            is_copy = control.kind.op == "Identity" and control.sources
            carrier = control.sources[0] if is_copy else control
            if _is_pivot(carrier) and control not in placement.leaving:
                pending += {*control.controls, *carrier.controls}
            elif role in ("Switch", "Enter"):
                pending += [control.sources[0], *control.controls]
            elif role != "Merge" or control in placement.joins or not control.place.loop():
                found.add(control)
        return sorted(found, key=self._tree.position.__getitem__)

    def escaping(self, region: Branch | Loop, inner: Iterable[Op]) -> tuple[list[str], list[Op]]:
        """The inner tensors that nodes outside the region read, and the nodes they wait for."""
        members, ops = set(region.ops), [op for op in inner if op in self.needed]
        tensors = [
            t for op in ops for t in op.outputs if not members.issuperset(self.readers.get(t, ()))
        ]
        return tensors, [op for op in ops if not members.issuperset(self._waiters.get(op, ()))]


def _carried_controls(source: Op) -> Iterator[Op]:
    """A Switch or an Enter goes, but not what it waited for."""
    while source.kind.role in ("Switch", "Enter") and not is_loop_switch(source):
        yield from source.controls
        source = source.sources[0]


def _is_pivot(op: Op) -> bool:
    return is_switch(op) and (is_loop_switch(op) or origin(op, 0) == origin(op, 1))


def refuse(ops: Sequence[Op], problem: str) -> NoReturn:
    names = [op.name for op in ops]
    more = f" and {len(names) - 4} more" if names[4:] else ""
    raise ModelError(f"the nodes {listed(names[:4])}{more} {problem}. --outputs can leave them out")
