"""The folding pass: what the sizes decide becomes a constant."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from shapewright.algebra import symbols_of
from shapewright.analysis.node_context import final
from shapewright.analysis.tensors import qualified
from shapewright.edits import kinds
from shapewright.edits.builder import Builder
from shapewright.edits.described import DescribedModel, Operation
from shapewright.edits.editor import ModelEditor
from shapewright.edits.patch import Patch, Replace, Rewrite
from shapewright.engine.frame import Frame
from shapewright.graph.constants import STRUCT_CODES
from shapewright.graph.scope import is_computable
from shapewright.graph.tensor import Collection, Tensor


def fold(editor: ModelEditor, *, arithmetic: bool) -> None:
    """Folds the branches that are decided and, if asked, sizes that are numbers."""
    editor.fold_branches(arithmetic=arithmetic)
    if arithmetic:
        inference = editor.infer_unconditionally()
        patch = fold_sizes(DescribedModel(editor, inference))
        editor.apply_folds(patch, inference)
        editor.counts["Folded {} of size arithmetic", "node"] += patch.count(Replace)


def fold_sizes(model: DescribedModel) -> Patch:
    """Replaces each node whose results are known, and gives lists the shapes of their items."""
    patch = Patch(model.editor.index_type)
    for frame in model.inference.frame.walk():
        Builder(patch, frame, frame.scope.facts, None)
    items = _item_shapes(model) if model.editor.declares_items else {}
    for node in model.operations:
        if _is_known(node) and model.editor.can_fold(node):
            for port, y in enumerate(node.outputs):
                if node.node.outputs[port]:
                    array = np.array(y.values, y.dtype).reshape(y.fixed_shape)
                    value = patch.builder(node.frame).constant(array, y.dtype)
                    patch.add(Replace(node, port, value))
        elif isinstance(node.kind, kinds.List):
            shapes = [items[key] for key in _lists_at(node) if key in items]
            if shapes:
                patch.add(Rewrite(node, replace(node.kind, element=shapes[0])))
    return patch


def _is_known(node: Operation) -> bool:
    outputs = [y for y, name in zip(node.outputs, node.node.outputs, strict=True) if name]
    if isinstance(node.kind, kinds.Constant) or (node.region and node.region.kind != "call"):
        return False
    # A later node may require one value of the data, as an assertion does. It must still see it.
    own = (x.values or () for name in node.node.outputs if (x := node.frame[name]))
    if not all(is_computable(value) for values in own for value in symbols_of(*values)):
        return False
    return bool(outputs) and all(y.is_constant and y.dtype in STRUCT_CODES for y in outputs)


def _lists_at(node: Operation) -> list[str]:
    names = (*node.node.inputs, *node.node.outputs)
    return [qualified(node.frame, name) for name in names if name and _is_list(node.tensor(name))]


def _is_list(x: Tensor) -> bool:
    return isinstance(x.held, Collection)


def _item_shapes(model: DescribedModel) -> dict[str, tuple[int, ...]]:
    """For each list whose items have one fixed shape from the node that makes it to the last.

    A new list is blank, so the shape comes from its later states.
    """
    first: dict[str, str] = {}

    def root(key: str) -> str:
        while first.setdefault(key, key) != key:
            key = first[key]
        return key

    for node in model.operations:
        for head, *others in filter(None, _same_lists(node)):
            first.update({root(other): root(head) for other in others})
    patterns = defaultdict(set)
    for frame in model.inference.frame.walk():
        for name in (name for name, x in frame.items() if _is_list(x) and not frame.is_dead):
            held = final(model.inference, frame, name).held
            if isinstance(held, Collection) and not held.blank:
                patterns[root(frame.scope.prefix + name)].add(held.pattern)
    shapes = {}
    for key in [*first]:
        pattern, *rest = patterns[root(key)] or [None]
        numbers = tuple(size for size in pattern or () if isinstance(size, int))
        if not rest and numbers == pattern:
            shapes[key] = numbers
    return shapes


def _same_lists(node: Operation) -> Iterator[list[str]]:
    """Groups of tensors that may be states of one list."""
    kind = node.kind

    def keys(*places: tuple[Frame, str]) -> list[str]:
        return [qualified(f, name) for f, name in places if name and _is_list(f[name] or Tensor())]

    inputs = [(node.frame, name) for name in node.node.inputs]
    outputs = [(node.frame, name) for name in node.node.outputs]
    if isinstance(kind, kinds.Loop):
        body = kind.frames[-1]
        for each in kind.carried:
            inner = (
                *zip(kind.frames, each.names, strict=True),
                (body, body.graph.outputs[each.result]),
            )
            yield keys(inputs[each.operand], *inner, *outputs[each.port : each.port + 1])
    elif isinstance(kind, kinds.Call | kinds.Branch):
        operands = [inputs[at] for at in node.data[isinstance(kind, kinds.Branch) :]]
        for frame in node.frames:
            for ours, theirs in ((operands, frame.graph.inputs), (outputs, frame.graph.outputs)):
                yield from (keys(a, (frame, b)) for a, b in zip(ours, theirs, strict=False))
    elif isinstance(kind, kinds.Identity):
        yield from (keys(inputs[at], y) for at, y in zip(node.data, outputs, strict=False))
    else:
        yield _lists_at(node)
