import numpy as np
import pytest

from support.onnx_graphs import BOOL, DOUBLE, FLOAT, INT8, INT32, INT64, UINT8, graph
from support.onnx_models import check, fed, grid, single

PAIRS = grid(n=range(1, 5), m=range(1, 5))
SIZES = grid(n=[*range(1, 14), 30, 90, 130], m=[1, 3, 7])
UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu
HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Log Mish Neg Reciprocal Relu Round Selu Shrink
Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh ThresholdedRelu Clip Sum Mean Max Min"""


@pytest.mark.parametrize("op", UNARY.split())
def test_functions_of_each_element(op):
    check(single(op, fed("n", 3)), grid(n=[1, 2]))


@pytest.mark.parametrize("op", ["Expm1", "Log1p"])
def test_functions_newer_than_the_runtime(op):
    assert single(op, fed("n", 3), opset=29).shapes() == ["float32[n, 3]"]


@pytest.mark.parametrize(
    ("ops", "dtype"),
    [
        ("Add Sub Mul Div Pow PRelu Max Min Sum Mean", "float32"),
        ("Equal Less LessOrEqual Greater GreaterOrEqual BitwiseAnd BitwiseOr BitwiseXor", "int32"),
        ("And Or Xor", "bool"),
    ],
)
def test_broadcasting(ops, dtype):
    for op in ops.split():
        check(single(op, fed("n", 1, 3, dtype=dtype), fed("m", 2, 1, dtype=dtype)), PAIRS)


@pytest.mark.parametrize("op", ["Add", "Max", "Sum", "Mean", "Less", "Pow", "PRelu"])
def test_broadcasting_with_empty_tensors(op):
    check(graph(lambda g, a, b: g.node(op, g.shortened(a), b), fed("n"), fed("m")), PAIRS)


def test_where_broadcasts_three_ways():
    model = single("Where", fed("n", dtype="bool"), fed("m"), fed(2, "k"))
    check(model, grid(n=[1, 2, 3], m=[1, 2, 3], k=[1, 2, 3]))


def test_old_opsets():
    check(single("Clip", fed("n"), min=0.0, max=1.0, opset=7), grid(n=[1, 3]))
    check(single("Sum", fed("n"), fed("m"), opset=7), PAIRS, catches=False)
    old = single("Add", fed("n", 3, 4), fed(3), broadcast=1, axis=1, opset=6)
    assert old.shapes() == ["float32[n, 3, 4]"]


@pytest.mark.parametrize("left", [("n",), (2, "n"), ("k", 2, "n"), (3, 1, 2, "n")])
@pytest.mark.parametrize("right", [("m",), ("m", 4), (3, "m", 4), ("k", 1, "m", 4)])
def test_matmul(left, right):
    free = {name: [1, 2, 3] for name in "nmk" if name in left + right}
    check(single("MatMul", fed(*left), fed(*right)), grid(**free))


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_matmul_of_empty_tensors(axis):
    model = graph(
        lambda g, a, b: g.MatMul(g.shortened(a, axis=axis), b), fed("n", "n", "n"), fed("m", "m", 2)
    )
    check(model, PAIRS)


@pytest.mark.parametrize("bias", [None, (), (1,), (3,), ("k", 1), (1, 3), ("k", 3)])
@pytest.mark.parametrize(("a", "b"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_gemm(bias, a, b):
    c = None if bias is None else fed(*bias)
    right = fed(3, "m") if b else fed("m", 3)
    sizes = grid(n=[1, 2, 3], m=[1, 2, 3], **({"k": [1, 2, 3]} if "k" in (bias or ()) else {}))
    check(single("Gemm", fed("n", 2), right, c, transA=a, transB=b), sizes)


def test_gemm_takes_a_vector_as_a_row():
    model = graph(lambda g, x: g.Gemm(g.Squeeze(x), np.zeros((3, 2), "float32")), fed("n", 3))
    check(model, grid(n=[1, 2]))


def test_determinant():
    check(single("Det", fed(2, "n", "m")), PAIRS)


def signed(g, n):
    return g.Sub(n, 6)


INTEGER_SIZES = {
    "sum": lambda g, n, m: g.Add(g.Mul(n, 2), m),
    "division": lambda g, n, m: g.Div(n, m),
    "negative dividend": lambda g, n, m: g.Div(signed(g, n), 4),
    "negative divisor": lambda g, n, m: g.Div(signed(g, n), -4),
    "computed divisor": lambda g, n, m: g.Div(signed(g, n), g.Sub(m, 5)),
    "ceiling by negation": lambda g, n, m: g.Neg(g.Div(g.Neg(n), 4)),
    "mod": lambda g, n, m: g.Mod(signed(g, n), m),
    "negative mod": lambda g, n, m: g.Mod(signed(g, n), -4),
    "fmod": lambda g, n, m: g.Mod(signed(g, n), 4, fmod=1),
    "negative fmod": lambda g, n, m: g.Mod(signed(g, n), -4, fmod=1),
    "pad to a multiple": lambda g, n, m: g.Mod(g.Sub(7, g.Mod(n, 7)), 7),
    "square": lambda g, n, m: g.Pow(m, 2),
    "float exponent": lambda g, n, m: g.Pow(m, 3.0),
    "root": lambda g, n, m: g.Pow(n, 0.5),
    "abs": lambda g, n, m: g.Abs(signed(g, n)),
    "sign": lambda g, n, m: g.Sign(signed(g, n)),
    "clip": lambda g, n, m: g.Clip(n, 3, m),
    "clip above": lambda g, n, m: g.Clip(n, None, 5),
    "extremes": lambda g, n, m: g.Max(g.Min(n, 8), m, 2),
    "where": lambda g, n, m: g.Where(g.Equal(n, m), 1, n),
    "logic": lambda g, n, m: g.Xor(g.Less(n, m), g.Not(g.Or(g.Equal(n, 2), g.Greater(m, 3)))),
    "and": lambda g, n, m: g.And(g.LessOrEqual(n, 5), g.GreaterOrEqual(m, 3)),
    "truth": lambda g, n, m: g.Cast(signed(g, n), to=BOOL),
    "int32": lambda g, n, m: g.Div(g.Cast(n, to=INT32), np.int32(2)),
    "wrapped constant": lambda g, n, m: g.Cast(200, to=INT8),
    "cast like": lambda g, n, m: g.CastLike(g.CastLike(n, 1.0), 1),
    "shift": lambda g, n, m: g.BitShift(g.Cast(n, to=13), np.uint64(2), direction="RIGHT"),
    "low bits": lambda g, n, m: g.BitwiseAnd(n, 3),
    "high bits": lambda g, n, m: g.BitwiseAnd(g.Add(n, 7), g.BitwiseNot(7)),
}
FLOAT_SIZES = {
    "half": lambda g, n, m: g.Floor(g.Mul(n, 0.5)),
    "third": lambda g, n, m: g.Ceil(g.Div(n, 3.0)),
    "truncated": lambda g, n, m: g.Div(g.Sub(n, 6.0), 4.0),
    "negative divisor": lambda g, n, m: g.Div(g.Sub(n, 6.0), -3.0),
    "quotient": lambda g, n, m: g.Ceil(g.Div(n, m)),
    "window": lambda g, n, m: g.Floor(g.Add(g.Div(g.Sub(n, 3.0), 3.0), 1.0)),
    "multiple": lambda g, n, m: g.Mul(g.Ceil(g.Div(n, 7.0)), 7.0),
    "there and back": lambda g, n, m: g.Mul(g.Div(n, m), m),
    "reciprocal": lambda g, n, m: g.Mul(g.Reciprocal(m), n),
    "0.7": lambda g, n, m: g.Mul(n, 0.7),
    "1.3": lambda g, n, m: g.Mul(1.3, n),
    "2.1": lambda g, n, m: g.Ceil(g.Mul(n, 2.1)),
    "nudged": lambda g, n, m: g.Add(n, 0.1),
    "lost addend": lambda g, n, m: g.Ceil(g.Add(n, 2.0**-30)),
    "lost size": lambda g, n, m: g.Sub(g.Add(n, 2.0**24), 2.0**24),
    "round": lambda g, n, m: g.Round(g.Div(g.Sub(n, 6.0), 2.0)),
    "round thirds": lambda g, n, m: g.Round(g.Div(n, 3.0)),
    "round sixths": lambda g, n, m: g.Round(g.Div(n, 6.0)),
    "root": lambda g, n, m: g.Sqrt(n),
    "power": lambda g, n, m: g.Pow(n, 0.5),
    "square": lambda g, n, m: g.Pow(m, 2.0),
    "constant power": lambda g, n, m: g.Div(n, g.Pow(2.0, 3.0)),
    "extremes": lambda g, n, m: g.Max(g.Min(g.Mul(n, 0.5), m), 1.5),
    "abs": lambda g, n, m: g.Abs(g.Sub(m, n)),
    "relu": lambda g, n, m: g.Relu(g.Sub(m, n)),
    "sign": lambda g, n, m: g.Sign(g.Sub(m, n)),
    "fmod": lambda g, n, m: g.Mod(g.Sub(n, 6.0), 4.0, fmod=1),
    "comparison": lambda g, n, m: g.Less(g.Div(n, 2.0), m),
    "comparison with a fraction": lambda g, n, m: g.Greater(n, 3.3),
    "constant comparison": lambda g, n, m: g.Less(0.3, 0.4),
    "constant truth": lambda g, n, m: g.Cast(1.0, to=BOOL),
    "where": lambda g, n, m: g.Where(g.Less(n, m), g.Mul(n, 1.5), 2.0),
    "double": lambda g, n, m: g.Mul(g.Cast(n, to=DOUBLE), np.float64(0.7)),
    "product": lambda g, n, m: g.ReduceProd(g.vector(m, m, 2.0)),
}


def computed(write, to=INT64, offset=140):
    def sized(g, x):
        return g.observed(write(g, *(g.Cast(g.dim(x, axis), to=to) for axis in (0, 1))), offset)

    return graph(sized, fed("n", "m"))


@pytest.mark.parametrize("name", INTEGER_SIZES)
def test_sizes_computed_in_integers(name):
    assert not check(computed(INTEGER_SIZES[name]), SIZES).refused


@pytest.mark.parametrize("name", FLOAT_SIZES)
def test_sizes_computed_in_floats(name):
    assert not check(computed(FLOAT_SIZES[name], FLOAT), SIZES).refused


@pytest.mark.parametrize("to", [INT8, UINT8, 10])
def test_a_narrow_type_is_not_taken_to_hold_a_size(to):
    check(computed(lambda g, n, m: g.Cast(n, to=to)), grid(n=[5, 200, 2049], m=[1]), exact=False)


@pytest.mark.parametrize(
    ("name", "formula"),
    [("half", "n//2"), ("third", "(n + 2)//3"), ("window", "n//3"), ("round thirds", "(n + 1)//3")],
)
def test_float_formulas_are_plain(name, formula):
    assert computed(FLOAT_SIZES[name], FLOAT, 0).shapes() == [f"float32[{formula}]"]
