"""The result of `check`."""

from __future__ import annotations

from shapewright.algebra import Expr, Facts, symbols_of
from shapewright.analysis.dataflow import Dataflow
from shapewright.analysis.verdict import broken_constraints, failure_of, generalised
from shapewright.engine.inference import Inference
from shapewright.engine.simplification import has_named_elements
from shapewright.graph import tensor as internal
from shapewright.graph.records import Site
from shapewright.result.records import Note, Record, Requirement
from shapewright.result.shapes import public_requirement
from shapewright.result.sizes import Dim, wrap
from shapewright.result.tensors import Tensor, public_tensor


class Finding(Record):
    """Something that is wrong with a model, or may surprise."""

    severity: str  # "error" or "warning"
    kind: str
    node: str | None
    op: str | None
    message: str
    mend: str


class Operand(Record):
    """An input of the node that fails."""

    name: str
    tensor: Tensor  # at the given sizes
    formulas: dict[int, Dim]  # of the axes that depend on the sizes at fault
    values: tuple[Dim, ...] | None  # of a short list of sizes


class Failure(Record):
    """Why the given sizes do not run."""

    sizes: dict[str, int]  # those at fault
    node: str | None  # None if they contradict the file's declarations
    op: str | None
    message: str
    operands: tuple[Operand, ...]
    broken: tuple[Requirement, ...]
    nearest: dict[str, list[int]]  # for each size at fault, the next below and above that run
    mend: str | None  # an edit that makes them run, if the file's declarations are at fault


class Trial(Record):
    """One run in the real runtime."""

    runtime: str
    sizes: dict[str, int]
    compared: int  # the number of tensors
    wrong: tuple[str, ...]  # a sentence for each shape that the run contradicts
    error: str | None  # the runtime's, if it refused


class Feedback(Record):
    """How long a model runs on its own outputs."""

    steps: int | None  # the first one included; None if the sizes set no limit, or in undecided
    undecided: str | None  # why they could not be counted
    first: dict[str, int]  # the sizes in the first step
    growth: dict[str, int]  # of those that change, from the first step to the second
    limits: tuple[Requirement, ...]  # that one more step would break


class Check(Record):
    """Whether a model runs, and what is wrong with it."""

    ok: bool  # the command's exit status is 0
    status: str  # "runs", "fails" or "not proven"; where sizes are left free, under `requires`
    failure: Failure | None
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]
    requires: tuple[Requirement, ...]  # of the sizes that are left free
    unproven: tuple[Note, ...]
    sizes: dict[str, list[int]]  # those that run, in each range that was given
    findings: tuple[Finding, ...]  # only if no size was given
    connections: tuple[tuple[str, str], ...]  # each output, with the input that takes it
    feedback: Feedback | None  # only for a model that is fed its own outputs
    trials: tuple[Trial, ...]


def explain_failure(fixed: Inference) -> Failure | None:
    """None if nothing is known to fail."""
    if conflicts := fixed.bound.conflicts:
        return Failure(
            sizes={},
            node=None,
            op=None,
            message=conflicts[0],
            operands=(),
            broken=(),
            nearest={},
            mend=None,
        )
    failed = failure_of(fixed)
    if failed is None:
        return None
    from shapewright.analysis.computed import sizes_behind
    from shapewright.analysis.ranges import nearest_sizes

    general = generalised(fixed)
    broken = broken_constraints(general)
    formulas = _inputs_at(general.inference, failed.site)
    met = sizes_behind(
        general.inference,
        *(size for x in formulas.values() for size in (*(x.dims or ()), *(x.values or ()))),
    )
    blamed = symbols_of(*(need.condition for need in broken)) or met
    at_fault = [size for size in general.given if size in blamed]
    # Cases that only smaller sizes meet would clutter the formulas.
    simplify = Facts().given(*(size >= general.given[size] for size in at_fault)).simplify
    operands = []
    for name, x in _inputs_at(fixed, failed.site).items():
        dims = dict(enumerate(map(simplify, formulas.get(name, x).dims or ())))
        own = {
            axis: wrap(size)
            for axis, size in dims.items()
            if sizes_behind(general.inference, size) & {*at_fault}
        }
        is_listed = has_named_elements(x) and all(
            isinstance(v, int | Expr) for v in x.values or [None]
        )
        values = tuple(map(wrap, x.elements())) if is_listed else None
        tensor = public_tensor(x, fixed.scope.facts)
        operands.append(Operand(name=name, tensor=tensor, formulas=own, values=values))
    nearest = {size.name: nearest_sizes(general, size, broken) for size in at_fault}
    return Failure(
        sizes={size.name: general.given[size] for size in at_fault},
        node=failed.site.name,
        op=failed.site.node.op,
        message=failed.text,
        operands=tuple(operands),
        broken=tuple(public_requirement(need, general.inference) for need in broken),
        nearest={name: sizes for name, sizes in nearest.items() if sizes},
        mend=None,
    )


def _inputs_at(inference: Inference, site: Site) -> dict[str, internal.Tensor]:
    flow = Dataflow(inference)
    names = flow.reads(site) if site in flow.frames else ()
    return {name: flow[name].tensor for name in names if name in flow}
