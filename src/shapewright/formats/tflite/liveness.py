"""Which operators of a subgraph its outputs need, through tensors and through state."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from shapewright.formats.tflite.operators import (
    called_by,
    is_custom,
    operator_name,
    options_of,
    reached_from,
)
from shapewright.formats.tflite.schema import Table
from shapewright.formats.tflite.tensors import CODES

_ANY = ()  # stands for all variables and tables
_RESOURCE = CODES["resource"]
_READERS = ("VAR_HANDLE", "HASHTABLE", "READ_VARIABLE", "HASHTABLE_FIND", "HASHTABLE_SIZE")


def needed_operators(
    model: Table,
    tensors: Sequence[Table],
    operators: Sequence[Table],
    outputs: Iterable[int],
    *,
    keeps_effects: bool,
) -> set[int]:
    """An operator that writes state is needed if one that may read it is, or if it `keeps_effects`.

    A read sees the writes of the run before too, so their order does not matter.
    """
    codes = model.operator_codes
    makers = {y: at for at, operator in enumerate(operators) for y in operator.outputs if y >= 0}

    def resource(index: int) -> tuple[object, ...]:
        maker = operators[makers[index]] if index in makers else None
        is_handle = maker is not None and not any(called_by(maker))
        return tuple(options_of(maker).values()) if maker and is_handle else _ANY

    def touched(operator: Table) -> set[tuple[object, ...]]:
        handles = [x for x in operator.inputs if x >= 0 and tensors[x].type == _RESOURCE]
        return {*map(resource, handles), *[_ANY] * _has_state(model, operator)}

    states = [touched(operator) for operator in operators]
    writers = [
        at
        for at, operator in enumerate(operators)
        if states[at] and operator_name(codes[operator.opcode_index]) not in _READERS
    ]
    pending = [makers[y] for y in outputs if y in makers]
    if keeps_effects:
        pending += writers
        pending += [at for at, operator in enumerate(operators) if _may_act(model, operator)]
    needed: set[int] = set()
    read: set[tuple[object, ...]] = set()
    while pending:
        if (at := pending.pop()) not in needed:
            needed.add(at)
            pending += [makers[x] for x in operators[at].inputs if x in makers]
            if new := states[at] - read:
                read |= new
                pending += [w for w in writers if _ANY in new | states[w] or new & states[w]]
    return needed


def _may_act(model: Table, operator: Table) -> bool:
    return not operator.outputs or is_custom(model.operator_codes[operator.opcode_index])


def _has_state(model: Table, operator: Table) -> bool:
    inner = (model.subgraphs[number] for number in reached_from(model, called_by(operator)))
    return any(tensor.type == _RESOURCE for subgraph in inner for tensor in subgraph.tensors)
