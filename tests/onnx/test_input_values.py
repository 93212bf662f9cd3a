"""The bounds on the values of an input that indexes a table, against onnxruntime."""

import numpy as np
import pytest

import shapewright
from shapewright.views.overview import overview
from support.onnx_graphs import FLOAT, INT32, INT64, INT64_MAX, graph
from support.onnx_models import fed, feeds_at, parse, session, single

SIZES = {"b": 2, "n": 3, "rows": 8}
IDS = fed("b", "n", dtype="int64")
MICROSOFT = "com.microsoft"


def zeros(*shape):
    return np.zeros(shape, "float32")


TABLE = zeros(8, 2)


def bounds(built, name="x0"):
    values = built.infer().inputs[name].values
    ends = () if values is None else (values.min, values.max)
    return tuple(e.evaluate(SIZES) if isinstance(e, shapewright.Size) else e for e in ends)


def observed(built, name="x0"):
    """The least and greatest value that runs in some element; () if far ones do."""
    runner, feeds = session(built.model), feeds_at(built, SIZES)

    def runs(value, at):
        ids = feeds[name].copy()
        ids.flat[at] = value
        try:
            runner.run(None, {**feeds, name: ids})
        except Exception:  # noqa: BLE001 - onnxruntime's errors share no narrower base
            return False
        return True

    good = [v for v in range(-40, 41) if any(runs(v, at) for at in range(feeds[name].size))]
    return () if (good[0], good[-1]) == (-40, 40) else (good[0], good[-1])


INDICES = {
    "plain": lambda g, x: x,
    "cast": lambda g, x: g.Cast(g.Cast(x, to=INT32), to=INT64),
    "moved": lambda g, x: g.Transpose(g.Unsqueeze(g.Reshape(x, [-1]), [0])),
    "tiled": lambda g, x: g.Tile(g.Expand(x, [2, 1, 1]), [1, 2, 1]),
    "whole slice": lambda g, x: g.Slice(x, [0], [INT64_MAX], [1]),
    "offset": lambda g, x: g.Add(x, 2),
    "offset by a size": lambda g, x: g.Add(x, g.dim(x, 1)),
    "scaled": lambda g, x: g.Sub(1, g.Mul(x, 3)),
    "divided": lambda g, x: g.Div(x, 2),
    "joined": lambda g, x: g.Concat(np.array([1]), g.Reshape(x, [-1]), axis=0),
    "wrapped": lambda g, x: g.Where(g.Less(x, 0), g.Add(x, 8), x),
    "last column": lambda g, x: g.Slice(x, [-1], [INT64_MAX], [1]),
    "first row": lambda g, x: g.Gather(x, 0),
    "clipped": lambda g, x: g.Clip(x, 0, 7),
    "remainder": lambda g, x: g.Mod(x, 8),
    "masked": lambda g, x: g.Mul(x, g.Cast(g.Less(g.Abs(x), 5), to=INT64)),
    "cancelled": lambda g, x: g.Sub(x, x),
}


@pytest.mark.parametrize("ids", [IDS, fed(2, 3, dtype="int64")], ids=["free", "fixed"])
@pytest.mark.parametrize("name", INDICES)
def test_the_bounds_are_those_of_the_runtime(name, ids):
    built = graph(lambda g, x: g.Gather(TABLE, INDICES[name](g, x)), ids)
    assert bounds(built) == observed(built)


def test_an_offset_for_each_column_gives_the_widest_bounds():
    built = graph(lambda g, x: g.Gather(TABLE, g.Add(x, [0, 2, 5])), fed("b", 3, dtype="int64"))
    assert bounds(built) == observed(built) == (-13, 7)


def test_elements_that_meet_others_get_no_bounds():
    built = graph(lambda g, x: g.Gather(TABLE, g.Add(x, g.Transpose(x))), fed(3, 3, dtype="int64"))
    assert bounds(built) == ()


def test_the_smaller_of_two_tables_decides():
    built = graph(lambda g, x: [g.Gather(TABLE, x), g.Gather(zeros(5), x)], IDS)
    assert bounds(built) == observed(built) == (-5, 4)


def test_a_table_that_is_fed_gives_a_formula():
    built = graph(lambda g, x, table: g.Gather(table, x), IDS, fed("rows", 2))
    assert built.infer().to_dict()["inputs"]["x0"]["values"] == {"min": "-rows", "max": "rows - 1"}


def test_floats_are_bounded_by_their_whole_parts():
    built = graph(lambda g, x: g.Gather(TABLE, g.Cast(x, to=INT64)), fed("b", "n"))
    assert built.infer().inputs["x0"].values.to_dict() == {"min": -8, "max": 7, "truncated": True}
    assert observed(built) == (-8, 7)


