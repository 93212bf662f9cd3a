"""Holds `cost`'s memory against onnxruntime's, on a decoder. It needs Linux. Usage: memory.py"""

import os
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import shapewright

sys.path.append(str(Path(__file__).parent.parent / "examples"))

from builder import FLOAT
from models import decoder

LAYERS, HEADS, WIDTH, WORDS = 8, 8, 512, 8000
# The batch, the new tokens and those in the cache.
CASES = ((1, 1, 4096), (8, 1, 1024), (1, 1024, 0), (4, 256, 256))


def resident(field: str) -> int:
    [kilobytes] = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024


def run(path: str, has_arena: bool, sizes: dict[str, int]) -> int:
    """The most that the process holds in three runs, above what it held before the session."""
    import numpy as np
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, has_arena
    before = resident("VmRSS")
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak of loading
    feeds = {
        x.name: np.ones([sizes.get(n, n) for n in x.shape], "int64" if "int" in x.type else "f4")
        for x in session.get_inputs()
    }
    for _ in range(3):  # onnxruntime plans its memory after the first
        session.run(None, feeds)
    return resident("VmHWM") - before


def measured(path: Path, has_arena: bool, case: tuple[int, ...]) -> int:
    command = [sys.executable, __file__, str(path), *map(str, (int(has_arena), *case))]
    # Otherwise glibc keeps what loading has freed, and that would count as used.
    environment = {**os.environ, "MALLOC_MMAP_THRESHOLD_": "65536"}
    return int(subprocess.check_output(command, env=environment))


def named(case: tuple[int, ...]) -> dict[str, int]:
    return dict(zip(("batch", "length", "past"), case, strict=True))


def main() -> None:
    print("| Batch | New tokens | Cached | Weights and peak | onnxruntime | Without its arena |")
    print("| --- " * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "decoder.onnx")
        graph = decoder(LAYERS, HEADS, WIDTH, WORDS)
        for at, weight in enumerate(w for w in graph.proto.initializer if w.data_type == FLOAT):
            # A runtime may keep equal weights once.
            weight.raw_data = struct.pack("<f", 1 / (at + 1)) + weight.raw_data[4:]
        graph.save(path)
        for case in CASES:
            cost = shapewright.cost(path, dims=named(case))
            counted = cost.weight_bytes + cost.peak_bytes.at_sample
            real = (measured(path, has_arena, case) for has_arena in (True, False))
            cells = [*map(str, case), f"{counted / 1e6:.0f} MB"]
            cells += (f"{used / 1e6:.0f} MB, {used / counted:.2f} times" for used in real)
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(run(sys.argv[1], sys.argv[2] == "1", named(tuple(map(int, sys.argv[3:])))))
    else:
        main()
