"""A generated TensorFlow graph, as `random_edits` needs it."""

import os
import random
import tempfile
from pathlib import Path

os.environ.update(TF_ENABLE_ONEDNN_OPTS="0", TF_CPP_MIN_LOG_LEVEL="3")

import tensorflow.compat.v1 as tf

import shapewright
from support.onnx_models import feeds_at
from support.random_tf_graphs import random_graph
from support.tf_graphs import session

tf.logging.set_verbosity(tf.logging.ERROR)
_SIZES = (1, 2, 3, 4, 4, 6, 6, 7, 8, 12)


class Subject:
    BATCH = "batch"

    def __init__(self, seed):
        self.seed, self._built = seed, random_graph(seed)
        self.inputs, self.steps = self._built.inputs, self._built.steps
        self.model = self._needed(self._built.model)  # the generator leaves nodes that cannot run
        self._source = session(self._built.graph)

    def _needed(self, model):
        return tf.graph_util.extract_sub_graph(model, [y[:-2] for y in self._built.outputs])

    def sizes(self):
        """Of a few random ones, the first that runs if any does."""
        choose = random.Random(self.seed).choice
        drawn = [{name: choose(_SIZES) for name in self._built.free_sizes} for _ in range(6)]
        return [next((s for s in drawn if self.run_source(feeds_at(self._built, s))), drawn[0])]

    def run_source(self, feeds):
        if self._built.reads_garbage:
            return None
        try:
            return self._source.run(self._built.outputs, feeds)
        except tf.errors.OpError:
            return None

    def edited(self, model, inputs):
        outputs = self._built.outputs
        used = [f"{node.name}:0" for node in self._needed(model).node if node.op == "Placeholder"]
        with tempfile.TemporaryDirectory() as folder:
            path, inputs = Path(folder, "out.pb"), {name: inputs[name] for name in used}
            edit = shapewright.set_shapes(model, path, inputs=inputs, outputs=outputs)
            return type(model).FromString(path.read_bytes()), edit

    def run(self, model, every_feeds):
        """With the optimiser that users get, unless it breaks the source too."""
        try:
            return self._run(model, every_feeds, tf.Session)
        except tf.errors.OpError as error:
            try:
                self._run(self.model, every_feeds, tf.Session)
            except tf.errors.OpError:
                return self._run(model, every_feeds, session)
            raise error

    def _run(self, model, every_feeds, start):
        inputs = [f"{node.name}:0" for node in model.node if node.op == "Placeholder"]
        with tf.Graph().as_default() as graph, start(graph=graph) as runner:
            tf.import_graph_def(model, name="")
            own = ({name: feeds[name] for name in inputs} for feeds in every_feeds)
            return [runner.run(self._built.outputs, feeds) for feeds in own]
