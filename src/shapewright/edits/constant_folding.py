"""The pass that computes small constants ahead of time, for runtimes that want a static graph."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

import numpy as np

from shapewright.analysis.tensors import qualified
from shapewright.edits import kinds
from shapewright.edits.builder import Builder
from shapewright.edits.described import DescribedModel, Operation
from shapewright.edits.editor import ModelEditor
from shapewright.edits.fold import fold
from shapewright.edits.functions import COMPARISONS, Array
from shapewright.edits.kind_values import results_of
from shapewright.edits.patch import Patch, Replace
from shapewright.graph.tensor import Tensor

LARGEST_RESULT = 1 << 16  # elements
_LARGEST_OPERAND = 1 << 20  # a table of positions, of which a part is taken
_BUDGET = 1 << 22  # elements of all results, so that no file or edit grows much
_DTYPES = ("bool", "int32", "int64", "float16", "float32", "float64")

# Runtimes differ in the last bit of these, which a later floor or comparison would show.
_INEXACT = (
    *("sin", "cos", "exp", "log", "power", "tanh", "erf", "erfc", "sigmoid", "softplus"),
    *("rsqrt", "reciprocal"),
)
_STEPS = ("floor", "floor_divide", "mod", "", *COMPARISONS)


def fold_constants(editor: ModelEditor) -> None:
    inference = editor.infer_unconditionally()
    patch = _Folding(DescribedModel(editor, inference)).patch()
    if patch.changes:
        editor.apply_folds(patch, inference)
        editor.counts["Computed {} ahead of time", "small constant"] += patch.count(Replace)
        fold(editor, arithmetic=True)  # they may decide more sizes


class _Folding:
    def __init__(self, model: DescribedModel) -> None:
        self._model, self._left = model, _BUDGET
        self._arrays: dict[str, Array] = {}
        self._nodes = [
            node
            for node in model.operations
            if not isinstance(node.kind, kinds.Constant) and self._is_constant(node)
        ]

    def _is_constant(self, node: Operation) -> bool:
        keys = [qualified(node.frame, name) for name in node.node.outputs if name]
        is_constant = self._model.constants.issuperset(keys)
        return bool(keys) and is_constant and self._model.variables.isdisjoint(keys)

    def patch(self) -> Patch:
        patch, sensitive = Patch(self._model.editor.index_type), self._before_steps()
        for frame in self._model.inference.frame.walk():
            Builder(patch, frame, frame.scope.facts, None)
        for node in self._nodes:
            if _is_inexact(node) and node.output_key(0) in sensitive:
                continue
            for port, array in enumerate(self._results(node)):
                if node.node.outputs[port]:
                    self._arrays[node.output_key(port)] = array
                    if self._model.editor.can_fold(node):
                        value = patch.builder(node.frame).constant(array, array.dtype.name)
                        patch.add(Replace(node, port, value))
        return patch

    def _before_steps(self) -> set[str]:
        """The constants from which a function with jumps is computed."""
        found: set[str] = set()
        for node in reversed(self._nodes):
            is_whole = not any("float" in (y.dtype or "") for y in node.outputs)
            is_step = isinstance(node.kind, kinds.Elementwise) and node.function in _STEPS
            ports = range(len(node.outputs))
            if is_whole or is_step or any(node.output_key(port) in found for port in ports):
                found.update(self._source(node, at) for at in node.data)
        return found

    def _source(self, node: Operation, at: int) -> str:
        frame, name = self._model.source(node.frame, node.node.inputs[at])
        return frame.scope.prefix + name

    def _results(self, node: Operation) -> Sequence[Array]:
        """Empty if they are large, or not known for sure."""
        given = [at for at in range(len(node.inputs)) if node.has(at)]
        if not (
            all(_is_within(y, min(LARGEST_RESULT, self._left)) for y in node.outputs)
            and all(_is_within(node.input(at), _LARGEST_OPERAND) for at in given)
        ):
            return ()
        found = ((at, self._operand(node, at)) for at in given)
        operands = {at: array for at, array in found if array is not None}
        if len(operands) < len(given):
            return ()
        try:
            with np.errstate(all="raise", under="ignore"):
                own = self._model.editor.compute(node, operands)
                data = [operands[at] for at in node.data]
                shapes = [y.fixed_shape for y in node.outputs]
                results = results_of(node.description, data, shapes) if own is None else [own]
                pairs = [*zip(results, node.outputs, strict=True)]
                arrays = [np.asarray(array).astype(y.dtype) for array, y in pairs]
        except (ArithmeticError, IndexError, TypeError, ValueError):  # the runtime has the say
            return ()
        if any(a.shape != y.fixed_shape for a, y in zip(arrays, node.outputs, strict=True)):
            return ()
        self._left -= sum(array.size for array in arrays)
        return arrays

    def _operand(self, node: Operation, at: int) -> Array | None:
        key, x = self._source(node, at), node.input(at)
        maker = self._model.makers.get(key)
        is_stored = maker is None or isinstance(maker.kind, kinds.Constant)
        if key in self._arrays or not (is_stored or x.is_constant):
            return self._arrays.get(key)
        return self._model.array(node, at)


def _is_within(x: Tensor, most: int) -> bool:
    is_fixed = x.dims is not None and all(isinstance(size, int) for size in x.dims)
    return x.dtype in _DTYPES and is_fixed and 0 < prod(x.fixed_shape) <= most


def _is_inexact(node: Operation) -> bool:
    match node.kind:
        case kinds.MatMul() | kinds.Reduce("sum" | "mean" | "") | kinds.Along("sum"):
            return "float" in (node.outputs[0].dtype or "")
    return node.function in _INEXACT
