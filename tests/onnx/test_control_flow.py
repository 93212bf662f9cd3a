import random

import pytest

from support.onnx_models import check, grid, parse

SIZES = grid(n=[1, 2, 5], m=[1, 3, 4])
HEAD = """
    zero = Constant<value_int=0>()
    one = Constant<value_int=1>()
    yes = Constant<value=bool {1}>()
    shape = Shape(x)
    rows = Gather(shape, zero)
    columns = Gather(shape, one)
"""


def model(body, outputs="y", inputs="", functions=""):
    return parse(f"g (float[n, m] x{inputs}) => ({outputs}) {{ {HEAD} {body} }} {functions}")


def looped(step, limit="rows", flag="go = Identity(more)"):
    return f"""y = Loop({limit}, yes, x) <body = b (int64 i, bool more, float[?, ?] s) => (go, t) {{
        {step} {flag} }}>"""


def branched(then, otherwise, condition="c"):
    return f"""y = If({condition}) <
        then_branch = a () => (p) {{ {then} }}, else_branch = b () => (q) {{ {otherwise} }}>"""


def test_a_branch_on_sizes_gives_a_choice():
    built = model(
        "c = Greater(rows, columns) " + branched("p = Concat<axis=0>(x, x)", "q = Neg(x)")
    )
    assert built.shapes() == ["float32[2*n if m < n else n, m]"]
    check(built, SIZES)


def test_a_branch_on_data_keeps_what_both_sides_share():
    built = model(branched("p = Concat<axis=0>(x, x)", "q = Neg(x)"), inputs=", bool c")
    result = built.infer()
    rows, columns = result.outputs["y"].shape
    assert (columns, result.unknowns[str(rows)].min, result.unknowns[str(rows)].max) == (
        "m",
        "n",
        "2*n",
    )
    assert built.shapes(values={"c": True}) == ["float32[2*n, m]"]
    assert built.infer(values={"c": True}).tensors["If_6/else/q"].is_dead


def test_a_requirement_in_a_branch_holds_only_there():
    built = model("c = Greater(rows, one) " + branched("p = MatMul(x, x)", "q = Neg(x)"))
    assert built.shapes() == ["float32[n, m]"]
    assert check(built, SIZES).refused


def test_a_branch_on_data_requires_that_one_side_runs():
    squeeze = "axes = Constant<value_ints=[1]>() q = Squeeze(x, axes)"
    built = model(branched("p = MatMul(x, x)", squeeze), inputs=", bool c")
    runs = {
        (n, m) for n in (2, 3) for m in (1, 2, 3) if not built.infer(dims={"n": n, "m": m}).requires
    }
    assert runs == {(2, 1), (3, 1), (2, 2), (3, 3)}


def test_a_later_node_settles_which_rank_a_branch_gave():
    squeeze = "axes = Constant<value_ints=[1]>() p = Squeeze(x, axes)"
    after = " z = Transpose<perm=[1, 0]>(y)"
    built = model("c = Equal(columns, one) " + branched(squeeze, "q = Neg(x)") + after, "z")
    assert built.shapes() == ["float32[m, n]"]
    assert check(built, SIZES).refused == 3


def test_a_loop_that_appends_gives_a_formula():
    built = model(looped("t = Concat<axis=1>(s, x)"))
    assert built.shapes() == ["float32[n, n*m + m]"]
    check(built, SIZES)


@pytest.mark.parametrize(
    "flag",
    [
        "j = Add(i, one) go = Less(j, columns)",
        "go = Less(i, columns)",
        "j = Add(i, i) go = LessOrEqual(j, columns)",
        "j = Equal(i, columns) go = Not(j)",
        "go = Less(rows, columns)",
    ],
)
@pytest.mark.parametrize("limit", ["rows", "zero", "one"])
def test_the_flag_and_the_limit_both_count_trips(flag, limit):
    check(model(looped("t = Concat<axis=0>(s, x)", limit, flag)), SIZES)


def test_a_loop_that_stops_on_data_is_bounded():
    flag = "r = ReduceSum<keepdims=0>(s) go = Cast<to=9>(r)"
    result = model(looped("t = Concat<axis=0>(s, x)", flag=flag)).infer()
    assert str(result.outputs["y"]) == "float32[n*loop_1 + n, m]"
    assert (result.unknowns["loop_1"].min, result.unknowns["loop_1"].max) == (0, "n")


