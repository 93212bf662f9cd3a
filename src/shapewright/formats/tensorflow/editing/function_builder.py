"""Copies the nodes of a graph into the functions that its regions become."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence

from shapewright.edits.functions import Array
from shapewright.formats.tensorflow.dtypes import CODES, DTYPES
from shapewright.formats.tensorflow.editing.nodes import (
    become,
    output_of,
    spell,
    write_constant,
    write_shape,
)
from shapewright.formats.tensorflow.editing.scopes import Arguments, Scope, finish
from shapewright.formats.tensorflow.editing.wiring import Wiring, refuse
from shapewright.formats.tensorflow.operations import Op, node_of, port_of
from shapewright.formats.tensorflow.placement import is_switch
from shapewright.formats.tensorflow.regions import Branch, Item, Loop, Tree
from shapewright.graph.names import Names, identifier
from shapewright.graph.tensor import Tensor
from shapewright.schemas import Proto


class Builder(ABC):
    """Copies operations into the functions of the regions that they lie in."""

    def __init__(
        self, tree: Tree, holder: Proto, shapes: Mapping[str, Tensor], function_names: Names
    ) -> None:
        self.tree, self.body, self.holder, self.wiring = tree, tree.body, holder, Wiring(tree)
        self.names, self.top = Names(tree.body), Scope(None, in_function=hasattr(holder, "ret"))
        self.functions: list[Proto] = []
        self.arguments: dict[Scope, Arguments] = {}
        self._shapes, self._function_names = shapes, function_names

    @abstractmethod
    def region(self, region: Branch | Loop, scope: Scope) -> None:
        """Adds the node that stands for it."""

    def dtype(self, tensor: str) -> str | None:
        op = self.body[tensor.partition(":")[0]]
        if op.proto is None:
            return next(
                DTYPES.get(a.type) for a in self.holder.signature.input_arg if a.name == op.name
            )
        return op.kind.dtypes[port_of(tensor)] if op.kind.dtypes else None

    def text(self, scope: Scope, tensor: str, dtype: str | None = None) -> str:
        dtype, tensor = dtype or self.dtype(tensor), self.wiring.original(tensor)
        if tensor in scope.texts:
            return scope.texts[tensor]
        if scope.outer is None:
            refuse([self.body[node_of(tensor)]], "are read from outside their loop")
        return self.arguments[scope].name(tensor, dtype)

    def waits(self, scope: Scope, names: Iterable[str]) -> list[str]:
        """A function cannot wait for a node outside it, so the node that calls it does."""
        own = []
        for name in names:
            if name in scope.stand_ins:
                own.append(f"^{scope.stand_ins[name]}")
            elif scope.outer is not None:
                self.arguments[scope].waits_for[name] = None
            else:
                refuse([self.body[name]], "are waited for from outside their loop")
        return [*dict.fromkeys(own)]

    def items(self, items: Sequence[Item], scope: Scope, only: set[Op] | None = None) -> None:
        for item in items:
            ops = [item] if isinstance(item, Op) else item.ops
            if (self.wiring.needed if only is None else only).isdisjoint(ops):
                continue
            if not isinstance(item, Op):
                self.region(item, scope)
            elif not (is_switch(item) or item.name in self.top.stand_ins):
                self._plain(item, scope)

    def copy(self, op: Op, scope: Scope) -> Proto:
        node = scope.add()
        node.CopyFrom(op.proto)
        scope.stand_ins[op.name] = op.name
        scope.is_stateful |= op.kind.is_stateful
        for tensor in op.outputs:
            if tensor in self.wiring.readers or not scope.outer:
                scope.texts[tensor] = spell(op, tensor, in_function=scope.in_function)
        return node

    def _plain(self, op: Op, scope: Scope) -> None:
        if op.kind.role == "Enter" or (op.kind.role == "Merge" and op.inputs[1:]):
            refuse([op], "belong to no branch or loop")
        refs = [s for s in op.sources if s.kind.op.startswith("Ref") and s.kind.role != "Merge"]
        if scope.outer and refs and not op.kind.op.endswith("Identity") and not op.kind.role:
            refuse([op], "change a variable by reference, which no function can")
        inputs = [self.text(scope, tensor) for tensor in op.inputs]
        inputs += self.waits(scope, (control.name for control in self.wiring.controls(op)))
        node = self.copy(op, scope)
        node.input[:] = inputs
        if op.kind.op == "ControlTrigger":
            node.op = "NoOp"
        elif op.kind.role or op.kind.op in ("LoopCond", "RefIdentity" if scope.outer else ""):
            self.identity(node, op, scope, inputs)

    def identity(self, node: Proto, op: Op, scope: Scope, inputs: Sequence[str]) -> None:
        become(node, "Identity", inputs)
        node.attr["T"].type = CODES[self.dtype(op.outputs[0]) or "bool"]
        scope.texts[op.outputs[0]] = output_of(op.name, in_function=scope.in_function)

    def function(
        self, scope: Scope, name: str, results: Sequence[tuple[str, int]], effects: Iterable[Op]
    ) -> str:
        name = self._function_names.fresh(identifier(name))
        waited = [scope.stand_ins[op.name] for op in effects if op.name in scope.stand_ins]
        self.functions.append(
            finish(scope, name, self.arguments[scope], results, waited, self.names)
        )
        return name

    def holder_node(
        self,
        scope: Scope,
        name: str,
        op: str,
        first: Sequence[str],
        inner: Sequence[Scope],
        waited: Iterable[Op],
    ) -> Proto:
        """It takes the inputs `first`, and then the arguments that are not among those."""
        arguments = self.arguments[inner[0]]
        is_stateful = any(each.is_stateful for each in inner)
        scope.is_stateful |= is_stateful
        taken = [*arguments.taken.items()][len(first) if op == "While" else 0 :]
        inputs = [*first, *(self.text(scope, tensor, dtype) for tensor, (_, dtype) in taken)]
        inputs += self.waits(scope, [*arguments.waits_for, *(other.name for other in waited)])
        node = scope.add(
            name=self.names.fresh(f"{name}/{op}"),
            op=op if is_stateful else f"Stateless{op}",
            input=inputs,
        )
        node.attr["_lower_using_switch_merge"].b = True
        return node

    def declare(self, node: Proto, tensors: Iterable[str]) -> None:
        shapes = node.attr["output_shapes"].list
        shapes.SetInParent()
        for x in map(self._shapes.get, tensors):
            dims = None if x is None or x.held is not None else x.dims
            numbers = [size if isinstance(size, int) else None for size in dims or ()]
            write_shape(shapes.shape.add(), None if dims is None else numbers)

    def constant(self, scope: Scope, array: Array) -> str:
        node = scope.add(name=self.names.fresh("shapewright/Const"))
        write_constant(node, array)
        return output_of(node.name, in_function=True)
