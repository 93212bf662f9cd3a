"""Turns a solution and its answers into a patch."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from shapewright.algebra import Size, product, substitute, symbols_of
from shapewright.edits import kinds
from shapewright.edits.builder import Builder
from shapewright.edits.described import Operation
from shapewright.edits.expansions import same_padding, written_out
from shapewright.edits.free.factors import new_of
from shapewright.edits.free.formulas import Formula, built
from shapewright.edits.free.questions import Answer
from shapewright.edits.free.resolution import Resolution
from shapewright.edits.free.rules.frames import FRAMES, blocks_before
from shapewright.edits.free.system import Number, Table, Template
from shapewright.edits.patch import Feed, Patch, Replace, Rewrite, Value
from shapewright.engine.frame import Frame
from shapewright.errors import ModelError


def patch_of(resolution: Resolution) -> Patch:
    return _Patching(resolution).run()


class _Patching:
    def __init__(self, resolution: Resolution) -> None:
        self._answers, self._solution = resolution.answers, resolution.solution
        self._system = resolution.solution.system
        self._patch = Patch(self._system.model.editor.index_type)
        self._operands: dict[tuple[Operation, int], Value] = {}

    def run(self) -> Patch:
        system, patch = self._system, self._patch
        self._offer(system.model.inference.frame, None)
        for table in system.tables:
            answer = self._answers.get(table.address)
            if answer and callable(program := answer.reading.value):
                self._require_room(table, answer)
                self._operands[table.node, table.operand] = program(patch.builder(table.node.frame))
        attributes: dict[Operation, dict[str, tuple[Number, Formula]]] = defaultdict(dict)
        stored = dict(self._operands)
        for number in system.numbers:
            answer = self._answers.get(number.address)
            if answer is None or (formula := answer.reading.value) is None or callable(formula):
                continue
            if isinstance(number.operand, str):
                attributes[number.node][number.operand] = number, formula
            else:
                self._set_number(number, number.operand, formula, stored)
        for node, at, size in system.indices:
            self._set_index(node, at, self._solution.value(size))
        for parameter in system.parameters:
            answer = self._answers.get(parameter.address)
            # Another export or the user may give the same count, without the convention's name.
            if answer and any(
                (own.convention, own.key) == (FRAMES, answer.reading.key)
                for own in answer.question.readings
            ):
                self._crop_to_blocks(parameter.node)
        for (node, at), value in self._operands.items():
            patch.add(Feed(node, at, value))
        for template in system.templates:
            self._rewrite(template)
        for node, numbers in attributes.items():
            self._set_attributes(node, numbers)
        return patch

    def _require_room(self, table: Table, answer: Answer) -> None:
        """A table that is cut serves no larger size."""
        numbers = self._system.plan.numbers
        dims = [substitute(self._solution.value(new_of(axis)), numbers) for axis in table.axes]
        pairs = zip(dims, table.node.input(table.operand).shape, strict=True)
        is_larger = any(isinstance(new - old, int) and new > old for new, old in pairs)
        if is_larger and answer.question.listed(answer.reading).convention == "shorter":
            raise ModelError(
                f"{table.node} would need {answer.question.subject} as {dims}, but no formula "
                "goes on beyond its values. Give a longer export with --like"
            )

    def _dims(self, key: str) -> list[Size] | None:
        value = self._system.values.get(key)
        if value is None or value.axes is None or value.items:
            return None
        return [self._solution.value(new_of(axis)) for axis in value.axes]

    def _offer(self, frame: Frame, outer: Builder | None) -> None:
        build, prefix = Builder(self._patch, frame, self._solution.facts, outer), frame.scope.prefix
        for name in frame.graph.inputs if outer else self._system.model.inference.inputs:
            build.offer(build.tensor(name), self._dims(prefix + name), is_input=True)
        for node in self._system.model.operations_of(frame):
            for inner in node.frames:
                self._offer(inner, build)
            for name in filter(None, node.node.outputs):
                build.offer(build.tensor(name), self._dims(prefix + name), is_input=False)

    def _operand(self, node: Operation, at: int) -> Value:
        return self._operands.get((node, at)) or self._patch.builder(node.frame).operand(node, at)

    def _set_number(
        self, number: Number, at: int, formula: Formula, stored: dict[tuple[Operation, int], Value]
    ) -> None:
        node, x = number.node, number.node.input(at)
        build = self._patch.builder(node.frame)
        value = built(formula, build, x.dtype)
        if x.size == 1 and (node, at) not in stored:
            self._operands[node, at] = build.reshape(value, x.shape) if x.shape else value
        elif number.traced is not None:
            is_it = build.apply(
                "equal", stored.get((node, at)) or build.operand(node, at), number.traced
            )
            self._operands[node, at] = build.apply("where", is_it, value, self._operand(node, at))

    def _crop_to_blocks(self, gather: Operation) -> None:
        if found := blocks_before(self._system.model, gather):
            node, axis = found
            signal, blocks = self._dims(node.key(0)), self._dims(node.output_key(0))
            if (
                signal
                and blocks
                and isinstance(size := blocks[axis + 1], int)
                and signal[axis] % size != 0
            ):
                build = self._patch.builder(node.frame)
                kept = build.range(signal[axis] // size * size)
                self._operands[node, 0] = build.gather(build.operand(node, 0), kept, axis)

    def _set_index(self, node: Operation, at: int, size: Size) -> None:
        build, x = self._patch.builder(node.frame), node.input(at)
        if size != x.uniform:
            value = build.scalar(size, x.dtype)
            self._operands[node, at] = build.reshape(value, x.shape) if x.shape else value

    def _set_attributes(self, node: Operation, numbers: dict[str, tuple[Number, Formula]]) -> None:
        build, dtype = self._patch.builder(node.frame), node.outputs[0].dtype
        values = {name: built(formula, build, dtype) for name, (_, formula) in numbers.items()}
        if isinstance(node.kind, kinds.MatMul) and node.kind.is_plain:
            factors = [(self._operand(node, at), node.input(at).rank) for at in node.data[:2]]
            terms = [self._operand(node, at) for at in node.data[2:]]
            made = written_out(
                build, node.kind, factors, terms, {**node.description.numbers, **values}
            )
        elif isinstance(node.kind, kinds.Sized) and not node.data:
            made = build.apply(
                "add", build.apply("multiply", build.output(node), 0), values["value"]
            )
        else:
            raise ModelError(
                f"{node} holds its {next(iter(numbers))} as a number, which cannot be computed"
            )
        self._patch.add(Replace(node, 0, made))

    def _rewrite(self, template: Template) -> None:
        node, value = template.node, self._solution.value
        wanted, present = (kinds.with_sizes(kind, value) for kind in template[1:3])
        if isinstance(wanted, kinds.Reshape) and isinstance(present, kinds.Reshape):
            wanted = self._target(node, wanted, present)
        elif isinstance(wanted, kinds.Slice) and isinstance(present, kinds.Slice):
            wanted = self._bounds(node, wanted, present)
        elif isinstance(wanted, kinds.Window) and wanted != present:
            self._window(node, wanted)
            return
        elif isinstance(wanted, kinds.List) and template.items and template.items.axes:
            element = tuple(value(new_of(axis)) for axis in template.items.axes)
            if any(map(self._solution.changes, element)):
                wanted = replace(wanted, element=element)
        if wanted != present:
            self._patch.add(Rewrite(node, wanted))

    def _target(
        self, node: Operation, wanted: kinds.Reshape, present: kinds.Reshape
    ) -> kinds.Reshape:
        """Unless the elements are sure to fill the target, a -1 would hide a size that fails."""
        dims = [size for size in wanted.target if size is not None]
        source = self._dims(node.key(node.data[0]))
        is_exact = source is None or product(source) == product(dims)
        pairs = zip(present.target, dims, strict=False)
        if all(entry == size or (entry is None and is_exact) for entry, size in pairs):
            return present
        free = [size for size in dims if symbols_of(size)]
        return kinds.Reshape(tuple(None if is_exact and free == [size] else size for size in dims))

    def _bounds(self, node: Operation, wanted: kinds.Slice, present: kinds.Slice) -> kinds.Slice:
        """A position at a fixed distance from the end need not be computed."""

        def plain(size: Size | None, before: Size | None, whole: Size) -> Size | None:
            if size is None or size == before or isinstance(size, int):
                return size
            back = size - whole
            return None if back == 0 else back if isinstance(back, int) and back < 0 else size

        dims = self._dims(node.key(node.data[0])) or node.input(node.data[0]).shape
        bounds = (
            kinds.Bounds(
                plain(own.start, old.start, whole) if own.start != whole else whole,
                plain(own.end, old.end, whole),
                own.step,
            )
            for own, old, whole in zip(wanted.bounds, present.bounds, dims, strict=True)
        )
        return replace(wanted, bounds=tuple(bounds))

    def _window(self, node: Operation, wanted: kinds.Window) -> None:
        assert isinstance(node.kind, kinds.Window)
        build, source = self._patch.builder(node.frame), node.data[0]
        dims = self._dims(node.key(source)) or list(node.input(source).shape)
        if wanted.kernel != node.kind.kernel:
            self._patch.add(Replace(node, 0, self._pool(node, wanted, dims)))
        elif wanted.padding == same_padding(wanted, [dims[at] for at in wanted.axes]):
            self._patch.add(Rewrite(node, replace(wanted, padding=None)))
        elif wanted.function == "convolution" and wanted.padding:
            amounts = dict(zip(wanted.axes, wanted.padding, strict=True))
            padding = [amounts.get(at, (0, 0)) for at in range(len(dims))]
            self._patch.add(Feed(node, source, build.pad(self._operand(node, source), padding)))
            self._patch.add(Rewrite(node, replace(wanted, padding=((0, 0),) * len(wanted.axes))))
        else:
            raise ModelError(f"{node} holds its padding as numbers, which cannot be computed")

    def _pool(self, node: Operation, kind: kinds.Window, dims: list[Size]) -> Value:
        """A window that is computed becomes an axis of its own, which is then reduced."""
        build, cells = self._patch.builder(node.frame), self._dims(node.output_key(0)) or []
        widths = dict(zip(kind.axes, kind.kernel, strict=True))
        is_tiling = all(
            size == stride or cells[at] == 1
            for at, size, stride in zip(kind.axes, kind.kernel, kind.strides, strict=True)
        )
        is_padded = kind.padding is None or any(pair != (0, 0) for pair in kind.padding)
        if (
            is_padded
            or kind.has_indices
            or not (is_tiling and kind.function and {*kind.dilations} == {1})
        ):
            raise ModelError(f"{node} holds its window as numbers, which cannot be computed")
        x = self._operand(node, node.data[0])
        if all(widths[at] == dims[at] or widths[at] == 1 for at in kind.axes):
            return build.reduce(
                kind.function, x, [at for at in kind.axes if widths[at] == dims[at]]
            )
        for at in reversed(kind.axes):
            # Where the cells do not divide the axis, an adaptive pool differs, so this must fail.
            if widths[at] != dims[at] // cells[at] or not isinstance(cells[at], int):
                x = build.gather(x, build.range(cells[at] * widths[at]), at)
            before, after = dims[:at], cells[at + 1 :]
            x = build.reshape(x, [*before, cells[at], widths[at], *after], is_exact=False)
            x = build.reshape(
                build.reduce(kind.function, x, [at + 1]), [*before, cells[at], *after]
            )
        return x
