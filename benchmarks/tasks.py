"""Every command, on graphs that grow in each way."""

import shutil
from pathlib import Path

from graphs import WRITERS, Layout, layouts
from graphs.writer import at_sizes, family

WAYS: dict[str, Layout] = {
    "layers": layouts.layers,
    "ifs": layouts.gated_layers,
    "inputs": layouts.towers,
    "caches": layouts.caches,
}
_SUFFIXES = {"onnx": ".onnx", "tf": ".pb", "tflite": ".tflite"}
_TRACED = {"batch": 1, "length": 6, "past": 5, "total": 11}
_OTHER = {"batch": 1, "length": 10, "past": 7, "total": 17}


def tasks(folder: Path, form: str, way: str, count: int) -> dict[str, list[str]]:
    """Writes the models, and gives the arguments of each command."""

    def named(stem: str) -> str:
        return str(folder / f"{stem}-{way}-{count}{_SUFFIXES[form]}")

    model, twin, traced, other, out = map(named, ("model", "twin", "traced", "other", "out"))
    for path, sizes in ((model, None), (traced, _TRACED), (other, _OTHER)):
        writer = WRITERS[form](sizes)
        outputs = WAYS[way](writer, count)
        Path(path).write_bytes(writer.finish(outputs))
    shutil.copy(model, twin)
    names = dict.fromkeys(n for dims in writer.inputs.values() for n in dims if isinstance(n, str))

    def dims(**families: object) -> list[str]:
        return [f"--dim={n}={families[family(n)]}" for n in names if family(n) in families]

    freed = [
        f"--input={name}={','.join(map(str, at_sizes(shape, {'batch': 1})))}"
        for name, shape in writer.inputs.items()
        if shape
    ]
    profile = dims(batch="1..8", length="2..64", past="1..64", total="3..128")
    return {
        "show": ["show", model],
        "shapes": ["shapes", model, "--json"],
        "check": ["check", model],
        "check, at sizes": ["check", model, *dims(**_TRACED)],
        "check, in a range": ["check", model, *dims(length="1..64")],
        "check --connect, two models": ["check", model, twin, "--connect=y*=x*"],
        "check --connect, steps": ["check", model, "--connect=y*=x*"],
        "why": ["why", model, [*outputs][-1]],
        "flow": ["flow", model],
        "cost": ["cost", model],
        "cost --memory": ["cost", model, "--memory=1GB", *dims(**_TRACED | {"batch": "1..65536"})],
        "report": ["report", model, "-o", f"{out}.html"],
        "diff": ["diff", model, twin],
        "export, trtexec": ["export", model, "--for=trtexec", *profile],
        "export, triton": ["export", model, "--for=triton"],
        "convert": ["convert", model, "-o", out if form == "tflite" else f"{out}.json"],
        "set, fix": ["set", model, *dims(**_TRACED), "-o", out],
        "set --batch": ["set", traced, "--batch", "-o", out],
        "set, free with --assume": ["set", traced, *freed, "--assume", "-o", out],
        "set, free with --like": ["set", traced, *freed, "--like", other, "-o", out],
    }
