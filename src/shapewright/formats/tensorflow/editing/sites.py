"""Where new nodes go, and how a tensor gets there from the graph around.

A function takes it as an argument. In TensorFlow 1 it passes a Switch or an Enter, and a node
without inputs waits for a pivot, so that each is dead just when its neighbours are.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from functools import cached_property

from shapewright.formats.tensorflow.dtypes import CODES
from shapewright.formats.tensorflow.editing.holders import Holder
from shapewright.formats.tensorflow.editing.nodes import add_input, write_shape
from shapewright.formats.tensorflow.operations import node_of
from shapewright.formats.tensorflow.placement import frame_of
from shapewright.formats.tensorflow.regions import Branch, Loop
from shapewright.schemas import Proto


class Site:
    """The top level of the graph."""

    def __init__(self, holder: Holder) -> None:
        self.holder = holder
        self.depth = 1  # of its place in the holder

    @property
    def controls(self) -> list[str]:
        """What a node without inputs waits for."""
        return []


class Inner(Site, ABC):
    def __init__(self, holder: Holder, outer: Site) -> None:
        super().__init__(holder)
        self.outer, self.depth = outer, outer.depth + 1 if holder is outer.holder else 1

    @abstractmethod
    def take(self, text: str, dtype: str) -> str:
        """Brings in a tensor of the outer site."""


class Caller:
    """A node that runs functions. `fed` are the operands that the patch changes."""

    def __init__(
        self, node: Proto, holders: Callable[[], Sequence[Holder]], fed: Collection[int]
    ) -> None:
        self.node, self._holders, self._fed = node, holders, fed
        self._added: dict[str, int] = {}

    def argument(self, text: str, dtype: str) -> int:
        """Where its functions have this tensor, counted back from their last argument."""
        node, is_loop = self.node, self.node.op.endswith(("While", "For"))
        data = [other for other in node.input if not other.startswith("^")]
        first = node.op.endswith(("If", "Case"))
        same = (at for at in range(first, len(data)) if data[at].removesuffix(":0") == text)
        at = self._added.get(
            text, next((n for n in same if not is_loop and n not in self._fed), -1)
        )
        if at >= 0:
            return at - len(data)
        self._added[text], holders = len(data), self._holders()
        add_input(node, text)
        for holder in holders:
            holder.add_argument(dtype, is_returned=is_loop and holder is holders[-1])
        if (types := "T" if is_loop else "Tin") in node.attr:
            node.attr[types].list.type.append(CODES[dtype])
        for name in ("output_shapes", "_output_shapes") if is_loop else ():
            if name in node.attr and node.attr[name].list.shape:
                write_shape(node.attr[name].list.shape.add(), None)
        node.ClearField("experimental_type")
        return -1


class Function(Inner):
    def __init__(self, holder: Holder, outer: Site, caller: Caller) -> None:
        super().__init__(holder, outer)
        self.caller = caller

    def take(self, text: str, dtype: str) -> str:
        at = self.caller.argument(text, dtype)
        return str(self.holder.proto.signature.input_arg[at].name)


class Arm(Inner):
    """One side of a cond."""

    def __init__(self, outer: Site, branch: Branch, port: int) -> None:
        super().__init__(outer.holder, outer)
        self.branch, self._port = branch, port
        # The copy of the predicate that the branch's own Switches read holds it together.
        own = [switch for switch in branch.switches if switch.inputs[0] != switch.inputs[1]]
        self._test = self.holder.text(
            (own or branch.switches or [branch.first_switch])[0].inputs[1]
        )

    def take(self, text: str, dtype: str) -> str:
        count = {"num_outs": len(self.branch.sides)} if self.branch.is_case else {}
        op = "_SwitchN" if self.branch.is_case else "Switch"
        node = self.holder.add(op, [text, self._test], "", T=dtype, **count)
        return self.holder.output(node, self._port)

    @cached_property
    def controls(self) -> list[str]:
        dtype = "int32" if self.branch.is_case else "bool"
        return [f"^{self.holder.add('Identity', [self.take(self._test, dtype)], T=dtype).name}"]


class Head(Inner):
    """The part of a while_loop up to its test."""

    def __init__(self, outer: Site, loop: Loop) -> None:
        super().__init__(outer.holder, outer)
        self.loop = loop

    def take(self, text: str, dtype: str) -> str:
        other = self.loop.enters[0]
        node = self.holder.add(
            "Enter",
            [text],
            T=dtype,
            frame_name=frame_of(other).encode(),
            is_constant=True,
            parallel_iterations=other.kind.attributes["parallel_iterations"],
        )
        return self.holder.output(node)

    @property
    def controls(self) -> list[str]:
        return [f"^{self.loop.variables[0].merge.name}"]


class Trip(Inner):
    """The body of a while_loop."""

    def __init__(self, head: Head) -> None:
        super().__init__(head.holder, head)
        self.loop = head.loop

    def take(self, text: str, dtype: str) -> str:
        return self.holder.output(self.holder.add("Identity", [text, *self.controls], T=dtype))

    @cached_property
    def controls(self) -> list[str]:
        tensor = self.loop.switches[0].outputs[1]
        dtype = (self.holder.body[node_of(tensor)].kind.dtypes or [None])[0]
        return [f"^{self.holder.add('Identity', [self.holder.text(tensor)], T=dtype).name}"]
