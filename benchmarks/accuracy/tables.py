"""The results as Markdown."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import mean
from typing import TypeVar

from accuracy.edits import MODES, EditResult, Verdict
from accuracy.shapes import PRODUCT, ShapeResult, SizeResult

Result = ShapeResult | SizeResult | EditResult
R = TypeVar("R", ShapeResult, SizeResult, EditResult)


def tables(results: Sequence[Result]) -> Iterator[str]:
    yield _shapes([result for result in results if isinstance(result, ShapeResult)])
    yield _sizes([result for result in results if isinstance(result, SizeResult)])
    edits = [result for result in results if isinstance(result, EditResult)]
    yield _edits("The batch", [result for result in edits if result.task == "batch"])
    yield _edits("Other sizes", [result for result in edits if result.task == "sizes"])


def _shapes(results: list[ShapeResult]) -> str:
    rows = [
        (
            *start,
            f"{mean(result.score.exact for result in group):.1%}",
            sum(not (result.score.inexact or result.score.wrong) for result in group),
            sum(len(result.score.wrong) for result in group),
            sum(bool(result.failure) for result in group),
        )
        for start, group in _groups(results)
    ]
    return _table("Shapes", ["Exact", "Whole models", "Wrong tensors", "Gave up"], rows)


def _sizes(results: list[SizeResult]) -> str:
    rows = []
    for start, group in _groups(results):
        failing = sum(result.failing for result in group)
        caught = failing - sum(len(result.missed) for result in group)
        alarms = sum(len(result.false_alarms) for result in group)
        rows.append((*start, f"{caught} of {failing}", alarms, sum(r.gave_up for r in group)))
    return _table("Accepted sizes", ["Caught", "False alarms", "Gave up"], rows)


def _edits(title: str, results: list[EditResult]) -> str:
    shown = [v for v in Verdict if v is not Verdict.LIMITED or any(r.verdict is v for r in results)]
    rows = []
    for start, group in _groups(results):
        counts = Counter(result.verdict for result in group)
        rows.append((*start, *(counts[verdict] for verdict in shown)))
    return _table(title, [verdict.value for verdict in shown], rows)


def _groups(results: list[R]) -> Iterator[tuple[tuple[str, str], list[R]]]:
    """The results of each tool on each format, with the first two cells of their row."""
    formats: dict[str, dict[str, list[R]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        formats[result.case.format][result.tool].append(result)
    for form, tools in formats.items():
        for tool, group in tools.items():
            yield (f"{len(group)} {form}" if tool == PRODUCT else "", tool), group


def _table(title: str, columns: list[str], rows: Iterable[Sequence[object]]) -> str:
    header = ["Models", "Tool", *columns]
    lines = (" | ".join(map(str, row)) for row in [header, ["---"] * len(header), *rows])
    return f"## {title}\n\n" + "".join(f"| {line} |\n" for line in lines)


def shortfalls(result: Result) -> Iterator[str]:
    """Whatever keeps a result from being perfect."""
    if isinstance(result, EditResult):
        if result.verdict is not Verdict.RIGHT:
            yield f"{result.task}: {result.verdict.value} {result.reason}"
    elif isinstance(result, SizeResult):
        yield from (f"false alarm at {sizes}" for sizes in result.false_alarms[:3])
        yield from (f"missed {sizes}" for sizes in result.missed[:3])
    elif result.failure:
        yield f"gave up: {result.failure.reason}"
    else:
        graded, inexact, wrong = result.score
        yield from (f"wrong: {text}" for text in wrong[:3])
        if inexact:
            yield f"{len(inexact)} of {graded} not exact, such as {inexact[0]}"


def is_fault(result: Result) -> bool:
    """Whether shapewright broke a promise. `--assume` may guess wrongly, as it says."""
    if isinstance(result, EditResult):
        is_guess = result.tool == MODES["assume"]
        is_bad = result.verdict is Verdict.FAILS or (
            result.verdict is Verdict.WRONG and not is_guess
        )
        return result.tool in MODES.values() and is_bad
    if isinstance(result, SizeResult):
        return result.tool == PRODUCT and bool(result.false_alarms)
    return result.tool == PRODUCT and bool(result.failure or result.score.wrong)
