"""How large the input sizes may be before float32 rounds what is computed from them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from shapewright.algebra import Expr, Facts, Symbol
from shapewright.algebra.bounds import Bounds

_LEAST_BITS = 16  # a lower limit on the sizes would exclude too much that is in fact exact


def float_premises(limits: Iterable[tuple[Expr, int]], facts: Facts) -> Iterator[str]:
    """One sentence for all limits that a bound on the named sizes meets, and one for each other."""
    sizes: set[Symbol] = set()
    most = 24
    others: dict[Expr, int] = {}
    for formula, bits in limits:
        size = facts.simplify(formula)
        low, high = facts.bounds(size)
        if isinstance(size, int) or max(-low, high) < 1 << bits:
            continue
        fitting = (n for n in range(most, _LEAST_BITS - 1, -1) if _fits(size, bits, n))
        if all(facts.proves(s >= 0) for s in size.symbols) and (own := next(fitting, None)):
            sizes |= size.symbols
            most = own
        else:
            others[size] = min(bits, others.get(size, bits))
    if sizes:
        names = ", ".join(size.name for size in sorted(sizes, key=lambda size: size.order))
        verb, pronoun = ("stay", "them") if len(sizes) > 1 else ("stays", "it")
        yield f"{names} {verb} below 2**{most}, as sizes are computed from {pronoun} in float32"
    for size, bits in others.items():
        yield f"{size} stays below 2**{bits}, as it is computed in float32"


def _fits(size: Expr, bits: int, input_bits: int) -> bool:
    low, high = Bounds(dict.fromkeys(size.symbols, (0, (1 << input_bits) - 1))).of(size)
    return max(-low, high) <= 1 << bits
