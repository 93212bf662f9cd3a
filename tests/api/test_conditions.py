"""What `check` says of ranges, pinned sizes and conditions, against onnxruntime."""

from itertools import pairwise, product

import numpy as np
import onnxruntime
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

import shapewright
from shapewright.views.check import check_lines
from support.onnx_models import parse


def model_of(text):
    return parse(text).model


def runs(model, **sizes):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    feeds = {x.name: np.ones([sizes.get(n, n) for n in x.shape], "f") for x in session.get_inputs()}
    try:
        session.run(None, feeds)
    except (Fail, InvalidArgument, RuntimeException):
        return False
    return True


def messages(model):
    return [finding.message for finding in shapewright.check(model).findings]


SEVEN = model_of("""g (float[a] x, float[b] z) => (r) <int64[1] to = {7}> {
    y = Concat<axis = 0>(x, z) r = Reshape(y, to) }""")
SQUARE = model_of("""g (float[h] x) => (y) {
    s = Shape(x) f = Cast<to = 1>(s) root = Sqrt(f) side = Cast<to = 7>(root)
    to = Concat<axis = 0>(side, side) y = Reshape(x, to) }""")
BIAS = model_of("g (float[n] x) => (y) <float[6] bias = {1, 2, 3, 4, 5, 6}> { y = Add(x, bias) }")
STRIDED = model_of("""g (float[1, 1, n] x, float[1, 1, 50] table) => (y) {
    p = MaxPool<kernel_shape = [2], strides = [2], pads = [0, 1]>(x) y = Add(p, table) }""")


@pytest.mark.parametrize(
    ("a", "b"), [((1, 2), (1, 2)), ((1, 9), (4, 5)), ((0, 9), (0, 2)), ((0, 0), (5, 8))]
)
def test_ranges_are_judged_together(a, b):
    pairs = product(range(a[0], a[1] + 1), range(b[0], b[1] + 1))
    good = [(x, y) for x, y in pairs if runs(SEVEN, a=x, b=y)]
    result = shapewright.check(SEVEN, dims={"a": a, "b": b})
    assert result.sizes == {"a": sorted(x for x, _ in good), "b": sorted(y for _, y in good)}
    assert result.ok == bool(good)


def test_a_range_is_judged_with_the_sizes_left_free():
    result = shapewright.check(SEVEN, dims={"a": (1, 10**6)})
    assert result.sizes == {"a": [n for n in range(1, 8) if runs(SEVEN, a=n, b=7 - n)]}
    assert "not with all" in "".join(check_lines(result, is_lint=False))


def test_a_condition_on_a_rounded_size_is_listed_and_then_decided():
    good = [n for n in range(1, 60) if runs(SQUARE, h=n)]
    assert good == [n * n for n in range(1, 8)]
    assert "float arithmetic on h" in shapewright.check(SQUARE).unproven[-1].message
    result = shapewright.check(SQUARE, dims={"h": (1, 59)})
    assert (result.sizes, result.status) == ({"h": good}, "runs")
    below, above = next((x, y) for x, y in pairwise(good) if y > x + 1)
    failure = shapewright.check(SQUARE, dims={"h": below + 1}).failure
    assert failure.nearest == {"h": [below, above]}
    assert [trial.error for trial in shapewright.check(SQUARE, run=True).trials][:2] == [None] * 2


def test_a_size_that_only_broadcasts_is_not_the_nearest():
    assert shapewright.check(BIAS, dims={"n": 2}).failure.nearest == {"n": [6]}
    assert shapewright.check(STRIDED, dims={"n": 5}).failure.nearest == {"n": [99]}


def test_a_band_reads_as_a_range_and_is_a_pin():
    [requirement] = shapewright.check(STRIDED).requires
    assert requirement.condition == "n <= 2 or 99 <= n <= 100"
    [message] = messages(STRIDED)
    assert "only 1..2 and 99..100 run" in message
    assert message.endswith("Axis 2 of the input table pins it.")


