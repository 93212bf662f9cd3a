"""Builds the example models. Usage: models.py FOLDER"""

import sys
from math import cos, inf, sin
from pathlib import Path

from builder import BOOL, FLOAT, INT64, Graph
from frozen import frozen_graph
from mobile import detector


def unet() -> Graph:
    """Halves an image three times and doubles it again, so not every size lines up."""
    g = Graph("unet")

    def block(x: str, before: int, after: int) -> str:
        for channels in (before, after):
            x = g.op("Relu", g.op("Conv", x, g.weight(after, channels, 3, 3), pads=[1] * 4))
        return x

    x, channels, skips = g.input("image", FLOAT, ["batch", 3, "height", "width"]), 3, []
    for level, wider in enumerate((16, 32, 64), 1):
        g.scope = f"/down{level}"
        skips.append(block(x, channels, wider))
        x, channels = g.op("MaxPool", skips[-1], kernel_shape=[2, 2], strides=[2, 2]), wider
    g.scope = "/middle"
    x, channels = block(x, channels, 128), 128
    g.op("Identity", x, to_name="features")
    for level in (3, 2, 1):
        g.scope, half = f"/up{level}", channels // 2
        x = g.op("ConvTranspose", x, g.weight(channels, half, 2, 2), strides=[2, 2])
        x, channels = block(g.op("Concat", x, skips.pop(), axis=1), channels, half), half
    g.scope = "/head"
    g.output(g.op("Conv", x, g.weight(21, channels, 1, 1), to_name="mask"), FLOAT, 4)
    g.output("features", FLOAT, 4)
    return g


