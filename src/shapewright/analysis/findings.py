"""What is wrong with a model at any size, or may surprise."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple, TypeAlias

from shapewright.algebra import Size, Symbol, evaluate
from shapewright.algebra.allowed import runs_in
from shapewright.algebra.parsing import parse_size
from shapewright.analysis.axis_rules import AXIS
from shapewright.analysis.origins import Origins
from shapewright.analysis.pinned import culprit_of, pins_of
from shapewright.analysis.samples import accepted_samples
from shapewright.analysis.verdict import failure_of, live_frames, live_remarks, taken_frames
from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference, infer_model
from shapewright.engine.simplification import simplified
from shapewright.graph.nodes import Declared
from shapewright.graph.records import DEPARTURE, NO_KERNEL, NO_RULE, Site
from shapewright.graph.tensor import Tensor, tensor_text

# What the file says of the tensors of one graph.
Declarations: TypeAlias = Callable[[Frame], Iterable[tuple[str, Declared]]]
Ignores: TypeAlias = Callable[[Frame, str, Declared], bool]
KINDS = (
    *("never runs", "false declaration", "pinned size", "shared name", "ranks differ"),
    *("decided branch", NO_RULE, NO_KERNEL, DEPARTURE),
)
_REDECLARE = "`shapewright set MODEL -o OUT` writes true declarations."


class Found(NamedTuple):
    severity: str  # "error" or "warning"
    kind: str
    site: Site | None
    message: str
    advice: str
    axes: tuple[tuple[str, int, str], ...] = ()  # of inputs, with the sizes that an edit may free


def findings_of(inference: Inference, declarations: Declarations, ignores: Ignores) -> list[Found]:
    """The errors first."""
    if failure := failure_of(inference):
        advice = "Export it again, or fix that node. `shapewright why` traces the shapes there."
        message = f"The model runs at no size: {failure.site.name} {failure.text}."
        declared = _Linter(inference).declared(declarations, ignores)
        false = (found for found in declared if found.severity == "error")
        return [Found("error", "never runs", failure.site, message, advice), *dict.fromkeys(false)]
    linter = _Linter(inference)
    found = [
        *linter.pinned(),
        *linter.declared(declarations, ignores),
        *linter.branches(),
        *linter.remarks(),
    ]
    return sorted(dict.fromkeys(found), key=lambda finding: finding.severity)


class _Linter:
    def __init__(self, inference: Inference) -> None:
        self._inference, self._facts = inference, inference.scope.facts

    @cached_property
    def _origins(self) -> Origins:
        return Origins(self._inference)

    @cached_property
    def _axes(self) -> dict[Size, list[tuple[str, int, str]]]:
        """Where in the inputs each free size is."""
        found = defaultdict(list)
        for name, x in self._inference.bound.tensors.items():
            for axis, size in enumerate(x.dims or ()):
                found[size].append((name, axis, str(size)))
        return found

    @cached_property
    def _samples(self) -> list[dict[str, int]]:
        return list(accepted_samples(self._inference))

    @cached_property
    def _decided_when_empty(self) -> set[str]:
        """A test for an empty input is decided only by the premise that there is none."""
        free = infer_model(self._inference.model, self._inference.request, allow_empty=True)
        return {
            frame.scope.prefix + node.name
            for frame in live_frames(free)
            for node, region in frame.regions.items()
            if len(taken_frames(free, frame, region)) == 1
        }

    def _differ(self, a: Size, b: Size, frame: Frame | None = None) -> bool:
        """Only a size at which they do is proof."""
        for sample in self._samples if a != b else ():
            sizes = {size.name: sample[size.name] for size in self._inference.bound.free}
            with suppress(KeyError, ArithmeticError, ValueError):
                if evaluate(a, sample) != evaluate(b, sample) and _may_run(frame, sizes):
                    return True
        return False

    def pinned(self) -> Iterator[Found]:
        for pin in pins_of(self._inference):
            source, (*others, last) = pin.need.source, (size.name for size in pin.sizes)
            names, them = (f"{', '.join(others)} and {last}", "them") if others else (last, "it")
            if pin.numbers:
                held = f"is declared free, but only {_listed(pin.numbers)}"
                declare = (
                    f"`shapewright set MODEL --dim {names}={pin.numbers[-1]} -o OUT` declares it."
                )
            else:
                held = f"are declared free, but run only where {pin.need.condition}"
                declare = "`shapewright set MODEL --dim` declares sizes that run."
            message = f"{names} {held}: otherwise {source.site.name} {source.text}."
            axes = [entry for size in pin.sizes for entry in self._axes[size]]
            culprit = culprit_of(self._origins, pin)
            if culprit and culprit.kind == AXIS and culprit.tensor in self._inference.inputs:
                message += f" Axis {culprit.at} of the input {culprit.tensor} pins {them}."
                axes += [] if others else [(culprit.tensor, culprit.at, last)]
            elif culprit and culprit.tensor not in self._inference.inputs:
                message += f" The constant {culprit.tensor} pins {them}."
            yield Found("error", "pinned size", source.site, message, declare, tuple(axes))

    def declared(self, declarations: Declarations, ignores: Ignores) -> Iterator[Found]:
        meanings: dict[str, tuple[Size, str]] = {}  # of each dim name, and where it has that one
        for frame in live_frames(self._inference):
            for name, claim in declarations(frame):
                if (tensor := frame[name]) is None or claim.kind != "tensor":
                    continue
                tensor, full = simplified(tensor, self._facts), frame.scope.prefix + name
                flow = self._origins.flow
                site = flow[full].site if full in flow else None
                if self._is_false(claim, tensor, frame):
                    said, true = tensor_text(*claim[:2]), tensor_text(*tensor[:2])
                    message = f"{full} is declared {said}, but is {true}."
                    is_ignored = ignores(frame, name, claim)
                    message += " The runtime ignores that." * is_ignored
                    severity = "warning" if is_ignored else "error"
                    yield Found(severity, "false declaration", site, message, _REDECLARE)
                    continue
                for dim, size in zip(claim.dims or (), tensor.dims or (), strict=False):
                    if isinstance(dim, str) and frame.outer is None:
                        other, where = meanings.setdefault(dim, (size, full))
                        if self._differ(size, other):
                            meanings[dim] = size, full
                            message = (
                                f"The name {dim!r} is {other} in {where}, but {size} in {full}."
                            )
                            advice = f"onnxruntime reuses buffers by name. {_REDECLARE}"
                            yield Found("warning", "shared name", site, message, advice)

    def _is_false(self, claim: Declared, tensor: Tensor, frame: Frame) -> bool:
        if None not in (claim.dtype, tensor.dtype) and claim.dtype != tensor.dtype:
            return tensor.held is None
        if claim.dims is None or tensor.dims is None:
            return False
        if len(claim.dims) != len(tensor.dims):
            return True
        for dim, size in zip(map(self._claimed, claim.dims), tensor.dims, strict=True):
            is_fixed = isinstance(dim, int) and isinstance(size, int)
            if dim is not None and (dim != size if is_fixed else self._differ(dim, size, frame)):
                return True
        return False

    @cached_property
    def _free(self) -> dict[str, Symbol]:
        return {size.name: size for size in self._inference.bound.free}

    def _claimed(self, dim: int | str | None) -> Size | None:
        """A number, or a formula of the input sizes. A bare name is only a label."""
        if not isinstance(dim, str):
            return dim
        size = parse_size(dim, self._free.__getitem__)
        return None if isinstance(size, Symbol) else size

    def branches(self) -> Iterator[Found]:
        for frame in live_frames(self._inference):
            for node, region in frame.regions.items():
                if region.kind != "branch" or node.call.is_idle:
                    continue
                site = Site(frame.scope.prefix, node)
                taken = taken_frames(self._inference, frame, region)
                results = zip(*(inner.results for inner in taken), strict=False)
                ranks = [sorted({x.rank for x in xs if x.dims is not None}) for xs in results]
                if len(taken) == 1 and site.name in self._decided_when_empty:
                    message = f"{site.name} always takes its side {taken[0].label!r}."
                    advice = "`shapewright set MODEL -o OUT` folds it."
                    yield Found("warning", "decided branch", site, message, advice)
                elif mixed := next((found for found in ranks if len(found) > 1), None):
                    message = (
                        f"{site.name} gives rank {mixed[0]} on one side and {mixed[1]} on another."
                    )
                    advice = (
                        "Compilers reject that. `shapewright set --dim` or `--value` decides it."
                    )
                    yield Found("warning", "ranks differ", site, message, advice)

    def remarks(self) -> Iterator[Found]:
        named: set[object] = set()
        for kind, site, text in live_remarks(self._inference):
            if kind == NO_RULE and site.node.op not in named:
                named.add(site.node.op)
                message = f"{text}, so what {site.name} makes and requires is not known."
                yield Found("warning", kind, site, message, "Give it one with `shapewright.op`.")
            elif kind == NO_KERNEL and (site.node.op, text) not in named:
                named.add((site.node.op, text))
                advice = "Change the node or its types, or use a provider or delegate that runs it."
                yield Found("warning", kind, site, f"At {site.name}, {text}.", advice)
            elif kind == DEPARTURE:
                advice = (
                    "Use sizes or attributes at which both agree, if other runtimes must run it."
                )
                yield Found(
                    "warning", kind, site, f"At {site.name} in onnxruntime, {text}.", advice
                )


def _listed(numbers: list[int]) -> str:
    """Such as `5 runs`, `1 and 6 run` or `224..239 run`."""
    runs = [(n, n) for n in numbers] if len(numbers) <= 2 else runs_in(numbers)
    texts = (str(low) if low == high else f"{low}..{high}" for low, high in runs)
    return " and ".join(texts) + (" run" if numbers[1:] else " runs")


def _may_run(frame: Frame | None, sizes: dict[str, int]) -> bool:
    """Whether these sizes leave the way to a graph open."""
    while frame is not None and frame.outer is not None:
        for region in frame.outer.regions.values():
            for at in (at for at, inner in enumerate(region.frames) if inner is frame):
                made = True if region.trips is None else region.trips >= 1
                entered = region.conditions[at] if region.kind == "branch" else made
                with suppress(KeyError):  # the data decides
                    if not evaluate(entered, sizes):
                        return False
        frame = frame.outer
    return True
