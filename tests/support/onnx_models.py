"""Builds small ONNX models, and holds what shapewright says of them against onnxruntime."""

import itertools
from dataclasses import dataclass, field

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper

import shapewright

IR_VERSION = 10


@dataclass(frozen=True)
class Input:
    """A graph input. `data(shape, sizes)` makes its values if zeros will not do."""

    shape: tuple
    dtype: str = "float32"
    data: object = None


def fed(*shape, dtype="float32", data=None):
    return Input(shape, dtype, data)


def ints(*values):
    return np.array(values, np.int64)


def declaration(name, entry):
    code = helper.np_dtype_to_tensor_dtype(np.dtype(entry.dtype))
    return helper.make_tensor_value_info(name, code, entry.shape)


@dataclass
class Built:
    model: onnx.ModelProto
    inputs: dict = field(default_factory=dict)

    def infer(self, **options):
        return shapewright.infer(self.model, **options)

    def shapes(self, **options):
        """The outputs as text, such as `float32[n, 3]`."""
        return [str(tensor) for tensor in self.infer(**options).outputs.values()]


def build(nodes, inputs, outputs, *, opset=21, domains=None, functions=()):
    """`inputs` maps names to an Input, or to an array for a weight. Outputs are not declared."""
    free = {name: entry for name, entry in inputs.items() if isinstance(entry, Input)}
    graph = helper.make_graph(
        nodes,
        "test",
        [declaration(name, entry) for name, entry in free.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(v), n) for n, v in inputs.items() if n not in free],
    )
    opsets = [helper.make_opsetid(*pair) for pair in {"": opset, **(domains or {})}.items()]
    model = helper.make_model(
        graph, opset_imports=opsets, functions=functions, ir_version=IR_VERSION
    )
    return Built(model, free)


def single(op, *inputs, outputs=1, opset=21, domain="", version=1, **attributes):
    """A model of one node. Each input is an Input, an array, or None to leave it out."""
    names = ["" if entry is None else f"x{at}" for at, entry in enumerate(inputs)]
    results = [f"y{at}" for at in range(outputs)]
    node = helper.make_node(op, names, results, name="node", domain=domain, **attributes)
    given = {name: entry for name, entry in zip(names, inputs, strict=True) if name}
    return build([node], given, results, opset=opset, domains={domain: version} if domain else {})


def parse(text, *, opset=21):
    """A model in ONNX's textual syntax, without its header: `g (float[n] x) => (y) { ... }`."""
    header = f'<ir_version: {IR_VERSION}, opset_import: ["" : {opset}, "local" : 1]>\n'
    model = onnx.parser.parse_model(header + text)
    inputs = {}
    for value in model.graph.input:
        tensor = value.type.tensor_type
        shape = tuple(dim.dim_param or dim.dim_value for dim in tensor.shape.dim)
        inputs[value.name] = Input(shape, helper.tensor_dtype_to_np_dtype(tensor.elem_type).name)
    return Built(model, inputs)


def session(model):
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_reuse = False
    return ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def feeds_at(built, sizes):
    feeds = {}
    for name, entry in built.inputs.items():
        shape = [sizes.get(dim, dim) for dim in entry.shape]
        data = entry.data(shape, sizes) if entry.data else np.zeros(shape)
        feeds[name] = np.asarray(data).astype(entry.dtype)
    return feeds


def grid(**ranges):
    """Every combination: `grid(n=[1, 2], w=range(1, 9))`."""
    return [dict(zip(ranges, row, strict=True)) for row in itertools.product(*ranges.values())]


@dataclass
class Tally:
    ran: int = 0
    refused: int = 0
    caught: int = 0


def check(built, sizes=({},), *, exact=True, catches=True, must_run=True):
    """Runs the model at each of `sizes`, against both the formulas and inference at those sizes.

    Nothing may be wrong, and no size that runs may be excluded. With `exact`, every output dim must
    be known; with `catches`, every size that fails must break a condition. With `must_run`,
    some size must run.
    """
    runner, general, tally = session(built.model), built.infer(), Tally()
    for given in sizes:
        results = (general, built.infer(dims=given))
        for result in results:
            assert not [note for note in result.notes if note.kind in ("bug", "no rule")]
        broken = [
            [r for r in result.requires if not r.condition.evaluate(given)] for result in results
        ]
        try:
            outputs = runner.run(None, feeds_at(built, given))
        except Exception as error:  # onnxruntime's errors share no narrower base
            tally.refused += 1
            tally.caught += all(broken)
            if catches and not all(broken):
                raise AssertionError(f"{given} is not caught") from error
            continue
        tally.ran += 1
        assert not any(broken), f"{given} runs, against {broken}"
        for result in results:
            for (name, claim), output in zip(result.outputs.items(), outputs, strict=True):
                check_value(f"{name} at {given}", claim, output, given, exact)
    assert tally.ran or not must_run, "no size ran"
    return tally


def check_value(where, claim, value, sizes, exact):
    if isinstance(value, list):
        _check_dim(where, claim.length, len(value), sizes, exact)
        for item in value if claim.element else ():
            if isinstance(item, np.ndarray):
                check_value(where, claim.element, item, sizes, exact=False)
    elif isinstance(value, np.ndarray):
        dtype = "string" if value.dtype == object else value.dtype.name
        assert claim.dtype == dtype or (claim.dtype is None and not exact), f"{where}: {claim}"
        if claim.shape is None:
            assert not exact, f"{where} has no rank: {claim.lost}"
            return
        assert len(claim.shape) == value.ndim, f"{where}: {claim}, not {value.shape}"
        for dim, size in zip(claim.shape, value.shape, strict=True):
            _check_dim(f"{where}: {claim}, not {value.shape}", dim, size, sizes, exact)


def _check_dim(where, dim, size, sizes, exact):
    try:
        claimed = dim.evaluate(sizes) if isinstance(dim, shapewright.Size) else dim
    except shapewright.ReadError:
        claimed = None
    assert claimed == size or (claimed is None and not exact), where
