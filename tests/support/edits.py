"""Edits a small ONNX model, and holds the result against the original in onnxruntime."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort

import shapewright


def edited(model, **options):
    """The result as a ModelProto, which passes the checker, and what `set_shapes` said."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "out.onnx")
        edit = shapewright.set_shapes(getattr(model, "model", model), path, **options)
        result = onnx.load(path)
    onnx.checker.check_model(result, full_check=True)
    return result, edit


def run(model, feeds):
    """With the optimisations that users get."""
    options = ort.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = ort.InferenceSession(getattr(model, "model", model).SerializeToString(), options)
    return session.run(None, {value.name: feeds[value.name] for value in session.get_inputs()})


def dims_of(value):
    return [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]


def ops_of(model):
    return [node.op_type for node in model.graph.node]


def random_feeds(model, seed=0, **sizes):
    random, feeds = np.random.default_rng(seed), {}
    for value in model.graph.input:
        shape = [sizes.get(dim, dim) for dim in dims_of(value)]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        data = random.normal(size=shape) if dtype.kind == "f" else random.integers(0, 2, shape)
        feeds[value.name] = np.asarray(data).astype(dtype)
    return feeds


def assert_same(found, wanted):
    for a, b in zip(found, wanted, strict=True):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        np.testing.assert_allclose(
            a, b, rtol=1e-3, atol=1e-4 * max(np.abs(b * 1).max(initial=0), 1)
        )


def check_batch(built, count=3, feeds=None, sizes=None, **options):
    """Compares sample by sample. Outputs must have the batch as an outermost factor."""
    result, edit = edited(built, **options or {"batch": True})
    feeds = {**random_feeds(result, batch=count, **sizes or {}), **(feeds or {})}
    axes = {v.name: dims_of(v).index("batch") for v in result.graph.input if "batch" in dims_of(v)}
    alone = [
        run(built, feeds | {n: np.split(feeds[n], count, axis)[at] for n, axis in axes.items()})
        for at in range(count)
    ]
    wanted = []
    for value, samples in zip(result.graph.output, zip(*alone, strict=True), strict=True):
        dims = dims_of(value)
        [axis] = [at for at, dim in enumerate(dims) if "batch" in str(dim)]
        wanted.append((np.concatenate if len(dims) == samples[0].ndim else np.stack)(samples, axis))
    assert_same(run(result, feeds), wanted)
    return result, edit
