import random

import pytest
from onnx.helper import make_node
from playwright.sync_api import expect

from shapewright.algebra import choice, equal, evaluate, maximum, symbol
from shapewright.graph.records import ShapeEnvironment
from shapewright.views.report.formulas import Formulas
from support.onnx_graphs import graph
from support.onnx_models import build, fed, parse


def down_and_up(g, x):
    small = g.MaxPool(x, kernel_shape=[4], strides=[4])
    return g.Concat(x, g.Resize(small, None, [1.0, 1, 4]), axis=1)


UNET = graph(down_and_up, fed("batch", 3, "width"))


def test_typing_a_size_updates_every_shape(opened):
    page = opened(UNET)
    page.fill("#size-width", "40")
    page.fill("#size-batch", "2")
    expect(page.locator("#verdict")).to_have_text("Runs at these sizes.")
    expect(page.locator("#outputs .shape")).to_have_text("float32[2, 6, 40]")
    expect(page.get_by_role("option", name="MaxPool0_0")).to_contain_text("float32[2, 3, 10]")
    expect(page.locator("#cost")).to_contain_text("3.84 kB")  # 4 x 2 x 40 x (3 + 3 + 6)
    expect(page.locator("#largest tr").first).to_contain_text("Concat2_01.92 kB")


def test_a_size_that_fails_names_its_condition_and_shows_no_numbers(opened):
    page = opened(UNET)
    page.fill("#size-width", "42")
    expect(page.locator("#verdict")).to_contain_text("breaks width % 4 == 0, which Concat2 needs")
    expect(page.locator("#outputs .shape")).to_have_text("float32[batch, 6, width]")
    strips = page.locator(".strip")
    assert [strips.nth(at).locator(".runs").count() for at in (0, 1)] == [96, 24]
    page.click("#next-width")
    expect(page.locator("#size-width")).to_have_value("44")
    for text in ("", "0", "-4", "4.5", "1e3"):
        page.fill("#size-width", text)
        expect(page.locator("#verdict")).not_to_contain_text("Runs")


def test_it_works_by_keyboard(opened):
    page = opened(UNET)
    for key in ("Tab", "Tab", "ArrowUp"):
        page.keyboard.press(key)
    expect(page.locator("#size-width")).to_have_value("260")
    page.focus("#search")
    page.keyboard.type("maxpool")
    for key in ("Tab", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.locator("#trace ol").last.locator("li")).to_have_text(
        ["width = 260axis 2 of the input x0", "width//4 = 65MaxPool0 (MaxPool)"]
    )


def test_formulas_agree_with_python(opened):
    a, b = symbol("a", low=None), symbol("b", low=None)
    sizes = [a // b, (a - 7) // 3, a % b, (5 - a * b) // (b + 9), maximum(a, b, -2) * 2**62]
    sizes.append(choice(equal(a % 4, 1), a // -3, b))
    table, pick = Formulas(ShapeEnvironment(set())), random.Random(0).randint
    numbers = [*map(table.add, sizes)]
    points = [{"a": pick(-30, 30), "b": pick(-9, 9)} for _ in range(200)]
    script = """([rows, numbers, points]) => points.map(({ a, b }) => numbers
        .map(evaluator(rows, new Map([["a", BigInt(a)], ["b", BigInt(b)]]))).map(String))"""
    found = opened(UNET).evaluate(script, [table.rows, numbers, points])
    assert found == [[str(evaluate(size, point)) for size in sizes] for point in points]


def test_float_arithmetic_is_done_in_float32(opened):
    page = opened(graph(lambda g, x: g.Resize(x, None, [2.1]), fed("n")))
    page.fill("#size-n", "30")
    expect(page.locator("#outputs .shape")).to_have_text("float32[62]")


def test_names_stay_text(opened):
    name = '</script><img src=x onerror="alert(1)"><!-- $style \u202e'
    nodes = [make_node(name, [name], ["y"], name=name, domain="custom")]
    page = opened(build(nodes, {name: fed("__proto__")}, ["y"], domains={"custom": 1}))
    page.click("#inputs button")
    expect(page.locator("#trace h3")).to_have_text(name.replace("\u202e", "\\u202e"))
    expect(page.locator("#findings")).to_contain_text("<img src=x")
    assert page.locator("img").count() == 0


def test_branches_loops_and_findings(opened):
    page = opened(
        parse("""g (float[n] x, bool c) => (float[3] y) { trips = Size(x)
            y = Loop<body = b (int64 i, bool go, s) => (bool on, t) { on = Identity(go)
                t = If<then_branch = p () => (u) { u = Neg(s) },
                    else_branch = q () => (v) { v = Abs(s) }>(c) }>(trips, "", x) }""")
    )
    expect(page.locator("#findings")).to_contain_text("y is declared float32[3], but is float32[n]")
    expect(page.locator("#flow")).to_contain_text("tripsn")
    page.click("#flow details details summary")
    expect(page.locator("#flow")).to_contain_text("thenif c != 0")


def test_50_000_rows_put_only_those_in_view_on_the_page(opened):
    nodes = [make_node("Neg", [f"t{at}"], [f"t{at + 1}"]) for at in range(50_000)]
    page = opened(build(nodes, {"t0": fed("n")}, ["t50000"]))
    page.locator("#list").press("End")
    expect(page.locator("#trace h3")).to_have_text("t50000")
    assert page.get_by_role("option").count() < 40
    page.fill("#search", "t4321")
    expect(page.locator("#count")).to_have_text("11 of 50,001 tensors")


@pytest.mark.parametrize(("scheme", "colour"), [("light", "255, 255, 255"), ("dark", "20, 23, 28")])
def test_it_fits_a_phone(opened, scheme, colour):
    name = "a/very/long/name" * 12
    page = opened(
        build([make_node("Neg", [name], ["y"])], {name: fed(*"abcdef")}, ["y"]), 360, scheme
    )
    page.click("#inputs button")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("body")).to_have_css("background-color", f"rgb({colour})")
