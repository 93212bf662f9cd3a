"""Turns a TFLite model into the neutral graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from math import prod
from typing import Any, NamedTuple

from shapewright.engine.inputs import Selection
from shapewright.errors import ReadError
from shapewright.formats.tflite import interface
from shapewright.formats.tflite.calls import Calls
from shapewright.formats.tflite.document import LiteFile, length_of
from shapewright.formats.tflite.liveness import needed_operators
from shapewright.formats.tflite.operators import operator_name, printed, reached_from
from shapewright.formats.tflite.schema import Table
from shapewright.formats.tflite.tensors import (
    CODES,
    DTYPES,
    is_quantized,
    is_stored,
    names_of,
    quantization_of,
    read_constant,
)
from shapewright.graph.names import first_name
from shapewright.graph.nodes import HIDDEN, MAX_NESTING, Graph, Model, Node, Port, shown
from shapewright.graph.progress import staged
from shapewright.graph.tensor import MAX_CONTENTS

_MOST_VERSION_BYTES = 64


class Source(NamedTuple):
    """Where a graph lies in the file. A node's source is its number in the subgraph."""

    number: int
    subgraph: Table
    indices: dict[str, int]  # of the tensors, by their names in the graph

    def tensor(self, name: str) -> Table:
        found: Table = self.subgraph.tensors[self.indices[name]]
        return found


class _Graphs:
    def __init__(self, file: LiteFile, as_declared: bool, dtypes: Mapping[Table, str]) -> None:
        self._file, self._calls = file, Calls(file, self._nested, as_declared=as_declared)
        self._dtypes = dtypes
        self._graphs: dict[int, Graph] = {}
        self._open: list[int] = []

    def _refusal(self, problem: str) -> ReadError:
        return ReadError(f"{self._file.name} {problem}. Convert it again.")

    def tensors(self, subgraph: Table) -> list[Table]:
        seen = self._dtypes
        return [
            type(t)(**{**vars(t), "type": CODES[seen[t]]}) if t in seen else t
            for t in subgraph.tensors
        ]

    def _nested(self, number: int) -> Graph | None:
        if number in self._open:
            return None
        if len(self._open) > MAX_NESTING:
            raise self._refusal(f"nests subgraphs more than {MAX_NESTING} deep")
        if number not in self._graphs:
            self._graphs[number] = self.graph(number)
        return self._graphs[number]

    def _unfilled(self, subgraph: Table) -> set[int]:
        """LiteRT skips the outputs of a loop that its body only passes on and nothing reads."""
        passed: set[int] = set()
        for operator in subgraph.operators:
            if operator.builtin_options and operator.builtin_options.kind == "WhileOptions":
                body = self._file.model.subgraphs[operator.builtin_options.body_subgraph_index]
                rows = zip(operator.outputs, body.inputs, body.outputs, strict=False)
                passed.update(y for y, first, last in rows if first == last and y >= 0)
        read = (operator.inputs for operator in subgraph.operators)
        return passed and passed.difference(subgraph.outputs, *read)

    def graph(self, number: int, ends: Collection[int] = ()) -> Graph:
        """LiteRT runs every operator, so only a cut at other `ends` leaves some idle."""
        subgraph = self._file.model.subgraphs[number]
        names, tensors, operators = names_of(subgraph), self.tensors(subgraph), subgraph.operators
        needed = None
        if ends:
            needed = needed_operators(
                self._file.model, tensors, operators, ends, keeps_effects=False
            )
        for index in self._unfilled(subgraph) - {*ends}:
            names[index] = f"{HIDDEN}={names[index]}"
        present = {*subgraph.inputs}  # or read already
        made: set[int] = set()
        nodes = []
        self._open.append(number)
        for at, operator in enumerate(
            operators if self._open[1:] else staged("Reading", operators)
        ):
            present.update(operator.inputs)
            for index in (index for index in operator.outputs if index >= 0):
                if index in present or index in made:
                    raise self._refusal(
                        f"has a node, number {at} of subgraph {number}, that writes "
                        f"{names[index]!r} after it was read or written"
                    )
                made.add(index)
            call = self._calls.of(operator, tensors, needed is not None and at not in needed)
            inputs, outputs = (
                [names[index] if index >= 0 else "" for index in side]
                for side in (operator.inputs, operator.outputs)
            )
            # LiteRT's own messages know a node by its number alone.
            label = first_name(shown(next(filter(None, outputs), call.op)))
            nodes.append(Node(f"{label}#{at}", call, inputs, outputs, at))
        self._open.pop()
        present.update(subgraph.outputs)
        made.update(subgraph.inputs)
        constants = {
            names[index]: read_constant(self._file, tensor)
            for index, tensor in enumerate(tensors)
            if index not in made and (index in present or is_stored(self._file, tensor))
        }
        inputs, outputs = ([names[n] for n in side] for side in (subgraph.inputs, subgraph.outputs))
        source = Source(number, subgraph, {name: index for index, name in enumerate(names)})
        return Graph(inputs, outputs, nodes, constants, (), source)