def test_a_size_that_doubles_is_unknown_not_guessed():
    built = model(looped("t = Concat<axis=0>(s, s)"))
    result = built.infer()
    assert result.unknowns[str(result.outputs["y"].shape[0])].min == "n"
    check(built, SIZES, exact=False)


def test_the_last_trip_must_run_too():
    built = model(looped("r = Gather(x, i) t = Add(s, r)", limit="columns"))
    assert [str(r.condition) for r in built.infer().requires] == ["n >= m"]
    assert check(built, SIZES).refused


def test_a_loop_that_may_not_run_requires_nothing_then():
    built = model("k = Sub(rows, one) " + looped("t = MatMul(s, s)", limit="k"))
    assert built.shapes() == ["float32[n, m]"]
    assert check(built, SIZES).ran == 3


def test_scan_outputs_after_no_trip_are_not_guessed():
    built = model("""k = Sub(rows, one)
        y = Loop(k, yes) <body = b (int64 i, bool more) => (go, float[?, ?] t) {
            t = Neg(x) go = Identity(more) }>""")
    check(built, SIZES, exact=False)
    check(built, grid(n=[2, 3], m=[2]))


def test_scan_stacks_on_the_named_axes():
    built = model(
        """y, z = Scan(x, x) <num_scan_inputs=1, scan_input_axes=[1], scan_output_axes=[-1],
            body = b (s, e) => (t, u) { t = Neg(s) u = Concat<axis=0>(e, e) }>""",
        "y, z",
    )
    assert built.shapes() == ["float32[n, m]", "float32[2*n, m]"]
    check(built, SIZES)


def test_a_sequence_built_in_a_loop_joins_to_a_formula():
    built = model("""e = SequenceEmpty()
        q = Loop(rows, yes, e) <body = b (int64 i, bool more, s) => (go, t) {
            t = SequenceInsert(s, x) go = Identity(more) }>
        y = ConcatFromSequence<axis=1>(q)""")
    assert built.shapes() == ["float32[n, n*m]"]
    check(built, SIZES)


def test_a_function_is_inferred_at_each_call():
    twice = """<domain: "local", opset_import: ["" : 21]>
        Twice <axis> (a) => (b) { b = Concat<axis: int = @axis>(a, a) }"""
    built = model("t = local.Twice<axis=0>(x) y = local.Twice<axis=1>(t)", functions=twice)
    tensors = built.infer().tensors
    assert [str(tensors[f"Twice_{at}/b"]) for at in (6, 7)] == [
        "float32[2*n, m]",
        "float32[2*n, 2*m]",
    ]
    check(built, SIZES)


class Nest:
    """Random loops and branches around steps that grow, cut or turn a matrix."""

    def __init__(self, seed):
        self.random, self.count = random.Random(seed), 0

    def name(self):
        self.count += 1
        return f"v{self.count}"

    def block(self, x, numbers, depth):
        text = ""
        for _ in range(self.random.randint(1, 2)):
            line, x = self.step(x, numbers, depth)
            text += line + "\n"
        return text, x

    def step(self, x, numbers, depth):
        pick, (y, a, b, c) = self.random.choice, (self.name() for _ in range(4))
        test = f"{pick(['Less', 'Equal', 'GreaterOrEqual'])}({pick(numbers)}, {pick(numbers)})"
        kind = pick(
            ["pad", "cut", "turn", "double", "add", "size"] + ["loop", "loop", "if"] * depth
        )
        if kind == "loop":
            body, end = self.block(b, [*numbers, a], depth - 1)
            flag = pick([f"Identity({c})", f"Less({a}, {pick(numbers)})", test])
            body += f"{y}_go = {flag}"
            head = f"{y}_body (int64 {a}, bool {c}, float[?, ?] {b}) => ({y}_go, {end})"
            return (
                f"{y} = Loop({pick(numbers)}, yes, {x}) <body = {head} {{ {body} }}>",
                y,
            )
        if kind == "if":
            arms = [
                f"{side}_branch = {y}_{side} () => (float[?, ?] {end}) {{ {text} }}"
                for side in ("then", "else")
                for text, end in [self.block(x, numbers, depth - 1)]
            ]
            return f"{a} = {test} {y} = If({a}) <{', '.join(arms)}>", y
        vector = "Constant<value_ints={}>()".format
        return {
            "pad": f"{a} = {vector([0, 0, pick([0, 1]), pick([0, 2])])} {y} = Pad({x}, {a})",
            "cut": f"{a} = {vector([pick([0, 1])])} {b} = {vector([pick([3, 99])])}"
            f" {y} = Slice({x}, {a}, {b})",
            "turn": f"{y} = Transpose({x})",
            "double": f"{y} = Concat<axis={pick([0, 1])}>({x}, x)",
            "add": f"{y} = Add({x}, x)",
            "size": f"{a} = {vector([0])} {b} = Unsqueeze({pick(numbers)}, {a})"
            f" {y} = Slice({x}, {a}, {b})",
        }[kind], y


