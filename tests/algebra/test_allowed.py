from hypothesis import assume, given
from hypothesis import strategies as st

from shapewright.algebra import Cond, Facts, evaluate
from shapewright.algebra.allowed import Allowed, tidied
from support.formulas import SYMBOLS, conditions, formula, trees, value

SIZES = range(1, 150)


@given(st.lists(conditions(trees(("a",), linear=True, leaves=4)), min_size=1, max_size=3))
def test_the_description_of_several_conditions_allows_just_their_sizes(written):
    allowed, found = Allowed(SYMBOLS["a"], 1), [*map(formula, written)]
    assume(all(isinstance(c, Cond) and allowed.narrow(c) is not None for c in found))
    expected = [n for n in SIZES if all(value(tree, {"a": n}) for tree in written)]
    assert [*allowed.downward(SIZES[-1])][::-1] == expected
    if (described := allowed.described()) is not None:
        said = [n for n in SIZES if all(evaluate(c, {"a": n}) for c in described.values())]
        assert said == expected


@given(conditions(trees(("a", "b"), linear=True, leaves=3)))
def test_tidying_keeps_the_meaning(tree):
    tidy = tidied(formula(tree), Facts())
    for sizes in ({"a": a, "b": b} for a in range(9) for b in range(9)):
        assert bool(evaluate(tidy, sizes)) == bool(value(tree, sizes))