def decoder(layers: int = 6, heads: int = 4, width: int = 64, words: int = 1000) -> Graph:
    """One step of a transformer that keeps the keys and values of earlier steps."""
    g = Graph("decoder")

    def linear(x: str, before: int = width, after: int = width, name: str = "") -> str:
        return g.op("MatMul", x, g.weight(before, after), to_name=name)

    def split_heads(x: str) -> str:
        target = g.op("Concat", g.op("Shape", x, end=2), g.ints(heads, -1), axis=0)
        return g.op("Transpose", g.op("Reshape", linear(x), target), perm=[0, 2, 1, 3])

    def cached(x: str, name: str) -> str:
        past = g.input(f"past.{name}", FLOAT, ["batch", heads, "past", width // heads])
        present = g.op("Concat", past, split_heads(x), axis=2, to_name=f"present.{name}")
        g.output(present, FLOAT, 4)
        return present

    g.output("logits", FLOAT, 3)
    g.scope = "/embed"
    x = g.op("Gather", g.weight(words, width), g.input("tokens", INT64, ["batch", "length"]))
    for layer in range(layers):
        g.scope = f"/layer{layer}/attention"
        normal = g.op("LayerNormalization", x, g.weight(width))
        keys, values = cached(normal, f"{layer}.key"), cached(normal, f"{layer}.value")
        scores = g.op("MatMul", split_heads(normal), g.op("Transpose", keys, perm=[0, 1, 3, 2]))
        mixed = g.op(
            "Transpose", g.op("MatMul", g.op("Softmax", scores), values), perm=[0, 2, 1, 3]
        )
        x = g.op("Add", x, linear(g.op("Reshape", mixed, g.op("Shape", x))))
        g.scope = f"/layer{layer}/mlp"
        hidden = g.op("Relu", linear(x, after=4 * width))
        x = g.op("Add", x, linear(hidden, before=4 * width))
    g.scope = "/head"
    linear(x, after=words, name="logits")
    return g


def spotter(width: int = 32) -> Graph:
    """Finds a keyword in audio: a loop runs once a frame, and the data decides the hits."""
    g = Graph("spotter")
    g.scope = "/frames"
    audio = g.op("Unsqueeze", g.input("audio", FLOAT, ["samples"]), g.ints(0, 1))
    frames = g.op("Conv", audio, g.weight(width, 1, 400), strides=[160])
    count = g.op("Gather", g.op("Shape", frames), g.scalar(2))

    body = Graph("step")
    frame = body.op("Gather", frames, body.input("index", INT64, []), axis=2)
    body.output(body.op("Identity", body.input("go", BOOL, []), to_name="go_on"), BOOL, 0)
    memory = body.op("MatMul", body.input("state", FLOAT, [1, width]), body.weight(width, width))
    state = body.op("Tanh", body.op("Add", frame, memory), to_name="next_state")
    body.output(state, FLOAT, 2)
    score = body.op("Squeeze", body.op("MatMul", state, body.weight(width)), to_name="score")
    body.output(score, FLOAT, 0)

    g.scope = "/rnn"
    g.op("Loop", count, "", g.weight(1, width), body=body, to_name="last_state")
    g.proto.node[-1].output.append("scores")
    g.output("scores", FLOAT, 1)
    g.scope = "/detect"
    g.output(g.op("NonZero", g.op("Greater", "scores", g.weight()), to_name="hits"), INT64, 2)
    return g


def static(side: int = 32, width: int = 16) -> Graph:
    """A classifier as an exporter traces it, with its sizes folded into constants."""
    g, tokens = Graph("static"), (side // 4) ** 2
    g.scope = "/stem"
    image = g.input("image", FLOAT, [1, 3, side, side])
    x = g.op("Conv", image, g.weight(width, 3, 4, 4), strides=[4, 4])
    x = g.op("Transpose", g.op("Reshape", x, g.ints(1, width, tokens)), perm=[0, 2, 1])
    g.scope = "/mix"
    rows = g.op("Gemm", g.op("Reshape", x, g.ints(tokens, width)), g.weight(width, width))
    x = g.op("Reshape", g.op("Relu", rows), g.ints(1, tokens, width))
    g.scope = "/head"
    mean = g.op("ReduceMean", x, g.ints(1), keepdims=0)
    g.output(g.op("Gemm", mean, g.weight(width, 10), to_name="scores"), FLOAT, 2)
    return g


def sampler(length: int = 12) -> Graph:
    """The trace of `x[:, ::length // 4] / (2 * length)`, which shows neither formula."""
    g = Graph("sampler")
    g.scope = "/head"
    x = g.input("x", FLOAT, [1, length, 6])
    x = g.op("Slice", x, g.ints(0), g.ints(2**63 - 1), g.ints(1), g.ints(length // 4))
    g.output(g.op("Div", x, g.number(2 * length), to_name="y"), FLOAT, 3)
    return g


def causal(length: int = 16, width: int = 64) -> Graph:
    """An attention layer whose export holds its positions and its mask as tables of one length."""
    g, steps = Graph("causal"), range(length)
    rates = [10000 ** (-at / width) for at in range(0, width, 2)]
    waves = [[wave(step * rate) for wave in (sin, cos) for rate in rates] for step in steps]
    g.scope = "/embed"
    x = g.op("Gather", g.weight(1000, width), g.input("tokens", INT64, [1, length]))
    x = g.op("Add", x, g.table(waves))
    g.scope = "/attention"
    query, key, value = (g.op("MatMul", x, g.weight(width, width)) for _ in range(3))
    scores = g.op("MatMul", query, g.op("Transpose", key, perm=[0, 2, 1]))
    mask = g.table([[0 if seen <= step else -inf for seen in steps] for step in steps])
    weights = g.op("Softmax", g.op("Add", scores, mask))
    g.output(g.op("MatMul", weights, value, to_name="hidden"), FLOAT, 3)
    return g


def head(channels: int = 128) -> Graph:
    """Reads the U-Net's features in blocks of 2 x 2."""
    g = Graph("head")
    x = g.input("cells", FLOAT, ["n", channels, "rows", "columns"])
    x = g.op("SpaceToDepth", x, blocksize=2)
    g.output(g.op("Conv", x, g.weight(5, 4 * channels, 1, 1), to_name="boxes"), FLOAT, 4)
    return g


def write_all(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for build in (unet, decoder, spotter, static, causal, head):
        build().save(folder / f"{build.__name__}.onnx")
    sampler().save(folder / "sampler.onnx")
    for length in (14, 22):
        sampler(length).save(folder / f"sampler_{length}.onnx")
    (folder / "detector.tflite").write_bytes(detector())
    (folder / "frozen.pb").write_bytes(frozen_graph().to_byte_array())


if __name__ == "__main__":
    write_all(Path(sys.argv[1]))
