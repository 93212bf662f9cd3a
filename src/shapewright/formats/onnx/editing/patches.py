"""Applies a patch to an ONNX model."""

from __future__ import annotations

from collections.abc import Sequence

from shapewright.algebra import Size
from shapewright.edits import kinds
from shapewright.edits.patch import Deliver, Feed, Patch, Replace, Rewrite
from shapewright.errors import ModelError
from shapewright.formats.onnx.editing.graphs import rename
from shapewright.formats.onnx.editing.values import ValueWriter, is_computed
from shapewright.formats.onnx.editing.writer import set_attribute, set_input
from shapewright.rules.slicing import ENDLESS
from shapewright.schemas import Proto

# The opsets from which axes are an operand.
_AXES_SINCE = {"ReduceSum": 13, "MeanVarianceNormalization": 1 << 30}


def apply_patch(model: Proto, patch: Patch) -> None:
    values = ValueWriter(model)
    # The model's outputs come last, as they take the names that all other changes go by.
    outputs = [c for c in patch.changes if isinstance(c, Deliver) and c.frame.outer is None]
    for change in patch.changes:
        match change:
            case Feed(node, at, value):
                set_input(node.node.source, at, values.name(value))
            case Rewrite():
                _Rewriter(values, patch, change).write(change.kind)
            case Replace(node, port, value) if _is_folded(change, model):
                name = node.node.outputs[port]
                values.name(patch.builder(node.frame).output(node, port))
                values.writer(node.frame).constant(value.settings["array"], name)
            case Replace(node, port, value):
                writer, new = values.writer(node.frame), values.name(value)
                values.name(patch.builder(node.frame).output(node, port))
                writer.name_as(new, node.node.outputs[port])
            case Deliver(frame, at, value) if frame.outer is not None:
                own = values.writer(frame).op("Identity", values.name(value), unique=True)
                frame.graph.source.output[at].name = own
    results = {
        change.frame.graph.outputs[change.result]: values.name(change.value) for change in outputs
    }
    if outputs:
        writer = values.writer(outputs[0].frame)
        inner = {name: writer.names.fresh(f"{name}/unmoved") for name in results}
        names = [value.name for value in model.graph.output]
        rename(model.graph, inner)
        for value, name in zip(model.graph.output, names, strict=True):
            value.name = name
        for name, result in results.items():
            writer.name_as(result, name)


def _is_folded(change: Replace, model: Proto) -> bool:
    """Whether an initializer can take the output's name."""
    frame, name = change.node.frame, change.node.node.outputs[change.port]
    has_room = frame.outer is None or model.ir_version >= 4
    return change.value.primitive == "constant" and has_room and name not in frame.graph.outputs


