"""Finds the constants that hold a size which is to be freed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from shapewright.algebra import Size, Symbol, substitute, symbols_of
from shapewright.algebra.factoring import exact_quotient
from shapewright.analysis.accepted import needs_of
from shapewright.analysis.steps import Step, steps_of
from shapewright.analysis.verdict import failure_of, live_frames
from shapewright.edits.equations import Doubt
from shapewright.edits.factors import Factor, axis_of, deal, new_of
from shapewright.edits.plan import held_sizes
from shapewright.engine.inference import Inference
from shapewright.errors import ModelError

_ADVICE = "TensorFlow constants are not rewritten; those of ONNX models are"


def check_freed(
    inference: Inference, old: Mapping[Symbol, int], batch: Symbol | None
) -> list[Doubt]:
    """Raises ModelError if a size that `inference` has free is baked in. Gives the doubts."""
    held = held_sizes(inference, old)
    sources = (n.source for n in needs_of(inference) if symbols_of(n.condition) & held.keys())
    if failure := failure_of(inference) or next(sources, None):
        raise ModelError(
            f"it is baked in, and otherwise {failure.site.name} {failure.text}. {_ADVICE}"
        )
    steps = [
        s for f in live_frames(inference) for s in steps_of(inference, f) if not s.node.call.is_idle
    ]
    sizes = {size for step in steps for y in step.outputs for size in y.dims or ()}
    changing = {substitute(size, old): size for size in sizes if symbols_of(size) & old.keys()}
    doubts: list[Doubt] = []
    for step in steps:
        read = symbols_of(*(size for x in step.inputs if x for size in x.dims or ()))
        if step.region or read.isdisjoint(old):
            continue
        if step.node.call.rule is None:
            raise ModelError(f"{step} has no rule, so what it needs of the sizes is not known")
        if step.op == "Reshape" and step.input(1).is_constant and not _follows(step, old):
            target = list(step.input(1).elements())
            raise ModelError(
                f"{step} reshapes {step.described(0)} to the constant {target}. {_ADVICE}"
            )
        if batch is not None and _mixes(step, batch):
            raise ModelError(f"{step} works across the batch, so its samples do not stand alone")
        doubts += _fixed_outputs(step, old, changing)
    return doubts


def _follows(step: Step, old: Mapping[Symbol, int]) -> bool:
    """Whether the -1 of a constant target stands just where the sizes change."""
    before, after = step.input(0).dims, step.outputs[0].dims
    if before is None or after is None:
        return True
    ones = {size for size, number in old.items() if number == 1}
    if after[:1] == (1,) and symbols_of(*before[:1]) & ones:
        return False
    old = {**old, **dict.fromkeys(ones, 7)}  # any size at which its place shows

    def split(whole: Factor, outer: Size, inner: Size) -> tuple[Factor, Factor]:
        if (rest := exact_quotient(whole.new, inner)) is not None:
            return Factor(outer, rest), Factor(inner, inner)
        rest = exact_quotient(whole.new, outer)
        return Factor(outer, outer), Factor(inner, whole.new if rest is None else rest)

    axes = [axis_of(substitute(size, old), size) for size in before]
    dealt = deal(axes, [substitute(size, old) for size in after], split)
    return dealt is not None and tuple(map(new_of, dealt.axes)) == after


def _mixes(step: Step, batch: Symbol) -> bool:
    reads = any(batch in symbols_of(*(x.dims or ())) for x in step.inputs[:1] if x)
    y = step.outputs[0] if step.outputs else None
    if not reads or y is None or y.dims is None or y.held or y.values is not None:
        return False
    is_float = "float" in (y.dtype or "") and "TensorArray" not in step.op
    return is_float and all(s.is_input and s is not batch for s in symbols_of(*y.dims))


def _fixed_outputs(
    step: Step, old: Mapping[Symbol, int], changing: Mapping[Size, Size]
) -> Iterator[Doubt]:
    """A resize or a crop to a number that equals the old size of something that changes."""
    before, after = step.input(0).dims, step.outputs[0].dims if step.outputs else None
    moves_axes = step.op in ("Reshape", "Transpose") or "MatMul" in step.op
    if moves_axes or not before or not after or len(before) != len(after):
        return
    for a, b in zip(before, after, strict=True):
        if symbols_of(a) & old.keys() and isinstance(b, int) and b > 2 and b in changing:
            problem = f"{step} gives a size of {b}, which may be fixed or may be {changing[b]}"
            yield Doubt(problem, f"{step} keeps its {b}")
