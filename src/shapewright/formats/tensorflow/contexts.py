"""Rebuilds the cond and while contexts that TensorFlow 1 records, and that freezing drops."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import TypeAlias

from shapewright.formats.tensorflow.interface import is_gradient
from shapewright.formats.tensorflow.operations import Op
from shapewright.formats.tensorflow.placement import ARM, FlowContext, is_loop_switch, is_switch
from shapewright.formats.tensorflow.regions import Branch, Item, Loop, Tree
from shapewright.messages.tensorflow import (
    CondContextDef,
    ControlFlowContextDef,
    ValuesDef,
    WhileContextDef,
)
from shapewright.schemas import Proto

_Contexts: TypeAlias = list[ControlFlowContextDef]


def contexts_of(tree: Tree) -> _Contexts:
    """The outermost contexts, with the others nested in them."""
    return _Builder(tree).contexts(tree.items)


def add_collections(meta: Proto, contexts: Iterable[ControlFlowContextDef]) -> None:
    for context in contexts:
        is_cond = context.has_cond_ctxt()
        own = context.cond_ctxt if is_cond else context.while_ctxt
        collection = meta.collection_def["cond_context" if is_cond else "while_context"]
        collection.bytes_list.value.append(own.to_byte_array())


class _Builder:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._readers: dict[str, Op] = {}  # the first of each tensor
        for op in reversed(tree.body.values()):
            self._readers.update(dict.fromkeys(op.inputs, op))
        self._names: set[str] = set()

    def contexts(self, items: Sequence[Item]) -> _Contexts:
        regions: dict[Hashable, list[Item]] = {}
        for item in items:
            if not isinstance(item, Op):
                regions.setdefault(item.whole if isinstance(item, Branch) else item, []).append(
                    item
                )
        found: _Contexts = []
        for first, *others in regions.values():
            if isinstance(first, Loop):
                found.append(ControlFlowContextDef(while_ctxt=self._while(first)))
            else:
                found += self._conds(
                    [part for part in (first, *others) if isinstance(part, Branch)]
                )
        return found

    def _conds(self, parts: list[Branch]) -> Iterator[ControlFlowContextDef]:
        first = parts[0]
        arms = [[item for part in parts for item in part.arms[at]] for at in range(len(first.arms))]
        if first.is_case:  # only TensorFlow 2 makes these, and it has no context for them
            yield from (context for arm in arms for context in self.contexts(arm))
            return
        switches = [switch for part in parts for switch in part.switches] or [first.first_switch]
        switches.sort(key=self._tree.position.__getitem__)
        pivots = [switch for switch in switches if switch.inputs[0] == switch.inputs[1]][:1]
        scope = first.name if not pivots else pivots[0].name.rpartition("/")[0] or first.name
        # A gradient runs under the same predicate, but is made after the context was left.
        members = [
            op
            for part in parts
            for op in part.ops
            if is_gradient(scope) or not is_gradient(op.name)
        ]
        own = set(members).difference(pivots)
        copy = self._tree.body.get(f"{scope}/pred_id")
        predicate = copy.outputs[0] if copy else switches[-1].inputs[1]
        for port, suffix in ((1, ""), (0, "_1")):
            pivot = self._tree.body.get(f"{scope}/switch_{'ft'[port]}")
            pivot_name = pivot.outputs[0] if pivot else switches[0].outputs[port]
            ops = [op for op in members if op.place.is_within(first.sides[port])]
            used = [s for s in switches if s in own and s.outputs[port] in self._readers]
            external = {predicate: predicate}
            for switch in used:
                external[switch.inputs[0]] = switch.inputs[0]
                external[_captured(switch)] = switch.outputs[port]
            brought = (tensor for switch in used for tensor in self._used_outputs(switch))
            yield ControlFlowContextDef(
                cond_ctxt=CondContextDef(
                    context_name=self._unused(f"{scope}/cond_text{suffix}"),
                    pred_name=predicate,
                    pivot_name=pivot_name,
                    branch=port,
                    values_def=self._values(ops, first.sides[port], external, pivot_name, *brought),
                    nested_contexts=self.contexts(arms[port]),
                )
            )

    def _while(self, loop: Loop) -> WhileContextDef:
        variables, in_file_order = loop.variables, self._tree.position.__getitem__
        enters = sorted(loop.enters, key=in_file_order)
        test = loop.tests[0].outputs[0] if loop.tests else ""
        counter = variables[0] if variables else None
        started = counter.switch.outputs[1] if counter and counter.switch else test
        reader = self._readers.get(started)
        external = {_captured(op): op.outputs[0] for op in enters if _is_constant_enter(op)}
        ops = [op for op in loop.ops if op.place.is_within(loop.place)]
        last = sorted(filter(None, map(self._tree.exits.get, loop.switches)), key=in_file_order)
        exits = [op.outputs[0] for op in last]
        ends = [*exits, *(op.outputs[0] for op in enters)]
        return WhileContextDef(
            context_name=self._unused(loop.place.key),
            parallel_iterations=enters[0].kind.attributes["parallel_iterations"],
            back_prop=True,  # TensorFlow's default: the graph does not show it, nor `swap_memory`
            pivot_name=test,
            pivot_for_pred_name=counter.merge.outputs[0] if counter else "",
            pivot_for_body_name=reader.outputs[0] if reader and reader.outputs else started,
            loop_exit_names=exits,
            loop_enter_names=[op.outputs[0] for op in enters if not _is_constant_enter(op)],
            values_def=self._values(ops, loop.place, external, *ends),
            nested_contexts=self.contexts([*loop.head, *loop.body]),
        )

    def _values(
        self, ops: Iterable[Op], place: FlowContext, external: dict[str, str], *more: str
    ) -> ValuesDef:
        """What a nested branch makes also counts as a context's own. What a loop makes does not."""
        values = {*more, *external, *external.values()}
        for op in ops:
            if is_switch(op) and not is_loop_switch(op) and op.inputs[0] != op.inputs[1]:
                values.update(self._used_outputs(op))
            elif op.kind.role == "Exit":
                values.update(op.outputs if op.place.loop() is place.loop() else ())
            elif op.kind.role != "Enter" and (
                op.place.kind == ARM or op.place.loop() is place.loop()
            ):
                values.update(op.outputs)
        return ValuesDef(values=sorted(values), external_values=external)

    def _used_outputs(self, switch: Op) -> list[str]:
        """A Switch that hands a value straight to a Merge counts with both its outputs."""
        used = [tensor for tensor in switch.outputs if tensor in self._readers]
        return switch.outputs if any(self._readers[t].kind.role == "Merge" for t in used) else used

    def _unused(self, name: str) -> str:
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name


def _is_constant_enter(op: Op) -> bool:
    return op.kind.role == "Enter" and bool(op.sources and op.kind.attributes["is_constant"])


def _captured(op: Op) -> str:
    """The tensor that a Switch or an Enter brings in, before any outer context did so."""
    while _is_constant_enter(source := op.sources[0]) or (
        is_switch(source) and not is_loop_switch(source)
    ):
        op = source
    return op.inputs[0]
