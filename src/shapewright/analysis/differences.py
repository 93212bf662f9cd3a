"""Whether a new model takes all the sizes and values that an old one does, and gives its shapes."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from shapewright.algebra import Condition, Size, Symbol, equal, evaluate, symbols_of
from shapewright.algebra.evaluation import weaken
from shapewright.algebra.search import Ends, Sample
from shapewright.analysis.accepted import constraints_of, is_data
from shapewright.analysis.counterpart import Counterpart, output_of
from shapewright.analysis.input_values import value_bounds
from shapewright.analysis.interfaces import DIFFERS, UNDECIDED, Entry
from shapewright.analysis.samples import fed_values
from shapewright.analysis.unproven import unproven_constraints
from shapewright.analysis.value_ranges import ANY, ValueRange
from shapewright.analysis.verdict import failure_of, live_remarks
from shapewright.analysis.witnesses import Witnesses
from shapewright.engine.inference import Inference
from shapewright.graph.records import BUG, NO_KERNEL, NO_RULE, SKIPPED, Remark, Site
from shapewright.graph.tensor import Collection, Tensor, tensor_text

# For the leading size of an input, for the others, and the step from one of those to the next.
USUAL, TYPICAL, OTHERS = (2, 24, 8), (1, 256, 0), ((1, 64, 0), (3, 13, 4))
_MOST_CONFIRMED = 8  # samples at which both models are inferred again
_BLIND = (NO_RULE, SKIPPED, BUG)


class Differences:
    """The claims that a replacement must meet, each proven or broken.

    With `is_joined`, the new model can be fed what the old one is, if the sizes allow.
    """

    def __init__(self, models: Counterpart, *, is_joined: bool) -> None:
        self.models, self._old, self._is_joined = models, models.old, is_joined
        old = models.old
        self._computed = models.computed()
        self._ends: dict[Symbol, Ends] = {s: (int(s in old.nonempty), None) for s in old.bound.free}
        for value in fed_values(old):
            self._ends[value] = 0, value.high if isinstance(value.high, int) else None
        self._of_old = [*old.bound.limits, *(c.condition for c in constraints_of(old))]
        self._of_old += [
            weaken(r.condition, self._is_hidden)
            for r in old.scope.requirements
            if self._has_shared_unknowns(r.condition)
        ]
        self._taken = Witnesses(old.scope.facts, self._of_old, self._ends, self._computed)
        self._new_fails = failure_of(models.new) is not None
        self._unproven: dict[int, tuple[bool, list[Remark]]] = {}
        self._fixed: dict[tuple[int, ...], tuple[Inference, ...]] = {}
        self._answers: dict[tuple[Witnesses, Condition], Sample | bool] = {}

    def _is_hidden(self, found: Symbol) -> bool:
        return found not in self._ends and found not in self._computed

    def _has_shared_unknowns(self, condition: Condition) -> bool:
        return any(is_data(s) and not self._is_hidden(s) for s in symbols_of(condition))

    @cached_property
    def _claims(self) -> dict[Condition, tuple[str | None, Site | None, str]]:
        """What the new model requires, each with its input or its node, and in words."""
        models, new = self.models, self.models.new
        claims: dict[Condition, tuple[str | None, Site | None, str]] = {}
        for fixed in models.fixed_axes:
            text = f"NEW fixes axis {fixed.axis} of {fixed.name} at {fixed.number}"
            claims.setdefault(fixed.condition, (fixed.name, None, f"{text}, not {fixed.size}"))
        stated = [(models.condition(c.condition), c.source) for c in constraints_of(new)]
        for requirement in new.scope.requirements:
            if any(map(is_data, symbols_of(requirement.condition))):
                shared = weaken(models.condition(requirement.condition), self._is_hidden)
                stated += [(shared, requirement)] if self._has_shared_unknowns(shared) else []
        for condition, source in stated if self._is_joined else ():
            text = f"NEW needs {condition}, at {source.site.name}"
            if condition is False:
                text = f"NEW takes none of OLD's inputs: {source.site.name} {source.text}"
            claims.setdefault(condition, (None, source.site, text))
        return claims

    @cached_property
    def _common(self) -> Witnesses:
        conditions = [*self._of_old, *self._claims]
        return Witnesses(self._old.scope.facts, conditions, self._ends, self._computed)

    def _aims(self, aims: tuple[int, int, int]) -> Sample:
        first, other, step = aims
        leading = {x.dims[0] for x in self._old.bound.tensors.values() if x.dims and x.dims[1:]}
        inner = (size for size in self._old.bound.free if size not in leading)
        found = {size.name: first if size.is_input else 1 for size in self._ends}
        return found | {size.name: other + step * (at % 4) for at, size in enumerate(inner)}

    def common_sample(self, aims: tuple[int, int, int]) -> Sample | None:
        """Sizes that both models take."""
        return self._common.near(self._aims(aims)) if self._is_joined else None

    @cached_property
    def _common_usual(self) -> Sample | None:
        return self.common_sample(USUAL)

    @cached_property
    def usual(self) -> Sample | None:
        """Sizes that the old model takes, and the new one too if there are such."""
        common = self._common_usual
        return self._taken.near(self._aims(USUAL)) if common is None else common

    @cached_property
    def _deciding(self) -> dict[str, tuple[Symbol, ...]]:
        """The small inputs on whose values a condition or an output's shape depends."""
        old, models = self._old, self.models
        outputs = [output_of(old, key) for key in old.outputs]
        outputs += map(models.output, models.new.outputs)
        used = symbols_of(*self._of_old, *self._claims, *(s for y in outputs for s in _sizes(y)))
        inputs = ((name, old.frame[name].values or ()) for name in old.inputs)
        return {name: values for name, values in inputs if not used.isdisjoint(values)}

    def values_at(self, sample: Sample) -> dict[str, list[int]]:
        return {name: [sample[v.name] for v in own] for name, own in self._deciding.items()}

    def fixed_at(self, sample: Sample) -> tuple[Inference, ...]:
        key = tuple(sample[size.name] for size in self._ends)
        if key not in self._fixed:
            self._fixed[key] = self.models.at(sample, self.values_at(sample))
        return self._fixed[key]

    def _against(self, witnesses: Witnesses, claim: Condition) -> Sample | bool:
        if (key := (witnesses, claim)) not in self._answers:
            usual = self.usual if witnesses is self._taken else self._common_usual
            self._answers[key] = witnesses.against(claim, usual)
        return self._answers[key]

    def _shown(self, entry: Entry, claim: Condition, *, new_runs: bool) -> Entry:
        """The entry as a difference, if it is sure that the old model takes its sizes.

        Formulas depend on premises, so the sizes are inferred again as numbers.
        """
        assert entry.sample is not None
        is_confirmed = len(self._fixed) < _MOST_CONFIRMED
        old, new = self.fixed_at(entry.sample) if is_confirmed else (self._old, self.models.new)
        for each in (old, new):
            if id(each) not in self._unproven:
                self._unproven[id(each)] = failure_of(each) is not None, _remarks(each, _BLIND)
        (fails, blind), caveat = self._unproven[id(old)], None
        if fails or (new_runs and self._unproven[id(new)][0]):
            caveat = f"But {'OLD' if fails else 'NEW'} may not run there"
        elif claim is not False and blind:
            caveat = f"But OLD is not proven to run there: at {blind[0].site.name}, {blind[0].text}"
        if caveat:
            return entry._replace(verdict=UNDECIDED, message=f"{entry.message} {caveat}.")
        return entry

    def _at(self, sample: Sample, *formulas: object) -> str:
        """The sizes that decide the formulas."""
        own = {s for f in symbols_of(*formulas) for s in self._computed.get(f, [f])}
        named = sorted((s for s in own if s.name in sample), key=lambda size: size.order)
        return ", ".join(f"{size.name}={sample[size.name]}" for size in named)

    def accepted(self) -> Iterator[Entry]:
        for claim, (name, site, text) in self._claims.items():
            found = self._against(self._taken, claim)
            if found is False:
                verdict = DIFFERS if claim is False else UNDECIDED
                more = "" if claim is False else " It is not known whether OLD needs that too."
                yield Entry(verdict, "sizes", name, f"{text}.{more}", None, site)
            elif found is not True:
                more = f" OLD takes {at}." if (at := self._at(found, claim)) else ""
                entry = Entry(DIFFERS, "sizes", name, f"{text}.{more}", found, site)
                yield self._shown(entry, claim, new_runs=False)

    def unproven(self) -> Iterator[Entry]:
        """The nodes of the new model that may fail although it takes the sizes."""
        models, new = self.models, self.models.new
        if not self._is_joined or self._new_fails:
            return
        unproven = {r.site: r.text for r in reversed(_remarks(new, (*_BLIND, NO_KERNEL)))}
        on_data = {
            r.site
            for r in new.scope.requirements
            if any(map(is_data, symbols_of(r.condition)))
            if any(map(self._is_hidden, symbols_of(models.condition(r.condition))))
        }
        needs = (
            (need for need in unproven_constraints(new) if need.site in on_data) if on_data else ()
        )
        for site, text in [*reversed(unproven.items()), *((n.site, n.text) for n in needs)]:
            yield Entry(
                UNDECIDED, "sizes", None, f"NEW may fail at {site.name}: {text}.", None, site
            )

    def values(self) -> Iterator[Entry]:
        """Of the inputs that index a table."""
        models = self.models
        if not self._is_joined or not models.new.scope.environment.has_lookups:
            return
        ours, theirs = value_bounds(self._old), value_bounds(models.new)
        for name, other in models.pairs.items() if self._common_usual is not None else ():
            if not self._old.frame[name].values:  # if so, they are in the conditions
                yield from self._bounds(name, ours.get(name, ANY), theirs.get(other, ANY))

    def _bounds(self, name: str, ours: ValueRange, theirs: ValueRange) -> Iterator[Entry]:
        for sign, before, own in ((1, ours.high, theirs.high), (-1, ours.low, theirs.low)):
            word = "up to" if sign > 0 else "down to"
            if before is None and own is None:
                continue
            if own is None:
                text = f"OLD takes values of {name} {word} {before}. NEW's limit was not found."
                yield Entry(UNDECIDED, "values", name, text)
                return
            after = self.models.size(own)
            text = f"NEW takes values of {name} only {word} {after}"
            if before is None and self._old.scope.environment.has_lookups:
                yield Entry(UNDECIDED, "values", name, f"{text}. OLD's limit was not found.")
                return
            claim = False if before is None else sign * (after - before) >= 0
            found = self._against(self._common, claim)
            text += ", and OLD any." if before is None else f", and OLD {word} {before}."
            if found is False or any(map(self._is_hidden, symbols_of(after))):
                yield Entry(UNDECIDED, "values", name, text)
            elif found is not True:
                element = evaluate(after, found) + sign
                entry = Entry(DIFFERS, "values", name, text, found, element=element)
                yield self._shown(entry, claim, new_runs=True)
                return

    def output(self, name: str, other: str) -> Iterator[Entry]:
        ours, theirs = output_of(self._old, name).unwrapped, self.models.output(other).unwrapped
        text = f"The output {name} is {_text(ours)} in OLD, and {_text(theirs)} in NEW."
        if self._new_fails:
            return
        if None not in (ours.dtype, theirs.dtype) and ours.dtype != theirs.dtype:
            yield Entry(DIFFERS, "dtype", name, text, self._common_usual)
        if not self._is_joined:
            return
        before, after = _sizes(ours), _sizes(theirs)
        if not (_has_rank(ours) and _has_rank(theirs) and ours.dtype and theirs.dtype):
            yield self._by_numbers(name, other, f"{text} Too little is known of it.")
        elif len(before) != len(after) or (ours.dims is None) != (theirs.dims is None):
            yield Entry(DIFFERS, "shape", name, text, self._common_usual)
        elif False not in self._claims:
            yield from self._dims(name, other, text, [*zip(before, after, strict=True)])

    def _dims(
        self, name: str, other: str, text: str, pairs: list[tuple[Size | None, Size | None]]
    ) -> Iterator[Entry]:
        undecided: list[Size | None] = []
        for a, b in pairs:
            if (
                a is None
                or b is None
                or (found := self._against(self._common, equal(a, b))) is False
            ):
                undecided += [a, b]
            elif found is not True:
                at = self._at(found, a, b)
                if at and not any(map(self._is_hidden, symbols_of(a, b))):
                    text += f" At {at}, that is {evaluate(a, found)} against {evaluate(b, found)}."
                entry = Entry(DIFFERS, "shape", name, text, found)
                yield self._shown(entry, equal(a, b), new_runs=True)
                return
        if undecided:
            is_unknown = None in undecided or any(map(self._is_hidden, symbols_of(*undecided)))
            reason = (
                "The input sizes do not decide it." if is_unknown else "The formulas may be equal."
            )
            yield self._by_numbers(name, other, f"{text} {reason}")

    def _by_numbers(self, name: str, other: str, caveat: str) -> Entry:
        """Where formulas do not tell, the shapes at given sizes may."""
        if (sample := self._common_usual) is not None:
            old, new = self.fixed_at(sample)
            a, b = output_of(old, name), output_of(new, other)
            if a.dims is not None and b.dims is not None:
                pairs = zip(a.dims, b.dims, strict=False)
                fixed = (m != n for m, n in pairs if isinstance(m, int) and isinstance(n, int))
                if a.rank != b.rank or any(fixed):
                    at = self._at(sample, *self._ends)
                    text = f"The output {name} is {_text(a)} in OLD, and {_text(b)} in NEW"
                    text += f", at {at}." if at else "."
                    return self._shown(
                        Entry(DIFFERS, "shape", name, text, sample), True, new_runs=True
                    )
        return Entry(UNDECIDED, "shape", name, caveat)


def _remarks(inference: Inference, kinds: tuple[str, ...]) -> list[Remark]:
    return [remark for remark in live_remarks(inference) if remark.kind in kinds]


def _is_sequence(x: Tensor) -> bool:
    return x.dims is None and isinstance(x.held, Collection)


def _has_rank(x: Tensor) -> bool:
    return (x.held.pattern if _is_sequence(x) else x.dims) is not None


def _sizes(x: Tensor) -> tuple[Size | None, ...]:
    return (x.held.length, *(x.held.pattern or ())) if _is_sequence(x) else x.dims or ()


def _text(x: Tensor) -> str:
    if _is_sequence(x):
        return f"a sequence of {x.held.length} x {tensor_text(x.dtype, x.held.pattern)}"
    return tensor_text(x.dtype, x.dims)
