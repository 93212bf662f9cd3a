"""Raises Switch and Merge to If, Case and While, along the tree of regions."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NoReturn

import numpy as np

from shapewright.edits.patterns import Array
from shapewright.engine.inputs import listed
from shapewright.errors import ModelError
from shapewright.graph.names import identifier
from shapewright.graph.tensor import Tensor
from shapewright.schemas import Proto
from shapewright.tensorflow.dtypes import CODES, DTYPES
from shapewright.tensorflow.editing.functions import nodes_of
from shapewright.tensorflow.editing.nodes import (
    Names,
    become,
    forget_absent,
    output_of,
    spell,
    write_constant,
    write_shape,
)
from shapewright.tensorflow.editing.scopes import Arguments, Scope, finish
from shapewright.tensorflow.interface import PLACEHOLDERS
from shapewright.tensorflow.lowering import needed_by
from shapewright.tensorflow.operations import Op, node_of, port_of
from shapewright.tensorflow.placement import is_loop_switch, is_switch, origin
from shapewright.tensorflow.reader import Source
from shapewright.tensorflow.regions import Branch, Item, Loop, Tree

_FIRST_WITH_FUNCTIONS = 12  # the graph version


def raise_all(source: Source, shapes: Mapping[str, Tensor]) -> Counter[str]:
    """In the graph and in each of its functions. Gives the numbers of branches and of loops."""
    graph = source.library.graph
    names, counts = Names(source.library.functions), Counter[str]()
    for holder in (*graph.library.function, graph):
        body = source.library.body_of(holder)
        if any(op.kind.role for op in body.values()):
            raiser = _Raiser(Tree(body), holder, shapes if holder is graph else {}, names)
            try:
                graph.library.function.extend(raiser.run())
            except ModelError as error:
                raise ModelError(f"Cannot make it functional: {error}.") from None
            counts += raiser.counts
    if counts:
        graph.versions.min_consumer = max(graph.versions.min_consumer, _FIRST_WITH_FUNCTIONS)
    return counts


class _Raiser:
    def __init__(
        self, tree: Tree, holder: Proto, shapes: Mapping[str, Tensor], function_names: Names
    ) -> None:
        self._tree, self._body, self._holder, self._shapes = tree, tree.body, holder, shapes
        self._function_names, self._names = function_names, Names(tree.body)
        self._top = Scope(None, in_function=hasattr(holder, "ret"))
        self._functions: list[Proto] = []
        self._arguments: dict[Scope, Arguments] = {}
        self.counts: Counter[str] = Counter()
        placement, ops = tree.placement, tree.body.values()
        read = {source for op in ops for source in op.needs}
        self._needed = needed_by(
            op
            for op in ops
            if op.place is placement.top and op.kind.role not in ("Switch", "Enter")
            if op in read or not op.name.endswith("/pred_id") or op.kind.op != "Identity"
        )
        self._readers: dict[str, list[Op]] = defaultdict(list)
        self._waiters: dict[Op, list[Op]] = defaultdict(list)
        for op in self._needed:
            for tensor in op.inputs:
                self._readers[self._original(tensor)].append(op)
            for control in self._controls(op):
                self._waiters[control].append(op)

    def run(self) -> list[Proto]:
        """Rewrites the holder, and gives the new functions."""
        if tangled := [
            op
            for op in self._body.values()
            if op in self._needed and op in self._tree.placement.tangled
        ]:
            self._refuse(tangled, "rest on branches that do not nest")
        top, holder = self._top, self._holder
        for op in self._body.values():
            if op.proto is None:
                top.texts[op.outputs[0]], top.stand_ins[op.name] = op.name, op.name
            elif (
                op.kind.op in PLACEHOLDERS
                and op.controls
                and op.place is not self._tree.placement.top
            ):
                self._copy(op, top).ClearField("input")  # a function cannot be fed
        self._items(self._tree.items, top)
        for key, text in [*holder.ret.items()] if top.in_function else ():
            holder.ret[key] = self._text(top, self._body.resolve(text, key)[1])
        nodes = nodes_of(holder)
        del nodes[:]
        nodes.extend(top.function.node_def)
        forget_absent(nodes, {node.name for node in nodes})
        return self._functions

    def _refuse(self, ops: Sequence[Op], problem: str) -> NoReturn:
        names = [op.name for op in ops]
        more = f" and {len(names) - 4} more" if names[4:] else ""
        raise ModelError(
            f"the nodes {listed(names[:4])}{more} {problem}. --outputs can leave them out"
        )

    def _original(self, tensor: str) -> str:
        """Looks through the nodes that only carry a tensor into a branch or a loop."""
        while True:
            op = self._body[node_of(tensor)] if tensor.count(":") == 1 else None
            is_invariant = op and op.kind.role == "Enter" and op.kind.attributes.get("is_constant")
            if op and (
                is_invariant
                or (is_switch(op) and not (is_loop_switch(op) and port_of(tensor) == 0))
            ):
                tensor = op.inputs[0]
            else:
                return tensor

    def _controls(self, op: Op) -> Iterable[Op]:
        """What it waits for. Those that only said in which region it runs are left out."""
        pending = list(op.controls)
        for source in op.sources:  # a Switch or an Enter goes, but not what it waited for
            while source.kind.role in ("Switch", "Enter") and not is_loop_switch(source):
                pending += source.controls
                source = source.sources[0]  # noqa: PLW2901
        found: dict[Op, None] = {}
        while pending:
            control = pending.pop()
            carrier = (
                control.sources[0] if control.kind.op == "Identity" and control.sources else control
            )
            is_pivot = is_switch(carrier) and (
                is_loop_switch(carrier) or origin(carrier, 0) == origin(carrier, 1)
            )
            if is_pivot and control not in self._tree.placement.leaving:
                pending += {*control.controls, *carrier.controls}
            elif control.kind.role in ("Switch", "Enter"):
                pending += [control.sources[0], *control.controls]
            elif not (
                control.kind.role == "Merge"
                and control not in self._tree.placement.joins
                and control.place.loop()
            ):
                found[control] = None
        return sorted(found, key=self._tree.position.__getitem__)

    def _dtype(self, tensor: str) -> str | None:
        op = self._body[tensor.partition(":")[0]]
        if op.proto is None:
            return next(
                DTYPES.get(a.type) for a in self._holder.signature.input_arg if a.name == op.name
            )
        return op.kind.dtypes[port_of(tensor)] if op.kind.dtypes else None

    def _text(self, scope: Scope, tensor: str, dtype: str | None = None) -> str:
        dtype, tensor = dtype or self._dtype(tensor), self._original(tensor)
        if tensor in scope.texts:
            return scope.texts[tensor]
        if scope.outer is None:
            self._refuse([self._body[node_of(tensor)]], "are read from outside their loop")
        return self._arguments[scope].name(tensor, dtype)

    def _waits(self, scope: Scope, names: Iterable[str]) -> list[str]:
        """A function cannot wait for a node outside it, so the node that calls it does."""
        own = []
        for name in names:
            if name in scope.stand_ins:
                own.append(f"^{scope.stand_ins[name]}")
            elif scope.outer is not None:
                self._arguments[scope].waits_for[name] = None
            else:
                self._refuse([self._body[name]], "are waited for from outside their loop")
        return [*dict.fromkeys(own)]

    def _items(self, items: Sequence[Item], scope: Scope, only: set[Op] | None = None) -> None:
        for item in items:
            ops = [item] if isinstance(item, Op) else item.ops
            if (self._needed if only is None else only).isdisjoint(ops):
                continue
            if isinstance(item, Branch):
                self._branch(item, scope)
            elif isinstance(item, Loop):
                self._loop(item, scope)
            elif not (is_switch(item) or item.name in self._top.stand_ins):
                self._plain(item, scope)

    def _copy(self, op: Op, scope: Scope) -> Proto:
        node = scope.add()
        node.CopyFrom(op.proto)
        scope.stand_ins[op.name] = op.name
        scope.is_stateful |= op.kind.is_stateful
        for tensor in op.outputs:
            if tensor in self._readers or not scope.outer:
                scope.texts[tensor] = spell(op, tensor, in_function=scope.in_function)
        return node

    def _plain(self, op: Op, scope: Scope) -> None:
        if op.kind.role == "Enter" or (op.kind.role == "Merge" and op.inputs[1:]):
            self._refuse([op], "belong to no branch or loop")
        refs = [s for s in op.sources if s.kind.op.startswith("Ref") and s.kind.role != "Merge"]
        if scope.outer and refs and not op.kind.op.endswith("Identity") and not op.kind.role:
            self._refuse([op], "change a variable by reference, which no function can")
        inputs = [self._text(scope, tensor) for tensor in op.inputs]
        inputs += self._waits(scope, (control.name for control in self._controls(op)))
        node = self._copy(op, scope)
        node.input[:] = inputs
        if op.kind.op == "ControlTrigger":
            node.op = "NoOp"
        elif op.kind.role or op.kind.op in ("LoopCond", "RefIdentity" if scope.outer else ""):
            self._identity(node, op, scope, inputs)

    def _identity(self, node: Proto, op: Op, scope: Scope, inputs: Sequence[str]) -> None:
        become(node, "Identity", inputs)
        node.attr["T"].type = CODES[self._dtype(op.outputs[0]) or "bool"]
        scope.texts[op.outputs[0]] = output_of(op.name, in_function=scope.in_function)

    def _escaping(self, region: Branch | Loop, inner: Iterable[Op]) -> tuple[list[str], list[Op]]:
        """The inner tensors that nodes outside the region read, and the nodes they wait for."""
        members, ops = set(region.ops), [op for op in inner if op in self._needed]
        tensors = [
            t for op in ops for t in op.outputs if not members.issuperset(self._readers.get(t, ()))
        ]
        return tensors, [op for op in ops if not members.issuperset(self._waiters.get(op, ()))]

    def _function(
        self, scope: Scope, name: str, results: Sequence[tuple[str, int]], effects: Iterable[Op]
    ) -> str:
        name = self._function_names.fresh(identifier(name))
        waited = [scope.stand_ins[op.name] for op in effects if op.name in scope.stand_ins]
        self._functions.append(
            finish(scope, name, self._arguments[scope], results, waited, self._names)
        )
        return name

    def _holder_node(
        self,
        scope: Scope,
        name: str,
        op: str,
        first: Sequence[str],
        inner: Sequence[Scope],
        waited: Iterable[Op],
    ) -> Proto:
        """It takes the inputs `first`, and then the arguments that are not among those."""
        arguments = self._arguments[inner[0]]
        is_stateful = any(each.is_stateful for each in inner)
        scope.is_stateful |= is_stateful
        taken = [*arguments.taken.items()][len(first) if op == "While" else 0 :]
        inputs = [*first, *(self._text(scope, tensor, dtype) for tensor, (_, dtype) in taken)]
        inputs += self._waits(scope, [*arguments.waits_for, *(other.name for other in waited)])
        node = scope.add(
            name=self._names.fresh(f"{name}/{op}"),
            op=op if is_stateful else f"Stateless{op}",
            input=inputs,
        )
        node.attr["_lower_using_switch_merge"].b = True
        return node

    def _declare(self, node: Proto, tensors: Iterable[str]) -> None:
        shapes = node.attr["output_shapes"].list
        shapes.SetInParent()
        for x in map(self._shapes.get, tensors):
            dims = None if x is None or x.held is not None else x.dims
            numbers = [size if isinstance(size, int) else None for size in dims or ()]
            write_shape(shapes.shape.add(), None if dims is None else numbers)

    def _branch(self, branch: Branch, scope: Scope) -> None:
        placement, arguments = self._tree.placement, Arguments(self._names)
        merges = [merge for merge in branch.merges if merge in self._needed]
        inner = [op for op in branch.ops if op.place is not branch.place]
        shared, effects = self._escaping(branch, inner)
        indices = [merge.outputs[1] for merge in merges if merge.outputs[1] in self._readers]
        outputs = [*(merge.outputs[0] for merge in merges), *indices, *shared]
        if not outputs and not effects:
            return
        codes = [CODES[self._dtype(tensor) or "float32"] for tensor in outputs]
        arms, results = [Scope(scope) for _ in branch.sides], []
        for arm, side, items in zip(arms, branch.sides, branch.arms, strict=True):
            self._arguments[arm] = arguments
            self._items(items, arm)
            picked = {
                merge: next(
                    (
                        at
                        for at, pair in enumerate(zip(merge.sources, merge.inputs, strict=True))
                        if placement.place_of(*pair) is side
                    ),
                    None,
                )
                for merge in merges
            }
            if lacking := [merge for merge, at in picked.items() if at is None]:
                self._refuse(lacking, "get nothing from one side of their branch")
            texts = [self._text(arm, merge.inputs[at or 0]) for merge, at in picked.items()]
            texts += [
                self._constant(arm, np.array(picked[self._body[node_of(t)]], np.int32))
                for t in indices
            ]
            texts += [arm.texts.get(t) or self._filler(arm, t) for t in shared]
            results.append([*zip(texts, codes, strict=True)])
        waited = [c for merge in merges for c in self._controls(merge)]
        effects += [control for control in waited if control in inner]
        labels = [f"case{at}" for at in range(len(arms))] if branch.is_case else ["else", "then"]
        names = [
            self._function(arm, f"{branch.name}_{label}", own, effects)
            for arm, label, own in zip(arms, labels, results, strict=True)
        ]
        test = self._text(scope, branch.pick.inputs[1])
        node = self._holder_node(
            scope,
            branch.name,
            "Case" if branch.is_case else "If",
            [test],
            arms,
            (c for c in waited if c not in inner),
        )
        node.attr["Tin"].list.type[:], node.attr["Tout"].list.type[:] = arguments.codes, codes
        for name in ("Tin", "Tout"):
            node.attr[name].list.SetInParent()
        self._declare(node, [*outputs[: len(outputs) - len(shared)], *[""] * len(shared)])
        if branch.is_case:
            node.attr["branches"].list.func.extend(
                type(node.attr["Tin"].func)(name=name) for name in names
            )
        else:
            node.attr["Tcond"].type = CODES["bool"]
            node.attr["else_branch"].func.name, node.attr["then_branch"].func.name = names
        scope.texts.update(
            (t, output_of(node.name, at, in_function=scope.in_function))
            for at, t in enumerate(outputs)
        )
        scope.stand_ins.update((op.name, node.name) for op in effects)
        for merge in merges:
            text, kept = (
                scope.texts[merge.outputs[0]],
                dict(scope.texts.items() & {(t, scope.texts[t]) for t in indices}),
            )
            self._identity(self._copy(merge, scope), merge, scope, [text])
            scope.texts.update(kept)
        self.counts["branch"] += 1

    def _constant(self, scope: Scope, array: Array) -> str:
        node = scope.add(name=self._names.fresh("shapewright/Const"))
        write_constant(node, array)
        return output_of(node.name, in_function=True)

    def _filler(self, scope: Scope, tensor: str) -> str:
        """What the other side gives for a tensor that only a later part of this side reads."""
        dtype = self._dtype(tensor) or ""
        if not (dtype == "bool" or dtype.startswith(("float", "int", "uint", "complex"))):
            self._refuse([self._body[node_of(tensor)]], f"pass a {dtype} out of their branch")
        return self._constant(scope, np.zeros((), dtype))

    def _loop(self, loop: Loop, scope: Scope) -> None:
        variables = [variable for variable in loop.variables if variable.merge in self._needed]
        merges = [variable.merge for variable in variables]
        switches = [switch for switch in loop.switches if switch in self._needed]
        stray = [switch for switch in switches if switch.sources[0] not in merges]
        stray += [
            enter
            for enter in loop.enters
            if enter in self._needed and not enter.kind.attributes.get("is_constant")
            if not {*merges}.issuperset(self._readers[enter.outputs[0]])
        ]
        if stray or len(loop.tests) != 1:
            self._refuse(stray or loop.ops, "are not laid out as a while_loop lays them out")
        inner = [op for op in loop.ops if op not in loop.enters and op not in switches]
        shared, effects = self._escaping(loop, inner)
        if shared:
            self._refuse(
                [self._body[node_of(t)] for t in shared], "are read from outside their loop"
            )
        arguments = Arguments(self._names)
        head, body = Scope(scope), Scope(scope)
        state = {
            m.outputs[0]: arguments.name(m.outputs[0], self._dtype(m.outputs[0])) for m in merges
        }
        in_head = (
            {op for op in loop.ops if op.place.is_within(loop.place)}
            - {op for item in loop.body for op in ([item] if isinstance(item, Op) else item.ops)}
            - {*merges, *loop.switches}
        )
        tested = self._within(in_head, loop.tests)
        reused = self._within(
            in_head,
            [
                s
                for op in inner
                if op in self._needed and op not in in_head and op not in merges
                for s in (*op.sources, *self._controls(op))
            ],
        )
        if twice := [op for op in tested & reused if op.kind.is_stateful]:
            self._refuse(
                twice, "have effects, and both the test and the body of their loop read them"
            )
        for own, only in ((head, tested), (body, reused)):
            self._arguments[own] = arguments
            own.texts.update(state)
            self._items(loop.head, own, only)
        self._items(loop.body, body)
        results = [body.texts[variable.next.outputs[0]] for variable in variables]
        results += [name for name, _ in arguments.taken.values()][len(results) :]
        test = [(head.texts[loop.tests[0].outputs[0]], CODES["bool"])]
        names = (
            self._function(head, f"{loop.name}_cond", test, effects),
            self._function(
                body, f"{loop.name}_body", [*zip(results, arguments.codes, strict=True)], effects
            ),
        )
        starts = [
            self._text(scope, variable.enter.inputs[0], self._dtype(variable.merge.outputs[0]))
            for variable in variables
        ]
        waited = [
            c
            for v in variables
            for op in (v.enter, v.merge)
            for c in self._controls(op)
            if c not in inner
        ]
        node = self._holder_node(scope, loop.name, "While", starts, (head, body), waited)
        node.attr["T"].list.type[:] = arguments.codes
        node.attr["cond"].func.name, node.attr["body"].func.name = names
        node.attr["parallel_iterations"].i = loop.enters[0].kind.attributes.get(
            "parallel_iterations", 10
        )
        self._declare(node, arguments.taken)
        for switch in switches:
            port = merges.index(switch.sources[0])
            scope.texts[switch.outputs[0]] = output_of(
                node.name, port, in_function=scope.in_function
            )
        scope.stand_ins.update((op.name, node.name) for op in effects)
        self.counts["loop"] += 1

    def _within(self, allowed: set[Op], roots: Iterable[Op]) -> set[Op]:
        """What these need, as far as it is among the `allowed`."""
        found: set[Op] = set()
        pending = list(roots)
        while pending:
            if (op := pending.pop()) in allowed and op not in found:
                found.add(op)
                pending += op.needs
        return found
