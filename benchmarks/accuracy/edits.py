"""Judges every tool on the models with fixed sizes: does its edit give the source's outputs?"""

from collections.abc import Callable, Iterator
from enum import Enum
from functools import partial
from pathlib import Path
from typing import NamedTuple

from accuracy import onnx_peers, other_peers, product, recipe, runtimes
from accuracy.cases import Array, Case, Feeds
from accuracy.recording import Check, Task, agree
from accuracy.shapes import PRODUCT
from accuracy.workers import Failed, Workers, cached

MODES: dict[product.Mode, str] = {
    "default": PRODUCT,
    "assume": f"{PRODUCT} `--assume`",
    "like": f"{PRODUCT} `--like`",
}


class Verdict(Enum):
    RIGHT = "Right"
    LIMITED = "Right, to a limit"
    REFUSED = "Refused"
    FAILS = "Fails"
    WRONG = "Wrong"


class EditResult(NamedTuple):
    case: Case
    task: Task
    tool: str
    verdict: Verdict
    reason: str = ""


class Judge(NamedTuple):
    case: Case
    task: Task
    checks: list[Check]
    build: Path
    workers: Workers

    def results(self) -> Iterator[EditResult]:
        for mode, label in MODES.items():
            if mode == "default" or self.task == "sizes":
                yield EditResult(self.case, self.task, label, *self._product(mode))
        fixed, form = self.case.file(self.build, "fixed"), self.case.format
        if form == "TFLite":
            yield self._peer("resize", "Plain resize", partial(self._file, fixed))
        else:
            yield self._peer("recipe", "The recipe", self._recipe)
        if form == "ONNX":
            tract = partial(self._checked, "tract", onnx_peers.tract_outputs, fixed)
            yield self._peer("tract", "tract", tract)
        openvino = partial(self._checked, "openvino", other_peers.openvino_outputs, fixed)
        yield self._peer("openvino", "OpenVINO `reshape`", openvino)

    def _peer(self, name: str, label: str, judge: Callable[[], list[Verdict]]) -> EditResult:
        return EditResult(self.case, self.task, label, overall(self._cached(name, judge)))

    def _cached(self, name: str, judge: Callable[[], list[Verdict]]) -> list[Verdict]:
        return cached(self.case.folder(self.build) / f"edit-{self.task}-{name}.pickle", judge)

    def _product(self, mode: product.Mode) -> tuple[Verdict, str]:
        target = self.case.file(self.build, f"{self.task}-{mode}")
        target.unlink(missing_ok=True)
        arguments = self.case, self.task, mode, self.build, target
        edited = self.workers.call("shapewright", product.edit, *arguments)
        if edited is None:
            return Verdict.REFUSED, ""
        if isinstance(edited, Failed):
            return Verdict.FAILS, edited.reason
        # A file that is the same as in an earlier run need not be run again.
        verdicts = self._cached(edited.digest, partial(self._file, target))
        for index, check in enumerate(self.checks):
            is_excluded = not edited.claims.accepts(self.case.shapes(check.sizes))
            if is_excluded and verdicts[index] is Verdict.FAILS:
                verdicts[index] = Verdict.REFUSED
        return overall(verdicts), str(target)

    def _recipe(self) -> list[Verdict]:
        source = self.case.file(self.build, "fixed")
        target = self.case.file(self.build, f"{self.task}-recipe")
        failure = self.workers.call(
            self.case.format, recipe.apply, self.case, self.task, source, target
        )
        if failure:
            raise RuntimeError(f"The recipe broke on {self.case}: {failure.reason}")
        return self._file(target)

    def _file(self, path: Path) -> list[Verdict]:
        return self._checked(self.case.format, runtimes.run, path)

    def _checked(
        self, worker: str, run: Callable[[Path, Feeds], list[Array] | None], path: Path
    ) -> list[Verdict]:
        return [
            _verdict(self.workers.call(worker, run, path, check.feeds), check)
            for check in self.checks
        ]


def _verdict(outputs: list[Array] | Failed | None, check: Check) -> Verdict:
    if outputs is None:
        return Verdict.REFUSED
    if isinstance(outputs, Failed):
        return Verdict.FAILS
    return Verdict.RIGHT if agree(outputs, check.outputs) else Verdict.WRONG


def overall(verdicts: list[Verdict]) -> Verdict:
    """The worst of the checks, of which the first is at the old sizes."""
    for fault in (Verdict.WRONG, Verdict.FAILS):
        if fault in verdicts:
            return fault
    if Verdict.RIGHT not in verdicts[1:]:
        return Verdict.REFUSED
    return Verdict.LIMITED if Verdict.REFUSED in verdicts else Verdict.RIGHT
