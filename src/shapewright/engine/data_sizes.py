"""Takes the user's word for a size that the data decides."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from shapewright.algebra import Expr, Size, Symbol, equal, substitute, symbols_of
from shapewright.algebra.evaluation import weaken
from shapewright.engine.frame import Frame
from shapewright.engine.simplification import rewrite, settle
from shapewright.graph.nodes import Node
from shapewright.graph.records import DataSize, Position, Requirement
from shapewright.graph.scope import Scope
from shapewright.graph.tensor import Collection, Tensor


def sizes_made(
    frame: Frame, node: Node, outputs: Sequence[Tensor | None]
) -> Iterator[tuple[Position, Size]]:
    """Each size that a node makes, at a position that holds whatever the input sizes are."""
    if node in frame.regions and (trips := frame.regions[node].trips) is not None:
        yield ("trips", 0, 0), trips
    for port, y in enumerate(outputs):
        if y is None:
            continue
        held = (y.held.length, *(y.held.pattern or ())) if isinstance(y.held, Collection) else ()
        for kind, sizes in (("axis", y.dims), ("element", y.values), ("held", held)):
            for at, size in enumerate(sizes or ()):
                if isinstance(size, int | Expr):
                    yield (kind, port, at), size


def with_given_sizes(
    frame: Frame, node: Node, outputs: list[Tensor], given: Iterable[tuple[DataSize, Size]]
) -> list[Tensor]:
    scope = frame.scope
    for data, value in given:
        made = dict(sizes_made(frame, node, outputs)) if data.site.prefix == scope.prefix else {}
        if data.position not in made or (size := _meant(data, made[data.position], scope)) is None:
            continue
        # Only its bounds are required. The rest is a premise, of which the result tells.
        fits = weaken(equal(size, value), lambda found: not (found.is_input or found.compute))
        text = "cannot give {}={}: it is {}", (data.name, value, _range_text(size))
        if not scope.record(Requirement(fits, data.site, *text)):
            continue
        scope.learn(equal(size, value))
        scope.environment.premises[f"{data.name} is {value} at {data.site.name}, as given"] = None
        known = {size: value} if isinstance(size, Symbol) and not size.is_input else {}
        outputs = [settle(_substituted(y, known), scope) for y in outputs]
        if (region := frame.regions.get(node)) and region.trips is not None:
            frame.regions[node] = region._replace(trips=substitute(region.trips, known))
    return outputs


def _meant(data: DataSize, size: Size, scope: Scope) -> Size | None:
    """At other input sizes, the unknown may have arisen earlier, or not at all."""
    if data.is_whole:
        return size
    origins = scope.environment.origins
    unknowns = (found for found in symbols_of(size) if not found.is_input)
    own = (found for found in unknowns if origins[found.name][1:] == (data.site, data.reason))
    return min(own, key=lambda found: found.order, default=None)


def _substituted(y: Tensor, known: dict[Symbol, Size]) -> Tensor:
    return rewrite(y, lambda size: substitute(size, known), lambda condition: condition)


def _range_text(size: Size) -> str:
    if not isinstance(size, Symbol) or size.is_input or (size.low is None and size.high is None):
        return str(size)
    ends = (("at least", size.low), ("at most", size.high))
    return " and ".join(f"{word} {end}" for word, end in ends if end is not None)