class _Rewriter:
    """Gives one node the parameters of a kind."""

    def __init__(self, values: ValueWriter, patch: Patch, change: Rewrite) -> None:
        self._values, self._node = values, change.node
        self._proto, self._build = change.node.node.source, patch.builder(change.node.frame)
        self._writer = values.writer(change.node.frame)

    def _operand(self, at: int, sizes: Sequence[Size], dtype: str | None = "int64") -> None:
        build, is_scalar = self._build, self._node.input(at).dims == ()
        made = (
            build.scalar(sizes[0], dtype) if is_scalar else build.cast(build.vector(sizes), dtype)
        )
        set_input(self._proto, at, self._values.name(made))

    def _attribute(self, name: str, sizes: Sequence[Size] | Size) -> None:
        if not all(isinstance(n, int) for n in (sizes if isinstance(sizes, Sequence) else [sizes])):
            raise ModelError(
                f"{self._node} would need {name} of {sizes}, which opset {self._writer.opset} "
                "cannot compute. Convert the model to a later opset first"
            )
        set_attribute(self._proto, name, sizes)

    def _parameter(self, at: int, name: str, since: int, sizes: Sequence[Size]) -> None:
        if self._writer.opset >= since:
            self._operand(at, sizes)
        else:
            self._attribute(name, list(sizes))

    def write(self, kind: kinds.Kind) -> None:
        node, proto = self._node, self._proto
        match kind:
            case kinds.Reshape(target):
                self._reshape([-1 if size is None else size for size in target])
            case kinds.Regroup(sources):
                gone = [axis for axis in range(node.input(0).rank) if (axis,) not in sources]
                if gone:
                    self._parameter(1, "axes", 13, gone)
                else:
                    proto.op_type = "Identity"
            case kinds.Slice(bounds):
                self._slice({at: own for at, own in enumerate(bounds) if own != kinds.Bounds()})
            case kinds.Split(axis, lengths):
                set_attribute(proto, "axis", axis)
                if lengths is not None:
                    self._parameter(1, "split", 13, [n for n in lengths if n is not None])
            case kinds.Pad(padding):
                del proto.input[3:]
                self._parameter(1, "pads", 11, [pair[side] for side in (0, 1) for pair in padding])
            case kinds.Window(padding=None):
                set_attribute(proto, "pads", None)
                set_attribute(proto, "auto_pad", "SAME_UPPER")
            case kinds.Window(padding=tuple(padding)):
                self._attribute("pads", [pair[side] for side in (0, 1) for pair in padding])
            case kinds.Resize(sizes) if node.op == "ConvTranspose":
                self._attribute("output_shape", [size for size in sizes if size is not None])
            case kinds.Resize(sizes):
                axes = node.attribute("axes", range(len(sizes)))
                given = [size for axis in axes if (size := sizes[axis]) is not None]
                self._operand(2 if node.op == "MaxUnpool" else 3, given)
            case kinds.Broadcast(sizes) | kinds.Tile(sizes):
                self._operand(1, sizes)
            case kinds.Sized(at, sizes):
                self._operand(at, sizes, node.input(at).dtype)
            case kinds.Range(start, limit, step):
                for at, size in enumerate((start, limit, step)):
                    self._operand(at, [size], node.outputs[0].dtype)
            case kinds.Reduce(_, axes) if not node.op.startswith("Arg"):
                self._parameter(1, "axes", _AXES_SINCE.get(node.op, 18), axes)
            case kinds.Reduce(_, axes):
                set_attribute(proto, "axis", axes[0])
            case kinds.Along():
                self._along(kind)
            case kinds.Transpose(order):
                set_attribute(proto, "perm", order)
            case kinds.Einsum(equation):
                set_attribute(proto, "equation", equation)
            case kinds.Gather("coordinates", batch_dims=count):
                set_attribute(proto, "batch_dims", count)
            case (
                kinds.Concat(axis) | kinds.Gather(axis=axis) | kinds.List("split" | "concat", axis)
            ):
                set_attribute(proto, "axis", axis)
            case kinds.Loop(limit=limit) if limit is not None:
                self._operand(0, [limit])
            case kinds.Loop(scanned=scanned, stacked=stacked) if scanned:
                set_attribute(proto, "scan_input_axes", [each.axis for each in scanned])
                set_attribute(proto, "scan_output_axes", [each.axis for each in stacked] or None)

    def _reshape(self, sizes: Sequence[Size]) -> None:
        proto, target = self._proto, self._build.vector(sizes)
        self._writer.require_opset(5, "A computed target")
        proto.op_type, proto.input[:] = "Reshape", [proto.input[0], self._values.name(target)]
        proto.ClearField("attribute")
        if self._writer.opset >= 14 and is_computed(target):
            set_attribute(proto, "allowzero", 1)

    def _slice(self, bounds: dict[int, kinds.Bounds]) -> None:
        def far(size: Size | None, sign: int, step: Size) -> Size:
            is_backward = isinstance(step, int) and step < 0
            return sign * (-ENDLESS if is_backward else ENDLESS) if size is None else size

        bounds = bounds or {0: kinds.Bounds()}
        self._parameter(1, "starts", 10, [far(b.start, -1, b.step) for b in bounds.values()])
        self._parameter(2, "ends", 10, [far(b.end, 1, b.step) for b in bounds.values()])
        self._parameter(3, "axes", 10, [*bounds])
        if self._writer.opset >= 10:
            self._operand(4, [own.step for own in bounds.values()])

    def _along(self, kind: kinds.Along) -> None:
        op = self._node.op
        if op.startswith("Cum"):
            self._operand(1, kind.axes)
        elif op == "MeanVarianceNormalization":
            set_attribute(self._proto, "axes", kind.axes)
        elif op not in ("Trilu", "Det"):
            set_attribute(self._proto, "axis", kind.axes[0])
        if kind.count is not None and self._node.has(1):
            self._operand(1, [kind.count], self._node.input(1).dtype)
        elif kind.count is not None:
            self._attribute("k", kind.count)
