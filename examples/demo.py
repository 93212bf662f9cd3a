"""Builds the example models in build/, and runs shapewright on them."""

import shlex
import subprocess
import sys
from pathlib import Path

from models import write_all

TOUR = {
    "A U-Net, with every shape as a formula of the input sizes": "build/unet.onnx",
    "Its pools at a given size": "shapes build/unet.onnx --op MaxPool --input 1x3x224x224",
    "A size at which it cannot run": "build/unet.onnx --dim height=100",
    "A fixed batch, freed": "set build/static.onnx --batch -o build/dynamic.onnx",
    "A decoder whose cache grows": "build/decoder.onnx",
    "A loop over audio frames, and a size that the data decides": "build/spotter.onnx",
}


def main() -> None:
    write_all(Path("build"))
    for title, arguments in TOUR.items():
        print(f"# {title}\n$ shapewright {arguments}", flush=True)
        subprocess.run([sys.executable, "-m", "shapewright", *shlex.split(arguments)], check=True)
        print()
    print(f"Now try your own model: {Path(sys.executable).with_name('shapewright')} MODEL")


if __name__ == "__main__":
    main()
