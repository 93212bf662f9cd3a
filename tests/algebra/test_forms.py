import pytest

from shapewright.algebra import Facts, TooLargeError, equal, maximum, minimum, symbol
from shapewright.algebra.parsing import parse_size

h, w, n = (symbol(name, order=at) for at, name in enumerate("hwn"))
POSITIVE = Facts().given(h >= 1, w >= 1, n >= 1)


def repeated(step, size, times):
    for _ in range(times):
        size = step(size)
    return size


@pytest.mark.parametrize(
    ("size", "text"),
    [
        (repeated(lambda x: (x - 1) // 2 + 1, h, 5), "(h + 31)//32"),
        (repeated(lambda x: maximum(x // 2, 1), h, 4), "max(h//16, 1)"),
        (h + (7 - h % 7) % 7, "7*((h + 6)//7)"),
        ((h - 400) // 320 + 1, "(h - 80)//320"),
        (h - h // 2, "(h + 1)//2"),
        (h % 7, "h % 7"),
        (3 * n * (h // 4 + 1) * (w // 4 + 1), "3*(h//4 + 1)*(w//4 + 1)*n"),
        (n * (h + 1) * w // (n * (h + 1)), "w"),
        (maximum((h + 15) // 16, 2 * ((h + 31) // 32)), "2*((h + 31)//32)"),
        (minimum(h, h * w), "h"),
        (-4 * minimum(-(h // 8), -1), "4*max(h//8, 1)"),
    ],
)
def test_formulas_read_as_a_person_writes_them(size, text):
    assert str(POSITIVE.simplify(size)) == text


@pytest.mark.parametrize(
    ("condition", "text"),
    [
        (equal(h % 32, 0), "h % 32 == 0"),
        (h // 5 >= 3, "h >= 15"),
        (equal(minimum(h, 512), h), "h <= 512"),
        (equal(n, h + w), "n == h + w"),
    ],
)
def test_conditions_read_plainly(condition, text):
    assert str(condition) == text


def test_learned_divisibility_simplifies():
    facts = POSITIVE.given(equal(h // 2, 2 * (h // 4)), equal(h, 2 * (h // 2)))
    assert facts.simplify(2 * ((h + 3) // 4)) == h // 2
    assert POSITIVE.simplify(4 * (h // 4)) != h


def test_an_open_comparison_has_no_truth_value():
    with pytest.raises(TypeError, match="cannot tell whether h >= 3"):
        bool(h >= 3)


def test_growth_ends_in_an_error_not_a_hang():
    with pytest.raises(TooLargeError):
        repeated(lambda x: x * x + w, h, 40)


@pytest.mark.parametrize("text", ["", "h**9", "h//0", "(" * 900, "x", "1if h else 2", "'h'", "h<2"])
def test_what_is_no_formula_does_not_parse(text):
    assert parse_size(text, {"h": h}.__getitem__) is None
