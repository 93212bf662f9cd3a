"""Where each dim of a tensor comes from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from shapewright.graph.names import short_name
from shapewright.result.why import Step, Trace, Why
from shapewright.views.text import bold, columns, cyan, faint, plain, printable

_MOST_NODES = 5


def why_lines(result: Why) -> Iterator[str]:
    for at, trace in enumerate(result.traces):
        yield from [""] * bool(at)
        yield from _trace(trace, result)
    for name, unknown in result.unknowns.items():
        where = f" at {unknown.node} ({unknown.op})" if unknown.node else ""
        yield from ("", bold(name) + printable(f"{where}: {unknown.reason}"))
        paths = result.paths[name].items()
        rows = ((f"decided by {x}", _path(nodes)) for x, nodes in paths if nodes)
        yield from columns(rows, (plain, faint), indent="  ")


def _path(nodes: Sequence[str]) -> str:
    if len(nodes) > _MOST_NODES:
        nodes = [nodes[0], f"({len(nodes) - _MOST_NODES + 1} more)", *nodes[2 - _MOST_NODES :]]
    return " > ".join(nodes)


def _trace(trace: Trace, result: Why) -> Iterator[str]:
    role = f"  {'read' if trace.is_read else 'made'} by {result.node} ({result.op})"
    heading = f"{bold(printable(short_name(trace.name)))}  {cyan(str(trace.tensor))}"
    yield heading + printable(role if result.node else "")
    if trace.tensor.lost:
        yield printable(f"  Rank unknown: {trace.tensor.lost}")
    rows = [
        (
            "" if at else f"axis {axis}",
            "?" if step.size is None else str(step.size),
            origin_text(step),
        )
        for axis, steps in enumerate(trace.dims)
        for at, step in enumerate(steps)
    ]
    yield from columns(rows, (plain, cyan, plain), indent="  ")


def origin_text(step: Step) -> str:
    if step.node is not None:
        ended = f": knowledge ends here, as {step.reason}" if step.reason else ""
        return f"{step.node} ({step.op}){ended}"
    part = "a value" if step.axis is None else f"axis {step.axis}"
    return f"{part} of {'the input ' * step.is_input}{short_name(step.tensor)}"
