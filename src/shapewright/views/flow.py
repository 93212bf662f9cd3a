"""The tree of branches and loops."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from shapewright.result.flow import Flow, Region
from shapewright.result.sizes import Condition
from shapewright.views.table import names_in, unknown_lines
from shapewright.views.text import bold, columns, counted, cyan, faint, first, plain, printable

_MOST_CARRIED = 10


def flow_tree(flow: Flow) -> Iterator[str]:
    if not flow.regions:
        yield "The model has no branches or loops."
        return
    used: set[str] = set()
    yield from _regions(flow.regions, "", "", used)
    if lines := unknown_lines(flow.unknowns, used):
        yield from ("", bold("Unknowns"), *lines)


def _regions(regions: Sequence[Region], indent: str, outer: str, used: set[str]) -> Iterator[str]:
    """`outer` is the prefix that names inside share with the region around them."""
    for region in regions:
        size = faint(printable(f"{region.op}, {counted(region.nodes, 'node')}"))
        yield f"{indent}{bold(region.kind)} {printable(region.node.removeprefix(outer))}  {size}"
        inner = indent + "  "
        if region.inputs:
            tested = region.predicate.removeprefix(outer) if region.predicate else "its test"
            rests = f"{tested} depends on {', '.join(region.inputs)}"
            yield inner + printable(
                f"{tested} is an input" if region.inputs == (tested,) else rests
            )
        if region.kind == "loop":
            yield from _loop(region, inner, used)
        for part in region.parts:
            if part.condition is not None:
                when = "never runs" if part.is_dead else _when(part.condition, used, "if")
                yield f"{inner}{part.label}: {when}  {faint(counted(part.nodes, 'node'))}"
            if not part.is_dead:
                deeper = inner if region.kind == "loop" else inner + "  "
                yield from _regions(part.regions, deeper, f"{region.node}/{part.label}/", used)


def _loop(region: Region, indent: str, used: set[str]) -> Iterator[str]:
    yield f"{indent}goes on {_when(region.condition, used, 'while')}"
    yield f"{indent}trips: {cyan(str(region.trips))}"
    used |= getattr(region.trips, "names", set())
    used |= names_in(list(region.carried.values())[:_MOST_CARRIED])
    outer = f"{region.node}/{region.parts[0].label}/"
    rows = ((f"carries {name.removeprefix(outer)}", str(x)) for name, x in region.carried.items())
    lines = list(columns(rows, (plain, cyan), indent=indent))
    yield from first(lines, _MOST_CARRIED, indent + "and {} more: see --json")


def _when(condition: Condition, used: set[str], word: str) -> str:
    if condition == "True":
        return "always"
    used |= condition.names
    return f"{word} {cyan(str(condition))}"
