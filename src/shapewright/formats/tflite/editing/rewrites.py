"""Gives a TFLite node the parameters of a kind."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NoReturn

from shapewright.algebra import Size
from shapewright.edits import kinds
from shapewright.edits.operands import SizeOperands
from shapewright.edits.patch import Patch, Rewrite
from shapewright.edits.strided import plain_lengths, to_strided
from shapewright.errors import ModelError
from shapewright.formats.tflite.editing.descriptions import describe
from shapewright.formats.tflite.editing.values import ValueWriter
from shapewright.formats.tflite.operators import with_options
from shapewright.formats.tflite.schema import Table, table

_INDEX = "int32"
_SAME, _VALID = 0, 1


class Rewriter:
    def __init__(self, values: ValueWriter, patch: Patch, change: Rewrite) -> None:
        self._values, self._node, self._frame = values, change.node, change.node.frame
        self._graph, self._at = values.graph(self._frame), change.node.node.source
        self._old, self._build = describe(change.node), patch.builder(self._frame)
        self._sizes = SizeOperands(self._build, change.node, self._old.data)

    @property
    def _operator(self) -> Table:
        found: Table = self._graph.operators[self._at]
        return found

    def _refuse(self, reason: str) -> NoReturn:
        raise ModelError(f"{self._node} {reason}")

    def _tensor(self, sizes: Sequence[Size | None], *, is_scalar: bool = False) -> int:
        entries = [-1 if size is None else size for size in sizes]
        return self._values.index(
            self._sizes.typed(entries, _INDEX, is_scalar=is_scalar), self._frame
        )

    def _operand(self, at: int, sizes: Sequence[Size]) -> None:
        self._graph.feed(self._at, at, self._values.index(self._sizes.like(at, sizes), self._frame))

    def _pairs(self, padding: kinds.Padding, dtype: str | None) -> int:
        amounts = self._sizes.typed([n for pair in padding for n in pair], dtype)
        return self._values.pairs(amounts, self._frame)

    def _set(self, kind: str, **options: Any) -> None:
        if self._operator.builtin_options is None:
            self._become(self._node.op, self._operator.inputs, table(kind, **options))
        else:
            self._graph.operators[self._at] = with_options(self._operator, **options)

    def _become(self, op: str, inputs: Sequence[int], options: Table | None = None) -> None:
        old = self._operator
        if any(own and own.foreign_at is not None for own in (old, old.builtin_options)):
            self._refuse("has options that this release does not know, and would lose them")
        new = self._graph.operator(op, inputs, self._operator.outputs, options)
        is_same = op == self._node.op
        self._graph.operators[self._at] = (
            new.replace(opcode_index=self._operator.opcode_index) if is_same else new
        )

    def write(self, kind: kinds.Kind) -> None:
        node, graph = self._node, self._graph
        data = [self._operator.inputs[at] for at in self._old.data if node.has(at)]
        match kind:
            case kinds.Reshape(target):
                self._become("RESHAPE", [data[0], self._tensor(target)])
            case kinds.Regroup(sources) if node.op == "SQUEEZE":
                gone = tuple(axis for axis in range(node.input(0).rank) if (axis,) not in sources)
                if gone:
                    self._set("SqueezeOptions", squeeze_dims=gone)
                else:
                    self._become("RESHAPE", [data[0], graph.shape_of(data[0])])
            case kinds.Slice():
                self._slice(kind, data[0])
            case kinds.Split(axis, drops_axis=True):
                self._set("UnpackOptions", axis=axis)
            case kinds.Concat(axis, adds_axis):
                self._set("PackOptions" if adds_axis else "ConcatenationOptions", axis=axis)
            case kinds.Split(axis, None) if node.op == "SPLIT":
                self._operand(0, [axis])
            case kinds.Split(axis, tuple(lengths)):
                inputs = [data[0], self._tensor(lengths), self._tensor([axis], is_scalar=True)]
                self._become("SPLIT_V", inputs, table("SplitVOptions", num_splits=len(lengths)))
            case kinds.Pad(padding) | kinds.SpaceToBatch(padding=padding):
                at = 1 if isinstance(kind, kinds.Pad) else 2
                graph.feed(self._at, at, self._pairs(padding, node.input(at).dtype))
            case kinds.Window():
                self._window(kind, data[0])
            case kinds.Resize(sizes, None):
                self._operand(1, [size for size in sizes if size is not None])
            case kinds.Resize(sizes):
                pairs = zip(sizes, node.outputs[0].shape, strict=True)
                self._operand(0, [old if size is None else size for size, old in pairs])
            case kinds.Broadcast(sizes) | kinds.Tile(sizes) | kinds.Transpose(sizes):
                self._operand(1, sizes)
            case kinds.Sized(at, sizes):
                self._operand(at, sizes)
            case kinds.Range(start, limit, step):
                for at, size in enumerate((start, limit, step)):
                    self._operand(at, [size])
            case kinds.Reduce(_, axes):
                self._operand(1, axes)
            case kinds.Along(_, axes, count):
                if node.op == "ONE_HOT":
                    self._set("OneHotOptions", axis=axes[0])
                elif node.op in ("CUMSUM", "REVERSE_V2"):  # the others work on their last axes
                    self._operand(1, axes)
                if count is not None:
                    self._operand(1, [count])
            case kinds.Gather("slices", axis, shared):
                self._set("GatherOptions", axis=axis, batch_dims=shared)
            case _ if kind != self._old.kind:
                self._refuse("would need a form that TFLite does not have")

    def _slice(self, kind: kinds.Slice, x: int) -> None:
        if self._node.op == "SLICE" and (plain := plain_lengths(kind, self._build.facts)):
            self._operand(1, plain[0])
            self._operand(2, plain[1])
            return
        strided = to_strided(kind)
        masks = {f"{name}_mask": mask for name, mask in strided.masks._asdict().items()}
        bounds = map(self._tensor, (strided.begin, strided.end, strided.strides))
        self._become("STRIDED_SLICE", [x, *bounds], table("StridedSliceOptions", **masks))

    def _window(self, kind: kinds.Window, x: int) -> None:
        """TFLite has no explicit padding, so a convolution gets a PAD before it."""
        old = self._old.kind
        if not isinstance(old, kinds.Window) or replace(kind, padding=old.padding) != old:
            self._refuse("would need a window that follows the sizes")
        self._set("", padding=_SAME if kind.padding is None else _VALID)
        if any(amount != 0 for pair in kind.padding or () for amount in pair):
            if kind.function != "convolution":
                self._refuse(f"would need a padding of {kind.padding}, which it cannot have")
            amounts = self._pairs(((0, 0), *(kind.padding or ()), (0, 0)), _INDEX)
            self._graph.feed(self._at, 0, self._graph.moved("PAD", x, amounts))
