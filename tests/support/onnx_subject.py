"""A generated ONNX graph, as `random_edits` needs it."""

import tempfile
from pathlib import Path

import onnx

import shapewright
from support.edits import run
from support.onnx_generator import generate
from support.onnx_models import session


class Subject:
    BATCH = "n"

    def __init__(self, seed):
        self.seed, self._sample = seed, generate(seed, every_tensor=seed % 2 == 0)
        built = self._sample.built
        self.model, self.inputs, self.steps = built.model, built.inputs, self._sample.steps
        self._source = session(self.model)

    def sizes(self):
        """The first of them run."""
        return [self._sample.witness, self._sample.sizes(self.seed, 6)[1 + self.seed % 5]]

    def run_source(self, feeds):
        try:
            return None if self._stacks_an_empty_tensor(feeds) else self._source.run(None, feeds)
        except Exception:  # noqa: BLE001 - onnxruntime's errors share no narrower base
            return None

    def _stacks_an_empty_tensor(self, feeds):
        """onnxruntime then leaves its slot unwritten, so the numbers mean nothing."""
        stacked = [
            node.input[0]
            for node in self.model.graph.node
            if node.op_type == "ConcatFromSequence"
            and any(a.name == "new_axis" and a.i for a in node.attribute)
        ]
        if not stacked:
            return False
        model = onnx.ModelProto.FromString(self.model.SerializeToString())
        declared = {value.name for value in model.graph.output}
        model.graph.output.extend(onnx.ValueInfoProto(name=n) for n in {*stacked} - declared)
        lists = session(model).run(stacked, feeds)
        return any(len({x.size == 0 for x in items}) == 2 for items in lists)

    def edited(self, model, **options):
        with tempfile.TemporaryDirectory() as folder:
            edit = shapewright.set_shapes(model, path := Path(folder, "out.onnx"), **options)
            return onnx.load(path), edit

    def run(self, model, every_feeds):
        return [run(model, feeds) for feeds in every_feeds]