def test_every_pinned_size_is_named_with_sizes_that_run():
    model = model_of("""g (float[n, m] x, float[k] z) => (y, w)
        <int64[1] to = {6}, float[3, 2] bias = {1, 2, 3, 4, 5, 6}> {
        flat = Reshape(x, to) y = Add(x, bias) w = MatMul(x, z) }""")
    assert [text.partition(":")[0] for text in messages(model)] == [
        f"{name} is declared free, but only {number} runs"
        for name, number in (("n", 3), ("m", 2), ("k", 2))
    ]


def test_a_pinned_sum_is_named():
    [message] = messages(SEVEN)
    assert message.startswith("a and b are declared free, but run only where a + b == 7")
    assert message.endswith("The constant to pins them.")


def test_a_limit_is_no_pin():
    model = model_of("""g (float[n] x) => (y) <float[4] t = {1, 2, 3, 4}, int64[1] zero = {0}> {
        end = Shape(x) part = Slice(t, zero, end) y = Add(x, part) }""")
    assert messages(model) == []


def test_a_state_input_is_the_culprit_and_not_a_weight():
    model = model_of("""g (float[9, batch, 1] x, float[1, 1, 1] state) => (y)
        <float[1, 3, 1] w = {1, 2, 3}, float[1, 3, 1] r = {1, 2, 3}> {
        y = GRU<hidden_size = 1>(x, w, r, "", "", state) }""")
    [message] = messages(model)
    assert message.endswith("Axis 1 of the input state pins it.")


def test_what_both_sides_of_a_branch_need_names_the_node_that_needs_it():
    side = """() => ({0}) {{ p{0} = MaxPool<kernel_shape = [1], strides = [2]>(x)
        q{0} = Conv(p{0}, w) {0} = Concat<axis = 2>(q{0}, z) }}"""
    model = model_of(f"""g (float[a, 1, n] x, float[b, 1, 1] z, bool c) => (y)
        <float[1, 1, 3] w = {{1, 2, 3}}> {{
        y = If<then_branch = t {side.format("u")}, else_branch = e {side.format("v")}>(c) }}""")
    result = shapewright.check(model)
    assert {str(r.condition): r.op for r in result.requires} == {
        "n >= 5": "Conv",
        "a == b": "Concat",
    }
    assert result.unproven == ()


def test_the_last_indices_of_a_range_are_proven_to_fit():
    model = model_of("""g (float[n] x) => (y)
        <int64 zero = {0}, int64 one = {1}, int64[1] from = {-2}, int64[1] to = {-1}> {
        twice = Concat<axis = 0>(x, x) size = Size(twice) all = Range(zero, size, one)
        last = Slice(all, from, to) y = Gather(twice, last) }""")
    assert shapewright.check(model).status == "runs"


def test_a_remainder_is_proven_to_lie_below_its_divisor():
    model = model_of("""g (float[n] x, float[m] z, int64 seed) => (y) <int64 nine = {9}> {
        a = Size(x) b = Size(z) is_less = Less(a, b) both = Concat<axis = 0>(x, z)
        scaled = Mul(nine, b) ratio = Div(scaled, a) count = Where(is_less, ratio, nine)
        zero = Sub(a, a) one = Div(nine, nine) rows = Range(zero, count, one)
        at = Mod(seed, count) y = Gather(rows, at) }""")
    assert shapewright.check(model).unproven == ()


def test_conditions_on_a_product_are_solved_as_those_on_one_size():
    model = model_of("""g (float[h, w] x) => (y) <int64[1] flat = {-1}> {
        f = Reshape(x, flat) a, b = Split<num_outputs = 2>(f) y = Add(a, b) }""")
    conditions = [requirement.condition for requirement in shapewright.check(model).requires]
    assert conditions == ["h*w <= 3 or h*w % 2 == 0"]
    for h, w in product(range(1, 5), repeat=2):
        assert all(c.evaluate(h=h, w=w) for c in conditions) == runs(model, h=h, w=w)


def test_a_carried_size_that_broadcasts_needs_one_condition():
    model = model_of("""g (float[a] x, float[b] s) => (y) <int64 m = {3}> {
        y = Loop(m, "", s) <body = f (int64 i, bool c, float[?] v) => (bool d, float[?] w) {
            d = Identity(c) t = Add(v, x) w = Mul(t, v) }> }""")
    [requirement] = shapewright.check(model).requires
    assert requirement.condition == "a == 1 or b == 1 or a == b"
