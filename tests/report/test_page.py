import random

import pytest
from onnx.helper import make_node
from playwright.sync_api import expect

from shapewright.algebra import choice, equal, evaluate, maximum, symbol
from shapewright.graph.records import ShapeEnvironment
from shapewright.views.report.formulas import Formulas
from support.onnx_graphs import graph
from support.onnx_models import build, fed, parse
from support.pages import UNET, chain


def test_typing_a_size_updates_every_shape(opened):
    page = opened(UNET)
    page.fill("#size-width", "40")
    page.fill("#size-batch", "2")
    expect(page.locator("#verdict")).to_have_text("Runs at these sizes.")
    expect(page.locator("#outputs .shape")).to_have_text("float32[2, 6, 40]")
    expect(page.locator("#cost")).to_contain_text("3.84 kB")  # 4 x 2 x 40 x (3 + 3 + 6)
    expect(page.locator("#largest tr").first).to_contain_text("Concat2_01.92 kB")
    page.fill("#size-width", "1,080")
    page.click("#show-tensors")
    expect(page.get_by_role("option", name="MaxPool0_0")).to_contain_text("float32[2, 3, 270]")


def test_past_a_node_that_fails_shapes_stay_formulas(opened):
    page = opened(UNET)
    page.fill("#size-width", "42")
    expect(page.locator("#outputs .shape")).to_have_text("float32[batch, 6, width]")
    page.click("#show-sizes")
    expect(page.locator("#conditions")).to_contain_text("brokenwidth % 4 == 0at Concat2")
    strips = page.locator(".strip")
    assert [strips.nth(at).locator(".runs").count() for at in (0, 1)] == [64, 16]
    page.click("#next-width")
    expect(page.locator("#size-width")).to_have_value("44")
    for text in ("", "0", "-4", "4.5", "1e3", "1,08"):
        page.fill("#size-width", text)
        expect(page.locator("#verdict")).not_to_contain_text("Runs")


def test_the_address_holds_the_sizes_the_search_and_the_choice(opened):
    page = opened(UNET)
    page.fill("#size-width", "1082")
    page.fill("#search", "pool")
    page.press("#search", "Enter")
    assert page.url.endswith("#width=1082&@search=pool&@tensor=MaxPool0_0")
    page.reload()
    expect(page.locator("#verdict")).to_contain_text("width=1082 does not run")
    expect(page.locator("#details h2")).to_have_text("MaxPool0_0")
    expect(page.locator("#count")).to_have_text("1 of 5 tensors")
    page.evaluate("location.hash = 'batch=7&@tensor=none&@block=length&other=1'")
    expect(page.locator("#size-batch")).to_have_value("7")
    expect(page.locator("#size-width")).to_have_value("256")


def test_it_works_by_keyboard(opened):
    page = opened(UNET)
    for key in ("Tab", "Tab", "ArrowUp"):
        page.keyboard.press(key)
    expect(page.locator("#size-width")).to_have_value("260")
    page.focus("#canvas")
    page.keyboard.type("/maxpool")
    page.keyboard.press("ArrowDown")
    expect(page.locator(".trail").last.locator("li")).to_have_text(
        ["width = 260axis 2 of the input x0", "width//4 = 65MaxPool0 (MaxPool)"]
    )


def test_focus_survives_a_button_that_goes(opened):
    page = opened(UNET, address="#batch=2&width=42")
    page.get_by_role("button", name="44").press("Enter")
    expect(page.locator("#status")).to_be_focused()
    page.click("#show-sizes")
    page.press("#next-batch", "Enter")
    expect(page.locator("#next-batch")).to_be_focused()
    for _ in range(2):
        page.press("#previous-batch", "Enter")
    expect(page.locator("#card-batch")).to_be_focused()


