"""shapewright, through its public API."""

import hashlib
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import shapewright
from accuracy.cases import Case
from accuracy.claims import Claim, Claims
from accuracy.recording import Task

Mode: TypeAlias = Literal["default", "assume", "like"]


class Edited(NamedTuple):
    claims: Claims
    digest: str  # of the written file


def shapes(path: Path) -> Claims:
    result = shapewright.infer(path)
    if bugs := [note for note in result.notes if note.kind == "bug"]:
        raise RuntimeError(bugs[0].message)
    return _claims(result.to_dict())


def edit(case: Case, task: Task, mode: Mode, build: Path, target: Path) -> Edited | None:
    """None for a refusal."""
    options: dict[str, Any] = {"assume": mode == "assume"}
    if task == "batch":
        options["batch"] = True
    else:
        options["inputs"] = {spec.name: [1, *spec.dims[1:]] for spec in case.inputs}
    if mode == "like":
        options["like"] = case.file(build, "second")
    try:
        result = shapewright.set_shapes(case.file(build, "fixed"), target, **options)
    except shapewright.ModelError:
        return None
    return Edited(_claims(result.to_dict()), hashlib.sha256(target.read_bytes()).hexdigest()[:16])


def _claims(report: dict[str, Any]) -> Claims:
    return Claims(
        {name: tensor["shape"] for name, tensor in report["inputs"].items()},
        {name: Claim(t["dtype"], t["shape"]) for name, t in report.get("tensors", {}).items()},
        [requirement["condition"] for requirement in report["requires"]],
    )
