"""The page says what `check` says."""

import pytest
from playwright.sync_api import expect

import shapewright
from support.onnx_generator import generate
from support.onnx_graphs import graph
from support.onnx_models import fed, grid, parse
from support.pages import CACHE, RATES, UNET, answers_at

STATUS = {"runs": "runs", "fails": "fails", "not proven": "open"}

BY_SIZE = parse("""g (float[n] x) => (y) {
    n = Size(x)  nine = Constant<value = int64 {9}>()  is_long = Greater(n, nine)
    [pick] y = If(is_long) <
        then_branch = p () => (u) { to = Constant<value = int64[2] {4, -1}>()
            [fold] u = Reshape(x, to) },
        else_branch = q () => (v) { at = Constant<value = int64[1] {2}>()
            [third] v = Gather(x, at) }> }""")

LOOP = parse("""g (float[n] x, float[m] table) => (y) { trips = Size(x)
    [each] y = Loop<body = b (int64 i, bool go) => (bool on, float t) { on = Identity(go)
        [row] t = Gather(table, i) }>(trips, "") }""")

ROUNDED = graph(lambda g, x: g.Add(g.Resize(g.Resize(x, None, [0.37]), None, [2.75]), x), fed("n"))
LIMITED = graph(
    lambda g, a, b: g.Einsum(g.Gather([0.0] * 5, g.Range(0, g.dim(a), 1)), b, equation="i,i->i"),
    fed("n"),
    fed("m"),
)
BROADCAST = graph(lambda g, a, b: g.Add(a, b), fed("n", 2), fed("m", 2))


def hold_against_check(page, model, points, values=(), *, wording=True):
    seen = set()
    for point, answer in zip(points, answers_at(page, points), strict=True):
        given = {name: n for name, n in point.items() if n != ""}
        dims = {name: n for name, n in given.items() if name not in values}
        pinned = {name: n for name, n in given.items() if name in values}
        result = shapewright.check(model, dims=dims, values=pinned)
        assert answer["status"] == STATUS[result.status], (point, answer)
        seen.add(result.status)
        if failure := result.failure:
            assert answer["node"] == failure.node, point
            if wording:
                assert answer["text"].endswith(f" {failure.message}."), point
                assert answer["operands"] == [str(x.tensor) for x in failure.operands], point
                assert answer["nearest"] == failure.nearest, point
        elif result.status == "runs":
            for text, tensor in zip(answer["outputs"], result.outputs.values(), strict=False):
                assert text == str(tensor) or not tensor.is_known, point
    return seen


@pytest.mark.parametrize(
    ("model", "points"),
    [
        (UNET, grid(batch=[1, 3], width=[*range(1, 14), 1080, 1082])),
        (BY_SIZE, grid(n=range(1, 22))),
        (LOOP, grid(n=[1, 2, 5, 9], m=[1, 4, 5, 100])),
        (ROUNDED, grid(n=range(3, 30))),
        (BROADCAST, grid(n=[1, 2, 7], m=[1, 2, 5])),
        (LIMITED, grid(n=[2, 4, 9], m=[2, 4, 7])),
        (CACHE, grid(past=[2, 3], length=[1, 4], total=[3, 6, 7])),
    ],
    ids=["skip", "branch", "loop", "rounded", "broadcast", "limited", "cache"],
)
def test_at_many_sizes(opened, model, points):
    # The page words a loop's requirement for any trip, and `check` for the one that fails.
    seen = hold_against_check(opened(model), model.model, points, wording=model is not LOOP)
    assert {"runs", "fails"} <= seen


def test_at_many_sizes_of_a_unet(opened, examples):
    points = grid(batch=[2], height=[8, 36, 100, 1080, 1081], width=[66, 1920])
    path = examples / "unet.onnx"
    assert hold_against_check(opened(path), path, points) == {"runs", "fails"}


def test_at_many_sizes_and_values(opened):
    points = grid(n=[4, 5, 6, 12], sr=["", 8000, 16000])
    seen = hold_against_check(opened(RATES), RATES.model, points, ["sr"], wording=False)
    assert seen == {"runs", "fails", "not proven"}


def test_on_random_graphs(opened):
    seen = set()
    for seed in range(6):
        sample = generate(seed)
        page, model = opened(sample.built), sample.built.model
        seen |= hold_against_check(page, model, sample.sizes(seed, 6), wording=False)
    assert {"runs", "fails"} <= seen


