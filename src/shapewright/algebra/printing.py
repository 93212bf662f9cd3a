"""Formulas as Python expressions, written as a person would write them."""

from __future__ import annotations

from functools import lru_cache
from itertools import permutations
from typing import TypeAlias

from shapewright.algebra import conditions, piecewise
from shapewright.algebra.division import Floor
from shapewright.algebra.factoring import exact_quotient, factorize
from shapewright.algebra.polynomial import (
    MEMO_SIZE,
    Atom,
    Expr,
    Size,
    Symbol,
    atoms_of,
    from_terms,
    split_affine,
    split_by,
    terms_of,
)

# How tightly a text binds.
_CHOICE, _SUM, _QUOTIENT, _PRODUCT, _NAME = range(5)
_Text: TypeAlias = tuple[str, int]
_Summand: TypeAlias = tuple[int, list[_Text]]  # a number and the factors that it multiplies


def size_text(size: Size) -> str:
    return _text(size)[0]


@lru_cache(MEMO_SIZE)
def condition_text(condition: conditions.Cond) -> str:
    if isinstance(condition, conditions.Junction):
        return f" {condition.word} ".join(_joined(condition))
    assert isinstance(condition, conditions.Compare)
    return " ".join(_sides(condition))


def _joined(condition: conditions.Junction) -> list[str]:
    """The texts of its parts. Two bounds on one formula make one: `3 <= n <= 5`."""
    texts: dict[conditions.Cond, str] = {}
    rising: dict[conditions.Cond, tuple[str, str, str]] = {}
    is_on_one = len(condition.symbols) == 1
    for part in sorted(condition.parts, key=_smallest_first) if is_on_one else condition.parts:
        texts[part] = str(part)
        if isinstance(part, conditions.Junction):
            texts[part] = f"({part})" if len(_joined(part)) > 1 else str(part)
        elif condition.word == "and" and isinstance(part, conditions.Compare):
            left, relation, right = _sides(part)
            if part.relation == ">=":
                rising[part] = (right, "<=", left) if relation == ">=" else (left, relation, right)
    for lower, upper in permutations([*rising], 2):
        if lower in rising and upper in rising:
            middle = rising[lower][2]
            if middle == rising[upper][0] and not middle.lstrip("-").isdigit():
                texts[lower] = " ".join((*rising.pop(lower), *rising.pop(upper)[1:]))
                del texts[upper]
    return [*texts.values()]


def _smallest_first(condition: conditions.Cond) -> tuple[int, int]:
    """Bounds on a size come before those on its remainders, each in the order of their numbers."""
    if isinstance(condition, conditions.Junction):
        return min(map(_smallest_first, condition.parts))
    assert isinstance(condition, conditions.Compare)
    _, core, offset = split_affine(condition.size)
    return core.weight, abs(offset)


def _sides(condition: conditions.Compare) -> tuple[str, str, str]:
    """The left side, the relation and the right side."""
    relation = condition.relation
    scale, core, offset = split_affine(condition.size)
    summands = _summands(scale * core)
    left = [summand for summand in summands if summand[0] > 0]
    right = [(-number, factors) for number, factors in summands if number < 0]
    if not left or 0 < len(right) < len(left):
        left, right, offset = right, left, -offset
        relation = relation.replace(">", "<")
    if right and (relation, offset) in ((">=", -1), ("<=", 1)):
        left, right = (right, left) if relation == ">=" else (left, right)
        relation, offset = "<", 0
    if offset or not right:
        right.append((-offset, []))
    return _wrap(_sum(left), _SUM), relation, _wrap(_sum(right), _SUM)


def _wrap(text: _Text, binding: int) -> str:
    return text[0] if text[1] >= binding else f"({text[0]})"


