"""What a model costs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from textwrap import wrap

from shapewright.result.cost import Amount, Cost, Share
from shapewright.views.text import bold, columns, cyan, faint, plain, printable, yellow

_LONGEST_FORMULA = 72
_MOST_SHARES = 5
_WIDTH = 96
_ABOUT_THE_PEAK = (
    "The peak is that of the tensors alive at once, in the file's order of nodes; runtimes plan "
    "otherwise."
)


def cost_lines(cost: Cost) -> Iterator[str]:
    sizes = ", ".join(f"{name}={number}" for name, number in cost.sample.items())
    yield bold(printable(f"Cost at {sizes}" if sizes else "Cost"))
    rows = [
        ("Weights", scaled(cost.weight_bytes, "B"), ""),
        ("Multiply-accumulates", *_cells(cost.macs, "")),
        ("Peak activation memory", *_cells(cost.peak_bytes, "B")),
    ]
    yield from columns(rows, (plain, plain, cyan), indent="  ")
    if cost.unbounded:
        more = f" and {len(cost.unbounded) - 1:,} more" if cost.unbounded[1:] else ""
        names = printable(cost.unbounded[0] + more)
        yield yellow(f"  Left out, for want of a formula: {names}. So these are too low.")
    yield from _shares("Costliest nodes", cost.nodes, "", cost.macs.at_sample)
    yield from _shares("Largest tensors", cost.tensors, "B", 0)
    where = f" It is reached at {cost.peak_node}." if cost.peak_node else ""
    notes = [_ABOUT_THE_PEAK + where]
    if not (cost.macs.is_exact and cost.peak_bytes.is_exact):
        notes.append("Where the data decides a size, a side or the trips, the worst case is taken.")
    if cost.uncounted:
        notes.append(f"Not counted as multiply-accumulates: {', '.join(cost.uncounted)}.")
    yield ""
    yield from (faint(line) for note in notes for line in wrap(printable(note), _WIDTH))


def _cells(amount: Amount, unit: str) -> tuple[str, str]:
    formula = "" if isinstance(amount.formula, int) else str(amount.formula)
    number = scaled(amount.at_sample, unit)
    return number, formula if len(formula) <= _LONGEST_FORMULA else "(a long formula: see --json)"


def _shares(title: str, shares: Sequence[Share], unit: str, whole: int) -> Iterator[str]:
    def row(share: Share) -> tuple[str, ...]:
        number, formula = _cells(share.amount, unit)
        part = f" ({share.amount.at_sample / whole:.0%})" if whole else ""
        return share.name, number + part, formula

    if shares:
        yield from ("", bold(title))
        yield from columns(map(row, shares[:_MOST_SHARES]), (plain, plain, cyan), indent="  ")


def scaled(number: int, unit: str) -> str:
    """Such as `1.93 MB`, in powers of 1,000."""
    rounded = float(f"{number:.3g}") if number < 10**21 else 0
    for power, prefix in enumerate(("", "k", "M", "G", "T", "P", "E")):
        if number < 10**21 and rounded < 1000 ** (power + 1):
            return f"{rounded / 1000**power:.3g} {prefix}{unit}".rstrip()
    return f"over 1000 E{unit}"
