"""Exports or downloads a case's files."""

import shutil
import subprocess
import sys
import zipfile
from importlib import import_module
from pathlib import Path
from types import ModuleType

from accuracy.cases import Array, Case, Export, Feeds, HubFile, Variant, WheelFile
from accuracy.workers import Failed, Workers, cached


def obtain(case: Case, variant: Variant, build: Path, workers: Workers) -> Failed | None:
    """An export that fails is remembered. A download is tried again in the next run."""
    path, origin = case.file(build, variant), case.origin
    if path.exists():
        return None
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = case.file(build, "partial")
    if isinstance(origin, Export):
        memo = path.with_suffix(".failed")
        failure = cached(
            memo,
            lambda: workers.call(_module_name(origin), _export, case, origin, variant, partial),
        )
        if not failure:
            memo.unlink()
    elif isinstance(origin, HubFile):
        failure = workers.call("download", _from_hub, origin, partial)
    else:
        failure = workers.call("download", _from_wheel, origin, build / "wheels", partial)
    if not failure:
        partial.replace(path)
    return failure


def source_outputs(origin: Export, feeds: Feeds, workers: Workers) -> list[Array] | Failed:
    """What the model gives in PyTorch or Keras."""
    return workers.call(_module_name(origin), _outputs, origin, feeds)


def _module_name(origin: Export) -> str:
    return "keras_models" if origin.exporter == "keras" else "torch_models"


def _module(origin: Export) -> ModuleType:
    return import_module(f"accuracy.{_module_name(origin)}")


def _outputs(origin: Export, feeds: Feeds) -> list[Array]:
    return list(_module(origin).outputs(origin, feeds))


def _export(case: Case, origin: Export, variant: Variant, path: Path) -> None:
    sizes = {"free": None, "fixed": case.sizes("traced"), "second": case.sizes("second")}
    _module(origin).export(case, origin, sizes[variant], path)


def _from_hub(origin: HubFile, path: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download(origin.repository, origin.path, revision=origin.revision), path)


def _from_wheel(origin: WheelFile, wheels: Path, path: Path) -> None:
    """The wheel is only unpacked, so it is the same one on every machine."""
    folder = wheels / origin.requirement
    if not any(folder.glob("*.whl")):
        target = ["--python-version=3.11", "--platform=manylinux_2_28_x86_64"]
        options = ["--quiet", "--no-deps", "--only-binary=:all:", f"--dest={folder}", *target]
        pip = [sys.executable, "-m", "pip", "download"]
        subprocess.run([*pip, *options, origin.requirement], check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder, [n for n in wheel.namelist() if n.startswith(origin.path)])
    (folder / origin.path).replace(path)
