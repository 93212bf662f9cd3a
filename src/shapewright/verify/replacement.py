"""Runs an old model and its replacement on the same data, each in its own runtime."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from shapewright.algebra.search import Sample
from shapewright.analysis.differences import OTHERS, USUAL, Differences
from shapewright.analysis.interfaces import DIFFERS, NOTE, UNDECIDED, Entry
from shapewright.errors import ModelError, ReadError, RuntimeRefusedError
from shapewright.files.model_file import ModelFile
from shapewright.result.edit import Comparison
from shapewright.verify.feeds import Data, Feeds, made_up, read_feeds, sizes_fed
from shapewright.verify.outputs import difference, form_of
from shapewright.verify.runnable import Outputs, Runner, Runtime
from shapewright.verify.trials import first_that_runs

_MOST_UNDECIDED = 4  # sizes to try, at which the analysis could not tell


class Replacement:
    """Runs an old and a new model at the sizes that tell most about their differences.

    `outputs` gives the new model's output for each of the old one's.
    """

    def __init__(
        self,
        found: Differences,
        outputs: Mapping[str, str],
        sides: Sequence[tuple[Runtime, ModelFile]],
        tolerances: tuple[float, float],
    ) -> None:
        self._found, self._models, self._outputs = found, found.models, outputs
        self._sides, (self._atol, self._rtol) = sides, tolerances
        self.comparisons: list[Comparison] = []

    @cached_property
    def _old(self) -> Runner:
        (runtime, file), inference = self._sides[0], self._models.old
        return runtime.Runner(file, inference, [*dict.fromkeys(inference.outputs.values())])

    @cached_property
    def _new(self) -> Runner:
        (runtime, file), inference = self._sides[1], self._models.new
        like = self._old if runtime is self._sides[0][0] else None
        return runtime.Runner(file, inference, [*dict.fromkeys(inference.outputs.values())], like)

    def tried(self, entries: Sequence[Entry], data: Data | None) -> list[Entry]:
        """The entries, with what the runs add to them or decide."""
        old, seen = self._models.old, list[Entry]()
        if data is not None:
            feeds = read_feeds(data, old)
            try:
                seen += self._compare(sizes_fed(old, feeds), [feeds])
            except RuntimeRefusedError as error:
                raise ReadError(f"OLD does not run on the given data: {error}") from None
            return _merged(entries, seen)
        samples = [self._found.common_sample(aims) for aims in (USUAL, *OTHERS)]
        problem = "No sizes were found that both take."
        for seed, sample in enumerate(_distinct(samples)):
            try:
                seen += self._compare(sample, made_up(old, sample, seed))
            except ModelError as error:
                problem = f"OLD does not run on made-up data: {str(error).rstrip('.')}."
        if not (self.comparisons or seen):
            verdict = NOTE if any(entry.verdict == DIFFERS for entry in entries) else UNDECIDED
            seen.append(Entry(verdict, "run", None, f"Nothing was run. {problem} Give --data."))
        undecided = _distinct(entry.sample for entry in entries if entry.verdict == UNDECIDED)
        for sample in undecided[:_MOST_UNDECIDED]:
            with suppress(ModelError):
                seen += self._compare(sample, made_up(old, sample))
        return _merged(entries, seen)

    def _compare(self, sample: Sample, choices: Iterable[Feeds]) -> list[Entry]:
        models = self._models
        feeds, wanted = first_that_runs(self._old, choices)
        sizes = {size.name: sample[size.name] for size in models.old.bound.free}
        names = [*dict.fromkeys(runtime.NAME for runtime, _ in self._sides)]
        try:
            found = self._new.run({new: feeds[name] for name, new in models.pairs.items()})
        except RuntimeRefusedError as error:
            text = f"NEW fails in {names[-1]}{_at(sizes)}, where OLD runs: {error}"
            return [Entry(DIFFERS, "run", None, text, sample)]
        again = self._old.run(feeds)
        before, second = (_by_key(each, models.old.outputs) for each in (wanted, again))
        after = _by_key(found, models.new.outputs)
        random = [y for y in self._outputs if difference(second[y], before[y])[0] > self._atol]
        entries, largest = [], list[float]()
        for name, other in self._outputs.items():
            a, b = before[name], after[other]
            if form_of(a) != form_of(b) and form_of(a) == form_of(second[name]):
                text = f"The output {name} is {form_of(a)} in OLD, and {form_of(b)} in NEW"
                kind = "shape" if getattr(a, "dtype", 0) == getattr(b, "dtype", 0) else "dtype"
                entries.append(Entry(DIFFERS, kind, name, f"{text}{_at(sizes)}.", sample))
            elif name not in random:
                gap, scale = difference(b, a)
                largest += [gap] if gap < float("inf") else []  # which JSON cannot hold
                if gap > self._atol + self._rtol * scale:
                    text = f"The output {name} differs by {gap:.3g}{_at(sizes)}"
                    text += f", where its values reach {scale:.3g}." if scale else "."
                    entries.append(Entry(DIFFERS, "numbers", name, text, sample))
        self.comparisons.append(
            Comparison(
                runtime=" and ".join(names),
                against="OLD",
                sizes=sizes,
                difference=max(largest, default=None),
                random=tuple(random),
            )
        )
        return entries


def _by_key(results: Outputs, outputs: Mapping[str, str]) -> Outputs:
    return {key: results[name] for key, name in outputs.items()}


def _at(sizes: Mapping[str, int]) -> str:
    return " at " * bool(sizes) + ", ".join(f"{name}={n}" for name, n in sizes.items())


def _distinct(samples: Iterable[Sample | None]) -> list[Sample]:
    return [*{tuple(s.items()): s for s in samples if s is not None}.values()]


def _merged(entries: Sequence[Entry], seen: Iterable[Entry]) -> list[Entry]:
    """A difference is told once, and ends the open question that it answers."""
    known = {entry[1:3] for entry in entries if entry.verdict == DIFFERS}
    added = {entry[1:3]: entry for entry in reversed([*seen]) if entry[1:3] not in known}

    def open_entries() -> Iterator[Entry]:
        failed = [entry.sample for entry in added.values() if entry.kind == "run"]
        for entry in entries:
            is_shown = entry[1:3] in added or (entry.sample is not None and entry.sample in failed)
            if entry.verdict != UNDECIDED or not is_shown:
                yield entry

    return [*open_entries(), *reversed(added.values())]