@lru_cache(MEMO_SIZE)
def _text(size: Size) -> _Text:
    if isinstance(size, int):
        return str(size), _NAME if size >= 0 else _SUM
    if isinstance(size, Atom):
        return _atom(size)
    scale, core, offset = split_affine(size)
    if isinstance(core, Floor) and isinstance(divisor := core.divisor, int) and not offset % scale:
        dividend, terms = core.dividend + offset // scale * divisor, terms_of(core.dividend)
        # (n + 1)//2 - 1 reads better as (n - 1)//2, but n//2 - 1 is fine as it is.
        if offset < 0 < scale and () in terms:
            return _sum([(scale, [_divided(dividend, "//", divisor)])])
        if scale < 0 and min(terms.values()) < 0:
            return _sum([(-scale, [_divided(divisor - 1 - dividend, "//", divisor)])])
    forms = [_sum(_summands(size))]
    if isinstance(core, piecewise.Extreme) and offset and scale == 1:
        forms.insert(
            0, _text(piecewise.extreme(core.sign, tuple(o + offset for o in core.options)))
        )
    number, factors = factorize(size)
    if len(factors) > 1:
        forms.insert(0, _sum([(number, [_text(factor) for factor in factors])]))
    if offset and len(core.terms) > 1 and len((parts := factorize(scale * core))[1]) > 1:
        forms.append(_sum([(parts[0], [_text(factor) for factor in parts[1]]), (offset, [])]))
    if not isinstance(core, Atom):
        forms += _grouped(size)
    return min(forms, key=lambda form: len(form[0]))


def _grouped(size: Expr) -> list[_Text]:
    """The sum with the atom that most terms share taken out of them, if any is shared."""
    atom = max(atoms_of(size), key=lambda atom: sum(atom in m for m in size.terms) * atom.weight)
    slope, rest = split_by(size, atom)
    if isinstance(slope, int) or len(slope.terms) < 2 or rest == 0:
        return []
    number, factors = factorize(slope * atom)
    tail = _text(rest)
    head = _sum([(number, [_text(factor) for factor in factors])])[0]
    joined = f"{head} - {tail[0][1:]}" if tail[0][0] == "-" else f"{head} + {_wrap(tail, _SUM)}"
    return [] if tail[0][0] == "-" and tail[1] < _SUM else [(joined, _SUM)]


def _atom(atom: Atom) -> _Text:
    if isinstance(atom, Symbol):
        return atom.name, _NAME
    if isinstance(atom, Floor):
        return _divided(atom.dividend, "//", atom.divisor)
    if isinstance(atom, piecewise.Extreme):
        options = ", ".join(map(size_text, atom.options))
        return f"{'max' if atom.sign > 0 else 'min'}({options})", _NAME
    assert isinstance(atom, piecewise.Choice)
    then, otherwise = map(_text, atom.options)
    return f"{_wrap(then, _SUM)} if {atom.condition} else {otherwise[0]}", _CHOICE


def _divided(dividend: Size, sign: str, divisor: Size) -> _Text:
    return f"{_wrap(_text(dividend), _PRODUCT)}{sign}{_wrap(_text(divisor), _NAME)}", _QUOTIENT


def _summands(size: Size) -> list[_Summand]:
    """The terms, with each `a - b*(a//b)` among them written as `a % b`."""
    if isinstance(size, int):
        return [(size, [])] if size else []
    for atom in atoms_of(size):
        if isinstance(atom, Floor):
            times = exact_quotient(-split_by(size, atom)[0], atom.divisor)
            if isinstance(times, int):
                dividend = atom.dividend
                rest = size - times * (dividend - atom.divisor * atom)
                if _count_varying(rest) + 1 < _count_varying(size):
                    return [(times, [_divided(dividend, " % ", atom.divisor)]), *_summands(rest)]
    terms = sorted(size.terms.items(), key=lambda term: _position(term[0]))
    return [
        (factor, [_text(part) for part in factorize(from_terms({monomial: 1}))[1]])
        for monomial, factor in terms
    ]


def _count_varying(size: Size) -> int:
    return 0 if isinstance(size, int) else len(size.terms) - (() in size.terms)


def _position(monomial: tuple[Atom, ...]) -> tuple[int, int]:
    return -len(monomial), max((atom.weight for atom in monomial), default=0)


def _sum(summands: list[_Summand]) -> _Text:
    summands = sorted(summands, key=lambda summand: summand[0] < 0)
    number, factors = summands[0]
    first = _product(abs(number), factors)
    if number >= 0 and len(summands) == 1:
        return first
    text = _wrap(first, _SUM) if number >= 0 else "-" + _wrap(first, _PRODUCT)
    for number, factors in summands[1:]:
        text += f" {'-' if number < 0 else '+'} {_wrap(_product(abs(number), factors), _QUOTIENT)}"
    return text, _SUM


def _product(number: int, factors: list[_Text]) -> _Text:
    if number != 1 or not factors:
        factors = [(str(number), _NAME), *factors]
    if len(factors) == 1:
        return factors[0]
    return "*".join(_wrap(factor, _PRODUCT) for factor in factors), _PRODUCT
