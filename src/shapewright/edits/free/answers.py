"""Gives questions their ids, and takes the user's answers to them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from typing import TypeAlias

from shapewright.algebra import Expr, Symbol
from shapewright.edits.free.formulas import is_near, parse_formula, value_of
from shapewright.edits.free.questions import Address, Question, Reading, stays
from shapewright.errors import ReadError, listed

# By the key of a reading, or as a reading that is not among the question's.
Choices: TypeAlias = Mapping[Address, Hashable | Reading]


class Ids:
    """Alike questions, as of repeated layers, share `q3`. Each of them alone is `q3.1`, `q3.2`."""

    def __init__(self) -> None:
        self._groups: dict[Hashable, list[Address]] = {}
        self._ids: dict[Address, tuple[str, str]] = {}

    def of(self, question: Question) -> tuple[str, str]:
        if question.address not in self._ids:
            readings = (reading.key for reading in question.readings)
            key = (question.op, question.subject, *readings)
            members = self._groups.setdefault(key, [])
            shared = self._ids[members[0]][0] if members else f"q{len(self._groups)}"
            members.append(question.address)
            self._ids[question.address] = shared, f"{shared}.{len(members)}"
        return self._ids[question.address]

    def __contains__(self, name: str) -> bool:
        return any(name in pair for pair in self._ids.values())

    def __len__(self) -> int:
        return len(self._groups)


def chosen_answer(choices: Choices, question: Question) -> Iterator[Reading]:
    """The resolver for answers that a run has found, or is to try."""
    choice = choices.get(question.address)
    found = [choice] if isinstance(choice, Reading) else question.readings
    for reading in found:
        if reading is choice or reading.key == choice:
            yield reading._replace(convention="")


def given_answer(
    ids: Ids, texts: Mapping[str, str], sizes: Mapping[Symbol, int], question: Question
) -> Iterator[Reading]:
    """The resolver for `--answer`. `sizes` are the freed ones, with their traced numbers."""
    name = next((name for name in reversed(ids.of(question)) if name in texts), None)
    if name is None:
        return
    text, names = texts[name].strip(), {size.name: size for size in sizes}
    named = [r for r in question.readings if r.text.lower() == text.lower()]
    if named or (text.lower() == "stays" and question.kind != "table"):
        yield named[0]._replace(convention="") if named else stays("")
        return
    if question.kind in ("table", "caveat"):
        options = " or ".join(repr(reading.text) for reading in question.readings)
        raise ReadError(f"{name} is about {question.subject}, and takes {options or 'no answer'}.")
    formula = parse_formula(text, names.__getitem__)
    if formula is None:
        raise ReadError(
            f"The answer {name}={text} is neither `stays` nor a formula of {listed(names)}."
        )
    if question.kind == "size" and not isinstance(formula, int | Expr):
        raise ReadError(f"{name} is a size, so {text} must be whole. Divide with //.")
    found = value_of(formula, {size.name: old for size, old in sizes.items()})
    if question.traced is not None and not is_near(found, question.traced, "float16"):
        at = ", ".join(f"{size}={old}" for size, old in sizes.items())
        raise ReadError(
            f"The answer {name}={text} gives {found:.6g} at {at}, "
            f"where the file has {question.traced:.6g}."
        )
    yield Reading(formula, text)