def test_a_new_trail_starts_at_its_top(opened):
    def write(g, x):
        for _ in range(30):
            x = g.Pad(x, [0, 1])
        return x

    page = opened(graph(write, fed("n")), address="#@search=Pad&@tensor=Pad29_0")
    page.eval_on_selector("#details", "(details) => details.scrollTop = 300")
    assert page.eval_on_selector("#details", "(details) => details.scrollTop") == 300
    page.press("#search", "ArrowUp")
    assert page.eval_on_selector("#details", "(details) => details.scrollTop") == 0


def test_search_finds_an_exact_operator_and_a_shape_as_it_is_shown(opened):
    def write(g, x):
        return g.Mul(g.MatMul(x, [[1.0] * 16] * 6), 2.0)

    page = opened(graph(write, fed("n", 6)), address="#n=12")
    for query, names in {
        "Mul": ["Mul1_0"],
        "mul": ["Mul1_0", "MatMul0_0"],
        "12\u00d76": ["x0"],
        "12x16": ["MatMul0_0", "Mul1_0"],
        "float32[12, 6]": ["x0"],
        "n, 16": ["MatMul0_0", "Mul1_0"],
        "MatMul 12x16": ["MatMul0_0"],
        "2, 6": [],
    }.items():
        page.fill("#search", query)
        expect(page.locator("#rows .name")).to_have_text(names)


def test_long_names_are_cut_where_they_are_alike(opened):
    alike = "/a_rather_long_scope_name" * 3
    names = [f"{alike}/layer.{at}{alike}/output" for at in range(3)]
    nodes = [make_node("Neg", ["x"], [name]) for name in names]
    page = opened(build(nodes, {"x": fed("n")}, names), address="#@search=Neg")
    expect(page.locator("#rows .name")).to_have_count(3)
    for at, text in enumerate(page.locator("#rows .name").all_text_contents()):
        assert f"layer.{at}/" in text
        assert len(text) < 52


def test_a_tensor_array_is_called_one(opened):
    import tensorflow.compat.v1 as tf

    from support import tf_graphs

    def write(x):
        handle, flow = tf.raw_ops.TensorArrayV3(size=3, dtype=tf.float32, name="array")
        flow = tf.raw_ops.TensorArrayScatterV3(
            handle=handle, indices=[0, 1, 2], value=x, flow_in=flow
        )
        return tf.raw_ops.TensorArrayReadV3(handle=handle, index=0, flow_in=flow, dtype=tf.float32)

    page = opened(tf_graphs.graph(write, fed(3, 5)), address="#@search=TensorArray")
    shapes = ["TensorArray handle", "TensorArray of 3 \u00d7 [...]", "TensorArray of 3 \u00d7 [5]"]
    expect(page.locator("#rows .shape", has_text="TensorArray")).to_have_text(shapes)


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
    page.click("#inputs .link")
    expect(page.locator("#details h2")).to_have_text(name.replace("\u202e", "\\u202e"))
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
    page.fill("#size-n", "9")
    expect(page.locator("#flow summary").first).to_contain_text("9 trips")
    page.click("#flow details details summary")
    expect(page.locator("#flow")).to_contain_text("may runthen if c != 0")
    page.fill("#size-c", "false")
    expect(page.locator("#flow")).to_contain_text("takes else")
    page.locator("#flow").get_by_role("button", name="s", exact=True).click()
    expect(page.locator("#details .shape").first).to_have_text("float32[9]")


@pytest.mark.parametrize(("scheme", "colour"), [("light", "255, 255, 255"), ("dark", "20, 23, 28")])
def test_it_fits_a_phone(opened, scheme, colour):
    page = opened(chain(["a/very/long/name" * 12]), 390, scheme)
    page.click("#outputs .link")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    expect(page.locator("body")).to_have_css("background-color", f"rgb({colour})")
    page.locator("#findings").scroll_into_view_if_needed()
    expect(page.locator("#verdict")).to_be_in_viewport()
    heights = "(all) => all.map((one) => one.getBoundingClientRect().height).filter(Boolean)"
    assert min(page.eval_on_selector_all("button, input, summary", heights)) >= 44
