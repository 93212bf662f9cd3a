"""What LiteRT's kernels ask of their operands' ranks and types, which spares every rule that."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from shapewright.formats.tflite.ops.kernels import KERNELS, OF_ONE_TYPE, data_operand, lacks_kernel
from shapewright.graph.records import NO_KERNEL
from shapewright.graph.scope import current, fail
from shapewright.graph.tensor import Tensor

# The highest rank of any operand.
MOST_RANKS = {
    **dict.fromkeys(("BATCH_MATMUL", "PAD", "PADV2"), 5),
    **dict.fromkeys(("ADD", "SUB", "MUL", "DIV", "REVERSE_V2", "SQUEEZE", "TRANSPOSE"), 8),
}


def operand_check(op: str) -> Callable[[Sequence[Tensor | None]], None] | None:
    """A type without a kernel is no failure, as a delegate or a microcontroller may have one."""
    at = data_operand(op)

    def check(arguments: Sequence[Tensor | None]) -> None:
        if arguments[at:] and (data := arguments[at]) and lacks_kernel(op, data.dtype):
            current().remark(NO_KERNEL, f"LiteRT has no builtin kernel for {op} of {data.dtype}")
        if op in OF_ONE_TYPE and len(dtypes := {x.dtype for x in arguments if x and x.dtype}) > 1:
            mixed = " with ".join(sorted(dtypes))
            current().remark(NO_KERNEL, f"LiteRT has no builtin kernel for {op} of {mixed}")
        if most := MOST_RANKS.get(op):
            rank = max((len(x.dims or ()) for x in arguments if x), default=0)
            if rank > most:
                fail("takes a rank of at most {}, not {}", most, rank)

    return check if op in MOST_RANKS or op in KERNELS else None


def problem_of(output_count: int, arguments: Sequence[Tensor | None]) -> str | None:
    """Why a node whose rule has raised is malformed, if it is."""
    if not output_count:
        return "has no outputs"
    return "lacks an input" if None in arguments or not arguments else None
