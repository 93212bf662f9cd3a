"""Puts the questions to the resolvers, one after the other, and solves on with each answer."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

from shapewright.algebra import Expr, Size, Symbol, substitute, symbols_of
from shapewright.edits import kinds
from shapewright.edits.described import Operation
from shapewright.edits.free import numbers
from shapewright.edits.free.factors import new_of
from shapewright.edits.free.idioms import NumberIdioms
from shapewright.edits.free.questions import (
    Address,
    Answer,
    Question,
    Reading,
    Verdict,
    formula,
    stays,
)
from shapewright.edits.free.rules.slices import picked_axes
from shapewright.edits.free.solution import Solution
from shapewright.edits.free.system import Equation, Parameter, System
from shapewright.edits.free.tables import questions as tables
from shapewright.errors import ModelError

# Gives the readings that it would take, the best first. The first that the equations allow counts.
Resolver: TypeAlias = Callable[[Question], Iterable[Reading]]
Witness: TypeAlias = Callable[[Question, Solution], Verdict]
IDIOM, ANSWER, LIKE = "idiom", "answer", "like"


class Resolution(NamedTuple):
    solution: Solution
    answers: dict[Address, Answer]  # in the order in which they were asked
    obstacle: str  # why the sizes cannot be freed with these answers, or ""
    export: str = ""  # the name of the other export, if the obstacle is a difference from it

    @property
    def open(self) -> list[Answer]:
        return [answer for answer in self.answers.values() if not answer.source]


def conventional(question: Question) -> Iterator[Reading]:
    return (reading for reading in question.readings if reading.convention)


def resolve(
    system: System,
    resolvers: Mapping[str, Resolver],
    loose: Collection[Address] = (),
    witness: Witness | None = None,
) -> Resolution:
    """An open question gets its likeliest reading for now, so that the later ones can be asked.

    No idiom settles an address that is `loose`. The `witness` narrows each question first, and only
    the user's own answer comes before its verdict.

    Raises:
        ModelError: No answers could free the sizes.
    """
    return _Resolving(system, resolvers, loose, witness).run()


class _Resolving:
    def __init__(
        self,
        system: System,
        resolvers: Mapping[str, Resolver],
        loose: Collection[Address],
        witness: Witness | None,
    ) -> None:
        self._witness = witness
        self._system, self._resolvers, self._loose = system, resolvers, loose
        self._solution = Solution(system)
        self._answers: dict[Address, Answer] = {}

    def run(self) -> Resolution:
        system, solution = self._system, self._solution
        if obstacle := self._obstacle():
            raise ModelError(obstacle)
        self._keep_learned_extents()
        for parameter in system.parameters:
            if solution.open(parameter.variable):
                self._size(parameter)
        for variable in solution.open(*system.traced):  # no question reaches these
            if solution.open(variable):
                solution.assign(variable, system.traced[variable])
        obstacle, idioms = self._obstacle(), NumberIdioms(solution)
        for table in system.tables:
            if found := tables.question_of(solution, table, is_loose=table.address in self._loose):
                self._ask(*found)
        for number in system.numbers:
            whole = self._answers.get(number.address._replace(element=-1))
            is_made = whole and not whole.reading.keeps_numbers
            if not is_made and (number.address in self._loose or not idioms.of(number)):
                self._ask(numbers.question_of(solution, number))
        for question in self._caveats():
            self._ask(question)
        return Resolution(solution, self._answers, obstacle)

    def _ask(
        self,
        question: Question,
        idiom: Reading | None = None,
        is_allowed: Callable[[Reading], bool] = lambda _: True,
    ) -> Reading:
        reason = ""
        if idiom is not None and question.address not in self._loose:
            options: Iterable[tuple[str, Reading]] = [(IDIOM, idiom)]
        else:
            resolvers = [*self._resolvers.items(), ("", conventional), ("", lambda q: q.readings)]
            if self._witness:
                question, found, reason = self._witness(question, self._solution)
                verdict = [found._replace(convention="")] if found else []
                resolvers.insert(ANSWER in self._resolvers, (LIKE, lambda _: verdict))
            options = ((name, own) for name, resolver in resolvers for own in resolver(question))
        first = None
        for name, reading in options:
            first = first or (name, reading)
            # What the user or another export says is not passed over for something that fits.
            if is_allowed(reading) or (name and not reading.convention):
                first = name, reading
                break
        name, reading = first or ("", stays(""))
        self._answers[question.address] = Answer(question, reading, name, reason)
        return reading

    def _size(self, parameter: Parameter) -> None:
        solution, variable = self._solution, parameter.variable

        def size_of(reading: Reading) -> int | Expr:
            size = parameter.traced if reading.value is None else reading.value
            assert isinstance(size, int | Expr)
            return size

        found = [*map(solution.simplified, parameter.readings(solution))]
        partner = self._system.partners.get(variable)
        if partner and not solution.open(new_of(partner)):
            found.insert(0, formula(solution.value(new_of(partner)), "same-layout"))
        by_size: dict[int | Expr, Reading] = {}
        for reading in found:
            if not solution.open(size := size_of(reading)):
                by_size.setdefault(
                    size, stays(reading.convention) if size == parameter.traced else reading
                )
        node, address = parameter.node, parameter.address
        question = Question(
            address, node.op, "size", parameter.subject, parameter.traced, (*by_size.values(),)
        )
        if parameter.along is not None:
            question = question._replace(along=solution.value(parameter.along))
        idiom = self._size_idiom(parameter, question)
        chosen = self._ask(question, idiom, lambda own: solution.attempt(variable, size_of(own)))
        if solution.open(variable):
            solution.assign(variable, size_of(chosen))

    def _size_idiom(self, parameter: Parameter, question: Question) -> Reading | None:
        """The batch needs no convention: a node takes all of it, or has nothing to do with it."""
        batch, solution = self._system.plan.batch, self._solution
        axis = 1 if parameter.along is None else solution.value(parameter.along)
        along = symbols_of(axis)
        if self._is_learned(parameter):
            return stays()
        if along == {batch} and parameter.address.parameter == "end":
            return formula(axis)
        if not (self._system.is_batch_only or along == {batch}):
            return None
        is_first = parameter.is_learned is not None and parameter.address.element == 0
        is_batch = is_first and any(reading.value is batch for reading in question.readings)
        node = parameter.node
        # Where samples do not mix, no tensor has the batch twice.
        values = (self._system.values.get(node.key(at)) for at in node.data if not node.frames)
        gone = picked_axes(node, node.kind) if isinstance(node.kind, kinds.Gather) else ()
        axes = (axis for x in values if x for at, axis in enumerate(x.axes or ()) if at not in gone)
        sizes = (solution.value(new_of(axis)) for axis in axes)
        is_only = batch not in symbols_of(*sizes)
        return formula(batch) if batch is not None and is_batch and is_only else stays()

    def _is_learned(self, parameter: Parameter) -> bool:
        """A length that some changing axis has too may belong to a table, however it looks."""
        axes = self._system.sightings.get(parameter.traced, ())
        is_shared = any(self._solution.changes(new_of(sighting.axis)) for sighting in axes)
        is_suspect = is_shared and not self._system.is_batch_only
        return parameter.is_learned is not None and not is_suspect and parameter.is_learned()

    def _keep_learned_extents(self) -> None:
        """They settle the fills and expansions that they meet, but never a crop or a pad."""
        solution, groups = self._solution, dict[Symbol, set[Symbol]]()
        for left, right, _ in self._system.equations:
            own = sorted((groups.setdefault(v, {v}) for v in solution.open(left, right)), key=len)
            for group in own[:-1]:
                if group is not own[-1]:
                    own[-1] |= group
                    groups.update(dict.fromkeys(group, own[-1]))
        extents = {p.variable: p for p in self._system.parameters if p.is_learned}
        plain = {
            id(group): group <= extents.keys()
            for group in {id(g): g for g in groups.values()}.values()
        }
        for variable, parameter in extents.items():
            is_plain = variable not in groups or plain[id(groups[variable])]
            is_open = solution.open(variable) and parameter.address not in self._loose
            if is_plain and is_open and self._is_learned(parameter):
                solution.assign(variable, parameter.traced)

    def _caveats(self) -> Iterator[Question]:
        def question(node: Operation, address: Address, subject: str, convention: str) -> Question:
            return Question(address, node.op, "caveat", subject, None, (stays(convention),))

        solution, plan = self._solution, self._system.plan
        for node, address, subject, along, convention in self._system.caveats:
            if symbols_of(solution.value(along)) & self._system.freed - {plan.batch}:
                yield question(node, address, subject, convention)
        for size in (size for size, old in plan.traced.items() if old == 1):
            mixing = (
                n for n, along in self._system.mixed if size in symbols_of(solution.value(along))
            )
            if first := next(mixing, None):
                subject = f"no mask or positions along {size}, which was 1"
                yield question(first, Address(first.name, str(size)), subject, "nothing-folded")

    def _obstacle(self) -> str:
        solution, batch = self._solution, self._system.plan.batch
        for node, size, reason in self._system.limits:
            if not solution.open(size) and solution.changes(size):
                return f"{node} {reason.replace('{new}', self._shown(size))}"
        for node, size in self._system.mixed:
            if not solution.open(size) and batch in symbols_of(solution.value(size)):
                return f"{node} works across the batch, so it mixes samples"
        return next(map(self._conflict, solution.conflicts), "")

    def _conflict(self, equation: Equation) -> str:
        solution, node = self._solution, equation.node
        left, right = solution.value(equation.left), solution.value(equation.right)
        left, right = (left, right) if solution.changes(left) else (right, left)
        values = {
            at: self._system.values.get(node.key(at)) for at in node.data if node.input(at).dims
        }
        fixed = (at for at, value in values.items() if not (value and value.is_data))
        cause = next((f", because of the constant {node.described(at)}" for at in fixed), "")
        if symbols_of(left) <= self._system.plan.numbers.keys():
            return f"{node} needs a size of {self._shown(right)}, not {self._shown(left)}{cause}"
        return f"{node} needs {self._shown(left)} to be {self._shown(right)}{cause}"

    def _shown(self, size: Size) -> str:
        """In the sizes that the user gave."""
        size = substitute(self._solution.value(size), self._system.plan.numbers)
        is_named = all(found.is_input for found in symbols_of(size))
        return str(size) if is_named else "a computed length"
