"""The linter's findings, with only such advice as has been tried."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping, Sequence

from shapewright.analysis.findings import KINDS, Found, findings_of
from shapewright.analysis.pinned import pins_of
from shapewright.api.refusals import require_runs
from shapewright.api.sources import Opened
from shapewright.engine.inference import Inference
from shapewright.engine.inputs import Request
from shapewright.errors import ModelError, ReadError, listed, show_traceback
from shapewright.result.check import Finding

_MOST_TRIED = 4  # edits, each of which takes a few inferences


def lint(opened: Opened, inference: Inference, ignored: Iterable[str] = ()) -> tuple[Finding, ...]:
    left_out = {*ignored}
    every = findings_of(inference, opened.format.declarations(), opened.format.ignores(inference))
    findings = [found for found in every if found.kind not in left_out]
    repairs = _repairs(opened, inference, [found for found in findings if found.axes])
    return tuple(
        Finding(
            severity=found.severity,
            kind=found.kind,
            node=found.site and found.site.name,
            op=found.site and found.site.node.op,
            message=found.message,
            mend=f"{repairs[found]} Or {found.advice}" if found in repairs else found.advice,
        )
        for found in findings
    )


def known_kinds(typed: Iterable[str]) -> list[str]:
    """Also as `pinned-size`, which needs no quotes in a shell."""
    kinds = [text.replace("-", " ").replace("_", " ") for text in typed]
    for kind in kinds:
        if kind not in KINDS:
            raise ReadError(f"No finding is of the kind {kind!r}. The kinds are: {listed(KINDS)}.")
    return kinds


def tried_edit(opened: Opened, request: Request) -> tuple[Inference, str] | None:
    """The result of `set` and the flag that it needs, unless it refuses."""
    from shapewright.edits.free.driver import Evidence
    from shapewright.edits.stages import Stages

    try:
        stages = Stages(opened.editor(), require_runs)
        stages.set(stages.cut((), request), Evidence(assume=True), batch=False)
        return stages.editor.infer(), " --assume" * bool(stages.assumptions)
    except (ModelError, ReadError):
        return None
    except Exception as error:  # noqa: BLE001 - a fault in an edit must not cost the findings
        show_traceback(error)
        return None


def _repairs(opened: Opened, inference: Inference, pins: Sequence[Found]) -> Mapping[Found, str]:
    """One constant often holds several sizes, so they are first freed together."""
    if pins and (command := _repair(opened, inference, pins)):
        return dict.fromkeys(pins, f"`{command}` frees {'them' if pins[1:] else 'it'}.")
    alone = ((pin, _repair(opened, inference, [pin])) for pin in pins[:_MOST_TRIED] if pins[1:])
    return {pin: f"`{command}` frees it." for pin, command in alone if command}


def _repair(opened: Opened, inference: Inference, pins: Sequence[Found]) -> str | None:
    shapes: dict[str, list[int | str | None]] = {}
    for name, axis, size in (entry for pin in pins for entry in pin.axes):
        if name not in shapes:
            dims = inference.bound.tensors[name].shape
            shapes[name] = [dim if isinstance(dim, int) else None for dim in dims]
        shapes[name][axis] = size
    if (tried := tried_edit(opened, Request(inputs=shapes))) is None:
        return None
    freed = {size for pin in pins for _, _, size in pin.axes}
    if any(size.name in freed for pin in pins_of(tried[0]) for size in pin.sizes):
        return None
    texts = (
        f"{name}={','.join(str(-1 if n is None else n) for n in dims)}"
        for name, dims in shapes.items()
    )
    flags = " ".join(f"--input {shlex.quote(text)}" for text in texts)
    return f"shapewright set MODEL {flags}{tried[1]} -o OUT"
