"""Binds an operator and its options to a rule."""

from __future__ import annotations

import struct
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from shapewright.formats.tflite.document import LiteFile, length_of
from shapewright.formats.tflite.flexbuffers import read_flexbuffer
from shapewright.formats.tflite.operators import (
    is_custom,
    operator_name,
    options_of,
    subgraphs_of,
)
from shapewright.formats.tflite.ops import CUSTOM_DOMAIN, RULES
from shapewright.formats.tflite.ops.limits import operand_check, problem_of
from shapewright.formats.tflite.schema import Table
from shapewright.formats.tflite.tensors import DTYPES, pattern_of
from shapewright.graph.nodes import Graph
from shapewright.graph.registry import CUSTOM, Call

FLEX = "Flex"
_MOST_OPTION_BYTES = 1 << 20  # more is a compiled model
# Their kernels take an output's shape from the file, and the second kind holds a result to it.
_TAKE_STORED = ("READ_VARIABLE", "VAR_HANDLE", "STABLEHLO_RNG_BIT_GENERATOR")
_HEED_STORED = ("SLICE", "SELECT", "SELECT_V2")
# The subgraph that one of these names is only an arithmetic operator, and is never run.
_NAME_AN_OPERATION = ("STABLEHLO_REDUCE_WINDOW", "STABLEHLO_SCATTER")
_POOL = ("padding", "stride_w", "stride_h", "filter_width", "filter_height")
# MediaPipe's options are C structs of ints, whose padding counts from 1.
_STRUCTS = {
    "MaxPoolingWithArgmax2D": _POOL,
    "MaxUnpooling2D": _POOL,
    "Convolution2DTransposeBias": _POOL[:3],
}


class Calls:
    """Nodes that agree in all that a rule sees share one call."""

    def __init__(
        self, file: LiteFile, graph_at: Callable[[int], Graph | None], *, as_declared: bool
    ) -> None:
        self._read_stored = _TAKE_STORED + _HEED_STORED * as_declared
        self._file, self._graph_at = file, graph_at
        self._codes = [(operator_name(c), is_custom(c)) for c in file.model.operator_codes]
        self._calls: dict[Hashable, Call] = {}

    def of(self, operator: Table, tensors: Sequence[Table], is_idle: bool) -> Call:
        op, custom = self._codes[operator.opcode_index]
        outputs = [tensors[index] if index >= 0 else None for index in operator.outputs]
        dtypes = tuple([y and DTYPES.get(y.type) for y in outputs])
        attributes = {} if custom else options_of(operator)
        if op in self._read_stored and outputs and (last := outputs[-1]):
            attributes |= {"stored_shape": last.shape, "stored_pattern": pattern_of(last)}
        payload = operator.outside() or operator.custom_options
        is_read = custom and length_of(payload) <= _MOST_OPTION_BYTES
        content = self._file.content(payload) if is_read else b""
        key = (op, custom, dtypes, is_idle, content, *attributes.items())
        if key not in self._calls:
            if custom:
                self._calls[key] = _custom(op, content, dtypes, is_idle)
            else:
                self._calls[key] = self._builtin(op, operator, attributes, dtypes, is_idle)
        return self._calls[key]

    def _builtin(
        self,
        op: str,
        operator: Table,
        attributes: dict[str, Any],
        dtypes: Sequence[str | None],
        is_idle: bool,
    ) -> Call:
        rule = RULES.find("", op)
        for name, indices in subgraphs_of(operator).items():
            if rule is not None and op not in _NAME_AN_OPERATION:
                graphs = tuple(map(self._graph_at, indices))
                rule = None if None in graphs else rule  # it calls itself
                is_list = isinstance(attributes[name], tuple)
                role = name.rpartition("_subgraph")[0].replace("else", "otherwise")
                attributes[role] = graphs if is_list else graphs[0]
        call = Call(op, rule, {**attributes, "output_count": len(dtypes)}, dtypes, is_idle)
        call.before, call.diagnose = operand_check(op), partial(problem_of, len(dtypes))
        return call


def _custom(op: str, content: bytes, dtypes: Sequence[str | None], is_idle: bool) -> Call:
    options, rule = read_flexbuffer(content), CUSTOM.find("", op)
    if op.startswith(FLEX) and rule is None:
        from shapewright.formats.tflite.flex import flex_call

        return flex_call(op, options, dtypes, is_idle)
    attributes = options if isinstance(options, dict) else {}
    if (names := _STRUCTS.get(op)) and len(content) >= 4 * len(names) and not attributes:
        attributes = dict(zip(names, struct.unpack_from(f"<{len(names)}i", content), strict=True))
        attributes["padding"] -= 1
    elif rule is None:  # ours take whole numbers only
        attributes = {name: n for name, n in attributes.items() if isinstance(n, int)}
    rule = rule or RULES.find(CUSTOM_DOMAIN, op)
    call = Call(op, rule, {**attributes, "output_count": len(dtypes)}, dtypes, is_idle)
    call.diagnose = partial(problem_of, len(dtypes))
    return call
