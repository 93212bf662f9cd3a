"""What LiteRT's kernels ask of their operands' ranks, which spares every rule that."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from shapewright.graph.scope import fail
from shapewright.graph.tensor import Tensor

# The highest rank of any operand.
MOST_RANKS = {
    **dict.fromkeys(("BATCH_MATMUL", "PAD", "PADV2"), 5),
    **dict.fromkeys(("ADD", "SUB", "MUL", "DIV", "REVERSE_V2", "SQUEEZE", "TRANSPOSE"), 8),
}


def rank_check(op: str) -> Callable[[Sequence[Tensor | None]], None] | None:
    def check(arguments: Sequence[Tensor | None]) -> None:
        rank = max((len(x.dims or ()) for x in arguments if x), default=0)
        if rank > MOST_RANKS[op]:
            fail("takes a rank of at most {}, not {}", MOST_RANKS[op], rank)

    return check if op in MOST_RANKS else None


def problem_of(output_count: int, arguments: Sequence[Tensor | None]) -> str | None:
    """Why a node whose rule has raised is malformed, if it is."""
    if not output_count:
        return "has no outputs"
    return "lacks an input" if None in arguments or not arguments else None
