import itertools

import pytest
from playwright.sync_api import expect

from support.onnx_graphs import graph
from support.onnx_models import fed
from support.pages import UNET, chain


def box(page, name):
    return page.get_by_role("treeitem", name=name)


def camera(page):
    matrix = "(world) => ['e', 'f', 'a'].map((at) => world.getCTM()[at])"
    return page.eval_on_selector("#world", matrix)


def test_edges_carry_their_shapes_at_the_typed_sizes_and_as_formulas(opened):
    page = opened(UNET)
    page.fill("#size-width", "40")
    labels = page.locator(".label")
    expect(labels.locator(".dims")).to_have_text(["1×3×40", "1×3×10", "1×3×40", "1×6×40"])  # noqa: RUF001
    expect(labels.locator(".formula").nth(1)).to_have_text("batch, 3, width//4")


def test_repeated_layers_show_once_and_open_in_place(opened, examples):
    page = opened(examples / "decoder.onnx")
    stack = box(page, "layer0 … layer5")
    expect(stack).to_contain_text("6")
    if stack.get_attribute("aria-expanded") == "false":
        stack.click()
    expect(box(page, "attention")).to_have_count(1)
    box(page, "layer1 … layer5").click()
    expect(box(page, "layer2 … layer5")).to_be_visible()
    box(page, "mlp").click()
    expect(box(page, "Relu")).to_be_visible()
    expect(page.locator("#details")).to_contain_text("in layer1")


def test_blocks_show_their_shares(opened, examples):
    page = opened(examples / "unet.onnx", address="#height=64&width=64")
    # (64 + 128) x 128 x 9 of 481,536 weights, at 8 x 8 of the 146 M multiply-accumulates.
    expect(box(page, "middle").locator(".share")).to_have_text(
        ["work 10%", "weights 46%", "peak 3%"]
    )
    expect(box(page, "up1").locator(".share").last).to_have_text("peak 70%")  # 48 of 69 channels


def test_size_arithmetic_and_weights_are_hidden_until_asked_for(opened):
    def write(g, x):
        flat = g.Reshape(x, g.vector(g.dim(x), -1))
        return g.MatMul(flat, g.Transpose([[1.0] * 6] * 5))

    page = opened(graph(write, fed("n", 2, 3)))
    titles = page.locator(".node .title")
    expect(titles).to_have_text(["Reshape", "MatMul"])
    page.get_by_role("button", name="Weights").click()
    expect(titles).to_have_count(4)
    page.get_by_role("button", name="Size arithmetic").click()
    expect(box(page, "Concat")).to_be_visible()
    expect(page.locator(".label", has_text="holds 1, -1")).to_be_visible()


def test_a_node_shows_its_attributes_and_links_to_its_neighbours(opened):
    page = opened(UNET)
    box(page, "MaxPool").click()
    details = page.locator("#details")
    expect(details.locator(".attributes tr")).to_have_text(["kernel_shape[4]", "strides[4]"])
    details.get_by_role("button", name="Resize1").click()
    expect(details.locator("h2")).to_have_text("Resize1")
    expect(page.locator(".chosen.node")).to_contain_text("Resize")
    details.get_by_role("button", name="MaxPool0", exact=True).click()
    expect(details.locator("h2")).to_have_text("MaxPool0")


def test_a_dim_lights_its_path_and_keeps_its_sources_apart(opened):
    def write(g, a, b, c):
        return [g.Concat(g.Concat(a, a, axis=0), g.Relu(b), axis=0), g.Neg(c)]

    page = opened(graph(write, fed("n"), fed("m"), fed("n")), address="#n=2&m=5")
    page.locator("#outputs .dim").first.click()
    lit = sorted(page.locator(".closed.lit .title").all_text_contents())
    assert lit == ["Concat", "Concat", "Concat2_0", "Relu", "x0", "x1"]
    sources = page.locator(".sources > .trail")
    expect(sources.first.locator(".shape")).to_have_text(["n = 2", "2*n = 4"])
    expect(sources.last.locator("li")).to_have_text(["m = 5axis 0 of the input x1"])


