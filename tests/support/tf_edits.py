"""Rewrites a TensorFlow graph, and runs it as users do."""

import tempfile
from pathlib import Path

import tensorflow.compat.v1 as tf

DATAFLOW = {"Switch", "_SwitchN", "Merge", "Enter", "Exit", "NextIteration", "LoopCond"}


def rewritten(edit, model, **options):
    with tempfile.TemporaryDirectory() as folder:
        edit(model, path := Path(folder, "out.pb"), **options)
        return type(model).FromString(path.read_bytes())


def ops_in(graph):
    inner = (node for function in graph.library.function for node in function.node_def)
    return {node.op for node in (*graph.node, *inner)}


def compute(graph, feeds, outputs, first=()):
    """Feeds for inputs that have gone are left out."""
    inputs = {f"{node.name}:0" for node in graph.node if node.op.startswith("Placeholder")}
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(graph, name="")
        session.run(first)
        return session.run(outputs, {name: feeds[name] for name in inputs & feeds.keys()})
