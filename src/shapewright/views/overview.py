"""A model on one screen."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from shapewright.graph.names import short_name
from shapewright.result.records import Summary
from shapewright.result.shapes import Shapes
from shapewright.result.tensors import Tensor
from shapewright.views.accepted import accepted_lines
from shapewright.views.notes import warnings
from shapewright.views.table import names_in, premise_lines, remark, unknown_lines
from shapewright.views.text import bold, columns, counted, cyan, faint, first, plain, printable

_WIDTH = 80
_MOST_ROWS = 16
_MOST_UNKNOWNS = 6
_MOST_PREMISES = 6
_MOST_OPERATORS = 18
_SMALLEST_FAMILY = 3
_MORE = "  and {} more: see `shapewright shapes`"
_MORE_JSON = "  and {} more: see `shapewright shapes --json`"
_NUMBER = re.compile(r"([0-9]{1,9})")


def overview(name: str, result: Shapes, *, sizes_given: bool) -> Iterator[str]:
    summary = result.summary
    yield bold(printable(name))
    *details, parameters, nodes = summary_items(summary)
    yield from (*_flowed(details), f"  {parameters}, {nodes}")
    sections = {
        **_inputs_and_outputs(result),
        "Accepts": [
            *first(list(accepted_lines(result.requires, result.unproven)), _MOST_ROWS, _MORE_JSON),
            *first(list(value_lines(result.inputs)), _MOST_ROWS, _MORE_JSON),
        ],
        "Unknown sizes": list(
            first(
                unknown_lines(result.unknowns, names_in(result.outputs.values())),
                _MOST_UNKNOWNS,
                _MORE,
            )
        ),
        "Assumes": list(first(premise_lines(result.assumes), _MOST_PREMISES, _MORE_JSON)),
        "Operators": list(_flowed(_operators(summary))),
    }
    for title, lines in sections.items():
        if lines:
            yield from ("", bold(title), *lines)
    yield from ("", _coverage(result))
    if lines := list(warnings(result, sizes_given=sizes_given)):
        yield from ("", *lines)


def summary_items(summary: Summary) -> list[str]:
    counts = (
        counted(summary.parameters, "parameter"),
        counted(sum(summary.operators.values()), "node"),
    )
    return [summary.format, *_details(summary), *counts]


def _details(summary: Summary) -> Iterator[str]:
    for key, value in summary.details.items():
        if key == "opsets":
            yield from (f"{domain} opset {version}" for domain, version in value.items())
        elif key in ("signatures", "tag_sets"):
            continue
        elif key in ("signature", "tags"):
            every = summary.details["signatures" if key == "signature" else "tag_sets"]
            others = "; ".join(other for other in every if other != value)
            yield f"{key} {value}" + (f" (--{key} also takes {others})" if others else "")
        elif value:
            label = {"ir_version": "IR version", "producer": "made by"}.get(key, key)
            yield f"{label.replace('_', ' ')} {value}"


def _operators(summary: Summary) -> list[str]:
    items = [f"{count:,} {op}" for op, count in summary.operators.items()]
    if len(items) <= _MOST_OPERATORS + 1:
        return items
    return [*items[:_MOST_OPERATORS], f"and {len(items) - _MOST_OPERATORS} more kinds"]


def _flowed(items: Sequence[str]) -> Iterator[str]:
    """A list with commas, broken into lines between its items."""
    line = ""
    for item in map(printable, items):
        if line and len(line) + len(item) + 3 > _WIDTH:
            yield line + ","
            line = ""
        line += f", {item}" if line else f"  {item}"
    if line:
        yield line


def _inputs_and_outputs(result: Shapes) -> dict[str, list[str]]:
    inputs, outputs = list(_rows(result.inputs)), list(_rows(result.outputs))
    lines = columns(inputs + outputs, (plain, cyan, faint), indent="  ")
    return {
        title: list(first(list(islice(lines, len(rows))), _MOST_ROWS, _MORE))
        for title, rows in (("Inputs", inputs), ("Outputs", outputs))
    }


def value_lines(inputs: Mapping[str, Tensor]) -> Iterator[str]:
    for name, tensor in inputs.items():
        if values := tensor.values:
            subject = f"{'whole parts' if values.truncated else 'values'} of {name}"
            ends = (("from", values.min), ("to" if values.min is not None else "up to", values.max))
            bounds = " ".join(f"{word} {end}" for word, end in ends if end is not None)
            yield "  " + cyan(printable(f"{subject} {bounds}"))


def tensor_lines(tensors: Mapping[str, Tensor]) -> list[str]:
    lines = list(columns(_rows(tensors), (plain, cyan, faint), indent="  "))
    return list(first(lines, _MOST_ROWS, _MORE))


def _rows(tensors: Mapping[str, Tensor]) -> Iterator[tuple[str, str, str]]:
    """Tensors that differ only by a number in their name, as a cache's do, share a row."""
    families: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name, tensor in tensors.items():
        key = (str(tensor), remark(tensor), *_NUMBER.split(name)[::2])
        families[key].append(name)
    rows: dict[str, tuple[str, str, str]] = {}
    for (shape, note, *_), names in families.items():
        if len(names) < _SMALLEST_FAMILY:
            rows.update((name, (short_name(name), shape, note)) for name in names)
        else:
            rows[names[0]] = _family_name(names), shape, note
    return (rows[name] for name in tensors if name in rows)


def _family_name(names: list[str]) -> str:
    parts = zip(*map(_NUMBER.split, names), strict=True)
    varied = [list(dict.fromkeys(part)) for part in parts]
    if sum(len(part) > 1 for part in varied) > 1:
        return "".join("*" if part[1:] else part[0] for part in varied) + f" ({len(names)})"
    return "".join(_numbers(part) if part[1:] else part[0] for part in varied)


def _numbers(texts: list[str]) -> str:
    """As a shell would write them: `{0..29}` or `{0,2,4}`."""
    texts = sorted(texts, key=int)
    is_run = list(map(int, texts)) == list(range(int(texts[0]), int(texts[0]) + len(texts)))
    return "{" + (f"{texts[0]}..{texts[-1]}" if is_run else ",".join(texts)) + "}"


def _coverage(result: Shapes) -> str:
    live = [tensor for tensor in result.shown.values() if not tensor.is_dead]
    known = sum(tensor.is_known for tensor in live)
    line = f"{known:,} of {counted(len(live), 'tensor')} fully known."
    if dead := len(result.shown) - len(live):
        line += f" Another {dead:,} in code that never runs."
    if known < len(live):
        line += faint(" `shapewright shapes --unknown` lists the rest.")
    return line