def test_only_the_way_that_a_dim_takes_is_lit(opened):
    def write(g, x):  # both axes of the product are n, but each by another way
        return g.MatMul(g.Relu(x), g.Transpose(g.Neg(x)))

    page = opened(graph(write, fed("n", 4)), address="#@tensor=MatMul3_0&@axis=1")
    lit = page.locator(".closed.lit:not(.end) .title")
    assert sorted(lit.all_text_contents()) == ["MatMul", "Neg", "Transpose"]
    expect(page.locator(".edge.lit")).to_have_count(4)


def test_the_failing_node_is_marked_with_the_shapes_that_do_not_meet(opened, examples):
    page = opened(examples / "unet.onnx")
    page.fill("#size-height", "100")
    expect(page.locator(".closed.fails .title")).to_have_text("up3")
    page.get_by_role("button", name="Show the node").click()
    failing = page.locator(".closed.fails")
    expect(failing.locator(".title")).to_have_text("Concat")
    expect(failing).to_be_in_viewport()
    expect(failing.locator(".clash")).to_have_text(["24", "25"])


def test_it_pans_and_zooms_by_mouse_and_keyboard(opened):
    page = opened(UNET)
    x, y, scale = camera(page)
    page.mouse.move(60, 400)
    page.mouse.down()
    page.mouse.move(160, 450, steps=2)
    page.mouse.up()
    assert camera(page) == pytest.approx([x + 100, y + 50, scale], abs=0.01)
    page.keyboard.press("Shift+ArrowDown")
    assert camera(page)[1] == pytest.approx(y - 30, abs=0.01)
    page.keyboard.press("-")
    assert camera(page)[2] == pytest.approx(scale / 1.25)
    page.keyboard.press("0")
    assert camera(page) == pytest.approx([x, y, scale])


def test_it_pans_and_zooms_by_touch(opened):
    page = opened(UNET, 390)
    session, top = page.context.new_cdp_session(page), page.locator("#canvas").bounding_box()["y"]

    def touch(kind, *xs):
        points = [{"x": x, "y": top + 99, "id": at} for at, x in enumerate(xs)]
        session.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})

    x, _, scale = camera(page)
    for step in (("Start", 20), ("Move", 70), ("End",)):
        touch(*step)
    assert camera(page)[0] == pytest.approx(x + 50, abs=0.01)
    for step in (("Start", 100, 300), ("Move", 150, 250), ("End",)):
        touch(*step)
    assert camera(page)[2] == pytest.approx(scale / 2)


def test_the_keyboard_follows_edges_and_opens_blocks(opened, examples):
    page = opened(examples / "unet.onnx")
    page.focus("#canvas")
    title = page.locator("#details h2")
    for key, name in (
        ("ArrowDown", "image"),
        ("ArrowDown", "down1"),
        ("Enter", "down1"),
        ("ArrowDown", "/down1/Conv"),
        ("ArrowDown", "/down1/Relu"),
        ("Escape", "down1"),
    ):
        page.keyboard.press(key)
        expect(title).to_have_text(name)
    expect(box(page, "down1")).to_have_attribute("aria-expanded", "false")


@pytest.mark.parametrize("name", ["decoder.onnx", "spotter.onnx", "frozen.pb"])
def test_with_all_open_nothing_overlaps(opened, examples, name):
    page = opened(examples / name)
    for toggle in ("Weights", "Size arithmetic", "Others"):
        page.get_by_role("button", name=toggle, exact=True).click()
    while (closed := page.locator(".block.closed:not(.others)")).count():
        closed.first.dispatch_event("click")
    places = "(all) => all.map((one) => one.getBoundingClientRect().toJSON())"
    found = page.eval_on_selector_all(".closed > .outline:last-of-type, .label > .plate", places)
    assert len(found) > 30
    for a, b in itertools.combinations(found, 2):
        assert not (
            a["left"] < b["right"]
            and b["left"] < a["right"]
            and a["top"] < b["bottom"]
            and b["top"] < a["bottom"]
        )


def test_of_many_nodes_only_those_in_view_are_on_the_page(opened):
    page = opened(chain([""] * 5000))
    assert page.get_by_role("treeitem").count() < 10
    page.click("#show-tensors")
    page.locator("#list").press("End")
    expect(page.locator("#details h2")).to_have_text("t5000")
    assert page.get_by_role("option").count() < 40
    page.fill("#search", "t432")
    expect(page.locator("#count")).to_have_text("11 of 5,001 tensors")
