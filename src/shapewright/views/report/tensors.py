"""The tensors as data, and for each of their dims the change that last made it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from shapewright.algebra import Expr, Size
from shapewright.analysis.axis_rules import AXIS
from shapewright.analysis.node_context import final
from shapewright.analysis.origins import Origins, Slot
from shapewright.analysis.shares import Shares
from shapewright.analysis.tensors import lacks_rank, rank_losses
from shapewright.analysis.wiring import Vertex
from shapewright.graph.nodes import HIDDEN, shown
from shapewright.graph.tensor import Collection, Either, Maybe, Tensor
from shapewright.result.why import step_at
from shapewright.views.report.formulas import Formulas
from shapewright.views.why import origin_text

_MOST_VALUES = 8


class Tensors:
    def __init__(
        self, shares: Shares, formulas: Formulas, container_name: Callable[[Tensor], str | None]
    ) -> None:
        self._shares, self._formulas, self._container_name = shares, formulas, container_name
        self._inference = inference = shares.wiring.inference
        self._origins = Origins(inference)
        is_lost = any(map(lacks_rank, {*shares.wiring.tensors.values()}))
        self._losses = rank_losses(inference) if is_lost else {}
        self._changes: dict[Slot, int] = {}
        self._shapes: dict[tuple[Any, ...], int] = {}
        self._known: dict[tuple[int, Tensor], tuple[int, int, int]] = {}
        self.numbers = {name: at for at, name in enumerate(shares.wiring.makers)}

    def data(self) -> dict[str, Any]:
        rows = [self._row(name, maker) for name, maker in self._shares.wiring.makers.items()]
        return {"tensors": rows, "shapes": [*self._shapes], "changes": self._change_rows()}

    def _row(self, name: str, maker: Vertex) -> list[Any]:
        frame, memory = maker.frame, self._shares.memory
        own, raw = name[len(frame.scope.prefix) :], self._shares.wiring.tensors[name]
        if (key := (id(frame), raw)) not in self._known:
            simplest = final(self._inference, frame, own)
            rank = len(self._dims(simplest) or ())
            # Up to a node that fails, only the formulas that owe nothing to later nodes hold.
            self._known[key] = self._shape(simplest), self._shape(raw), rank
        shape, raw_shape, rank = self._known[key]
        is_traced = name in self._origins.flow and not frame.is_dead
        slots = [Slot(name, AXIS, axis) for axis in range(rank * is_traced)]
        size, life = memory.tensors.get(name), self._shares.lives.get(name)
        node, loss = self._losses.get(name, (None, ""))
        return [
            frame.scope.prefix + shown(own),
            own[0] != HIDDEN,
            raw_shape if maker.kind == "input" else shape,  # an input keeps its own names
            raw_shape,
            [*map(self._change, slots)],
            [*map(self._operands, slots)] if maker.reads[1:] else 0,
            None if size is None or life is None else self._formulas.add(size),
            name in memory.at_most,
            life and life[1],
            f"at {node}: {loss}" if node else loss,
        ]

    def _operands(self, slot: Slot) -> list[int]:
        """The tensors through which a dim comes, of all that its node reads."""
        names = dict.fromkeys(source.tensor for source in self._origins.sources(slot))
        return [self.numbers[name] for name in names if name in self.numbers]

    def _dims(self, x: Tensor) -> tuple[Size | None, ...] | None:
        """A sequence's length counts as its first dim."""
        x = x.held.value if isinstance(x.held, Maybe) else x
        if isinstance(x.held, Collection) and not x.dims:
            return (x.held.length, *(x.held.pattern or ()))
        return None if self._container_name(x) else x.dims

    def _shape(self, x: Tensor) -> int:
        x = x.held.value if isinstance(x.held, Maybe) else x
        container, dims = self._container_name(x), self._dims(x)
        has_elements = not container or getattr(x.held, "pattern", None) is not None
        cases = None
        if isinstance(x.held, Either):
            cases = (self._formulas.add(x.held.condition), *map(self._shape, x.held[1:]))
        row = (
            # A TensorArray is passed around as a token, whose dtype is not that of its tensors.
            "" if container and x.dims is not None else x.dtype or "?",
            container,
            None if dims is None else self._shown(dims),
            has_elements,
            self._values(x),
            cases,
        )
        return self._shapes.setdefault(row, len(self._shapes))

    def _values(self, x: Tensor) -> tuple[int | None, ...] | None:
        """Of a short list of sizes. Floats may be weights, which the page does not hold."""
        if not x.values or len(x.values) > _MOST_VALUES:
            return None
        return self._shown(x.values) if all(isinstance(v, int | Expr) for v in x.values) else None

    def _shown(self, sizes: Iterable[Size | None]) -> tuple[int | None, ...]:
        return tuple(None if size is None else self._formulas.shown(size) for size in sizes)

    def _change(self, slot: Slot) -> int:
        return self._changes.setdefault(self._origins.last_change(slot), len(self._changes))

    def _change_rows(self) -> list[list[Any]]:
        rows, slots = [], [*self._changes]
        for slot in slots:  # which grows on the way
            sources = [*map(self._origins.last_change, self._origins.made_from(slot))]
            slots += dict.fromkeys(source for source in sources if source not in self._changes)
            size, text = self._origins.size(slot), origin_text(step_at(self._origins, slot))
            formula = None if size is None else self._formulas.shown(size)
            rows.append(
                [formula, text, [*map(self._change, sources)], self.numbers.get(slot.tensor)]
            )
        return rows
