"""Times shapewright beside its peers. To add a benchmark, add a function to BENCHMARKS."""

import argparse
import subprocess
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, NamedTuple

from measure import Command, Cost, compare, print_row, ratios

from graphs import LARGE, NESTED, WRITERS
from shapewright.messages.onnx import TensorShapeProto
from shapewright.messages.tensorflow import ValuesDef
from shapewright.schemas import Proto, message_class

HERE = Path(__file__).parent
PRODUCT = "shapewright"
PEERS = {
    "onnx": "onnx_inference.py",
    "onnxruntime": "ort_symbolic.py",
    "tensorflow": "tf_inference.py",
    "litert": "litert_inference.py",
}
PEERS_BY_SUFFIX = {
    ".onnx": ("onnx", "onnxruntime"),
    ".pb": ("tensorflow",),
    ".meta": ("tensorflow",),
    ".tflite": ("litert",),
}
SCALE_COMMANDS = (("show",), ("shapes", "--json"))
SCALE_NODES = (20_000, 200_000)
BRANCH_NODES = 70_000  # 10,000 Ifs
SCALE_DEPTHS = (2, 4, 8, 16)

Makers = tuple[Callable[[], object], Callable[[], object]]


class Setup(NamedTuple):
    peers: Path  # their Python
    folder: Path | None  # of the user's models
    repeats: int
    scratch: Path


def product(model: Path, command: Iterable[str] = ("shapes", "--json")) -> Command:
    return [Path(sys.executable).with_name(PRODUCT), *command, model]


def peer(setup: Setup, name: str, model: Path) -> Command:
    return [setup.peers, HERE / "peers" / PEERS[name], model]


def speed(setup: Setup) -> None:
    """Seconds for the whole process, on each model."""
    folder = setup.folder or setup.scratch
    if setup.folder is None:
        subprocess.run([sys.executable, HERE.parent / "examples/models.py", folder], check=True)
    files = sorted(path for path in folder.rglob("*") if path.suffix in PEERS_BY_SUFFIX)
    models = [path for path in files if path.name not in ("fingerprint.pb", "keras_metadata.pb")]
    if not models:
        sys.exit(f"{folder} holds no {' or '.join(PEERS_BY_SUFFIX)} file.")
    print_row("", [PRODUCT, *PEERS])
    results = []
    for model in models:
        peers = {name: peer(setup, name, model) for name in PEERS_BY_SUFFIX[model.suffix]}
        results.append(costs := compare({PRODUCT: product(model), **peers}, setup.repeats))
        cells = (seconds(costs[name]) if name in costs else "" for name in (PRODUCT, *PEERS))
        print_row(str(model.relative_to(folder)), cells)
    for name in PEERS:
        tried = [costs for costs in results if name in costs]
        if pairs := [(a, b) for costs in tried if (a := costs[PRODUCT]) and (b := costs[name])]:
            print(
                f"\nGeometric means over the {len(pairs)} of {len(tried)} models that both finish"
            )
            print_row("", [PRODUCT, name, "ratio"])
            for at, measure in enumerate(("seconds", "CPU seconds", "peak MB")):
                ours, theirs = (geometric_mean(pair[side][at] for pair in pairs) for side in (0, 1))
                print_row(measure, [f"{ours:.3f}", f"{theirs:.3f}", f"{ours / theirs:.3f}"])


def scale(setup: Setup) -> None:
    """CPU seconds and peak MB for graphs ten times apart in size, and for nested loops."""

    def written(kind: str, size: int) -> Path:
        path = setup.scratch / f"{kind}-{size}"
        command: Command = [sys.executable, "-m", "graphs", path, kind, str(size)]
        subprocess.run(command, check=True, cwd=HERE)
        return path

    print_row("nodes", [*(f"{count:,}" for count in SCALE_NODES), "ratio"] * 2)
    for kind in LARGE:
        paths = [written(kind, count) for count in SCALE_NODES]
        for command in SCALE_COMMANDS:
            commands = {path.name: product(path, command) for path in paths}
            small, large = compare(commands, setup.repeats).values()
            print_row(f"{kind}: {' '.join(command)}", ratios(small, large))
    print_row(f"{BRANCH_NODES:,} nodes", ["chain", "Ifs", "ratio"] * 2)
    for form in WRITERS:
        paths = [written(f"{form}-{layout}", BRANCH_NODES) for layout in ("chain", "if")]
        costs = compare({path.name: product(path) for path in paths}, setup.repeats).values()
        print_row(form, ratios(*costs))
    print_row("depth", map(str, SCALE_DEPTHS))
    for kind in NESTED:
        commands = {str(depth): product(written(kind, depth)) for depth in SCALE_DEPTHS}
        costs = compare(commands, setup.repeats).values()
        print_row(kind, (f"{cost.cpu_seconds:.2f}" if cost else "fails" for cost in costs))


