"""Gathers all that the page shows. Lists that may be long have rows, not objects."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from shapewright.algebra import symbols_of
from shapewright.analysis.accepted import constraints_of
from shapewright.analysis.axis_rules import AXIS
from shapewright.analysis.memory import Memory
from shapewright.analysis.origins import Origins, Slot
from shapewright.analysis.samples import typical_sample
from shapewright.analysis.tensors import rows
from shapewright.analysis.work import Tally
from shapewright.engine.inference import Inference
from shapewright.graph.tensor import Collection, Maybe, Tensor
from shapewright.result.check import Finding
from shapewright.result.flow import Flow
from shapewright.result.records import as_json
from shapewright.result.shapes import Shapes
from shapewright.result.why import step_at
from shapewright.views.overview import summary_items
from shapewright.views.report.formulas import Formulas
from shapewright.views.text import printable
from shapewright.views.why import origin_text


def page_data(
    title: str, inference: Inference, findings: Sequence[Finding], tally: Tally, memory: Memory
) -> dict[str, Any]:
    shapes, formulas = Shapes(inference), Formulas(inference.scope.environment)
    table = _Table(inference, shapes, memory, formulas)
    sample = typical_sample(inference)
    work = Counter(w.macs for w in tally.work if w.macs is not None)
    data = {
        "title": title,
        "summary": summary_items(shapes.summary),
        "sizes": [
            {"name": s.name, "value": sample[s.name], "least": int(s in inference.nonempty)}
            for s in inference.bound.free
        ],
        "conditions": _conditions(inference, formulas),
        "unproven": as_json(shapes.unproven[:1]),
        "assumes": shapes.assumes,
        "inputs": [[key, table.numbers[name]] for key, name in inference.inputs.items()],
        "outputs": [[key, table.numbers[name]] for key, name in inference.outputs.items()],
        "tensors": table.tensors,
        "shapes": [*table.shapes],
        "changes": table.changes,
        "weights": memory.weight_bytes,
        "macs": [formulas.add(count * size) for size, count in work.items()],
        "peaks": [*map(formulas.add, memory.peaks)],
        "isExact": not {memory.bound, tally.bound} & {"at most", "roughly"},
        "bounds": {"weights": memory.weight_bound, "macs": tally.bound, "peak": memory.bound},
        "atMost": sorted(memory.at_most),
        "unbounded": len(memory.unknown) + sum(w.macs is None for w in tally.work),
        "findings": as_json(findings),
        "regions": Flow(inference).to_dict()["regions"],
        "formulas": formulas.rows,
        "texts": formulas.texts,
    }
    return {key: _printable(value) for key, value in data.items()}


def _conditions(inference: Inference, formulas: Formulas) -> list[dict[str, Any]]:
    """With those on float arithmetic, which the page can compute."""
    found = [(constraint.condition, constraint.source) for constraint in constraints_of(inference)]
    raw = ((r.condition, r) for r in inference.scope.requirements)
    found += [pair for pair in raw if any(size.compute for size in symbols_of(pair[0]))]
    conflicts = [(False, "", conflict) for conflict in inference.bound.conflicts]
    return [
        {
            "formula": formulas.shown(condition),
            "names": sorted(size.name for size in symbols_of(condition) if size.is_input),
            "node": node,
            "reason": reason,
        }
        for condition, node, reason in (*conflicts, *((c, r.site.name, r.text) for c, r in found))
    ]


class _Table:
    """The tensors, and for each of their dims the change that last made it."""

    def __init__(
        self, inference: Inference, result: Shapes, memory: Memory, formulas: Formulas
    ) -> None:
        self._origins, self._formulas = Origins(inference), formulas
        self._changes: dict[Slot, int] = {}
        self.shapes: dict[tuple[Any, ...], int] = {}
        self.changes: list[list[Any]] = []
        self.numbers: dict[str, int] = {}
        self.tensors: list[list[Any]] = []
        for name, x, frame, node in rows(inference):
            shape, lost = self._shape(x), result.tensors[name].lost if x.dims is None else None
            is_traced = name in self._origins.flow and not frame.is_dead
            slots = (Slot(name, AXIS, axis) for axis in range(len(shape[2] or ()) * is_traced))
            size = memory.tensors.get(name)
            self.numbers[name] = len(self.tensors)
            self.tensors.append(
                [
                    name,
                    self.shapes.setdefault(shape, len(self.shapes)),
                    node.op if node else "",
                    frame.scope.prefix + node.name if node else "",
                    None if size is None else formulas.add(size),
                    [self._change(slot) for slot in slots],
                    "never runs" if frame.is_dead else f"rank unknown: {lost}" if lost else "",
                ]
            )
        self._describe_changes()

    def _shape(self, x: Tensor) -> tuple[Any, ...]:
        """A sequence's length counts as its first dim."""
        x = x.held.value if isinstance(x.held, Maybe) else x
        held = x.held if isinstance(x.held, Collection) and x.dims is None else None
        dims = (held.length, *(held.pattern or ())) if held else x.dims
        numbers = (None if size is None else self._formulas.shown(size) for size in dims or ())
        return x.dtype or "?", held is not None, None if dims is None else tuple(numbers)

    def _change(self, slot: Slot) -> int:
        return self._changes.setdefault(self._origins.last_change(slot), len(self._changes))

    def _describe_changes(self) -> None:
        while pending := [*self._changes][len(self.changes) :]:
            for slot in pending:
                size = self._origins.size(slot)
                self.changes.append(
                    [
                        None if size is None else self._formulas.shown(size),
                        origin_text(step_at(self._origins, slot)),
                        [*map(self._change, self._origins.made_from(slot))],
                    ]
                )


def _printable(value: Any) -> Any:
    """A page would act on bidi controls as a terminal does."""
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, dict):
        return {_printable(key): _printable(item) for key, item in value.items()}
    return [*map(_printable, value)] if isinstance(value, list | tuple) else value
