"""Counts the weights that onnxruntime's operators pack several to a byte."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Mapping
from contextlib import suppress
from math import prod
from typing import Any, NamedTuple, TypeAlias

from shapewright.graph.nodes import Graph, Node
from shapewright.graph.scope import UnknowableError
from shapewright.graph.tensor import Tensor

# From a node's attributes and its constant inputs, the numbers in each packed one, by its position.
_Layout: TypeAlias = Callable[[Mapping[str, Any], Mapping[int, Tensor]], dict[int, int]]


def _unpacked(inputs: Mapping[int, Tensor], bits: int, *positions: int) -> dict[int, int]:
    return {at: prod(inputs[at].fixed_shape) * 8 // bits for at in positions if at in inputs}


def _matrices(**widths: tuple[int, ...]) -> _Layout:
    """Each has K rows, and the columns of the attribute that it is listed under."""
    return lambda given, _: {at: given["K"] * given[n] for n in widths for at in widths[n]}


def _n_bits(given: Mapping[str, Any], _inputs: Mapping[int, Tensor]) -> dict[int, int]:
    blocks = -(-given["K"] // given["block_size"])
    return {1: given["K"] * given["N"], 3: blocks * given["N"]}  # and a zero point for each block


def _lora(given: Mapping[str, Any], inputs: Mapping[int, Tensor]) -> dict[int, int]:
    rank = inputs[3].fixed_shape[0] if 3 in inputs else 0
    return {1: given["K"] * given["N"], 3: rank * given["K"], 5: rank * given["N"]}


def _experts(given: Mapping[str, Any], inputs: Mapping[int, Tensor]) -> dict[int, int]:
    counts: dict[int, int] = {}
    for layer, positions in enumerate(((2, 11), (5, 12), (8, 13)), 1):
        bits = given.get(f"fc{layer}_expert_weight_bits") or given.get("expert_weight_bits", 4)
        bits = 4 if "fp4" in str(given.get("quant_type")) else bits
        counts |= _unpacked(inputs, bits, *positions)
    return counts


def _block_experts(_given: Mapping[str, Any], inputs: Mapping[int, Tensor]) -> dict[int, int]:
    """The rows of the gate and of the down projection are each other's columns."""
    return dict.fromkeys((2, 3, 4), prod(inputs[2].fixed_shape[:2]) * inputs[4].fixed_shape[1])


_LAYOUTS: dict[str, _Layout] = {
    "MatMulNBits": _n_bits,
    "MatMulNBitsQLoRA": _lora,
    "MatMulNBitsMlp": _matrices(N=(3, 6)),
    "MatMulNBitsQkv": _matrices(Nq=(3,), Nkv=(6, 9)),
    "MatMulBnb4": _matrices(N=(1,)),
    "MatMulPacked": _matrices(N=(1,)),
    "MatMulFpQ4": lambda _, inputs: {1: prod(inputs[2].ints())},
    "MatMulBlockQuantizedFp4Weight": lambda _, inputs: _unpacked(inputs, 4, 1),
    "GatherBlockQuantized": lambda given, inputs: _unpacked(inputs, given.get("bits", 4), 0, 3),
    "QMoE": _experts,
    "MoEPacked": _block_experts,
}
LAYOUTS = {f"com.microsoft.{op}": layout for op, layout in _LAYOUTS.items()}


class _Weight(NamedTuple):
    key: tuple[int, str]  # its graph and its name
    tensor: Tensor
    counted: int  # by the reader, which takes each byte for one number


def hidden_parameters(graph: Graph) -> int:
    """How many more numbers the packed weights hold than bytes. A shared one counts once."""
    hidden: dict[tuple[int, str], int] = {}
    entered: set[tuple[int, object]] = set()

    def visit(graph: Graph, outer: ChainMap[str, _Weight]) -> None:
        weights = outer.new_child(
            {n: _Weight((id(graph), n), x, prod(x.fixed_shape)) for n, x in graph.constants.items()}
        )
        for node in graph.nodes:
            given = {at: weights[name] for at, name in enumerate(node.inputs) if name in weights}
            value, result = node.call.attributes.get("value"), next(iter(node.outputs), "")
            if node.op == "Constant" and isinstance(value, Tensor):
                counted = prod(value.fixed_shape) * (value.values is None)
                weights[result] = _Weight((id(graph), result), value, counted)
            elif node.op == "Identity" and 0 in given:
                weights[result] = given[0]
            hidden.update((w.key, count - w.counted) for w, count in _packed_in(node, given))
            for inner in node.call.graphs:
                passed = {n: given[at] for at, n in enumerate(inner.inputs) if at in given}
                # A function is entered again only for a weight that it has not been given before.
                news = {(id(inner), each) for each in (None, *passed.items())} - entered
                entered.update(news)
                if news:
                    visit(inner, weights.new_child(passed))

    visit(graph, ChainMap())
    return sum(hidden.values())


def _packed_in(node: Node, given: Mapping[int, _Weight]) -> list[tuple[_Weight, int]]:
    if node.op not in LAYOUTS:
        return []
    # Inference says what is wrong with a malformed node.
    with suppress(LookupError, TypeError, ZeroDivisionError, UnknowableError):
        counts = LAYOUTS[node.op](node.call.attributes, {at: w.tensor for at, w in given.items()})
        return [
            (weight, counts[at])
            for at, weight in given.items()
            if weight.tensor.dtype == "uint8" and isinstance(counts.get(at), int) and counts[at] > 0
        ]
    return []
