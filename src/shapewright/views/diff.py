"""Whether one model can replace another."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from shapewright.result.diff import CostChange, Diff, Difference
from shapewright.result.edit import Comparison
from shapewright.views.cost import scaled
from shapewright.views.text import bold, columns, cyan, faint, first, plain, printable

_MOST_ENTRIES = 12
_VERDICTS = {
    "compatible": "NEW can replace OLD: it takes OLD's inputs, and gives its shapes and dtypes.",
    "incompatible": "NEW cannot replace OLD.",
    "not decided": "Not decided: no difference was found, but not all could be compared.",
}
_FIGURES = {
    "weight_bytes": ("Weights", "B"),
    "macs": ("Multiply-accumulates", ""),
    "peak_bytes": ("Peak activation memory", "B"),
}


def diff_lines(result: Diff) -> Iterator[str]:
    yield _VERDICTS[result.status]
    rows = [_cost_row(name, change) for name, change in result.cost.items()]
    sections = {
        "Differences": _entries(result.differences),
        "Not decided": _entries(result.undecided),
        "Notes": _entries(result.notes),
        printable(f"Cost{_at(result.sample)}"): [*columns(rows, (plain, cyan, faint), indent="  ")],
        "Run": [*map(_comparison, result.comparisons)],
    }
    for title, lines in sections.items():
        yield from ("", bold(title), *lines) if lines else ()
    if any(difference.kind == "numbers" for difference in result.differences):
        yield from ("", faint("--atol and --rtol set how far the numbers may differ."))
    elif result.status != "incompatible" and not result.comparisons:
        yield from ("", faint("No numbers were compared. --run does that."))


def _entries(entries: Sequence[Difference]) -> list[str]:
    lines = [f"  {printable(entry.message)}" for entry in entries]
    return [*first(lines, _MOST_ENTRIES, "  and {} more: see --json")]


def _at(sizes: dict[str, int]) -> str:
    named = [f"{name}={number}" for name, number in sizes.items()]
    return " at " * bool(named) + ", ".join(named[:8]) + ", ..." * bool(named[8:])


def _cost_row(name: str, change: CostChange) -> tuple[str, str, str]:
    label, unit = _FIGURES[name]
    old, new = scaled(change.old, unit), scaled(change.new, unit)
    share = f"{change.new / change.old - 1:+.0%}" if change.old and old != new else ""
    remark = ", ".join(filter(None, (share, "" if change.is_exact else "not exact")))
    return label, old if old == new else f"{old} -> {new}", remark


def _comparison(found: Comparison) -> str:
    gap = found.difference
    result = "no numbers compare" if gap is None else f"the largest difference is {gap:.2g}"
    left_out = f"; {', '.join(found.random)} is random, and left out" * bool(found.random)
    return printable(f"  In {found.runtime}{_at(found.sizes)}: {result}{left_out}")
