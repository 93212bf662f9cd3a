"""Gathers all that the page shows. Lists that may be long have rows, not objects."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from shapewright.analysis.adjustable import Adjustable, side_sizes
from shapewright.analysis.shares import Shares
from shapewright.formats.format import Format
from shapewright.result.check import Finding
from shapewright.result.records import as_json
from shapewright.result.shapes import Shapes
from shapewright.views.overview import summary_items
from shapewright.views.report.conditions import Conditions
from shapewright.views.report.formulas import Formulas
from shapewright.views.report.structure import Structure
from shapewright.views.report.tensors import Tensors
from shapewright.views.text import printable


def page_data(
    title: str, format: Format, start: Adjustable, shares: Shares, findings: Sequence[Finding]
) -> dict[str, Any]:
    inference = start.inference
    shapes = Shapes(inference)
    formulas = Formulas(inference.scope.environment, side_sizes(inference))
    tensors = Tensors(shares, formulas, format.container_name)
    conditions = Conditions(shares.wiring, formulas)
    structure = Structure(shares, tensors.numbers, formulas, conditions)
    data = {
        "title": title,
        "summary": summary_items(shapes.summary),
        "assumes": shapes.assumes,
        "findings": as_json(findings),
        **tensors.data(),  # first: in their order, no unknown waits on a long chain of others
        **conditions.data(start, shapes),
        **structure.data(format.scope_of),
        "cost": _cost(shares, formulas),
        "formulas": formulas.rows,
        "texts": formulas.texts,
    }
    return {key: _printable(value) for key, value in data.items()}


def _cost(shares: Shares, formulas: Formulas) -> dict[str, Any]:
    tally, memory = shares.tally, shares.memory
    work = Counter(w.macs for w in tally.work if w.macs is not None)
    return {
        "weights": memory.weight_bytes,
        "macs": [formulas.add(count * size) for size, count in work.items()],
        "peaks": [[formulas.add(size), order] for size, order in shares.peaks.items()],
        "bounds": {"weights": memory.weight_bound, "macs": tally.bound, "peak": memory.bound},
        "unbounded": len(memory.unknown) + sum(w.macs is None for w in tally.work),
    }


def _printable(value: Any) -> Any:
    """A page would act on bidi controls as a terminal does."""
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, dict):
        return {_printable(key): _printable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [item if type(item) is int else _printable(item) for item in value]
    return value
