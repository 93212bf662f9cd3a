"""The ONNX operators that hold sizes, for freeing sizes within a sample."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import cast

from shapewright.algebra import Size, product, symbols_of
from shapewright.analysis.steps import Step
from shapewright.edits.equations import Guess
from shapewright.edits.factors import Factor, axis_of, is_kept, kept, merged, new_of, old_of
from shapewright.edits.numbers import check_numbers
from shapewright.edits.patterns import Array, Pattern
from shapewright.edits.plan import Plan
from shapewright.edits.reshaping import reshaped
from shapewright.edits.resizing import Resizer
from shapewright.edits.seen import Seen
from shapewright.edits.writer import Writer
from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference
from shapewright.files import Document
from shapewright.onnx.editing import (
    resized_cuts,
    resized_flow,
    resized_joins,
    resized_picks,
    resized_windows,
)
from shapewright.onnx.editing.constants import Constants, regenerate
from shapewright.onnx.editing.folding import SHAPE_READERS
from shapewright.onnx.editing.operands import assign, operand
from shapewright.onnx.editing.writer import OnnxWriter, set_attribute

# For each operator, the input whose numbers set its output's shape, and its name as an attribute.
_SIZE_INPUTS = {
    "Expand": (1, ""),
    "Tile": (1, ""),
    "ConstantOfShape": (0, ""),
    "Range": (1, ""),
    "TopK": (1, "k"),
    "OneHot": (1, ""),
    "AffineGrid": (1, ""),
    "Col2Im": (1, ""),
    "MaxUnpool": (2, ""),
    "CenterCropPad": (1, ""),
    "DFT": (1, ""),
    **dict.fromkeys(("HannWindow", "HammingWindow", "BlackmanWindow"), (0, "")),
}
_ARITHMETIC = (
    *("Add", "Sub", "Mul", "Div", "Mod", "Pow", "Min", "Max", "Clip", "Where", "Sum"),
    *("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Trilu"),
)
# A constant that any other operator reads is taken for weights.
_TAKE_PATTERNS = (
    *_ARITHMETIC,
    *("And", "Or", "Xor", "Not", "Neg", "Cast", "CastLike", "Sin", "Cos", "Exp", "Identity"),
    *("Concat", "Expand", "Tile", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"),
    *("Slice", "CumSum", "ScatterND", "ScatterElements", "Scatter", "If", "Loop", "Scan"),
)
_PATTERN_INPUTS = {
    **dict.fromkeys(("Gather", "GatherElements", "GatherND"), (1,)),
    **dict.fromkeys(("LSTM", "GRU", "RNN"), (4, 5, 6)),
    "Attention": (3,),
    "RotaryEmbedding": (3,),
    "Gemm": (2,),
    "OneHot": (0,),
    "ReverseSequence": (1,),
}


class OnnxResizer(Resizer):
    shape_readers = SHAPE_READERS

    def __init__(self, inference: Inference, plan: Plan, document: Document) -> None:
        super().__init__(inference, plan)
        self._model, self._constants = document.message, Constants(document)
        self.tables: list[resized_joins.Table] = []
        self._handlers: dict[str, Callable[[Step], Sequence[Seen]]] = {
            "Reshape": self._reshape,
            "Flatten": self._flatten,
            "Squeeze": self._squeeze,
            "Resize": self._resize,
            **{
                op: partial(handler, self)
                for module in (
                    resized_cuts,
                    resized_flow,
                    resized_joins,
                    resized_picks,
                    resized_windows,
                )
                for op, handler in module.HANDLERS.items()
            },
        }

    def writer_for(self, frame: Frame, outer: Writer | None) -> Writer:
        return OnnxWriter(self._model, frame.graph.source, self.facts, outer)

    def holds_weights(self, step: Step, at: int) -> bool:
        if step.op == "MatMul":  # leading axes are a batch
            return len(step.input(at).dims or ()) <= 2
        return step.op not in _TAKE_PATTERNS and at not in _PATTERN_INPUTS.get(step.op, ())

    def array(self, step: Step, at: int) -> Array | None:
        return self._constants.array(step.frame, step.node.inputs[at])

    def numbers(self, step: Step, at: int) -> Array | None:
        if step.key(at) not in self.seen:
            return self.array(step, at)
        return self._constants.dequantized(step.frame, step.node.inputs[at])

    def regenerate(self, writer: Writer, pattern: Pattern, sizes: Mapping[int, Size]) -> str:
        return regenerate(cast(OnnxWriter, writer), pattern, sizes)

    def number(self, writer: Writer, size: Size, dtype: str | None) -> str:
        return writer.reshape(cast(OnnxWriter, writer).cast(writer.size(size), dtype), ())

    def handle(self, step: Step) -> Sequence[Seen]:
        if step.op in self._handlers:
            return self._handlers[step.op](step)
        if step.op in _SIZE_INPUTS:
            return self._sized(step, *_SIZE_INPUTS[step.op])
        outputs = self.mapped(step, steering=[1] if step.op == "Unsqueeze" else [])
        for at in range(len(step.inputs)) if step.op in _ARITHMETIC else ():
            check_numbers(self, step, at, outputs[0], is_divisor=(step.op, at) == ("Div", 1))
        if step.op in ("Add", "Mul"):
            self.tables += resized_joins.tables_of(self, step)
        if step.op in ("LSTM", "GRU", "RNN") and step.input(4).is_constant:
            self.forbid(step, outputs[0].axes or (), "is given fixed lengths for {new} steps")
        return outputs

    def rewrite(
        self, step: Step, at: int, name: str, sizes: Callable[[], list[Size] | None]
    ) -> None:
        """Gives an input or an attribute these sizes, once they are known, unless they are None."""

        def write(writer: Writer) -> None:
            if (new := sizes()) is not None:
                assign(cast(OnnxWriter, writer), step, at, name, new)
                self.rewritten.add(step.node)

        self.writing(write)

    def rewrite_entries(
        self, step: Step, at: int, name: str, given: Sequence[Factor], wanted: Sequence[Factor]
    ) -> None:
        def sizes() -> list[Size] | None:
            new = [self.value(size.new) for size in wanted]
            return None if new == [self.value(size.new) for size in given] else new

        self.rewrite(step, at, name, sizes)

    def _sized(self, step: Step, at: int, name: str) -> Sequence[Seen]:
        x = operand(step, at, name)
        if x is None or x.values is None or x.dtype not in ("int32", "int64"):
            if step.op == "Range" and x is not None and x.is_constant:
                return self._float_range(step)
            return self.mapped(step)
        first = self.operand(step, 0) if at and step.op != "Range" else Seen(())
        given = self.given(step, at, x)

        def guess(old: int) -> Guess:
            axis = first.shape[step.attribute("axis", -1)] if step.op == "TopK" else ()
            if step.op == "TopK" and not self.changes(axis):
                return Guess(old)
            return self.guesser.share(step, old, f"is given the size {old}", new_of(axis))

        wanted = [self.loosened(size, guess) for size in given]
        self.rewrite_entries(step, at, name, given, wanted)
        if not step.has(at):  # it is an attribute, so its rule cannot be shown a variable
            return self.mapped(step, {0: first})
        sizes = {at: wanted}
        if step.op == "Range":
            sizes |= {n: self.given(step, n, step.input(n)) for n in (0, 2)}
            return [self.mapped(step, {}, sizes)[0]._replace(is_position=True)]
        if step.op == "Tile" and first.axes is not None:
            pairs = zip(wanted, first.axes, strict=True)
            return [
                self.derived(step, [first], (axis_of(n.old, n.new) + axis for n, axis in pairs))
            ]
        if step.op == "AffineGrid" and first.axes is not None:
            self.equations.equate(wanted[0].new, new_of(first.axes[0]), step)
            grid = [axis_of(n.old, n.new) for n in wanted[2:]]
            return [self.derived(step, [first], (first.axes[0], *grid, kept(len(grid))))]
        return self.mapped(step, {0: first} if at else {}, sizes)

    def _float_range(self, step: Step) -> Sequence[Seen]:
        start, limit, delta = (step.input(at).uniform for at in range(3))
        if (start, delta) != (0, 1) or limit % 1 or limit < 2:
            return self.mapped(step)
        size = self.loosened(
            Factor(int(limit), int(limit)),
            lambda old: self.guesser.size(step, old, f"counts to {old}"),
        )
        self.rewrite_entries(step, 1, "", kept(size.old), [size])
        return [Seen(((size,),), is_position=True)]

    def _reshape(self, step: Step) -> Sequence[Seen]:
        x, target = self.operand(step, 0), step.input(1)
        given = self.given(step, 1, target) if target.values is not None else []
        axes = reshaped(self, step, x, given)

        def sizes() -> list[Size] | None:
            new = [self.value(new_of(axis)) for axis in axes]
            old = [self.value(new_of(axis)) for axis in x.axes or ()]
            entries = [self.value(entry.new) for entry in given]
            if not step.attribute("allowzero"):
                entries = [old[at] if n == 0 and old else n for at, n in enumerate(entries)]
            is_exact = product(old) == product(new)
            agree = (
                entry == size or (entry == -1 and is_exact)
                for entry, size in zip(entries, new, strict=False)
            )
            if all(agree) and (given or not any(map(self.changes, axes))):
                return None
            free = [size for size in new if symbols_of(size)]
            return [-1 if is_exact and free == [size] else size for size in new]

        self.rewrite(step, 1, "shape", sizes)
        return [x._replace(axes=None if step.outputs[0].dims is None else tuple(axes), values=None)]

    def _squeeze(self, step: Step) -> Sequence[Seen]:
        x = self.operand(step, 0)
        if operand(step, 1, "axes") is not None:
            return self.mapped(step, {0: x}, steering=[1])

        def list_axes(writer: Writer) -> None:
            """Otherwise a freed size would go too whenever it is 1."""
            assert isinstance(writer, OnnxWriter)
            dims = step.input(0).dims or ()
            if not any(map(self.changes, x.axes or ())) or symbols_of(*dims):
                return
            ones = [at for at, size in enumerate(dims) if size == 1]
            if not ones:
                writer.become(step.node, "Identity", step.node.source.input[0])
            elif writer.opset < 13:
                set_attribute(step.node.source, "axes", ones)
            else:
                writer.feed(step.node, 1, writer.numbers(ones))
            self.rewritten.add(step.node)

        self.writing(list_axes)
        return [x._replace(axes=tuple(reshaped(self, step, x)))]

    def _flatten(self, step: Step) -> Sequence[Seen]:
        x, at = self.operand(step, 0), step.attribute("axis", 1)
        if x.axes is None:
            return self.mapped(step, {0: x})
        return [x._replace(axes=(merged(x.axes[:at]), merged(x.axes[at:])), values=None)]

    def _resize(self, step: Step) -> Sequence[Seen]:
        x, sizes = self.operand(step, 0), step.input(3)
        if not sizes.values or x.axes is None:
            return self.mapped(step, {0: x})
        chosen = [axis % len(x.axes) for axis in step.attribute("axes", range(len(x.axes)))]
        given, wanted = self.given(step, 3, sizes), []
        for axis, size in zip(chosen, given, strict=True):
            source = x.axes[axis]
            is_passed = size.is_kept and size.old == old_of(source)
            is_sampled = not is_kept(source) and (axis >= 2 or (axis == 1 and len(x.axes) < 3))
            if is_passed and not is_sampled and self._is_beside_image(step, axis):
                wanted.append(Factor(size.old, new_of(source)))
                continue
            guess = partial(
                self.guesser.resized, step, before=old_of(source), source=new_of(source)
            )
            wanted.append(self.loosened(size, guess))
            self.checking(partial(self.guesser.check_held, step, wanted[-1], new_of(source)))
        self.rewrite_entries(step, 3, "", given, wanted)
        return self.mapped(step, {0: x}, {3: wanted}, picks=True)

    def _is_beside_image(self, step: Step, axis: int) -> bool:
        """The batch, or channels that come first or last."""
        before, after = step.input(0).shape, step.outputs[0].shape
        return axis != 1 or len(before) != 4 or before[2] == after[2] or before[3] != after[3]
