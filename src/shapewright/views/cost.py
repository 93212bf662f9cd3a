"""What a model costs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from textwrap import wrap

from shapewright.analysis.work import Bound
from shapewright.errors import listed
from shapewright.graph.names import short_name
from shapewright.result.cost import Amount, BlockCost, Cache, Cost, Share, qualified
from shapewright.views.text import (
    bold,
    columns,
    counted,
    cyan,
    faint,
    plain,
    printable,
    red,
    yellow,
)

_LONGEST_FORMULA = 72
_MOST_SHARES = 5
_WIDTH = 96
_ABOUT_THE_PEAK = (
    "The peak is that of the tensors alive at once, in the file's order of nodes, with the inputs "
    "and outputs held to the end; runtimes plan otherwise."
)


def cost_lines(cost: Cost) -> Iterator[str]:
    if cost.memory is not None:
        yield from (*_budget(cost, cost.memory), "")
    sizes = _named(cost.sample)
    yield bold(printable(f"Cost at {sizes}" if sizes else "Cost"))
    rows = [
        ("Weights", qualified(scaled(cost.weight_bytes, "B"), cost.weight_bound), ""),
        ("Multiply-accumulates", *_cells(cost.macs, "")),
        ("Peak activation memory", *_cells(cost.peak_bytes, "B")),
    ]
    yield from columns(rows, (plain, plain, cyan), indent="  ")
    if cost.unbounded:
        more = f" and {len(cost.unbounded) - 1:,} more" if cost.unbounded[1:] else ""
        names = printable(cost.unbounded[0] + more)
        yield yellow(f"  Left out, for want of a formula: {names}.")
    if cost.unbounded and cost.unknowns:
        unknowns, example = listed(cost.unknowns, 4), f"--dim {cost.unknowns[0]}=200"
        yield yellow(f"  The data decides {unknowns}. Give a number, as in {example}.")
    if cost.cache:
        yield from ("", *_cache(cost.cache, cost.peak_bytes))
    whole = cost.macs.at_sample * cost.macs.is_exact  # A share of a bound would mean little.
    if cost.blocks:
        header = ("By block", "Nodes", "Multiply-accumulates", "Weights", "Alive at the peak")
        yield from ("", *columns(_blocks(cost, cost.blocks, "  "), [plain] * 5, header=header))
    yield from _shares("Costliest nodes", cost.nodes, "", whole)
    yield from _shares("Largest tensors", cost.tensors, "B", 0)
    where = f" It is reached at {cost.peak_node}." if cost.peak_node else ""
    notes = [_ABOUT_THE_PEAK + where]
    if {cost.macs.bound, cost.peak_bytes.bound} & {"at most", "roughly"}:
        notes.append("Where the data decides a size, a side or the trips, the worst case is taken.")
    if cost.weight_bound != "exact":
        notes.append("The weights leave out strings, and variables of no fixed shape.")
    if cost.uncounted:
        notes.append(f"Not counted as multiply-accumulates: {', '.join(cost.uncounted)}.")
    yield ""
    yield from (faint(line) for note in notes for line in wrap(printable(note), _WIDTH))


def _named(sizes: Mapping[str, int | None]) -> str:
    return listed(f"{name}={number}" for name, number in sizes.items())


def _budget(cost: Cost, memory: int) -> Iterator[str]:
    budget = scaled(memory, "B")
    needed = cost.weight_bytes + cost.peak_bytes.at_sample
    takes = f"the weights and the peak take {qualified(scaled(needed, 'B'), cost.peak_bytes.bound)}"
    if not cost.fits:
        subject = "No size in the range fits" if cost.largest else "It does not fit"
        yield red(f"{subject} in {budget}: {'at the least, ' * bool(cost.largest)}{takes}.")
    elif cost.largest:
        yield bold(printable(f"Largest in {budget}: {_named(cost.largest)}")) + f", where {takes}."
    else:
        yield bold(f"It fits in {budget}") + f": {takes}."
    if (cache := cost.cache) and (cache.fits, cache.largest) != (cost.fits, cost.largest):
        yield printable(f"With the cache in shared buffers: {_named(cache.largest) or 'it fits'}.")


def _cache(cache: Cache, separate: Amount) -> Iterator[str]:
    yield bold(f"Cache of {counted(len(cache.tensors), 'tensor')}")
    limit = cache.longest_context
    values = listed((f"{name} up to {n:,}" for name, n in cache.value_limits.items()), 3)
    rows = [
        ("Each token", *(_cells(cache.bytes_per_token, "B") if cache.bytes_per_token else "??")),
        ("Peak, separate buffers", _cells(separate, "B")[0], ""),
        ("Peak, shared buffers", *_cells(cache.peak_bytes, "B")),
        ("Longest context", "any" if limit is None else f"{limit:,}", ""),
    ]
    yield from columns(rows, (plain, plain, cyan), indent="  ")
    if limit is None and values:
        yield faint(printable(f"  The sizes set no limit, but values may: {values}."))


def _cells(amount: Amount, unit: str) -> tuple[str, str]:
    number = qualified(scaled(amount.at_sample, unit), amount.bound)
    if isinstance(amount.formula, int):
        return number, ""
    # A formula of hundreds of sizes takes long to write out.
    is_short = len(amount.formula.names) < _LONGEST_FORMULA // 2
    is_short = is_short and len(str(amount.formula)) <= _LONGEST_FORMULA
    return number, str(amount.formula) if is_short else "(a long formula: see --json)"


def _blocks(cost: Cost, blocks: Sequence[BlockCost], indent: str) -> Iterator[tuple[str, ...]]:
    def cell(amount: int, unit: str, bound: Bound, whole: int) -> str:
        part = (
            "" if not whole else f" ({amount / whole:.0%})" if amount >= whole / 200 else " (<1%)"
        )
        is_none = not amount and bound in ("exact", "at most")
        return "-" if is_none else qualified(scaled(amount, unit), bound) + part

    macs, peak = cost.macs, cost.peak_bytes
    for block in blocks:
        is_slight = (
            100 * block.weight_bytes <= cost.weight_bytes
            and 100 * block.peak_bytes <= peak.at_sample
        )
        if is_slight and block.nodes <= 1 and block.macs.formula == 0 and block.macs.is_exact:
            continue
        yield (
            indent + block.name + f" ({block.count:,} times)" * (block.kind == "stack"),
            f"{block.nodes:,}" if block.nodes else "-",
            cell(block.macs.at_sample, "", block.macs.bound, macs.at_sample * macs.is_exact),
            cell(block.weight_bytes, "B", cost.weight_bound, cost.weight_bytes),
            cell(block.peak_bytes, "B", peak.bound, peak.at_sample * peak.is_exact),
        )
        yield from _blocks(cost, block.blocks, indent + "  ")


def _shares(title: str, shares: Sequence[Share], unit: str, whole: int) -> Iterator[str]:
    def row(share: Share) -> tuple[str, ...]:
        number, formula = _cells(share.amount, unit)
        part = f" ({share.amount.at_sample / whole:.0%})" if whole else ""
        return short_name(share.name), number + part, formula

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
