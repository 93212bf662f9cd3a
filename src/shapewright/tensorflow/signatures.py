"""The outputs and defaults of TensorFlow's operators, which a graph leaves unsaid."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from shapewright.tensorflow.dtypes import DTYPES

MAX_OUTPUTS = 1 << 16  # of all the wide nodes of a graph together
WIDE = 64  # a node with more outputs is wide


class Signature(NamedTuple):
    # A name, a dtype's code or the attribute that holds it, and the attribute with a count.
    outputs: list[tuple[str, int | str, str]]
    defaults: dict[str, Any]
    is_stateful: bool

    def expand(self, attributes: Mapping[str, Any]) -> tuple[list[str | None], dict[str, int]]:
        """The dtype of each output, and the port at which each output argument starts."""
        dtypes: list[str | None] = []
        starts = {}
        for name, source, count in self.outputs:
            starts[name] = len(dtypes)
            dtype = DTYPES.get(source) if isinstance(source, int) else attributes.get(source)
            times = attributes.get(count) if count else 1
            found = dtype if isinstance(dtype, tuple) else [dtype] * _count(times)
            dtypes += [item if isinstance(item, str) else None for item in found]
        return dtypes, starts


def _count(times: object) -> int:
    return min(times, MAX_OUTPUTS + 1) if isinstance(times, int) else 0


@cache
def _rows() -> dict[str, str]:
    """`make schemas` writes the file. A row is parsed only when a model uses its operator."""
    lines = Path(__file__).with_name("signatures.txt").read_text().splitlines()
    return dict(line.split(" ", 1) for line in lines)


def operator_names() -> list[str]:
    return list(_rows())


@cache
def signature_of(op: str) -> Signature | None:
    if op not in _rows():
        return None
    outputs, defaults, is_stateful = json.loads(_rows()[op])
    defaults = {name: _tuples(value) for name, value in defaults.items()}
    return Signature(outputs, defaults, bool(is_stateful))


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