def test_a_doubt_goes_where_the_bounds_of_the_data_settle_it(opened):
    def write(g, x):
        return g.Gather([0.0] * 200, g.Range(0, g.dim(g.NonZero(x), 1), 1))

    model = graph(write, fed("n"))
    seen = hold_against_check(opened(model), model.model, grid(n=[1, 200, 201, 999]))
    assert seen == {"runs", "not proven"}


def test_a_side_that_cannot_run_is_marked_and_has_no_numbers(opened):
    page = opened(RATES, address="#n=8")
    sides = page.locator("#flow .side")
    expect(sides.first).to_contain_text("may runthen if sr == 16000")
    expect(sides.last).to_contain_text("cannot runelse if sr != 16000")
    page.fill("#search", "Reshape")
    rows = ["pick/then/ufloat32[2, 4]Reshape", "pick/else/vfloat32[n//3, 3]does not run"]
    expect(page.get_by_role("option")).to_have_text(rows)
    page.fill("#size-n", "12")
    page.fill("#size-sr", "8,000")
    page.click("#show-model")
    expect(sides.locator(".tag")).to_have_text(["not taken", "runs"])
    sides.last.get_by_role("button").click()
    expect(page.locator("#details")).to_contain_text("pick/else/vfloat32[4, 3]")


def test_given_sizes_and_values_are_the_first_in_the_fields(opened):
    page = opened(UNET, dims={"width": 42})
    expect(page.locator("#size-width")).to_have_value("42")
    expect(page.locator("#verdict")).to_contain_text("width=42 does not run: Concat2 joins 42")
    expect(page.locator("#findings")).to_contain_text("No problems found.")
    page.get_by_role("button", name="44").click()
    expect(page.locator("#verdict")).to_have_text("Runs at these sizes.")
    page = opened(RATES, inputs={"x": [6]}, values={"sr": 8000})
    expect(page.locator("#size-sr")).to_have_value("8000")
    expect(page.locator("#outputs .shape")).to_have_text("float32[2, 3]")
    page = opened(UNET, inputs={"x0": [1, 5, 8]})
    expect(page.locator("#verdict")).to_contain_text("axis 1 of x0 is fixed at 3, not 5")


def test_dependent_sizes_move_together(opened):
    page = opened(CACHE)
    page.fill("#size-past", "100")
    page.fill("#size-length", "7")
    expect(page.locator("#size-total")).to_have_value("107")
    page.press("#size-length", "ArrowUp")
    expect(page.locator("#size-total")).to_have_value("108")
    page.fill("#size-total", "50")
    expect(page.locator("#verdict")).to_contain_text("do not run")
    page.fill("#size-total", "108")
    page.press("#size-past", "ArrowUp")  # no other past fits this total, which so follows again
    expect(page.locator("#size-total")).to_have_value("109")
    expect(page.locator("#verdict")).to_have_text("Runs at these sizes.")


def test_the_arrows_reach_only_sizes_that_run_however_far(opened):
    def write(g, x):
        return g.Reshape(x, [-1, 8192]), g.Reshape(g.Slice(x, [0], [20_000]), g.Shape(x))

    page = opened(graph(lambda g, x: [*write(g, x)], fed("n")), address="#n=5")
    for key, number in (("Down", 5), ("Up", 8192), ("Up", 16_384), ("Up", 16_384)):
        page.press("#size-n", f"Arrow{key}")
        expect(page.locator("#size-n")).to_have_value(str(number))


def test_costs_that_are_bounds_say_so(opened):
    def worst(g, x):
        return g.MatMul(g.Compress(x, g.Greater(g.ReduceSum(x, [1], keepdims=0), 0.0), axis=0), W)

    W = [[1.0] * 5] * 4  # noqa: N806
    page = opened(graph(worst, fed("n", 4)), address="#n=10&@node=MatMul3")
    rows = ["Multiply-accumulatesat most 200", "Weights92 B", "Peak activation memoryat most 520 B"]
    expect(page.locator("#cost tr")).to_have_text(rows)
    expect(page.locator("#largest tr").first).to_contain_text("at most 200 B")
    expect(page.locator("#details .shares")).to_contain_text("at most 200 (~100%)")
    page = opened(graph(lambda g, x: g.Mystery(g.MatMul(x, W), domain="other"), fed("n", 4)))
    expect(page.locator("#cost tr").first).to_have_text("Multiply-accumulatesat least 20")
    expect(page.locator("#cost tr").last).to_contain_text("at least")
    page.get_by_role("treeitem", name="Mystery", exact=True).click()
    expect(page.locator("#details .shares tr").first).to_contain_text("at least 0 (?)")