def weights(setup: Setup) -> None:
    """One graph with tiny weights, and with 1 GiB of them in the file."""
    tiny, heavy = setup.scratch / "tiny.onnx", setup.scratch / "heavy.onnx"
    for path, width in ((tiny, 4), (heavy, 2048)):
        subprocess.run([sys.executable, HERE / "generate.py", path, str(width)], check=True)
    costs = compare({"tiny weights": product(tiny), "1 GiB": product(heavy)}, setup.repeats)
    small, large = costs.values()
    costs |= compare({"1 GiB, onnx": peer(setup, "onnx", heavy)}, repeats=1)
    print_row("", ["seconds", "peak MB"])
    for name, cost in costs.items():
        print_row(name, [seconds(cost), f"{cost.megabytes:,.0f}" if cost else ""])
    if small and large:
        print(f"1 GiB of weights takes {large.seconds / small.seconds:.2f} x the time")


def messages(setup: Setup) -> None:
    """Microseconds on 1,000 dims or map entries, beside protobuf's own class."""
    ours, theirs = TensorShapeProto, message_class("onnx.TensorShapeProto")
    their_values = message_class("tensorflow.ValuesDef")

    def build_ours() -> TensorShapeProto:
        return ours(dim=[ours.Dimension(dim_value=size) for size in range(1000)])

    def build_theirs() -> Proto:
        return theirs(dim=[theirs.Dimension(dim_value=size) for size in range(1000)])

    def edit_ours() -> bytes:
        builder = ours.parse_from(data).to_builder()
        builder.get_dim_builder(0).set_dim_value(7)
        return builder.build().to_byte_array()

    def edit_theirs() -> object:
        shape = theirs.FromString(data)
        shape.dim[0].dim_value = 7
        return shape.SerializeToString()

    def row(name: str, *actions: Callable[[Any], object], makers: Makers = (tuple, tuple)) -> None:
        a, b = (first_call(*pair, setup.repeats) for pair in zip(makers, actions, strict=True))
        print_row(name, [f"{a:.1f}", f"{b:.1f}", f"{a / b:.2f}"])

    data = build_theirs().SerializeToString()
    entries = ValuesDef(external_values={f"k{i}": f"v{i}" for i in range(1000)}).to_byte_array()
    parsers = partial(ours.parse_from, data), partial(theirs.FromString, data)
    writers = ours.to_byte_array, theirs.SerializeToString
    print_row("", [PRODUCT, "protobuf", "ratio"])
    row("parse", lambda _: ours.parse_from(data), lambda _: theirs.FromString(data))
    row("first write of a parsed one", *writers, makers=parsers)
    row("first write of a built one", *writers, makers=(build_ours, build_theirs))
    row(
        "build and write",
        lambda _: build_ours().to_byte_array(),
        lambda _: build_theirs().SerializeToString(),
    )
    row("parse, change one dim and write", lambda _: edit_ours(), lambda _: edit_theirs())
    row(
        "parse and write a map",
        lambda _: ValuesDef.parse_from(entries).to_byte_array(),
        lambda _: their_values.FromString(entries).SerializeToString(),
    )


def first_call(make: Callable[[], object], action: Callable[[Any], object], rounds: int) -> float:
    """Median microseconds of an action, each time on a new subject, so that no cache answers."""
    times = []
    for _ in range(40 * rounds):
        subject = make()
        start = perf_counter()
        action(subject)
        times.append(perf_counter() - start)
    return median(times) * 1e6


def growth(setup: Setup) -> None:
    """Every command at ten times the layers, Ifs, inputs or caches, without start-up."""
    subprocess.run([sys.executable, HERE / "growth.py", setup.scratch], check=True)


def memory(setup: Setup) -> None:
    """What `cost` counts for a decoder, beside what onnxruntime takes. It needs Linux."""
    if sys.platform == "linux":
        subprocess.run([sys.executable, HERE / "memory.py"], check=True)


def serving(setup: Setup) -> None:
    """`accepts` beside an inference in onnxruntime."""
    subprocess.run([sys.executable, HERE / "serving.py"], check=True)


BENCHMARKS: dict[str, Callable[[Setup], None]] = {
    "speed": speed,
    "scale": scale,
    "growth": growth,
    "weights": weights,
    "memory": memory,
    "serving": serving,
    "messages": messages,
}


def seconds(cost: Cost | None) -> str:
    return f"{cost.seconds:.3f}" if cost else "fails"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="of models; default: the examples")
    parser.add_argument("--peers", type=Path, required=True, help="the Python that has the peers")
    parser.add_argument("--only", choices=BENCHMARKS, action="append")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be 1 or more")
    for name in options.only or BENCHMARKS:
        print(f"\n{name}: {BENCHMARKS[name].__doc__}", flush=True)
        with TemporaryDirectory() as scratch:
            BENCHMARKS[name](Setup(options.peers, options.folder, options.repeats, Path(scratch)))


if __name__ == "__main__":
    main()
