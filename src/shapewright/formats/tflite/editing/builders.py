"""Changes a model's tables. Tensors and operators keep their numbers until the end."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np

from shapewright.edits.functions import Array
from shapewright.errors import ModelError
from shapewright.formats.tflite.liveness import needed_operators
from shapewright.formats.tflite.operators import operator_name, reached_from
from shapewright.formats.tflite.schema import Table, members, table
from shapewright.formats.tflite.tensors import CODES, DTYPES, scale_tensors
from shapewright.graph.names import identifier
from shapewright.graph.node_order import CycleError, in_order

NEW = "shapewright/"  # starts the names of new tensors
_LAST_OLD_CODE = 127
_BLANK = table("SubGraph", tensors=(), inputs=(), outputs=(), operators=())
_FIRST_VERSIONS = {"BROADCAST_TO": 2}


def with_tensors(operator: Table, change: Callable[[int], int]) -> Table:
    sides = {name: getattr(operator, name) for name in ("inputs", "outputs", "intermediates")}
    return operator.replace(
        **{
            name: tuple([change(n) if n >= 0 else n for n in old])
            for name, old in sides.items()
            if old
        }
    )


def with_scales(tensor: Table, change: Callable[[int], int]) -> Table:
    if not (scales := scale_tensors(tensor)):
        return tensor
    details = tensor.quantization.details.replace(**{k: change(n) for k, n in scales.items()})
    return tensor.replace(quantization=tensor.quantization.replace(details=details))


def with_metadata(model: Table, name: str, content: bytes | None) -> Table:
    """None removes the entry."""
    entries = [entry for entry in model.metadata if entry.name != name]
    buffers = [*model.buffers]
    if content is not None:
        buffers = [*(buffers or [table("Buffer")]), table("Buffer", data=content)]
        entries.append(table("Metadata", name=name, buffer=len(buffers) - 1))
    changed = model.replace(metadata=tuple(entries), buffers=tuple(buffers))
    return _without_unused(changed, model)


def _used_buffers(model: Table) -> set[int]:
    holders = (*model.metadata, *(t for subgraph in model.subgraphs for t in subgraph.tensors))
    return {*model.metadata_buffer, *(holder.buffer for holder in holders)}


def _reached(model: Table) -> set[int]:
    return reached_from(model, [0, *(s.subgraph_index for s in model.signature_defs)])


def _without_unused(model: Table, before: Table) -> Table:
    """Empties the subgraphs and buffers that have lost their use. All keep their numbers."""
    gone = _reached(before) - _reached(model)
    subgraphs = (_BLANK if at in gone else own for at, own in enumerate(model.subgraphs))
    model = model.replace(subgraphs=tuple(subgraphs))
    gone = {*_used_buffers(before), *range(len(before.buffers), len(model.buffers))}
    gone -= {0, *_used_buffers(model)}
    buffers = (table("Buffer") if at in gone else own for at, own in enumerate(model.buffers))
    return model.replace(buffers=tuple(buffers))


class ModelBuilder:
    def __init__(self, model: Table) -> None:
        self._model = model
        self._codes, self._buffers = (
            [*model.operator_codes],
            [*(model.buffers or [table("Buffer")])],
        )
        self._contents: dict[bytes, int] = {}
        self._subgraphs: dict[int, SubgraphBuilder] = {}

    def subgraph(self, number: int) -> SubgraphBuilder:
        if number not in self._subgraphs:
            self._subgraphs[number] = SubgraphBuilder(self, self._model.subgraphs[number])
        return self._subgraphs[number]

    def new_subgraph(self) -> tuple[int, SubgraphBuilder]:
        number = len(self._model.subgraphs)
        self._model = self._model.replace(subgraphs=(*self._model.subgraphs, _BLANK))
        return number, self.subgraph(number)

    def code(self, op: str) -> int:
        """The highest version that the file has of an operator, or else its first."""
        number = members("BuiltinOperator").index(op)
        found = [
            (code.version, at)
            for at, code in enumerate(self._codes)
            if operator_name(code) == op and not code.custom_code
        ]
        if found:
            return max(found)[1]
        old, version = min(number, _LAST_OLD_CODE), _FIRST_VERSIONS.get(op, 1)
        self._codes.append(
            table("OperatorCode", builtin_code=number, deprecated_builtin_code=old, version=version)
        )
        return len(self._codes) - 1

    def custom_code(self, op: str) -> int:
        if not any(code.custom_code == op for code in self._codes):
            number = members("BuiltinOperator").index("CUSTOM")
            codes = {"builtin_code": number, "deprecated_builtin_code": number}
            self._codes.append(table("OperatorCode", custom_code=op, **codes))
        return next(at for at, code in enumerate(self._codes) if code.custom_code == op)

    def buffer(self, content: bytes) -> int:
        if content not in self._contents:
            self._contents[content] = len(self._buffers)
            self._buffers.append(table("Buffer", data=content))
        return self._contents[content]

    def finish(self) -> Table:
        """Without what nothing needs any more."""
        model = self._model.replace(operator_codes=tuple(self._codes), buffers=tuple(self._buffers))
        subgraphs, signatures = [*model.subgraphs], [*model.signature_defs]
        for number, builder in self._subgraphs.items():
            subgraphs[number] = builder.finish(model)
            signatures = [
                builder.signed(s) if s.subgraph_index == number else s for s in signatures
            ]
        model = model.replace(subgraphs=tuple(subgraphs), signature_defs=tuple(signatures))
        return _without_unused(model, self._model)


class SubgraphBuilder:
    """A new operator takes its place just before the first that reads from it."""

    def __init__(self, model: ModelBuilder, subgraph: Table) -> None:
        self.model, self._old = model, subgraph
        self.tensors: list[Table] = [*subgraph.tensors]
        self.operators: list[Table] = [*subgraph.operators]
        self.inputs: list[int] = [*subgraph.inputs]
        self.outputs: list[int] = [*subgraph.outputs]
        self.expansions: dict[int, list[Table]] = {}  # what stands in the place of an operator
        self.delivered: dict[int, int] = {}  # the outputs that other tensors have become
        self.is_cut = False  # then only what the outputs need stays, among the inputs too
        self._substitutes: dict[int, int] = {}
        self._unnamed: set[int] = set()  # new tensors, which may take over an old one's name
        self._names = {tensor.name for tensor in self.tensors}
        self._serials = count(1)
        self._numbers: dict[int, int] = {}

    def fresh(self, stem: str) -> str:
        name = stem
        while name in self._names:
            name = f"{stem}_{next(self._serials)}"
        self._names.add(name)
        return name

    def add_tensor(self, tensor: Table) -> int:
        self.tensors.append(tensor.replace(name=self.fresh(tensor.name)))
        self._unnamed.add(len(self.tensors) - 1)
        return len(self.tensors) - 1

    def new_tensor(self, stem: str, dtype: str | None, quantization: Table | None = None) -> int:
        """Its shape is left to be declared."""
        if dtype not in CODES:
            raise ModelError(f"the edit needs a tensor of {dtype}, which TFLite does not have")
        tensor = table("Tensor", name=NEW + stem.lower(), type=CODES[dtype], shape=())
        return self.add_tensor(tensor.replace(quantization=quantization))

    def dtype(self, index: int) -> str | None:
        return DTYPES.get(self.tensors[index].type)

    def tensor_like(self, stem: str, tensor: Table) -> int:
        return self.new_tensor(stem, DTYPES.get(tensor.type), tensor.quantization)

    def store(self, index: int, array: Array) -> int:
        content = array.astype(array.dtype.newbyteorder("<")).tobytes()
        self.tensors[index] = self.tensors[index].replace(
            shape=array.shape,
            shape_signature=None,
            has_rank=True,
            buffer=self.model.buffer(content),
        )
        return index

    def constant(self, array: Array, quantization: Table | None = None) -> int:
        return self.store(self.new_tensor("constant", array.dtype.name, quantization), array)

    def ints(self, numbers: Sequence[int] | int) -> int:
        return self.constant(np.array(numbers, "int32"))

    def operator(
        self, op: str, inputs: Iterable[int], outputs: Iterable[int], options: Table | None = None
    ) -> Table:
        fields: dict[str, Any] = {"inputs": tuple(inputs), "outputs": tuple(outputs)}
        if options is not None:
            second = "2" * (options.kind not in members("BuiltinOptions"))
            member = members(f"BuiltinOptions{second}").index(options.kind)
            fields |= {f"builtin_options{second}_type": member, f"builtin_options{second}": options}
        return table("Operator", opcode_index=self.model.code(op), **fields)

    def add(self, op: str, inputs: Iterable[int], output: int, options: Table | None = None) -> int:
        self.operators.append(self.operator(op, inputs, [output], options))
        return output

    def moved(self, op: str, x: int, *others: int, options: Table | None = None) -> int:
        """For an operator that only moves elements, and so keeps their quantisation."""
        return self.add(op, (x, *others), self.tensor_like(op, self.tensors[x]), options)

    def shape_of(self, x: int) -> int:
        options = table("ShapeOptions", out_type=CODES["int32"])
        return self.add("SHAPE", [x], self.new_tensor("shape", "int32"), options)

    def feed(self, at: int, operand: int, index: int) -> None:
        inputs = [*self.operators[at].inputs]
        inputs[operand] = index
        self.operators[at] = self.operators[at].replace(inputs=tuple(inputs))

    def detach(self, at: int, port: int) -> int:
        """The operator writes a new tensor, and leaves the old one to be made otherwise."""
        outputs = [*self.operators[at].outputs]
        outputs[port] = self.tensor_like("raw", self.tensors[outputs[port]])
        self.operators[at] = self.operators[at].replace(outputs=tuple(outputs))
        return int(outputs[port])

    def own(self, index: int) -> int:
        """A tensor with these elements that has no other role yet. TFLite has no identity."""
        if index not in self._unnamed:
            index = self.moved("RESHAPE", index, self.shape_of(index))
        self._unnamed.remove(index)
        return index

    def add_input(self, like: Table) -> int:
        self.inputs.append(self.own(self.tensor_like("passed", like)))
        return self.inputs[-1]

    def substitute(self, old: int, new: int) -> None:
        """All that read a tensor read another, which takes its name where it can."""
        if new in self._unnamed or old in self.outputs:
            new = self.own(new)
            self.tensors[new] = self.tensors[new].replace(name=self.tensors[old].name)
        self._substitutes[old] = new

    def resolved(self, index: int) -> int:
        while index in self._substitutes:
            index = self._substitutes[index]
        return index

    def finish(self, model: Table) -> Table:
        listed = (self.expansions.get(at, [old]) for at, old in enumerate(self.operators))
        operators = [with_tensors(operator, self.resolved) for own in listed for operator in own]
        outputs = [*map(self.resolved, self.outputs)]
        needed = needed_operators(
            model, self.tensors, operators, outputs, keeps_effects=not self.is_cut
        )
        makers = {
            y: at for at, operator in enumerate(operators) for y in operator.outputs if y >= 0
        }
        try:
            order = in_order(
                sorted(needed), lambda at: (makers[x] for x in operators[at].inputs if x in makers)
            )
        except CycleError as error:
            name = self.tensors[operators[min(error.cycle)].outputs[0]].name
            raise ModelError(
                f"the edit needs the sizes of {name} in order to make it, and the data decides them"
            ) from None
        operators = [operators[at] for at in order]
        used = {
            n for op in operators for n in (*op.inputs, *op.outputs, *op.intermediates) if n >= 0
        }
        used.update(outputs)
        inputs = self.inputs = [n for n in self.inputs if n in used or not self.is_cut]
        used.update(inputs, *(scale_tensors(self.tensors[n]).values() for n in [*used]))
        self._numbers = {old: new for new, old in enumerate(sorted(used))}
        number = self._numbers.__getitem__
        return self._old.replace(
            tensors=tuple(with_scales(self.tensors[n], number) for n in self._numbers),
            operators=tuple(with_tensors(operator, number) for operator in operators),
            inputs=tuple(map(number, inputs)),
            outputs=tuple(map(number, outputs)),
        )

    def signed(self, signature: Table) -> Table:
        """For the finished subgraph. New inputs and outputs get keys from their names."""

        def side(
            entries: Sequence[Table], old: Sequence[int], new: Sequence[int], moved: Any
        ) -> Any:
            pairs = [
                (entry, moved.get(entry.tensor_index, entry.tensor_index)) for entry in entries
            ]
            pairs = [(entry, index) for entry, index in pairs if index in new]
            known = {*old, *(index for _, index in pairs)}
            for index in (index for index in new if index not in known):
                key = identifier(self.tensors[index].name.partition(";")[0]) or "tensor"
                while any(entry.name == key for entry, _ in pairs):
                    key += "_"
                pairs.append((table("TensorMap", name=key), index))
            return tuple(e.replace(tensor_index=self._numbers[self.resolved(n)]) for e, n in pairs)

        return signature.replace(
            inputs=side(signature.inputs, self._old.inputs, self.inputs, {}),
            outputs=side(signature.outputs, self._old.outputs, self.outputs, self.delivered),
        )
