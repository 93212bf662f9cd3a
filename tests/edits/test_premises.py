"""No edit writes into the file what inference only takes for granted."""

import numpy as np
import onnxruntime
import pytest

import shapewright
from support.edits import assert_same, dims_of, edited, ops_of
from support.onnx_models import parse, session

WITH_DEFAULT = """g (float[{}, 6] x, int64[2] s) => (float[?, ?] y, int64[2] z)
    <int64[2] s = {{-1, 3}}> {{ y = Reshape(x, s) z = Shape(y) }}"""
SHARED_NAME = """g (float[1, seq] a, float[1, seq] b) => (y, z)
    <int64[1] zero = {0}, int64[1] one = {1}> {
    s = Shape<start = 1>(a) t = Shape<start = 1>(b) e = Greater(t, s) z = Sub(t, s)
    y = If(e) <then_branch = p () => (float[1, ?] u) { u = Slice(b, zero, s, one) },
        else_branch = q () => (float[1, ?] v) { v = Identity(b) }> }"""


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("float32")


def assert_runs_alike(result, built, feeds):
    found = onnxruntime.InferenceSession(result.SerializeToString()).run(None, feeds)
    assert_same(found, session(built.model).run(None, feeds))


def test_a_default_can_still_be_fed_after_fixing():
    built = parse(WITH_DEFAULT.format("n"))
    result, _ = edited(built, dims={"n": 2})
    assert_runs_alike(result, built, {"x": noise(2, 6), "s": np.array([-1, 2])})


def test_a_default_that_the_batch_depends_on_is_said_to_go():
    result, edit = edited(parse(WITH_DEFAULT.format(1)), batch=True, run=True)
    assert [x.name for x in result.graph.input] == ["x"]
    assert "Made s constant: the edit depends on the default" in edit.changes


def test_a_weight_with_a_default_stays_an_input():
    built = parse("g (float[1, 2] x, float[2] w) => (y) <float[2] w = {1, 2}> { y = Mul(x, w) }")
    result, _ = edited(built, batch=True)
    [y] = session(result).run(None, {"x": np.ones((3, 2), "f"), "w": np.float32([5, 6])})
    assert y.tolist() == [[5, 6]] * 3


def test_a_shared_name_decides_no_branch():
    built = parse(SHARED_NAME)
    assert_runs_alike(edited(built)[0], built, {"a": noise(1, 2), "b": noise(1, 5)})


def test_a_shared_name_is_not_baked_in_with_the_batch():
    built = parse(SHARED_NAME.replace("(y, z)", "(y)"))
    result, _ = edited(built, batch=True)
    [y] = session(result).run(None, {"a": noise(3, 2), "b": noise(3, 5)})
    assert_same([y], [noise(3, 5)[:, :2]])


def test_a_shared_name_folds_no_size():
    built = parse("""g (float[n, seq] a, float[n, seq] b) => (y) {
        s = Shape(a) t = Shape(b) d = Sub(t, s) c = ConstantOfShape(d) y = Shape(c) }""")
    result, _ = edited(built, dims={"n": 2})
    assert_runs_alike(result, built, {"a": noise(2, 2), "b": noise(2, 5)})


JOINED = """g (float[a, b] x, float[c, d] z) => (y) <int64[1] k = {{0}}> {{
    e = Slice(x, k, k, k) y = Concat<axis = {}>(e, z) }}"""


def test_an_empty_part_that_does_not_fit_leaves_its_concat():
    built = parse(JOINED.format(0))
    result, _ = edited(built, inputs={"x": [2, 5], "z": [2, 3]})
    assert_runs_alike(result, built, {"x": noise(2, 5), "z": noise(2, 3)})


def test_an_empty_part_that_takes_up_room_is_refused():
    with pytest.raises(shapewright.ModelError, match="would not load"):
        edited(parse(JOINED.format(1)), inputs={"x": [2, 3], "z": [2, 3]})


def test_a_loop_without_a_trip_is_refused_if_its_shape_would_change():
    built = parse("""g (float[n] x) => (y) <int64 one = {1}> { size = Size(x) m = Sub(size, one)
        y = Loop(m, "") <body = b (int64 i, bool c) => (bool d, float[?] s) {
            d = Identity(c) s = Neg(x) }> }""")
    assert dims_of(edited(built, dims={"n": 3})[0].graph.output[0]) == [2, 3]
    with pytest.raises(shapewright.ModelError, match="makes no trip"):
        edited(built, dims={"n": 1})


def test_a_loop_that_the_data_may_skip_keeps_the_shape_of_its_empty_output():
    built = parse("""g (float[n, 3] x, int64 m) => (y) { last, y = Loop(m, "", x) <
        body = b (int64 i, bool c, float[?, ?] h) => (bool d, float[?, ?] o, float[?, ?] s) {
            d = Identity(c) o = Neg(h) s = Identity(h) }> }""")
    result, _ = edited(built, dims={"n": 2})
    for trips in (0, 2):
        assert_runs_alike(result, built, {"x": noise(2, 3), "m": np.array(trips)})


def test_an_empty_target_with_an_open_dim_loads():
    built = parse("""g (float[n, 4] x) => (y) <int64[1] rest = {-1}> {
        rows = Shape<end = 1>(x) one = Add(rows, rest) e = Slice(x, rest, rest)
        to = Concat<axis = 0>(one, rest) y = Reshape<allowzero = 1>(e, to) }""")
    assert_runs_alike(edited(built, dims={"n": 1})[0], built, {"x": noise(1, 4)})


def test_the_optimiser_cannot_lose_the_axes_of_a_pad():
    built = parse("""g (float[n, 3] x) => (y) <int64[4] p = {1, 0, 2, 0}, int64[2] axes = {1, 0}> {
        t = Transpose<perm = [1, 0]>(x) u = Pad(t, p, "", axes) y = Transpose(u) }""")
    result, _ = edited(built, dims={"n": 2})
    assert [len(node.input) for node in result.graph.node if node.op_type == "Pad"] == [3]
    assert_runs_alike(result, built, {"x": noise(2, 3)})


def test_a_false_declaration_in_a_body_is_repaired():
    built = parse("""g (float[n, 3] x, bool c) => (y) {
        y = If(c) <then_branch = p () => (float[1, 3] u) { u = Neg(x) },
            else_branch = q () => (float[1, 3] v) { v = Abs(x) }> }""")
    assert not shapewright.check(built.model, dims={"n": 5}).ok
    for options in ({}, {"dims": {"n": 5}}):
        result, _ = edited(built, **options)
        [y] = session(result).run(None, {"x": noise(5, 3), "c": np.array(True)})
        assert (ops_of(result), y.shape) == (["If"], (5, 3))


@pytest.mark.parametrize(
    ("body", "shape"), [("y = Add(x, four)", [2, 1]), ("y = Reshape(x, twelve)", [3, 4])]
)
def test_sizes_that_run_are_fixed_and_not_taken_for_a_repair(body, shape):
    built = parse(f"""g (float[h, w] x) => (y)
        <float[4] four = {{1, 2, 3, 4}}, int64[1] twelve = {{12}}> {{ {body} }}""")
    assert_runs_alike(edited(built, inputs={"x": shape})[0], built, {"x": noise(*shape)})


def test_an_old_batch_whose_samples_meet_is_refused():
    built = parse('g (float[2, 4] x) => (y) { y = Einsum<equation = "ij,kj->ik">(x, x) }')
    with pytest.raises(shapewright.ModelError, match="mix"):
        edited(built, batch=True)
