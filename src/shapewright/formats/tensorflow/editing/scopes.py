"""A graph or a function that is being built out of the nodes of another."""

from __future__ import annotations

from collections.abc import Sequence

from shapewright.errors import ModelError
from shapewright.formats.tensorflow.dtypes import CODES
from shapewright.formats.tensorflow.editing.nodes import forget_absent
from shapewright.graph.names import Names, identifier
from shapewright.schemas import Proto, message_class


class Scope:
    """A graph or a function that is being built.

    Tensors and operations go by their old names. What is not here is taken from `outer`.
    """

    def __init__(self, outer: Scope | None, *, in_function: bool = True) -> None:
        self.outer, self.in_function = outer, in_function
        self.function = message_class("tensorflow.FunctionDef")()
        self.texts: dict[str, str] = {}  # how its nodes name each tensor
        self.stand_ins: dict[str, str] = {}  # the node to wait for, in place of each operation
        self.is_stateful = False

    def add(self, **fields: object) -> Proto:
        return self.function.node_def.add(**fields)


class Arguments:
    """What the functions of one branch or loop all take, and what their node waits for."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self.taken: dict[str, tuple[str, str]] = {}  # the name and the dtype, by tensor
        self.waits_for: dict[str, None] = {}

    def name(self, tensor: str, dtype: str | None) -> str:
        if tensor not in self.taken:
            if dtype is None:
                raise ModelError(f"the type of {tensor} is not known")
            stem = identifier(tensor.removesuffix(":0")).lower().lstrip("_")
            self.taken[tensor] = self._names.fresh(f"arg_{stem}"), dtype
        return self.taken[tensor][0]

    @property
    def codes(self) -> list[int]:
        return [CODES[dtype] for _, dtype in self.taken.values()]


def finish(
    scope: Scope,
    name: str,
    arguments: Arguments,
    results: Sequence[tuple[str, int]],
    effects: Sequence[str],
    names: Names,
) -> Proto:
    """The function that gives these results, each with its dtype, and runs the `effects`."""
    function = scope.function
    function.signature.name, function.signature.is_stateful = name, scope.is_stateful
    for argument, dtype in arguments.taken.values():
        function.signature.input_arg.add(name=argument, type=CODES[dtype])
    for text, code in results:
        output = function.signature.output_arg.add(name=names.fresh("result"), type=code)
        function.ret[output.name] = text
    for effect in dict.fromkeys(effects):
        function.signature.control_output.append(effect)
        function.control_ret[effect] = effect
    forget_absent(function.node_def, {node.name for node in function.node_def})
    return function
