"""`diff`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import TYPE_CHECKING

from shapewright.analysis.counterpart import Counterpart, output_of
from shapewright.analysis.differences import TYPICAL, Differences
from shapewright.analysis.interfaces import (
    DIFFERS,
    NOTE,
    UNDECIDED,
    Entry,
    input_entries,
    output_entries,
)
from shapewright.analysis.pairs import pair_up
from shapewright.analysis.samples import typical_sample
from shapewright.analysis.verdict import failure_of
from shapewright.api.cost import measure
from shapewright.api.refusals import require_runs
from shapewright.api.selections import selected
from shapewright.api.sources import Opened, Options, Source
from shapewright.engine.inference import Inference
from shapewright.engine.inputs import with_keys
from shapewright.errors import ReadError, listed
from shapewright.graph.nodes import Model
from shapewright.result.cost import cost_of
from shapewright.result.diff import CostChange, Diff, Difference
from shapewright.result.edit import Comparison

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from shapewright.verify.feeds import Data

_MOST_DIFFERENCES = 100  # each holds every size, and may take a search


def diff(
    old: Source,
    new: Source,
    *,
    renames: Mapping[str, str] | None = None,
    strict: bool = False,
    run: bool = False,
    data: Data | None = None,
    atol: float = 1e-4,
    rtol: float = 1e-3,
    **options: Unpack[Options],
) -> Diff:
    """Says whether `new` takes every input that `old` takes, and gives the same shapes and dtypes.

    Args:
        old: As for `infer`, whose other keywords limit the inputs that count, in its names.
        new: A model of any format.
        renames: The new name of an input or an output: `{"x": "image"}`.
        strict: What is not decided is not `ok`.
        run: Also run both in their runtimes, and compare the numbers.
        data: The inputs for that run: arrays by name, or the path of an `.npz` file.
        atol: With `rtol`, how far an output may differ: `atol + rtol * its largest magnitude`.

    Raises:
        ReadError: A model cannot be read, or has no such size, input or output.
        ModelError: The old model does not run at the given sizes.
    """
    before, after = Opened(old, **options), Opened(new)
    inference = require_runs(before.infer()) if any(before.request) else before.infer()
    ends = [(renames or {}).get(name, name) for name in before.selection.outputs or ()]
    model = selected(after, before.selection._replace(outputs=ends))
    renamed = _resolved(renames or {}, inference.model, model)
    is_converted = inference.model.format != model.format
    declared = {name: d for name, d in model.defaults.items() if name in inference.bound.tensors}
    declared |= {name: model.defaults[name] for name in renamed.values() if name in model.defaults}
    both = inference.model, model
    inputs = pair_up(inference.bound.declared, declared | model.inputs, renamed, both)
    models = Counterpart(inference, model, inputs.pairs)
    outputs = pair_up(
        {key: output_of(inference, key) for key in inference.outputs},
        {key: models.output(key) for key in model.outputs},
        renamed,
        both,
    )
    entries = [*input_entries(models, inputs, is_converted=is_converted)]
    obstacles = {entry.kind for entry in entries if entry.verdict != NOTE}
    is_joined, is_fed = "input" not in obstacles, obstacles.isdisjoint(("input", "dtype"))
    entries += output_entries(models, outputs, is_converted=is_converted)
    entries += _given_entries(models)
    wanted, own = before.selection.signature, model.details.get("signature")
    if wanted and own and own != wanted:
        text = f"NEW has no signature {wanted}. Its only one, {own}, is compared."
        entries.append(Entry(NOTE if is_converted else DIFFERS, "input", None, text))
    found = Differences(models, is_joined=is_joined)
    is_complete, comparisons = True, list[Comparison]()
    if failure := failure_of(inference):
        text = (
            f"OLD runs at no size, so NEW cannot be held to it: {failure.site.name} {failure.text}."
        )
        entries, is_fed = [Entry(UNDECIDED, "sizes", None, text)], False
    else:
        shapes = chain.from_iterable(found.output(*pair) for pair in outputs.pairs.items())
        more = chain(entries, found.accepted(), found.values(), shapes, found.unproven())
        entries, is_complete = _limited(more)
    if (run or data is not None) and not is_fed:
        entries.append(Entry(NOTE, "run", None, "Nothing was run, as no input suits both."))
    elif run or data is not None:
        from shapewright.verify.replacement import Replacement

        sides = [(opened.format.runtime(), opened.document) for opened in (before, after)]
        replacement = Replacement(found, outputs.pairs, sides, (atol, rtol))
        entries, comparisons = replacement.tried(entries, data), replacement.comparisons
    differences, undecided, notes = (
        tuple(_public(entry, found) for entry in entries if entry.verdict == verdict)
        for verdict in (DIFFERS, UNDECIDED, NOTE)
    )
    sample = found.common_sample(TYPICAL)
    return Diff(
        ok=not (differences or (strict and undecided)),
        status="incompatible" if differences else "not decided" if undecided else "compatible",
        differences=differences,
        undecided=undecided,
        notes=notes,
        is_complete=is_complete,
        sample=_sizes(sample, inference),
        cost={} if sample is None else _costs((before, after), found.fixed_at(sample)),
        assumes=tuple(text for _, text in inference.premises()),
        comparisons=tuple(comparisons),
    )


def _given_entries(models: Counterpart) -> Iterator[Entry]:
    for data in models.old.request.data_sizes:
        if like := models.data_sizes.get(data.name):
            text = f"{data.name} is taken to be {like.value} in NEW too, at {like.site.name}."
        else:
            text = f"{data.name} is given to OLD alone: no unknown of NEW is surely the same."
        yield Entry(NOTE, "sizes", None, text, site=like.site if like else None)


def _resolved(renames: Mapping[str, str], old: Model, new: Model) -> dict[str, str]:
    def find(name: str, model: Model, which: str) -> str:
        known = {*model.inputs, *model.defaults, *model.outputs}
        keyed = (own for own, port in model.ports.items() if port.key == name)
        for spelling in (name, model.aliases.get(name), f"{name}:0", *keyed):
            if spelling in known:
                return spelling
        names = listed(with_keys(model, [*model.inputs, *model.outputs]))
        raise ReadError(f"{which} has no input or output named {name!r}. It has: {names}.")

    found = {find(a, old, "OLD"): find(b, new, "NEW") for a, b in renames.items()}
    if len({*found.values()}) < len(renames):
        raise ReadError("Two renames name the same input or output.")
    return found


def _limited(entries: Iterable[Entry]) -> tuple[list[Entry], bool]:
    kept, count = list[Entry](), 0
    for entry in entries:
        count += entry.verdict == DIFFERS
        if count > _MOST_DIFFERENCES:
            return kept, False
        # Past the limit, what is undecided stays so, without its sizes.
        is_bare = entry.verdict == UNDECIDED and len(kept) > _MOST_DIFFERENCES
        kept.append(entry._replace(sample=None) if is_bare else entry)
    return kept, True


def _sizes(sample: Mapping[str, int] | None, old: Inference) -> dict[str, int]:
    return {size.name: sample[size.name] for size in old.bound.free} if sample else {}


def _public(entry: Entry, found: Differences) -> Difference:
    values = {} if entry.sample is None else found.values_at(entry.sample)
    if entry.name is not None and entry.element is not None:
        values[entry.name] = [entry.element]
    return Difference(
        kind=entry.kind,
        name=entry.name,
        node=entry.site and entry.site.name,
        message=entry.message,
        sizes=_sizes(entry.sample, found.models.old),
        values=values,
    )


def _costs(files: Iterable[Opened], fixed: tuple[Inference, ...]) -> dict[str, CostChange]:
    def figures(opened: Opened, inference: Inference) -> Iterator[tuple[int, bool]]:
        cost = cost_of(inference, *measure(opened, inference), typical_sample(inference))
        yield cost.weight_bytes, cost.weight_bound == "exact"
        yield from ((amount.at_sample, amount.is_exact) for amount in (cost.macs, cost.peak_bytes))

    if any(map(failure_of, fixed)):
        return {}
    rows = zip(("weight_bytes", "macs", "peak_bytes"), *map(figures, files, fixed), strict=True)
    return {name: CostChange(old=a[0], new=b[0], is_exact=a[1] and b[1]) for name, a, b in rows}
