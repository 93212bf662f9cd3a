import itertools

import z3
from hypothesis import given
from hypothesis import strategies as st

from shapewright.algebra import Cond, Facts, evaluate, negate, substitute
from shapewright.algebra.parsing import parse_size
from shapewright.algebra.periodic import solve
from support.formulas import NAMES, SYMBOLS, conditions, formula, term, trees, value

POINTS = [
    dict(zip(NAMES, point, strict=True))
    for point in itertools.product((0, 1, 2, 3, 4, 8, 13), (0, 1, 2, 5, 12), (0, 1, 7))
]
LINE = [{"a": a} for a in range(150)]


@given(trees())
def test_normal_form_text_and_parser_keep_the_value(tree):
    size = formula(tree)
    printed, parsed = compile(str(size), "", "eval"), parse_size(str(size), SYMBOLS.__getitem__)
    for point in POINTS:
        expected = value(tree, point)
        assert evaluate(size, point) == eval(printed, dict(point)) == expected
        assert evaluate(parsed, point) == expected


@given(conditions(trees(leaves=4)))
def test_conditions_keep_their_truth(tree):
    condition = formula(tree)
    printed = compile(str(condition), "", "eval")
    for point in POINTS:
        expected = value(tree, point)
        assert evaluate(condition, point) == eval(printed, dict(point)) == expected
        assert evaluate(negate(condition), point) != expected


@given(trees(), trees(leaves=3))
def test_substitution_commutes_with_evaluation(tree, inner):
    size = substitute(formula(tree), {SYMBOLS["a"]: formula(inner)})
    for point in POINTS:
        if (a := value(inner, point)) >= 0:
            assert evaluate(size, point) == value(tree, {**point, "a": a})


def check_facts(known, tree, question, points):
    facts, size = Facts().given(*map(formula, known)), formula(tree)
    simple, (low, high) = facts.simplify(size), facts.bounds(size)
    left = facts.reduce(formula(question))
    for point in points:
        if all(value(fact, point) for fact in known):
            assert low <= evaluate(simple, point) == value(tree, point) <= high
            assert evaluate(left, point) == value(question, point)


@given(st.lists(conditions(trees(leaves=3)), max_size=3), trees(), conditions(trees(leaves=3)))
def test_facts_hold_wherever_their_conditions_do(known, tree, question):
    check_facts(known, tree, question, POINTS)


ONE = trees(names=("a",), linear=True, leaves=4)


@given(st.lists(conditions(ONE), max_size=3), trees(names=("a",), linear=True), conditions(ONE))
def test_facts_on_one_size_hold_wherever_their_conditions_do(known, tree, question):
    check_facts(known, tree, question, LINE)


@given(conditions(trees(names=("a",), linear=True)))
def test_solving_gives_exactly_the_sizes_that_satisfy(tree):
    condition = formula(tree)
    found = solve(condition, 5000) if isinstance(condition, Cond) else None
    for a in (*range(200), 10**9 + 7, 10**9 + 8) if found else ():
        assert found.has(a) == value(tree, {"a": a})


LINEAR = trees(linear=True, leaves=4)


@given(st.lists(conditions(LINEAR), max_size=2), conditions(LINEAR), LINEAR)
def test_z3_finds_no_counterexample_at_any_size(known, question, tree):
    facts = Facts().given(*map(formula, known))
    decided, (low, high) = facts.reduce(formula(question)), facts.bounds(formula(tree))
    claims = [term(question) == decided] if isinstance(decided, bool) else []
    claims += [term(tree) >= low] if isinstance(low, int) else []
    claims += [term(tree) <= high] if isinstance(high, int) else []
    solver = z3.Solver()
    solver.add(*(z3.Int(name) >= 0 for name in NAMES), *map(term, known), z3.Not(z3.And(claims)))
    assert solver.check() == z3.unsat
