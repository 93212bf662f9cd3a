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

from measure import Command, Cost, compare

from shapewright.messages.onnx import TensorShapeProto
from shapewright.messages.tensorflow import ValuesDef
from shapewright.schemas import Proto, message_class

HERE = Path(__file__).parent
PRODUCT = "shapewright"
PEERS = {"onnx": "onnx_inference.py", "onnxruntime": "ort_symbolic.py"}

Makers = tuple[Callable[[], object], Callable[[], object]]


class Setup(NamedTuple):
    peers: Path  # their Python
    folder: Path | None  # of the user's models
    repeats: int
    scratch: Path


def product(model: Path) -> Command:
    return [Path(sys.executable).with_name(PRODUCT), "shapes", "--json", model]


def peer(setup: Setup, name: str, model: Path) -> Command:
    return [setup.peers, HERE / "peers" / PEERS[name], model]


def speed(setup: Setup) -> None:
    """Seconds for the whole process, on each model."""
    folder = setup.folder or setup.scratch
    if setup.folder is None:
        subprocess.run([sys.executable, HERE.parent / "examples/models.py", folder], check=True)
    models = sorted(folder.rglob("*.onnx"))
    if not models:
        sys.exit(f"{folder} holds no .onnx file.")
    print_row("", [PRODUCT, *PEERS])
    results = []
    for model in models:
        commands = {PRODUCT: product(model), **{name: peer(setup, name, model) for name in PEERS}}
        results.append(costs := compare(commands, setup.repeats))
        print_row(str(model.relative_to(folder)), map(seconds, costs.values()))
    for name in PEERS:
        pairs = [(a.seconds, b.seconds) for r in results if (a := r[PRODUCT]) and (b := r[name])]
        if pairs:
            ours, theirs = map(geometric_mean, zip(*pairs, strict=True))
            print(
                f"Geometric mean over the {len(pairs)} of {len(models)} models that both finish: "
                f"{ours:.3f} s against {theirs:.3f} s for {name}, or {ours / theirs:.2f} x"
            )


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


BENCHMARKS: dict[str, Callable[[Setup], None]] = {
    "speed": speed,
    "weights": weights,
    "messages": messages,
}


def seconds(cost: Cost | None) -> str:
    return f"{cost.seconds:.3f}" if cost else "fails"


def print_row(label: str, cells: Iterable[str]) -> None:
    print(f"{label:40}" + "".join(f"{cell:>13}" for cell in cells), flush=True)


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
        print(f"\n{name}: {BENCHMARKS[name].__doc__}")
        with TemporaryDirectory() as scratch:
            BENCHMARKS[name](Setup(options.peers, options.folder, options.repeats, Path(scratch)))


if __name__ == "__main__":
    main()
