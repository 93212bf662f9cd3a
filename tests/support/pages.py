"""Models for the report's tests, and what the page says at typed sizes."""

from onnx.helper import make_node

from support.onnx_graphs import graph
from support.onnx_models import build, fed, parse


def down_and_up(g, x):
    small = g.MaxPool(x, kernel_shape=[4], strides=[4])
    return g.Concat(x, g.Resize(small, None, [1.0, 1, 4]), axis=1)


UNET = graph(down_and_up, fed("batch", 3, "width"))

# Each side takes other lengths, as a detector of speech does at two sample rates.
RATES = parse("""g (float[n] x, int64 sr) => (y) {
    high = Constant<value = int64 {16000}>()  is_high = Equal(sr, high)
    [pick] y = If(is_high) <
        then_branch = p () => (u) { four = Constant<value = int64[2] {-1, 4}>()
            [by_four] u = Reshape(x, four) },
        else_branch = q () => (v) { three = Constant<value = int64[2] {-1, 3}>()
            [by_three] v = Reshape(x, three) }> }""")

CACHE = parse("""g (float[past] old, float[length] new, float[total] mask) => (y) {
    both = Concat<axis = 0>(old, new)  y = Einsum<equation = "i,i->i">(both, mask) }""")


def chain(names, ops="Neg"):
    """One node for each name, each reading the one before."""
    ops = [ops] * len(names) if isinstance(ops, str) else ops
    pairs = enumerate(zip(names, ops, strict=True))
    nodes = [make_node(op, [f"t{at}"], [f"t{at + 1}"], name=name) for at, (name, op) in pairs]
    return build(nodes, {"t0": fed("n")}, [f"t{len(names)}"])


_TYPE = """(points) => points.map((point) => {
    for (const [name, text] of Object.entries(point)) {
        const field = document.getElementById(`size-${name}`);
        field.value = text;
        field.dispatchEvent(new Event("input"));
    }
    const all = (selector) => [...document.querySelectorAll(selector)];
    const texts = (parent) => [...parent.querySelectorAll("button")].map((b) => +b.textContent);
    return {
        status: document.getElementById("status").className,
        text: document.getElementById("verdict").textContent,
        node: all("#failure > p button")[0]?.title ?? null,
        operands: all("#failure .entry .shape").map((shape) => shape.textContent),
        nearest: Object.fromEntries(all(".nearest").map((n) => [n.dataset.size, texts(n)])),
        outputs: all("#outputs .shape").map((shape) => shape.textContent),
    };
})"""


def answers_at(page, points):
    """Types each set of sizes into the fields, and reads the page."""
    return page.evaluate(_TYPE, [{name: str(n) for name, n in point.items()} for point in points])
