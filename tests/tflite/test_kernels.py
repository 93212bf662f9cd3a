"""The element types that LiteRT's kernels are said to take, against LiteRT."""

import copy

import numpy as np
import pytest

import shapewright
from shapewright.formats.tflite.ops.kernels import JUDGED, KERNELS, OF_ONE_TYPE, data_operand
from support.tflite_cases import CASES
from support.tflite_models import Fed, floats, interpreter_of, invoke, made, main_graph, run, schema

# Some kernels take only one scale and zero point.
SCALES = {
    "int8": [(1 / 128, 0), (1 / 256, -128), (1 / 16, 127)],
    "uint8": [(1 / 128, 128), (1 / 256, 0), (1 / 16, 255)],
    "int16": [(2**-15, 0)],
}


def retyped(graph, op, dtype, scale):
    graph = copy.deepcopy(graph)
    old = graph.table.tensors[graph.table.operators[0].inputs[data_operand(op)]].type
    for tensor in graph.table.tensors:
        if tensor.type == old and (not tensor.buffer or old == schema.TensorType.FLOAT32):
            tensor.type = getattr(schema.TensorType, dtype.upper())
            if tensor.buffer:
                ones = np.ones(tensor.shape, dtype).tobytes()
                graph.model.buffers[tensor.buffer].data = np.frombuffer(ones, "uint8")
            if scale:
                parameters = {"scale": scale[:1], "zero_point": scale[1:]}
                tensor.quantization = made("QuantizationParameters", **parameters)
    return graph


def runs(graph, size):
    try:
        interpreter = interpreter_of(graph.packed())
        pairs = zip(graph.fed, interpreter.get_input_details(), strict=True)
        feeds = [
            np.ones([size if isinstance(n, str) else n for n in dims], x["dtype"])
            for dims, x in pairs
        ]
        invoke(interpreter, feeds)
    except (RuntimeError, ValueError):
        return False
    return True


@pytest.mark.parametrize("op", KERNELS)
def test_the_listed_types_are_those_that_run(op):
    graphs = (c.graph for c in CASES if c.op == op and len(c.graph.table.operators) == 1)
    graph, size = next((g, n) for g in graphs for n in (2, 4, 6, 3, 5) if runs(g, n))
    found = {
        dtype
        for dtype in JUDGED
        if any(runs(retyped(graph, op, dtype, s), size) for s in (*SCALES.get(dtype, ()), None))
    }
    assert found == {*KERNELS[op]}


@pytest.mark.parametrize("op", OF_ONE_TYPE)
def test_operands_of_two_types_are_not_proven(op):
    graph = main_graph()
    options = made("PackOptions", values_count=2) if op == "PACK" else None
    dtype = "bool" if "EQUAL" in op or op in ("LESS", "GREATER") else "float32"
    y = graph.add(op, floats(2), Fed((2,), "int32"), dtype=dtype, options=options)
    assert shapewright.check(graph.gives(y).packed(), inputs={"x0": [2]}).status == "not proven"
    assert not runs(graph, 2)


def test_a_type_without_a_kernel_keeps_its_shapes_and_is_not_proven():
    graph, codes = main_graph(), {"dtype": "int16", "scale": 0.1}
    x = graph.input("x", ("n",), **codes)
    content = graph.gives(graph.add("SQUARED_DIFFERENCE", x, x, name="y", **codes)).packed()
    verdict = shapewright.check(content, inputs={"x": [3]})
    assert (verdict.status, verdict.outputs["y"].shape) == ("not proven", (3,))
    assert [finding.kind for finding in shapewright.check(content).findings] == ["no kernel"]
    with pytest.raises(RuntimeError, match="SquaredDifference only supports"):
        run(content, np.ones(3, "int16"))
