import random
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapewright.algebra import Cond, Facts, all_of, any_of, choice, equal, evaluate
from shapewright.algebra.clauses import shortest
from shapewright.algebra.prover import Prover
from shapewright.algebra.search import Search, predicates
from support.formulas import SYMBOLS, conditions, formula, trees, value

a, b, c = SYMBOLS.values()
POSITIVE = Facts().given(a >= 1, b >= 1, c >= 1)
PAIRS = [{"a": x, "b": y} for x, y in product(range(1, 11), repeat=2)]
several = st.lists(conditions(trees(("a", "b"), leaves=3)), min_size=1, max_size=3)


def broadcasts(x, y):
    return any_of(equal(x, y), equal(x, 1), equal(y, 1))


@given(several)
def test_the_shortest_conditions_allow_the_same_sizes(written):
    short = shortest([*map(formula, written)], POSITIVE)
    for sizes in PAIRS:
        expected = all(value(tree, sizes) for tree in written)
        assert all(evaluate(condition, sizes) for _, condition in short) == expected


@given(several)
def test_nothing_is_refuted_that_some_sizes_meet(written):
    is_met = any(all(value(tree, sizes) for tree in written) for sizes in PAIRS)
    assert not (is_met and Prover(POSITIVE).refutes(map(formula, written)))


@pytest.mark.parametrize(
    ("conditions", "texts"),
    [
        ([broadcasts(a, b), broadcasts(a, choice(equal(a, 1), b, a))], [str(broadcasts(a, b))]),
        ([a <= 64, a + b // 2 <= 64], ["a + b//2 <= 64"]),
        ([choice(a < b, a, b // 2) >= 4], ["a >= 4", "b >= 8 or a < b"]),
        ([any_of(a >= b, 40 * b // a >= 32)], []),
    ],
)
def test_what_others_imply_goes(conditions, texts):
    assert sorted(str(found) for _, found in shortest(conditions, POSITIVE)) == sorted(texts)


@pytest.mark.parametrize(
    ("condition", "text"),
    [
        (all_of(a >= 3, a <= 5), "3 <= a <= 5"),
        (any_of(a <= 2, all_of(a >= 2999, a <= 3000)), "a <= 2 or 2999 <= a <= 3000"),
        (all_of(a <= b, b < c), "a <= b < c"),
        (all_of(a <= 3, b >= 3), "a <= 3 and b >= 3"),
        (all_of(a >= 3, a >= 5), "a >= 5"),
        (any_of(equal(a, 0), a <= 64), "a <= 64"),
    ],
)
def test_bounds_read_as_ranges(condition, text):
    assert str(condition) == text


def random_condition(draw):
    def size():
        x, y = draw.sample([a, b, c], 2)
        k = draw.randint(2, 5)
        return draw.choice([x, x + y, x * y, x // k, x % k, k * x, x * x + y, draw.randint(1, 40)])

    x, y = size(), size()
    return draw.choice([equal(x, y), x <= y, broadcasts(x, y), equal(x % 7, 0)])


def test_the_values_found_are_those_of_trying_every_combination():
    draw, judged = random.Random(0), 0
    for _ in range(120):
        found = [x for x in (random_condition(draw) for _ in range(3)) if isinstance(x, Cond)]
        ends = {s: (low := draw.randint(1, 4), low + draw.randint(0, 14)) for s in (a, b, c)}
        grid = product(*(range(low, high + 1) for low, high in ends.values()))
        samples = (dict(zip("abc", numbers, strict=True)) for numbers in grid)
        runs = [sample for sample in samples if all(evaluate(x, sample) for x in found)]
        search = Search(predicates(found), ends)
        assert search.is_possible() == bool(runs)
        for size in ends if runs else ():
            assert [*search.values(size)] == sorted({sample[size.name] for sample in runs})
            judged += 1
        assert search.is_exact
    assert judged > 60


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (equal(a * b, 12), [1, 2, 3, 4, 6, 12]),
        (a + b + c <= 6, [1, 2, 3, 4]),
        (equal(a + b, 4), [1, 2, 3]),
        (all_of(equal(a, 2 * b), a >= 999_995), [999_996, 999_998, 1_000_000]),
    ],
)
def test_wide_ranges_beside_sizes_without_an_end(condition, expected):
    search = Search(predicates([condition]), {a: (1, 10**6), b: (1, None), c: (1, None)})
    assert ([*search.values(a)], search.is_exact) == (expected, True)


def test_a_search_without_a_proof_says_so():
    never = equal(b * b, 2 * c * c * a * a)
    search = Search(predicates([never]), {a: (1, 1), b: (1, None), c: (1, None)})
    assert ([*search.values(a)], search.is_exact) == ([1], False)
