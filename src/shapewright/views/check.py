"""Whether a model runs, and what is wrong with it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from shapewright.graph.names import short_name
from shapewright.result.check import Check, Failure, Feedback, Finding, Operand, Trial
from shapewright.views.accepted import accepted_lines, size_list
from shapewright.views.overview import tensor_lines, value_lines
from shapewright.views.text import (
    bold,
    columns,
    counted,
    faint,
    first,
    plain,
    printable,
    red,
    yellow,
)

_MOST_OF_A_KIND = 5
_MOST_OPERANDS = 8
_STRICT = "With --strict, what is not proven fails."


def check_lines(result: Check, *, is_lint: bool, is_strict: bool = False) -> Iterator[str]:
    is_joined = bool(result.connections) and not result.failure
    accepts = [*accepted_lines(result.requires, result.unproven)]
    accepts += (
        first([*value_lines(result.inputs)], _MOST_OPERANDS, "  and {} more") if is_joined else ()
    )
    sections = [
        _findings(result.findings) if is_lint else _verdict(result),
        [_STRICT] if is_strict and result.status == "not proven" else [],
        _titled("Inputs", tensor_lines(result.inputs) if is_joined else []),
        _titled("Outputs", [] if is_lint or result.sizes else tensor_lines(result.outputs)),
        _titled("Accepts", accepts),
        (line for trial in result.trials for line in _trial(trial, result.failure is not None)),
    ]
    for at, lines in enumerate(filter(None, map(list, sections))):
        yield from [""] * bool(at) + lines


def _titled(title: str, lines: list[str]) -> Iterator[str]:
    yield from [bold(title), *lines] if lines else ()


def _verdict(result: Check) -> Iterator[str]:
    if result.failure:
        yield from map(printable, failure_lines(result.failure))
    elif result.feedback and not result.feedback.undecided:
        yield from map(printable, _steps(result.feedback, is_proven=not result.unproven))
    elif result.sizes:
        verb = "may run" if result.unproven else "run"
        for name, sizes in result.sizes.items():
            found = f"{len(sizes):,} of these sizes {verb}: {size_list(sizes)}"
            yield printable(f"{name}: {found if sizes else 'none of these sizes runs'}")
        ranged = result.sizes.keys()
        ties = (r.condition.names for r in result.requires if r.condition.names & ranged)
        if result.status != "fails" and any(len(names) > 1 for names in ties):
            yield "Each goes with some of the other sizes, not with all: see Accepts."
    elif result.unproven:
        yield "Not proven: nothing is known to fail, but not all could be analysed."
    else:
        yield ("They fit, and the whole runs" if result.connections else "It runs") + (
            ", if the other sizes are among those it accepts." if result.requires else "."
        )


def _steps(feedback: Feedback, *, is_proven: bool) -> Iterator[str]:
    steps = feedback.steps
    if steps is None and is_proven:
        yield "It takes its own outputs, and their sizes set no limit to the steps."
    elif steps is None:
        yield "Not proven: no limit to the steps is known, but not all could be analysed."
    elif steps < 2:
        yield f"It does not take its own outputs: {'only one' if steps else 'no'} step can run."
    else:
        yield f"It takes its own outputs, for {'' if is_proven else 'at most '}{steps:,} steps."
    if feedback.first:
        yield f"  The first step has {_named(feedback.first)}."
    if feedback.growth:
        changes = (f"{name} {by:+}" for name, by in feedback.growth.items())
        yield f"  The second has {', '.join(changes)}."
    for limit in feedback.limits[:_MOST_OF_A_KIND]:
        yield f"  One more step would break {limit.condition}, at {limit.node}."


def failure_lines(failure: Failure) -> Iterator[str]:
    """Plain text, which also serves as the message of a refusal."""
    given = _named(failure.sizes)
    subject = (
        f"{given} {'do' if len(failure.sizes) > 1 else 'does'} not run"
        if given
        else "It does not run"
    )
    yield f"{subject}: {' '.join(filter(None, (failure.node, failure.message)))}"
    rows = [
        (short_name(operand.name), str(operand.tensor), _detail(operand))
        for operand in failure.operands
    ]
    yield from columns(rows[:_MOST_OPERANDS], (plain, plain, plain), indent="  ")
    conditions = [str(r.condition) for r in failure.broken if r.condition.names]
    needs = " and ".join(f"({c})" if " or " in c and conditions[1:] else c for c in conditions)
    nearest = "; ".join(
        f"{name + ' ' if len(failure.sizes) > 1 else ''}{', '.join(map(str, sizes))}"
        for name, sizes in failure.nearest.items()
    )
    never = [r for r in failure.broken if not r.condition.names and failure.sizes]
    advice = [
        *(f"No other size runs either: {r.node} {r.reason}." for r in never[:1]),
        needs and f"This model needs {needs}.",
        nearest and f"Nearest sizes that run: {nearest}.",
    ]
    advice.append(failure.mend or "")
    if any(advice):
        yield " ".join(filter(None, advice))


def _named(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{name}={number}" for name, number in sizes.items())


def _detail(operand: Operand) -> str:
    if operand.values is not None:
        return f"holds {list(operand.values)}"
    return ", ".join(f"axis {axis} is {size}" for axis, size in operand.formulas.items())


def _findings(findings: Sequence[Finding]) -> Iterator[str]:
    for severity, kind in dict.fromkeys((finding.severity, finding.kind) for finding in findings):
        own = [
            finding for finding in findings if (finding.severity, finding.kind) == (severity, kind)
        ]
        label = (red if severity == "error" else yellow)(severity + ":")
        tag = faint(f"[{kind.replace(' ', '-')}]")
        lines = [f"{label} {printable(finding.message)} {tag}" for finding in own]
        yield from first(lines, _MOST_OF_A_KIND, "and {} more like these: see --json")
        mends = dict.fromkeys(finding.mend for finding in own[:_MOST_OF_A_KIND])
        yield from ("  " + faint(printable(mend)) for mend in mends)
    counts = Counter(finding.severity for finding in findings)
    total = f"{counted(counts['error'], 'error')}, {counted(counts['warning'], 'warning')}."
    yield total if findings else "No problems found."


def _trial(trial: Trial, is_known_to_fail: bool) -> Iterator[str]:
    where = f"In {trial.runtime}{' at ' * bool(trial.sizes)}{_named(trial.sizes)}"
    if trial.error is not None:
        yield printable(f"{where}, it fails{' too' * is_known_to_fail}: {trial.error}")
        if not is_known_to_fail:
            yield "  The data may be at fault, and not the sizes. --data gives your own."
    elif trial.wrong or is_known_to_fail:
        yield f"{where}, it runs, against our answer. Please report this bug in shapewright."
        yield from first(
            [f"  {printable(text)}" for text in trial.wrong], _MOST_OF_A_KIND, "  and {} more"
        )
    else:
        yield f"{where}, it runs, and all {counted(trial.compared, 'shape')} agree."
