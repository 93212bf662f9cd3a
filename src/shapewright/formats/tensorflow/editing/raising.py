"""Raises Switch and Merge to If, Case and While, along the tree of regions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from shapewright.errors import ModelError
from shapewright.formats.tensorflow.editing.function_builder import Builder
from shapewright.formats.tensorflow.editing.functions import nodes_of
from shapewright.formats.tensorflow.editing.nodes import forget_absent
from shapewright.formats.tensorflow.editing.raised_branches import raise_branch
from shapewright.formats.tensorflow.editing.raised_loops import raise_loop
from shapewright.formats.tensorflow.editing.scopes import Scope
from shapewright.formats.tensorflow.editing.wiring import refuse
from shapewright.formats.tensorflow.interface import PLACEHOLDERS
from shapewright.formats.tensorflow.reader import Source
from shapewright.formats.tensorflow.regions import Branch, Loop, Tree
from shapewright.graph.names import Names
from shapewright.graph.tensor import Tensor
from shapewright.schemas import Proto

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


class _Raiser(Builder):
    def __init__(
        self, tree: Tree, holder: Proto, shapes: Mapping[str, Tensor], function_names: Names
    ) -> None:
        super().__init__(tree, holder, shapes, function_names)
        self.counts: Counter[str] = Counter()

    def region(self, region: Branch | Loop, scope: Scope) -> None:
        if isinstance(region, Loop):
            raise_loop(self, region, scope)
            self.counts["loop"] += 1
        elif raise_branch(self, region, scope):
            self.counts["branch"] += 1

    def run(self) -> list[Proto]:
        """Rewrites the holder, and gives the new functions."""
        top, holder, placement = self.top, self.holder, self.tree.placement
        needed = [op for op in self.body.values() if op in self.wiring.needed]
        if tangled := [op for op in needed if op in placement.tangled]:
            refuse(tangled, "depend on branches that do not nest")
        for op in self.body.values():
            if op.proto is None:
                top.texts[op.outputs[0]], top.stand_ins[op.name] = op.name, op.name
            elif op.kind.op in PLACEHOLDERS and op.controls and op.place is not placement.top:
                self.copy(op, top).ClearField("input")  # a function cannot be fed
        self.items(self.tree.items, top)
        for key, text in [*holder.ret.items()] if top.in_function else ():
            holder.ret[key] = self.text(top, self.body.resolve(text, key)[1])
        nodes = nodes_of(holder)
        del nodes[:]
        nodes.extend(top.function.node_def)
        forget_absent(nodes, {node.name for node in nodes})
        return self.functions
