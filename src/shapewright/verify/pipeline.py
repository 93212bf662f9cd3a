"""Runs models that feed each other, each in its own runtime."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from shapewright.engine.inference import Inference, infer_model
from shapewright.engine.inputs import Request
from shapewright.engine.pipeline import Pipeline
from shapewright.errors import RuntimeRefusedError
from shapewright.files.model_file import ModelFile
from shapewright.verify.runnable import Runner, Runtime


class PipelineRuntime:
    """A `Runtime` for the whole, which is also its only runner. It gives each model's outputs."""

    def __init__(self, pipeline: Pipeline, files: Sequence[tuple[Runtime, ModelFile]]) -> None:
        self.NAME = " and ".join(dict.fromkeys(runtime.NAME for runtime, _ in files))
        self._pipeline, self._files = pipeline, files
        self._runners: list[Runner] = []

    def fetchable(self, inference: Inference) -> Sequence[str]:
        return [name for made in self._pipeline.results for name in made.values()]

    def Runner(self, *_: object, **__: object) -> Runner:  # noqa: N802 - as the protocol has it
        for (runtime, file), (_label, model) in zip(
            self._files, self._pipeline.stages, strict=True
        ):
            fetched = [*dict.fromkeys(model.outputs.values())]
            self._runners.append(runtime.Runner(file, infer_model(model, Request()), fetched))
        return self

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        whole, stages, fed, results = self._pipeline
        sources = {
            node.outputs[0]: node.inputs[0] for node in whole.graph.nodes if not node.call.graphs
        }
        tensors = dict(feeds)
        for runner, stage, own, made in zip(self._runners, stages, fed, results, strict=True):
            try:
                found = runner.run({name: tensors[sources.get(t, t)] for name, t in own.items()})
            except RuntimeRefusedError as error:
                raise RuntimeRefusedError(f"in {stage.label}, {error}") from None
            tensors.update((made[key], found[name]) for key, name in stage.model.outputs.items())
        return {name: y for name, y in tensors.items() if name not in feeds}
