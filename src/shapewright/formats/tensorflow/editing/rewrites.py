"""Gives a TensorFlow node the parameters of a kind."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from shapewright.algebra import Size
from shapewright.analysis.node_context import NodeContext
from shapewright.edits import kinds
from shapewright.edits.builder import Builder
from shapewright.edits.operands import SizeOperands
from shapewright.edits.patch import Value
from shapewright.edits.strided import plain_lengths, to_strided
from shapewright.errors import ModelError
from shapewright.formats.tensorflow.editing import lists, operators
from shapewright.formats.tensorflow.editing.descriptions import describe
from shapewright.formats.tensorflow.editing.nodes import become, set_attributes, write_shape
from shapewright.formats.tensorflow.editing.windows import TRANSPOSED
from shapewright.schemas import Proto

_INDEX = "int32"
_EXPLICITLY_PADDED = ("Conv2D", "DepthwiseConv2dNative", "MaxPool", "_FusedConv2D")


class Target(NamedTuple):
    """A node, in a graph or in a TFLite file, and how its inputs name new values."""

    proto: Proto
    text: Callable[[Value], str]
    pairs: Callable[[Value], str]  # the same, for a vector that it takes as two columns


class Rewriter:
    """Writes the parameters of a kind into one node."""

    def __init__(self, node: NodeContext, target: Target, build: Builder) -> None:
        self._node, self._target, self._proto, self._build = node, target, target.proto, build
        self._old = describe(node)
        self._sizes = SizeOperands(build, node, self._old.data)

    def _refuse(self, reason: str) -> NoReturn:
        raise ModelError(f"{self._node} {reason}")

    def _text(self, sizes: Sequence[Size], *, is_scalar: bool = False) -> str:
        return self._target.text(self._sizes.typed(sizes, _INDEX, is_scalar=is_scalar))

    def _operand(self, at: int, sizes: Sequence[Size]) -> None:
        value = self._sizes.like(at, sizes)
        self._proto.input[at] = self._target.text(value)

    def _pairs(self, at: int, padding: kinds.Padding) -> None:
        amounts = self._sizes.typed(
            [n for pair in padding for n in pair], self._node.input(at).dtype
        )
        self._proto.input[at] = self._target.pairs(amounts)

    def _become(self, op: str, *parameters: str, **attributes: Any) -> None:
        """The node keeps its data, and what it waits for."""
        inputs = self._proto.input
        controls = [text for text in inputs if text.startswith("^")]
        data = [inputs[at] for at in self._old.data]
        become(self._proto, op, [*data, *parameters, *controls], ("T", "Tparams", "Tindices"))
        set_attributes(self._proto, **attributes)

    def write(self, kind: kinds.Kind) -> None:
        node, proto = self._node, self._proto
        match kind:
            case kinds.Reshape(target):
                sizes = self._text([-1 if size is None else size for size in target])
                self._become("Reshape", sizes, Tshape=_INDEX)
            case kinds.Regroup(sources) if node.op == "Squeeze":
                gone = [axis for axis in range(node.input(0).rank) if (axis,) not in sources]
                self._become("Squeeze" if gone else "Identity")
                set_attributes(proto, **({"squeeze_dims": gone} if gone else {}))
            case kinds.Slice():
                self._slice(kind)
            case kinds.Split(axis, drops_axis=True) | kinds.Concat(axis, adds_axis=True):
                set_attributes(proto, axis=axis)
            case kinds.Split(axis, None) if node.op == "Split":
                self._operand(0, [axis])
            case kinds.Split(axis, tuple(lengths)):
                sizes = self._text([-1 if size is None else size for size in lengths])
                along = self._text([axis], is_scalar=True)
                self._become("SplitV", sizes, along, Tlen=_INDEX, num_split=len(lengths))
            case kinds.Concat(axis):
                self._operand(0 if node.op == "Concat" else len(node.inputs) - 1, [axis])
            case kinds.Pad(padding) | kinds.SpaceToBatch(padding=padding):
                self._pairs(2 if node.op.endswith("ND") else 1, padding)
            case kinds.Window():
                self._window(kind)
            case kinds.Resize(sizes) if node.op in TRANSPOSED and sizes[0] is not None:
                pairs = zip(sizes, node.outputs[0].shape, strict=True)
                self._operand(0, [old if size is None else size for size, old in pairs])
            case kinds.Resize(sizes):
                given = [size for size in sizes if size is not None]
                self._operand(0 if node.op in TRANSPOSED else 1, given)
            case kinds.Broadcast(sizes) | kinds.Tile(sizes) | kinds.Transpose(sizes):
                self._operand(1, sizes)
            case kinds.Sized(at, sizes):
                self._operand(at, sizes)
            case kinds.Range(start, limit, step):
                for at, size in enumerate((start, limit, step)):
                    self._operand(at, [size])
            case kinds.Reduce(_, axes):
                self._operand(1, axes)
            case kinds.Along():
                self._along(kind)
            case kinds.Gather("slices", axis, shared):
                along = self._text([axis], is_scalar=True)
                self._become("GatherV2", along, Taxis=_INDEX, batch_dims=shared)
            case kinds.Einsum(equation):
                set_attributes(proto, equation=equation.encode())
            case kinds.List():
                self._list(kind)
            case kinds.Loop(limit=limit) if limit is not None:
                self._operand(1, [limit])
            case _ if kind != self._old.kind:
                self._refuse("would need a form that TensorFlow does not have")

    def _slice(self, kind: kinds.Slice) -> None:
        if self._node.op == "Slice" and (plain := plain_lengths(kind, self._build.facts)):
            self._operand(1, plain[0])
            self._operand(2, plain[1])
        else:
            strided = to_strided(kind)
            masks = {f"{name}_mask": mask for name, mask in strided.masks._asdict().items()}
            texts = map(self._text, (strided.begin, strided.end, strided.strides))
            self._become("StridedSlice", *texts, Index=_INDEX, **masks)

    def _window(self, kind: kinds.Window) -> None:
        old, proto = self._old.kind, self._proto
        if (
            not isinstance(old, kinds.Window)
            or old.kernel + old.strides != kind.kernel + kind.strides
        ):
            self._refuse("would need a window that follows the sizes")
        by_axis = dict(zip(kind.axes, kind.padding or (), strict=False))
        amounts = [n for axis in range(len(kind.axes) + 2) for n in by_axis.get(axis, (0, 0))]
        if all(amount == 0 for amount in amounts):
            proto.attr.pop("explicit_paddings", None)
            set_attributes(proto, padding=b"SAME" if kind.padding is None else b"VALID")
        elif proto.op in _EXPLICITLY_PADDED and all(isinstance(n, int) for n in amounts):
            set_attributes(proto, padding=b"EXPLICIT", explicit_paddings=amounts)
        else:
            self._refuse(f"would need a padding of {amounts}, which it cannot have")

    def _along(self, kind: kinds.Along) -> None:
        op = self._node.op
        if op in operators.BATCH_NORMS:
            self._refuse("normalises over the whole batch. Pin its training flag with --value")
        if op == "OneHot":
            set_attributes(self._proto, axis=kind.axes[0])
        elif op.startswith(("Cum", "Reverse")):  # the others work on their last axes
            self._operand(1, kind.axes)
        if kind.count is not None and op == "TopK":
            self._become("TopKV2", self._text([kind.count], is_scalar=True))
        elif kind.count is not None:
            self._operand(1, [kind.count])

    def _list(self, kind: kinds.List) -> None:
        node, proto, build = self._node, self._proto, self._build
        operands, old = lists.OPERANDS[node.op], self._old.kind
        if kind.action == "concat" and kind.axis:
            self._refuse("joins the items of a list along their first axis, where the batch is")
        if isinstance(old, kinds.List) and kind.length is not None and kind.length != old.length:
            if operands.length is not None:
                self._operand(operands.length, [kind.length])
            elif operands.indices is not None:
                indices = self._target.text(build.range(kind.length))
                proto.input[operands.indices] = indices
            if node.op == "TensorListScatterV2":
                self._operand(3, [kind.length])
            elif node.op == "TensorListStack":
                set_attributes(
                    proto, num_elements=kind.length if isinstance(kind.length, int) else -1
                )
        if kind.element is None:
            return
        if operands.shape is not None:
            sizes = [-1 if size is None else size for size in kind.element]
            shape = self._sizes.typed(sizes, node.input(operands.shape).dtype)
            proto.input[operands.shape] = self._target.text(shape)
        numbers = [size if isinstance(size, int) else None for size in kind.element]
        for name, dims in (("element_shape", numbers), ("element_shape_except0", numbers[1:])):
            if name in proto.attr:
                write_shape(proto.attr[name].shape, dims)
