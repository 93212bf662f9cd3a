"""Folds the branches of one graph or function whose predicates are known."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np

from shapewright.engine.frame import Frame
from shapewright.formats.tensorflow.dtypes import CODES
from shapewright.formats.tensorflow.editing.functions import bodies_of, held_nodes, nodes_of
from shapewright.formats.tensorflow.editing.nodes import (
    become,
    keep_only,
    output_of,
    write_constant,
)
from shapewright.formats.tensorflow.lowering import needed_by
from shapewright.formats.tensorflow.operations import Library, Op, port_of
from shapewright.formats.tensorflow.placement import (
    ARM,
    FlowContext,
    Placement,
    is_loop_switch,
    is_switch,
    origin,
)
from shapewright.formats.tensorflow.regions import Branch, Tree, regions_in
from shapewright.graph.names import Names
from shapewright.schemas import Proto


class Folder:
    """Leaves only the side that is taken of each branch in one graph or function."""

    def __init__(self, library: Library, frame: Frame, holder: Proto) -> None:
        self._library, self._frame, self._holder = library, frame, holder
        self._in_function = frame.outer is not None
        self._body = library.body_of(holder)
        self._names = Names(self._body)
        self._placement: Placement
        self._ports: dict[Op, int] = {}  # the live output of each Switch that is decided
        self._dead: set[Op] = set()
        self._decided: set[tuple[FlowContext, str]] = set()  # the predicates, where they are tested
        self._renamed: dict[str, str] = {}
        self.counts: Counter[str] = Counter()

    def fold(self, kept: Iterable[str] = (), loose: Collection[str] = ()) -> None:
        """Of the other nodes, those go that it leaves unused or that are `loose`, unless `kept`."""
        read = {source.name for op in self._body.values() for source in op.needs}
        self._fold_calls()
        if self.counts:
            self._body = self._library.body_of(self._holder)
        tree = Tree(self._body)
        self._placement = tree.placement
        self._find_dead()
        branches = (region for region in regions_in(tree.items) if isinstance(region, Branch))
        if folded := {b.whole for b in branches if (b.place, b.key) in self._decided}:
            self.counts["branch"] += len(folded)
        if not (self._ports or self.counts or loose):
            return
        idle = {op for op in self._body.values() if op in self._ports or self._is_pivot(op)}
        ends = [
            op.name
            for op in self._body.values()
            if op.name not in read and op not in idle and op.name not in loose
        ]
        self._rewrite()
        body = self._library.body_of(self._holder)
        roots = [body[name] for name in (*ends, *kept, *self._results()) if name in body]
        needed = {op.name for op in needed_by(roots)}
        self.counts["node"] += keep_only(nodes_of(self._holder), needed)

    def _results(self) -> list[str]:
        holder = self._holder
        texts = (*holder.ret.values(), *holder.control_ret.values()) if self._in_function else ()
        return [text.partition(":")[0] for text in texts]

    def _fold_calls(self) -> None:
        for frame, node in held_nodes(self._frame):
            region = frame.regions.get(node)
            if region is None or region.kind != "branch" or region.frames[0].graph.keeps_names:
                continue
            taken = [at for at, holds in enumerate(region.conditions) if holds is True]
            if taken and not frame.is_dead:
                self._call_side(self._body[node.name], taken[0])
                self.counts["branch"] += 1

    def _call_side(self, op: Op, side: int) -> None:
        """The If or Case passes on the results of a call.

        It cannot be the call itself: TensorFlow inlines a call under its name, and then meets the
        nodes that `cond` named alike.
        """
        node = op.proto
        call = nodes_of(self._holder).add(
            name=self._names.fresh(f"{op.name}/taken"),
            op="PartitionedCall" if "Stateless" in node.op else "StatefulPartitionedCall",
            input=node.input[1:],
            device=node.device,
        )
        call.attr["f"].func.CopyFrom(bodies_of(node)[side])
        for name in ("Tin", "Tout"):
            call.attr[name].CopyFrom(node.attr[name])
        ports = range(len(op.outputs))
        results = [output_of(call.name, port, in_function=self._in_function) for port in ports]
        become(node, "IdentityN" if results else "NoOp", [*results, f"^{call.name}"], ())
        for hint in ("_lower_using_switch_merge", "_read_only_resource_inputs"):
            node.attr.pop(hint, None)
        if results:
            node.attr["T"].CopyFrom(call.attr["Tout"])

    def _is_dead(self, source: Op, tensor: str) -> bool:
        return source in self._dead or self._ports.get(source, port_of(tensor)) != port_of(tensor)

    def _find_dead(self) -> None:
        """As TensorFlow passes deadness on, so that it needs no structure."""
        for op in self._placement.ops:
            pairs = [
                p
                for p in zip(op.sources, op.inputs, strict=True)
                if p[0].kind.role != "NextIteration"
            ]
            dead = [self._is_dead(*pair) for pair in pairs]
            if op.kind.role == "Merge":
                is_dead = all(dead)
            else:
                is_dead = any(dead) or not self._dead.isdisjoint(op.controls)
            if is_dead and op.kind.op != "ControlTrigger":
                self._dead.add(op)
            elif is_switch(op) and not is_loop_switch(op):
                test = self._frame[op.inputs[1]]
                if test is not None and test.is_constant and test.dims == ():
                    value, last = test.uniform, len(op.outputs) - 1
                    self._ports[op] = value if 0 <= value <= last else last
                    self._decided.add((op.place, origin(op, 1)[1]))

    def _is_pivot(self, op: Op) -> bool:
        """A copy of a decided predicate, which only tells other nodes when to run."""
        source = op.sources[0] if op.kind.op == "Identity" and op.sources else None
        if op.name.endswith("/pred_id") and source is not None:
            return not op.controls and any(key == origin(op, 0)[1] for _, key in self._decided)
        return source in self._ports and origin(source, 0) == origin(source, 1)

    def _is_needless(self, control: Op) -> bool:
        if control in self._dead:
            return True
        if not self._is_pivot(control) or control.controls or control.sources[0].controls:
            return False
        sides = control.place.chain[1:]
        return all(side.kind == ARM and (side.outer, side.key) in self._decided for side in sides)

    def _rewrite(self) -> None:
        nodes, names = nodes_of(self._holder), self._names
        live = [op for op in self._body.values() if op.proto and op not in self._dead]
        used = {tensor for op in live for tensor in op.inputs}
        for op, port in self._ports.items():
            self._renamed[op.outputs[port]] = output_of(op.name, in_function=self._in_function)
        merges = {op: left for op in live if (left := self._merged(op)) is not None}
        for op, left in merges.items():
            if op.outputs[1] in used and len(left) == 1:
                index = nodes.add(name=names.fresh(f"{op.name}/value_index"))
                write_constant(index, np.array(left[0], np.int32), [f"^{op.name}"])
                self._renamed[op.outputs[1]] = output_of(index.name, in_function=self._in_function)
        for op in live:
            texts = zip(op.inputs, op.proto.input, strict=False)
            inputs = [self._renamed.get(tensor, text) for tensor, text in texts]
            controls = [f"^{c.name}" for c in op.controls if not self._is_needless(c)]
            identity = "RefIdentity" if op.kind.op.startswith("Ref") else "Identity"
            if op in self._ports:
                become(
                    op.proto, identity, [inputs[0], *controls, *self._gate(op, inputs[1], names)]
                )
            elif op in merges and len(merges[op]) == 1:
                become(op.proto, identity, [inputs[merges[op][0]], *controls])
            elif op in merges:
                op.proto.input[:] = [*(inputs[at] for at in merges[op]), *controls]
                op.proto.attr["N"].i = len(merges[op])
            elif op.proto.input != [*inputs, *controls]:
                op.proto.input[:] = [*inputs, *controls]
        for key, text in [*self._holder.ret.items()] if self._in_function else ():
            self._holder.ret[key] = self._renamed.get(self._body.resolve(text, key)[1], text)
        gone = {op.name for op in self._dead}
        for key, name in [*self._holder.control_ret.items()] if self._in_function else ():
            if name in gone:
                del self._holder.control_ret[key]
                self._holder.signature.control_output.remove(key)
        self.counts["node"] += keep_only(nodes, {node.name for node in nodes} - gone)

    def _merged(self, op: Op) -> list[int] | None:
        """The inputs that are left to a Merge, if it lost some."""
        pairs = (
            enumerate(zip(op.sources, op.inputs, strict=True)) if op.kind.role == "Merge" else ()
        )
        left = [at for at, pair in pairs if not self._is_dead(*pair)]
        return left if 0 < len(left) < len(op.inputs) else None

    def _gate(self, switch: Op, test: str, names: Names) -> list[str]:
        """A Switch is also dead where its predicate is."""
        if self._placement.place_of(switch.sources[0], switch.inputs[0]) is switch.place:
            return []
        gate = nodes_of(self._holder).add(
            name=names.fresh(f"{switch.name}/gate"), op="Identity", input=[test]
        )
        gate.attr["T"].type = CODES["int32" if switch.kind.op == "_SwitchN" else "bool"]
        return [f"^{gate.name}"]
