"""Every TFLite operator's rule, against LiteRT."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

import shapewright
from shapewright.formats.tflite.ops import RULES, WITHOUT_RULE
from shapewright.formats.tflite.schema import members
from shapewright.messages.tensorflow import AttrValue, DataType, NodeDef
from support.tflite_cases import CASES
from support.tflite_cases.custom import pool_options
from support.tflite_judge import disagreements
from support.tflite_models import (
    floats,
    interpreter_of,
    ints,
    made,
    main_graph,
    run,
    schema,
    weights,
)

BUILTINS = {name: code for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}


@pytest.mark.parametrize("resized", [False, True], ids=["free", "resized"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.op)
def test_formulas_and_conditions_are_those_of_the_kernel(case, resized):
    assert list(disagreements(case, resized=resized)) == []


def test_every_builtin_has_a_rule_or_a_reason():
    assert members("BuiltinOperator") == sorted(BUILTINS, key=BUILTINS.get)
    assert {name for name in BUILTINS if RULES.find("", name) is None} == WITHOUT_RULE.keys()


def test_every_rule_has_a_case():
    codes = {code.builtinCode for case in CASES for code in case.graph.model.operatorCodes}
    assert {name for name, code in BUILTINS.items() if code not in codes} <= WITHOUT_RULE.keys()


@pytest.mark.parametrize("op", [op for op, why in WITHOUT_RULE.items() if "no kernel" in why])
def test_litert_lacks_the_operators_without_a_rule(op):
    graph = main_graph()
    with pytest.raises(ValueError, match="find op for builtin"):
        interpreter_of(graph.gives(graph.add(op, floats(1))).packed())


@pytest.mark.parametrize(("padding", "size"), [(1, 4), (1, 6), (2, 3)])
def test_mediapipes_operators_give_what_xnnpack_gives(padding, size):
    graph, half = main_graph(), size // 2
    pooled, indices = (graph.tensor((1, half, half, 2)) for _ in range(2))
    window = pool_options(padding, 2, 2, 2, 2)
    graph.node(
        "MaxPoolingWithArgmax2D",
        [floats(1, 2 * half, 2 * half, 2)],
        [pooled, indices],
        custom=window,
    )
    y = graph.add(
        "MaxUnpooling2D",
        pooled,
        indices,
        custom=pool_options(2, 2, 2, 2, 2),
        dims=(1, 2 * half, 2 * half, 2),
    )
    operands, strides = (y, weights(3, 2, 2, 2), weights(3)), pool_options(padding, 2, 2)[:12]
    z = graph.add(
        "Convolution2DTransposeBias", *operands, custom=strides, dims=(1, 4 * half, 4 * half, 3)
    )
    content = graph.gives(pooled, y, z).packed()
    found = run(content, weights(1, 2 * half, 2 * half, 2), xnnpack=True)
    assert [y.shape for y in shapewright.infer(content).outputs.values()] == [
        y.shape for y in found
    ]


def test_a_flex_operator_has_its_tensorflow_rule():
    sizes = {
        name: AttrValue(list=AttrValue.ListValue(i=[1, 2, 2, 2, 1]))
        for name in ("ksize", "strides")
    }
    attributes = {**sizes, "padding": AttrValue(s=b"VALID"), "T": AttrValue(type=DataType.DT_FLOAT)}
    options = flexbuffers.Builder()
    with options.Vector():
        options.String("MaxPool3D")
        options.String(NodeDef(op="MaxPool3D", attr=attributes).to_byte_array().decode())
    graph = main_graph()
    y = graph.add("FlexMaxPool3D", floats(1, "d", 4, 6, 3), custom=options.Finish(), name="y")
    content = graph.gives(y).packed()
    assert str(shapewright.infer(content).outputs["y"]) == "float32[1, x0_1//2, 2, 3, 3]"
    with pytest.raises(shapewright.ModelError, match="Flex delegate"):
        shapewright.check(content, run=True)


def test_an_unknown_operator_keeps_only_its_dtype():
    graph = main_graph()
    result = shapewright.infer(
        graph.gives(graph.add("Mine", floats(2), custom=b"", dims=(2,))).packed()
    )
    assert (str(*result.outputs.values()), result.summary.without_rule) == (
        "float32[...]",
        ["Mine"],
    )


def test_an_index_outside_its_axis_is_not_proven():
    graph, options = main_graph(), made("StridedSliceOptions", shrink_axis_mask=1)
    y = graph.add("STRIDED_SLICE", floats("a", 2), ints(3), ints(4), ints(1), options=options)
    content = graph.gives(y).packed()
    assert [shapewright.check(content, dims={"x0_0": n}).status for n in (3, 4)] == [
        "not proven",
        "runs",
    ]


def test_a_side_that_is_not_taken_may_still_break():
    graph = main_graph()
    then, otherwise = graph.another(), graph.another()
    then.gives(then.add("ABS", floats("a")))
    otherwise.gives(otherwise.add("RESHAPE", floats("a"), ints(4)))
    options = made("IfOptions", then_subgraph_index=1, else_subgraph_index=2)
    content = graph.gives(graph.add("IF", np.bool_(True), floats("a"), options=options)).packed()
    assert [shapewright.check(content, dims={"x0_0": n}).status for n in (3, 4)] == [
        "not proven",
        "runs",
    ]
    with pytest.raises(RuntimeError, match="num_input_elements"):
        run(content, weights(3))


def test_a_loop_output_that_litert_never_fills_is_not_listed():
    graph = main_graph()
    test, body = graph.another(), graph.another()
    test.gives(test.add("LESS", test.input("i", ()), np.float32(2), dtype="bool"))
    test.input("x", ("a",))
    body.gives(body.add("ADD", body.input("i", ()), np.float32(1)), body.input("x", ("a",)))
    outputs = [graph.tensor(name="count"), graph.tensor(("a",), name="unread")]
    options = made("WhileOptions", cond_subgraph_index=1, body_subgraph_index=2)
    graph.node("WHILE", [np.float32(0), floats("a")], outputs, options)
    content = graph.gives(outputs[0]).packed()
    assert "unread" not in shapewright.infer(content).tensors
    assert str(shapewright.infer(content, outputs="unread").outputs["unread"]) == "float32[x0_0]"


def test_operands_of_two_dtypes_are_not_computed_with():
    graph = main_graph()
    graph.gives(graph.add("DIV", ints(4), np.float32([0.5]), name="y"))
    assert str(shapewright.infer(graph.packed()).outputs["y"]) == "float32[1]"


def test_a_transposed_convolution_needs_an_image():
    graph = main_graph()
    x = graph.add("SLICE", floats(1, "h", 1, 1), ints(0, 1, 0, 0), ints(-1, -1, -1, -1))
    options = made("TransposeConvOptions", padding=1, stride_h=1, stride_w=1)
    y = graph.add("TRANSPOSE_CONV", ints(1, 1, 1, 1), weights(1, 2, 1, 1), x, options=options)
    content = graph.gives(y).packed()
    assert shapewright.check(content, dims={"x0_1": 1}).status == "fails"
    with pytest.raises(RuntimeError, match="SizeOfDimension"):
        run(content, weights(1, 1, 1, 1))


def test_the_boxes_that_are_kept_can_be_gathered():
    graph = main_graph()
    boxes, outputs = graph.input("boxes", (5, 4)), [graph.tensor(dtype="int32") for _ in range(2)]
    limits = np.int32(3), np.float32(0.5), np.float32(0)
    graph.node("NON_MAX_SUPPRESSION_V4", [boxes, floats(5), *limits], outputs)
    content = graph.gives(graph.add("GATHER", boxes, outputs[0])).packed()
    assert shapewright.check(content, inputs={"boxes": [5, 4]}, run=True).status == "runs"
