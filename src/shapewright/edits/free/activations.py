"""Finds the activation functions that an export spells out, by what their nodes compute."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from shapewright.edits.described import DescribedModel, Operation
from shapewright.edits.functions import FUNCTIONS, Array

_MOST_NODES = 12
_X = np.linspace(-8, 8, 65)


def _known() -> Array:
    x, sigmoid, erf = _X, FUNCTIONS["sigmoid"], FUNCTIONS["erf"]
    hard, softplus = np.clip(x / 6 + 0.5, 0, 1), np.logaddexp(x, 0)
    gates = (
        (1 + erf(x / np.sqrt(2))) / 2,
        (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2,
        sigmoid(1.702 * x),
        sigmoid(x),
        hard,
        np.tanh(softplus),
    )
    leaky = (np.maximum(x, slope * x) for slope in (0.01, 0.1, 0.2))
    return np.array([
        *(x * gate for gate in gates), *leaky, hard, softplus, sigmoid(x), np.clip(x, 0, 6),
        np.clip(x, -1, 1), np.clip(x / 5 + 0.5, 0, 1), np.maximum(x, 0) ** 2, x / (1 + abs(x)),
        np.where(x > 0, x, np.expm1(x)),
    ])  # fmt: skip


class _Curve(NamedTuple):
    """A tensor as a function of an earlier one."""

    values: Array
    nodes: frozenset[Operation]


def _number(model: DescribedModel, node: Operation, at: int) -> np.float64 | None:
    x = node.input(at)
    array = model.array(node, at) if x.dims is not None and x.size == 1 else None
    return None if array is None else np.float64(array.item())


def activation_nodes(model: DescribedModel) -> set[Operation]:
    known, found = _known(), set[Operation]()
    curves: dict[str, dict[str, _Curve]] = {}  # for each tensor, by that earlier one

    def curves_of(node: Operation, at: int) -> dict[str, _Curve]:
        frame, name = model.source(node.frame, node.node.inputs[at])
        key = frame.scope.prefix + name
        return {**curves.get(key, {}), key: _Curve(_X, frozenset())}

    for node in model.operations:
        if (
            not node.function
            or node.function == "dequantize"
            or node.output_key(0) in model.constants
        ):
            continue
        constant = [n for n in node.data if node.key(n) in model.constants]
        numbers = {at: x for at in constant if (x := _number(model, node, at)) is not None}
        others = {at: curves_of(node, at) for at in node.data if at not in constant}
        if not others or len(numbers) < len(constant):
            continue
        own = curves[node.output_key(0)] = {}
        for root in set.intersection(*map(set, others.values())):
            parts = {at: each[root] for at, each in others.items()}
            nodes = frozenset([node]).union(*(curve.nodes for curve in parts.values()))
            if len(nodes) <= _MOST_NODES:
                operands = (parts[at].values if at in parts else numbers[at] for at in node.data)
                with np.errstate(all="ignore"):
                    values = np.asarray(FUNCTIONS[node.function](*operands), np.float64)
                    own[root] = _Curve(values, nodes)
                    if (abs(known - values) <= 1e-3 * (1 + abs(known))).all(axis=1).any():
                        found |= nodes
    return found