@pytest.mark.parametrize("seed", range(60))
def test_random_nests_are_never_wrong(seed):
    text, end = Nest(seed).block("x", ["zero", "one", "rows", "columns"], depth=2)
    built = model(f"{text} y = Identity({end})")
    check(built, grid(n=[1, 2, 3], m=[1, 2, 3]), exact=False, catches=False, must_run=False)


def stacking(step, limit="rows"):
    return model(f"""z, y = Loop({limit}, yes, x) <body = b (int64 i, bool more, float[?, ?] s)
        => (go, t, float[?, ?] u) {{ {step} u = Identity(s) go = Identity(more) }}>""")


def test_a_scan_output_that_grows_allows_one_trip():
    built = stacking("t = Concat<axis=0>(s, x)", "columns")
    assert check(built, SIZES).ran == 3


def test_scan_outputs_of_as_many_elements_take_the_first_shape():
    built = stacking("t = Transpose(s)")
    check(built, SIZES, exact=False)
    assert built.shapes(dims={"n": 5, "m": 3}) == ["float32[5, 5, 3]"]


def test_the_state_of_a_scan_keeps_its_shape():
    built = parse("""g (float[n, m] x, float[k] first) => (y) {
        y = Scan(first, x) <num_scan_inputs=1, body = b (s, e) => (t) { t = Add(s, e) }> }""")
    assert built.shapes() == ["float32[k]"]
    assert check(built, grid(n=[1, 3], m=[1, 2], k=[1, 2])).refused == 2


def test_a_state_that_broadcasts_once_gets_its_formula():
    built = parse("""g (float[a, 4] x, float[b, 4] first, float[n] steps) => (y) {
        count = Size(steps)
        y = Loop(count, "", first) <body = f (int64 i, bool c, float[?, 4] v) => (d, w) {
            d = Identity(c) w = Add(v, x) }> }""")
    assert built.shapes() == ["float32[max(a, b), 4]"]
    assert not built.infer().unproven
    assert check(built, grid(a=[1, 2, 3], b=[1, 2, 3], n=[1, 2, 5])).refused == 6


def test_a_short_loop_that_no_law_describes_is_followed_trip_by_trip():
    built = model(looped("t = Concat<axis=0>(s, s)"))
    assert built.shapes(dims={"n": 5}) == ["float32[160, m]"]
    assert not built.infer(dims={"n": 500}).outputs["y"].is_known


@pytest.mark.parametrize("chunk", [1, 2, 5])
@pytest.mark.parametrize(
    ("step", "length"), [("Neg(part)", "m"), ("Concat<axis=1>(part, part)", "2*m")]
)
def test_uneven_chunks_add_up(chunk, step, length):
    built = model(f"""k = Constant<value_int={chunk}>() parts = SplitToSequence<axis=1>(x, k)
        count = SequenceLength(parts) e = SequenceEmpty()
        q = Loop(count, yes, e) <body = b (int64 i, bool more, s) => (go, t) {{
            part = SequenceAt(parts, i) r = {step} t = SequenceInsert(s, r) go = Identity(more) }}>
        y = ConcatFromSequence<axis=1>(q)""")
    assert built.shapes() == [f"float32[n, {length}]"]
    assert not built.infer().unproven
    check(built, grid(n=[2], m=[1, 2, 5, 11, 403]))
