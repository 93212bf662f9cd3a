"""Gets a node's axis map, by running its rule on a symbol of its own for each input axis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from shapewright.algebra import Condition, Expr, Facts, Size, Symbol, TooLargeError, symbol
from shapewright.graph.axes import AxisMap
from shapewright.graph.nodes import Node
from shapewright.graph.records import Ledger
from shapewright.graph.scope import CURRENT, FailsError, Scope, UnknowableError
from shapewright.graph.tensor import Tensor

AXIS, ELEMENT = "axis", "element"
Position: TypeAlias = tuple[int, str, int]  # which input, AXIS or ELEMENT, and which of those


class Mapped(NamedTuple):
    outputs: Sequence[Tensor]
    axes: AxisMap
    positions: dict[Symbol, Position]
    required: Sequence[Condition]


def axis_map(node: Node, arguments: Sequence[Tensor | None], facts: Facts) -> Mapped | None:
    """None if the rule needs the real sizes. Constants that may be axes or flags are kept."""
    positions: dict[Symbol, Position] = {}

    def stand_in(at: int, x: Tensor) -> Tensor:
        def fresh(kind: str) -> Callable[[int, Size], Size]:
            def replace(index: int, size: Size) -> Size:
                is_positive = isinstance(size, int | Expr) and facts.proves(size >= 1)
                if (
                    kind == ELEMENT
                    and not isinstance(size, Expr)
                    and (x.is_constant or not is_positive)
                ):
                    return size
                low = 1 if is_positive else 0 if facts.proves(size >= 0) else None
                found = symbol(f"{kind}_{at}_{index}", order=len(positions), low=low)
                positions[found] = at, kind, index
                return found

            return replace

        if x.values is not None and x.dtype in ("int32", "int64"):
            return x._replace(values=tuple(map(fresh(ELEMENT), range(len(x.values)), x.values)))
        if x.values is not None or x.dims is None:
            return x
        return Tensor(x.dtype, tuple(map(fresh(AXIS), range(x.rank), x.dims)), held=x.held)

    return rerun(node, [x and stand_in(at, x) for at, x in enumerate(arguments)], positions)


def rerun(
    node: Node,
    arguments: Sequence[Tensor | None],
    positions: dict[Symbol, Position] | None = None,
    facts: Facts | None = None,
) -> Mapped | None:
    """Applies a node's rule to other inputs, apart from any inference. None if it cannot.

    Any other exception is a bug in the rule, and is passed on: to take it for a node without an
    axis map would change answers in silence.

    The axis map is stated only with `positions`, which says what the symbols stand for.
    """
    if node.call.rule is None or node.call.graphs:
        return None
    scope = Scope(Ledger(set()), Facts(facts), path="map")
    axes = AxisMap()
    scope.node, scope.axes = node, None if positions is None else axes
    scope.learns = False
    required: list[Condition] = []
    scope.unlearned = required
    token = CURRENT.set(scope)
    try:
        outputs = node.call.run(arguments)
    except (FailsError, UnknowableError, TooLargeError):
        return None
    except Exception:
        if node.call.diagnose and node.call.diagnose(arguments):
            return None  # The operands are at fault, and not the rule.
        raise
    finally:
        CURRENT.reset(token)
    return Mapped(outputs, axes, positions or {}, required)
