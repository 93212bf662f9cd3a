"""Builds small TensorFlow graphs, and holds what shapewright says of them against TensorFlow."""

from dataclasses import dataclass

import numpy as np
import tensorflow.compat.v1 as tf

import shapewright
from support.onnx_models import Tally, check_value, feeds_at


@dataclass
class Built:
    graph: tf.Graph
    inputs: dict
    outputs: list

    @property
    def model(self):
        return self.graph.as_graph_def()

    def infer(self, **options):
        shapes = {name: entry.shape for name, entry in self.inputs.items()}
        return shapewright.infer(self.model, inputs=shapes, outputs=self.outputs, **options)

    def shapes(self, **options):
        return [str(tensor) for tensor in self.infer(**options).outputs.values()]


def graph(write, *inputs):
    """The graph whose outputs are `write(*placeholders)`; each input is a `fed(...)`."""
    with tf.Graph().as_default() as built:
        placeholders = [
            tf.placeholder(
                "string" if x.dtype == "object" else x.dtype,
                [dim if isinstance(dim, int) else None for dim in x.shape],
                name=f"x{at}",
            )
            for at, x in enumerate(inputs)
        ]
        outputs = [y.name for y in tf.nest.flatten(write(*placeholders), expand_composites=True)]
    return Built(built, {p.name: x for p, x in zip(placeholders, inputs, strict=True)}, outputs)


def veiled(x):
    """`x`, with its shape hidden from TensorFlow's own inference, which refuses some that run."""
    return tf.placeholder_with_default(x, None)


def session(graph):
    """Runs the graph as it is written, with no optimiser."""
    config = tf.ConfigProto(inter_op_parallelism_threads=1, intra_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    return tf.Session(graph=graph, config=config)


def check(built, sizes=({},), *, exact=True, catches=True, must_run=True):
    """Like `onnx_models.check`. Variables and tables are initialised first."""
    general, tally = built.infer(), Tally()
    given_results = [built.infer(dims=given) for given in sizes]
    with built.graph.as_default(), session(built.graph) as runner:
        runner.run([tf.global_variables_initializer(), tf.tables_initializer()])
        for given, fixed in zip(sizes, given_results, strict=True):
            results = (general, fixed)
            assert not [n for r in results for n in r.notes if n.kind in ("bug", "no rule")]
            broken = [[c for c in r.requires if not c.condition.evaluate(given)] for r in results]
            try:
                outputs = runner.run(built.outputs, feeds_at(built, given))
            except tf.errors.OpError as error:
                tally.refused += 1
                tally.caught += all(broken)
                if catches and not all(broken):
                    raise AssertionError(f"{given} is not caught: {error.message[:300]}") from None
                continue
            tally.ran += 1
            assert not any(broken), f"{given} runs, against {broken}"
            for result in results:
                for name, output in zip(built.outputs, outputs, strict=True):
                    value = np.asarray(output, object if isinstance(output, bytes) else None)
                    check_value(f"{name} at {given}", result.outputs[name], value, given, exact)
    assert tally.ran or not must_run, "no size ran"
    return tally
