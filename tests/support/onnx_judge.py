"""Holds all that shapewright says of a generated graph against onnxruntime.

Usage: python -m support.onnx_judge FIRST_SEED END_SEED
"""

import multiprocessing
import random
import sys
from collections import Counter
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

import shapewright
from support.onnx_generator import generate
from support.onnx_models import feeds_at, grid, session
from support.random_sides import load_error

SIZINGS, HIGHEST, HIGHEST_TOGETHER = 6, 13, 5
_FORK = multiprocessing.get_context("fork")


def _value(formula, sizes):
    """None if it depends on an unknown."""
    try:
        return formula if isinstance(formula, int | None) else formula.evaluate(sizes)
    except shapewright.ReadError:
        return None


class Judge:
    def __init__(self, seed, tally):
        self.seed, self.tally, self.sample = seed, tally, generate(seed)
        self.model = self.sample.built.model.SerializeToString()
        self.runner, self.general = session(self.sample.built.model), shapewright.infer(self.model)
        self.error = ""

    def run(self, sizes):
        """The shape of each output, or None if the runtime refuses."""
        try:
            return [y.shape for y in self.runner.run(None, feeds_at(self.sample.built, sizes))]
        except Exception as error:  # noqa: BLE001 - onnxruntime's errors share no narrower base
            self.error = " ".join(str(error).split())[-160:]
            return None

    def faults(self):
        yield from (f"bug: {note.message}" for note in self.general.notes if note.kind == "bug")
        for sizes in self.sample.sizes(self.seed, SIZINGS):
            shapes = self.run(sizes)
            self.tally["sizes that fail" if shapes is None else "sizes that run"] += 1
            verdict = shapewright.check(self.model, dims=sizes)
            found = (
                self.failing(sizes, verdict)
                if shapes is None
                else self.running(sizes, verdict, shapes)
            )
            yield from (f"{fault} at {sizes}" for fault in found)
        yield from self.ranges()

    def may_doubt(self, sizes):
        """After no trip, the shape of a scan output depends on the loader's own inference."""
        self.tally["sizes not proven"] += 1
        # This judge's session folds no constants. With folding, a side may stop the loader.
        if self.sample.reads_data or load_error(self.sample.built.model):
            return True
        outputs = shapewright.infer(self.model, dims=sizes).outputs
        return any(
            name.startswith("Loop") and y.shape[0] == 0 for name, y in outputs.items() if y.shape
        )

    def broken(self, sizes):
        return [r for r in self.general.requires if _value(r.condition, sizes) is False]

    def running(self, sizes, verdict, shapes):
        for need in self.broken(sizes):
            yield f"false condition: {need.condition} of {need.node}"
        if verdict.status == "fails":
            yield f"false failure: {verdict.failure.node} {verdict.failure.message}"
            return
        if verdict.status != "runs" and not self.may_doubt(sizes):
            yield f"needless doubt: {verdict.unproven[0].node} {verdict.unproven[0].message}"
        for outputs in (self.general.outputs, verdict.outputs):
            for (name, claim), shape in zip(outputs.items(), shapes, strict=True):
                said = claim.shape and [_value(dim, sizes) for dim in claim.shape]
                pairs = list(zip(said or (), shape, strict=False))
                if said is not None and (
                    len(said) != len(shape) or any(a not in (None, b) for a, b in pairs)
                ):
                    yield f"wrong shape: {name} is {list(shape)}, not {claim}"
                is_exact = said is not None and None not in said
                self.tally["shapes exact" if is_exact else "shapes unknown"] += 1

    def failing(self, sizes, verdict):
        error = self.error
        if verdict.status == "runs":
            yield f"missed failure: {error}"
        elif verdict.status != "fails" and not self.may_doubt(sizes):
            yield f"undecided failure: {error}"
        elif not self.broken(sizes) and not self.general.unproven:
            yield f"missing condition: {error}"
        if verdict.failure and len(verdict.failure.sizes) == 1 and not self.sample.reads_data:
            for name, numbers in verdict.failure.nearest.items():
                for near in ({**sizes, name: n} for n in numbers):
                    if self.run(near) is None and not self.may_doubt(near):
                        yield f"false nearest size: {name}={near[name]}"

    def ranges(self):
        """Up to two together. A size is listed if it runs with some size of the other."""
        witness, choices = self.sample.witness, random.Random(self.seed)
        names = choices.sample(sorted(witness), min(choices.choice([1, 2]), len(witness)))
        high = HIGHEST if len(names) == 1 else HIGHEST_TOGETHER
        verdict = shapewright.check(self.model, dims=witness | dict.fromkeys(names, (1, high)))
        every = grid(**dict.fromkeys(names, range(1, high + 1)))
        ran = [sizes for sizes in every if self.run(witness | sizes) is not None]
        self.tally["ranges not proven" if verdict.status == "not proven" else "ranges"] += 1
        for name in names:
            true, said = {sizes[name] for sizes in ran}, set(verdict.sizes[name])
            if not (true <= said if verdict.status == "not proven" else true == said):
                yield f"wrong range: {name} of {names} runs at {true}, not {said}, in {witness}"


class CarefulJudge(Judge):
    """onnxruntime dies of some empty tensors. Tried in a process of its own, that is a refusal."""

    def run(self, sizes):
        trial = _FORK.Process(target=super().run, args=(sizes,))
        trial.start()
        trial.join()
        self.error = "onnxruntime crashes"
        return None if trial.exitcode else super().run(sizes)


def faults_of(seeds, tally, kind=Judge):
    """The first fault of each graph that has one."""
    for seed in seeds:
        judge = kind(seed, tally)
        tally["graphs"] += 1
        if fault := next(judge.faults(), None):
            tally["graphs at fault"] += 1
            yield f"seed {seed} ({', '.join(judge.sample.steps)}): {fault}"


def _judged(seed, kind=Judge):
    tally = Counter()
    return list(faults_of([seed], tally, kind)), tally


def main(first, end):
    total, worker = Counter({"graphs at fault": 0}), ProcessPoolExecutor(1, _FORK)
    for seed in range(first, end):
        try:
            faults, tally = worker.submit(_judged, seed).result()
        except BrokenProcessPool:
            faults, tally = _judged(seed, CarefulJudge)
            worker = ProcessPoolExecutor(1, _FORK)
        total.update(tally)
        for fault in faults:
            print(fault, flush=True)
    worker.shutdown()
    print("; ".join(f"{name}: {count}" for name, count in sorted(total.items())))
    return total["graphs at fault"] > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