def test_floats_that_are_scaled_first_get_no_bounds():
    def write(g, x):
        return g.Gather(TABLE, g.Cast(g.Mul(g.Cast(x, to=FLOAT), 0.3), to=INT64))

    assert bounds(graph(write, IDS)) == ()


def test_the_first_position_of_a_step_is_bounded():
    def write(g, start, x):
        return g.Gather(TABLE, g.Range(start, g.Add(start, g.dim(x)), 1))

    built = graph(write, fed(dtype="int64"), fed("n"))
    assert bounds(built) == observed(built) == (-8, 5)


def int32(*shape):
    return fed(*shape, dtype="int32")


X, CACHE, WEIGHT = fed("b", 2, "n", 16), zeros(8, 8), zeros(2)
OPERATORS = {
    "GatherElements": ("x1", (fed(8, 3), fed("b", 3, dtype="int64")), {}),
    "GatherND": ("x1", (fed(8, 3), fed("b", 1, dtype="int64")), {}),
    "GatherND pairs": ("x1", (fed(4, 8), fed("b", 2, dtype="int64")), {}),
    "ScatterElements": ("x1", (fed(8, 3), fed("b", 3, dtype="int64"), fed("b", 3)), {}),
    "ArrayFeatureExtractor": ("x1", (fed(2, 8), fed("n", dtype="int64")), {"domain": "ai.onnx.ml"}),
    "RotaryEmbedding": ("x3", (X, CACHE, CACHE, IDS), {"opset": 23}),
    "RotaryEmbedding fused": ("x1", (X, IDS, CACHE, CACHE), {"domain": MICROSOFT}),
    "RotaryEmbedding start": (
        "x1",
        (X, fed(1, dtype="int64"), CACHE, CACHE),
        {"domain": MICROSOFT},
    ),
    "MRotaryEmbedding": (
        "x1",
        (X, fed(3, "b", "n", dtype="int64"), CACHE, CACHE),
        {"domain": MICROSOFT, "mrope_section": [2, 3, 3]},
    ),
    **{
        f"EmbedLayerNormalization {name}": (
            name,
            (int32("b", "n"), int32("b", "n"), TABLE, zeros(5, 2), zeros(2, 2), WEIGHT, WEIGHT),
            {"domain": MICROSOFT, "outputs": 2},
        )
        for name in ("x0", "x1")
    },
    "GroupQueryAttention": (
        "x9",
        (
            *(fed(1, 3, 32), *[fed(1, 3, 16)] * 2, *[fed(1, 1, 2, 16)] * 2),
            *(np.array([4], "int32"), np.array(5, "int32"), CACHE, CACHE, fed(1, 3, dtype="int64")),
        ),
        {"domain": MICROSOFT, "outputs": 3, "num_heads": 2, "kv_num_heads": 1, "do_rotary": 1},
    ),
}


@pytest.mark.parametrize("case", OPERATORS)
def test_each_operator_that_reads_a_table(case):
    name, operands, options = OPERATORS[case]
    built = single(case.split()[0], *operands, **options)
    assert bounds(built, name) == observed(built, name) != ()


@pytest.mark.parametrize(("other", "expected"), [("Gather(t, x0)", (-9, 8)), ("Neg(t)", ())])
def test_a_value_must_suit_one_branch(other, expected):
    built = parse(f"""g (int64[n] x0, bool c, float[4] s, float[9] t) => (y) {{
        y = If(c) <then_branch = a () => (float[?] u) {{u = Gather(s, x0)}},
                   else_branch = b () => (float[?] v) {{v = {other}}}>}}""")
    assert bounds(built) == expected


def test_values_are_followed_into_and_out_of_a_function():
    built = parse("""g (int64[n] x0, float[8] t) => (y) {i = local.shift(x0) y = local.read(t, i)}
        <domain: "local", opset_import: ["" : 21]>
        shift (a) => (b) {k = Constant<value_int=3>() b = Add(a, k)}
        <domain: "local", opset_import: ["" : 21]>
        read (a, i) => (b) {b = Gather(a, i)}""")
    assert bounds(built) == observed(built) == (-11, 4)


def test_the_screen_shows_them_and_they_raise_no_doubt():
    result = graph(lambda g, x: g.Gather(TABLE, x), IDS).infer()
    assert "values of x0 from -8 to 7" in "\n".join(overview("m", result, sizes_given=False))
    assert not result.unproven
