"""How the names, element types and ranks of two models' inputs and outputs differ."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from shapewright.algebra import equal
from shapewright.algebra.search import Sample
from shapewright.analysis.counterpart import Counterpart
from shapewright.analysis.pairs import Pairing
from shapewright.errors import listed
from shapewright.graph.records import Site

DIFFERS, UNDECIDED, NOTE = "differs", "not decided", "note"
_OPTIONAL = {"tensor": "optional", "sequence": "optional sequence"}


class Entry(NamedTuple):
    """One result of a comparison."""

    verdict: str
    kind: str
    name: str | None  # of the old model's input or output
    message: str
    sample: Sample | None = None  # that shows it
    site: Site | None = None  # in the new model
    element: int | None = None  # a value of the input that shows it


def input_entries(models: Counterpart, inputs: Pairing, *, is_converted: bool) -> Iterator[Entry]:
    old, new = models.old, models.new
    idle = new.model.idle_inputs
    extra = [name for name in inputs.new_only if name in new.model.inputs and name not in idle]
    lost = [name for name in inputs.old_only if name not in idle]
    missing = [name for name in lost if not old.bound.tensors[name].is_constant]
    is_unsure = is_converted and len(missing) == len(extra)
    verdict = UNDECIDED if is_unsure else DIFFERS
    for name in missing:
        yield Entry(verdict, "input", name, f"NEW has no input {name}.{_hint(name, extra)}")
    for name in () if is_unsure else extra:
        yield Entry(DIFFERS, "input", name, f"NEW needs the input {name}, which OLD does not.")
    for name in sorted({*lost}.difference(missing)):
        yield Entry(NOTE, "input", name, f"NEW has no input {name}, whose value was given.")
    yield from _guesses("input", inputs)
    for name, other in inputs.pairs.items():
        ours, theirs, dims = old.bound.declared[name], models.declared[other], old.frame[name].dims
        if theirs.kind not in (ours.kind, _OPTIONAL.get(ours.kind)):
            text = f"The input {name} is of the kind {ours.kind} in OLD, and {theirs.kind} in NEW."
            yield Entry(DIFFERS, "input", name, text)
        elif ours.dtype != theirs.dtype:
            verdict = UNDECIDED if None in (ours.dtype, theirs.dtype) else DIFFERS
            text = f"The input {name} is {ours.dtype} in OLD, and {theirs.dtype} in NEW."
            yield Entry(verdict, "dtype", name, text)
        if theirs.dims is None or ours.kind != "tensor":
            continue
        if dims is None:
            text = f"The input {name} has rank {len(theirs.dims)} in NEW, and any rank in OLD."
            yield Entry(UNDECIDED, "input", name, f"{text} Give its shape with --input.")
        elif len(dims) != len(theirs.dims):
            text = f"The input {name} has rank {len(dims)} in OLD, and {len(theirs.dims)} in NEW."
            yield Entry(DIFFERS, "input", name, text)
        else:
            sizes = zip(dims, ours.dims or (), theirs.dims, strict=False)
            for axis, (size, before, after) in enumerate(sizes):
                if isinstance(before, int) and not isinstance(after, int):
                    text = f"Axis {axis} of {name} is fixed at {size} in OLD, and free in NEW."
                    yield Entry(NOTE, "sizes", name, text)
    for name, axis, size, number in models.resized_axes:
        if not old.scope.facts.proves(equal(size, number)):
            text = f"NEW declares axis {axis} of {name} as {number}, not {size}."
            text += " Another size needs a resize that is not strict."
            yield Entry(UNDECIDED, "sizes", name, text)
    yield from _rescaled(models, inputs)
    kept = {*old.bound.tensors, *models.declared}
    gone = [name for name in old.model.defaults if name not in kept]
    if gone and not is_converted:
        yield Entry(NOTE, "input", None, f"NEW lacks inputs that have a default: {listed(gone)}.")


def output_entries(models: Counterpart, outputs: Pairing, *, is_converted: bool) -> Iterator[Entry]:
    missing, extra = outputs.old_only, outputs.new_only
    verdict = UNDECIDED if is_converted and len(missing) <= len(extra) else DIFFERS
    for name in missing:
        yield Entry(verdict, "output", name, f"NEW has no output {name}.{_hint(name, extra)}")
    if extra and not missing:
        yield Entry(NOTE, "output", None, f"NEW has more outputs: {listed(extra)}.")
    yield from _guesses("output", outputs)
    yield from _rescaled(models, outputs)
    order = [*outputs.pairs.values()]
    if not (missing or is_converted) and order != [*models.new.outputs][: len(order)]:
        text = "The outputs come in another order, so a caller must take them by name."
        yield Entry(NOTE, "output", None, text)


def _hint(name: str, others: list[str]) -> str:
    if not others:
        return ""
    among = f" to one of {listed(others)}" if others[1:] else ""
    return f" If it was renamed{among}, give --rename {name}={'NAME' if among else others[0]}."


def _rescaled(models: Counterpart, pairing: Pairing) -> Iterator[Entry]:
    for name, other in pairing.pairs.items():
        ports = models.old.model.ports.get(name), models.new.model.ports.get(other)
        before, after = (port and port.quantization for port in ports)
        if before and after and before != after:
            text = f"{name} has another scale or zero point in NEW."
            yield Entry(NOTE, "dtype", name, text)


def _guesses(kind: str, pairing: Pairing) -> Iterator[Entry]:
    for name in pairing.guessed:
        yield Entry(NOTE, kind, name, f"NEW's {kind} {pairing.pairs[name]} is taken for {name}.")
