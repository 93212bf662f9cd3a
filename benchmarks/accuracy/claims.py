"""What a tool says of a model, and how that compares with the recorded runs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from accuracy.cases import Case, Shape, Sizes
from accuracy.formulas import evaluate
from accuracy.recording import Trial

Dims: TypeAlias = Sequence[int | str | None]


class Claim(NamedTuple):
    dtype: str | None
    dims: Dims | None


class Claims(NamedTuple):
    inputs: Mapping[str, Dims]
    tensors: Mapping[str, Claim]
    conditions: Sequence[str] = ()

    def bind(self, shapes: Mapping[str, Shape]) -> Sizes:
        """The values of the tool's own names for the input sizes."""
        return {dim: size for dim, size in self._pairs(shapes) if isinstance(dim, str)}

    def accepts(self, shapes: Mapping[str, Shape]) -> bool:
        sizes = self.bind(shapes)
        fits = all(evaluate(dim, sizes) in (None, size) for dim, size in self._pairs(shapes))
        return fits and all(evaluate(text, sizes) in (None, True) for text in self.conditions)

    def _pairs(self, shapes: Mapping[str, Shape]) -> Iterator[tuple[int | str | None, int]]:
        for name, shape in shapes.items():
            dims = self.inputs.get(name) or self.inputs.get(f"{name}:0") or ()
            yield from zip(dims, shape, strict=False)


class ShapeScore(NamedTuple):
    graded: int
    inexact: list[str]
    wrong: list[str]

    @property
    def exact(self) -> float:
        return 1 - len(self.inexact) / self.graded


def score_shapes(case: Case, trials: list[Trial], claims: Claims) -> ShapeScore:
    wrong: dict[str, str] = {}
    unknown = set()
    for trial in trials:
        sizes = claims.bind(case.shapes(trial.sizes))
        for name, seen in {pair for trace in trial.traces for pair in trace.items()}:
            dtype, dims = claims.tensors.get(name, Claim(None, None))
            values = None if dims is None else [evaluate(dim, sizes) for dim in dims]
            if values is None or None in values:
                unknown.add(name)
            if dtype not in (None, seen.dtype) or _contradicts(values, seen.shape):
                wrong[name] = f"{name} is {dtype}{dims}, but {seen.shape} at {trial.sizes}"
    graded = _graded(trials)
    return ShapeScore(len(graded), sorted(graded & {*unknown, *wrong}), sorted(wrong.values()))


def _contradicts(values: Dims | None, shape: Shape) -> bool:
    if values is None:
        return False
    return len(values) != len(shape) or any(
        value not in (None, size) for value, size in zip(values, shape, strict=True)
    )


def _graded(trials: list[Trial]) -> set[str]:
    """The tensors whose shape changed with the sizes, and never with the data."""
    runs = [trial.traces for trial in trials if trial.traces]
    return {
        name
        for name, first in runs[0][0].items()
        if any(traces[0].get(name) != first for traces in runs)
        and all(trace.get(name) == traces[0].get(name) for traces in runs for trace in traces)
    }
