"""Random graphs whose last nodes lie on a side that is not taken, where fixed sizes may fail."""

import random

import onnx
import onnxruntime as ort
from onnx import helper

import shapewright
from support.onnx_generator import SIZES, generate


def sidelined(seed):
    """The model, and numbers for the sizes that it leaves free."""
    pick, sample = random.Random(seed), generate(seed, every_tensor=False)
    model, graph = sample.built.model, sample.built.model.graph
    sizes = {name: pick.choice(SIZES) for name in sample.witness}
    fixed = {name: sizes.pop(name) for name in list(sizes) if pick.random() < 0.8}
    for dim in (dim for value in graph.input for dim in value.type.tensor_type.shape.dim):
        if dim.dim_param in fixed:
            dim.dim_value = fixed[dim.dim_param]

    def side(name, nodes, source):
        nodes = [*nodes, helper.make_node("Identity", [source], [name])]
        return helper.make_graph(nodes, name, [], [helper.make_empty_tensor_value_info(name)])

    start = pick.choice([0, pick.randrange(len(graph.node))])
    then = side("then", graph.node[start:], graph.output[-1].name)
    otherwise = side("else", [], graph.input[0].name)
    del graph.node[start:], graph.output[:]
    graph.node.append(
        helper.make_node("If", ["flag"], ["y"], then_branch=then, else_branch=otherwise)
    )
    graph.input.append(helper.make_tensor_value_info("flag", onnx.TensorProto.BOOL, []))
    graph.output.append(helper.make_empty_tensor_value_info("y"))
    return model, sizes


def load_error(model):
    options = ort.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    try:
        ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    except Exception as error:  # noqa: BLE001 - onnxruntime's errors share no narrower base
        return str(error)
    return None


def outcome(seed):
    """What is said of loading, and onnxruntime's error."""
    model, sizes = sidelined(seed)
    verdict = shapewright.check(model, dims=sizes, values={"flag": 0})
    if verdict.status == "fails":
        said = "does not load" if "does not load" in verdict.failure.message else "fails"
    else:
        said = verdict.status
    return said, load_error(model)