def read_model(
    file: LiteFile,
    selection: Selection,
    *,
    as_declared: bool = True,
    dtypes: Mapping[Table, str] | None = None,
) -> Model:
    """An edit is to rewrite the stored shapes, so it reads the model not `as_declared`.

    It may see some tensors with other `dtypes` than the file's.
    """
    model, signature = file.model, interface.choose_signature(file, selection)
    number = signature.subgraph_index if signature else 0
    subgraph = model.subgraphs[number]
    graphs = _Graphs(file, as_declared, dtypes or {})
    names, tensors = names_of(subgraph), graphs.tensors(subgraph)
    fed = interface.keys_of(signature.inputs if signature else ())
    fetched = interface.keys_of(signature.outputs if signature else ())
    ends = [interface.find_tensor(n, names, fed | fetched) for n in selection.outputs or ()]
    graph = graphs.graph(number, ends)
    graph.outputs = [names[index] for index in ends or subgraph.outputs]
    made = {*graph.inputs, *graph.constants, *(y for node in graph.nodes for y in node.outputs)}
    graph.constants |= {
        names[n]: read_constant(file, tensors[n]) for n in ends if names[n] not in made
    }
    keys = {index: key for key, index in (*fetched.items(), *fed.items())}
    dims = interface.dim_names(file).get(str(number), {})
    states_ranks = any(tensor.has_rank for tensor in tensors)
    inputs = {
        names[n]: interface.declared_input(
            tensors[n], dims.get(names[n], ()), states_ranks=states_ranks
        )
        for n in subgraph.inputs
    }
    ops = [operator_name(code) for code in model.operator_codes]
    own = [model.subgraphs[n] for n in sorted(reached_from(model, [number]))]
    return Model(
        "TFLite",
        graph,
        inputs,
        {},
        {name: name for name in graph.outputs},
        _details(file, signature),
        _parameters(file, own),
        dict(Counter(ops[op.opcode_index] for each in own for op in each.operators)),
        {key: names[index] for key, index in fed.items()},
        ports={
            names[n]: Port(keys.get(n), quantization_of(file, tensors[n]))
            for n in (*subgraph.inputs, *subgraph.outputs, *ends)
        },
        resizes_inputs=True,
    )


def _details(file: LiteFile, signature: Table | None) -> dict[str, Any]:
    version = file.metadata("min_runtime_version")
    text = file.content(version) if length_of(version) <= _MOST_VERSION_BYTES else b""
    details: dict[str, Any] = {"min_runtime_version": text.rstrip(b"\0").decode(errors="replace")}
    if signature is not None:
        keys = interface.signature_keys(file.model)
        details |= {"signature": printed(signature.signature_key), "signatures": keys}
    return details


def _parameters(file: LiteFile, subgraphs: Iterable[Table]) -> int:
    """The elements of the constants that are not just sizes or settings. A buffer counts once."""
    counts = {}
    for tensor in (tensor for subgraph in subgraphs for tensor in subgraph.tensors):
        if tensor.shape and is_stored(file, tensor):
            dtype, count = DTYPES.get(tensor.type), max(prod(tensor.shape), 0)
            is_setting = dtype in ("int32", "int64", "bool") and count <= MAX_CONTENTS
            if dtype != "string" and (is_quantized(tensor) or not is_setting):
                counts[tensor.buffer, tensor.external_buffer] = count
    return sum(counts.values())
