"""Times `accepts` beside an inference in onnxruntime, on one thread. Usage: serving.py"""

import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import onnxruntime

import shapewright

sys.path.append(str(Path(__file__).parent.parent / "examples"))

from models import decoder, spotter, unet

# A model, its sizes, and the size that varies from request to request.
CASES = {
    "U-Net, 64 by 64": (unet, {"batch": 1, "height": 64, "width": 64}, "height"),
    "Keyword spotter, 1 s": (spotter, {"samples": 16000}, "samples"),
    "Decoder of 0.4 M weights, a token": (decoder, {"batch": 1, "length": 1, "past": 127}, "past"),
    "Decoder of 33 M weights, a token": (
        lambda: decoder(8, 8, 512, 8000),
        {"batch": 1, "length": 1, "past": 127},
        "past",
    ),
}


def seconds(call: Callable[[Any], object], requests: Sequence[Any]) -> float:
    start = time.process_time()
    for request in requests:
        call(request)
    return (time.process_time() - start) / len(requests)


def row(path: Path, sizes: dict[str, int], varied: str) -> list[str]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

    def feeds_at(sizes: dict[str, int]) -> dict[str, Any]:
        return {
            x.name: np.zeros([sizes.get(n, n) for n in x.shape], "i8" if "int" in x.type else "f4")
            for x in session.get_inputs()
        }

    shapes, feeds = shapewright.infer(path), feeds_at(sizes)
    assert shapes.accepts(feeds)
    inference = median(seconds(lambda x: session.run(None, x), [feeds] * 10) for _ in range(5))
    seen = median(seconds(shapes.accepts, [feeds] * 2000) for _ in range(5))
    others = [feeds_at({**sizes, varied: sizes[varied] + 8 * at}) for at in range(1, 41)]
    new = seconds(shapes.accepts, others)
    return [f"{inference * 1e6:,.0f}"] + [
        f"{t * 1e6:.1f} ({t / inference:.2%})" for t in (seen, new)
    ]


def main() -> None:
    print("| Microseconds | Inference | `accepts` | With shapes not seen before |")
    print("| --- " * 4 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name, (build, sizes, varied) in CASES.items():
            build().save(path := Path(folder, "model.onnx"))
            print(f"| {name} | {' | '.join(row(path, sizes, varied))} |", flush=True)


if __name__ == "__main__":
    main()
