import onnx as onnx_package
import pytest

from shapewright import ReadError, shape_from_proto, shape_to_proto
from shapewright.messages import onnx, tensorflow
from support.onnx_models import fed, single

Shape, Dim = tensorflow.TensorShapeProto, tensorflow.TensorShapeProto.Dim


@pytest.mark.parametrize("format", ["onnx", "tensorflow"])
def test_an_inferred_shape_comes_back_with_its_formulas(format):
    built = single("MaxPool", fed("n", 3, "h"), kernel_shape=[1], strides=[2])
    shape = built.infer().outputs["y0"].shape
    back = shape_from_proto(shape_to_proto(shape, format))
    assert back == shape == ("n", 3, "(h + 1)//2")
    assert back[2].evaluate(h=7) == 4


def test_one_format_turns_into_the_other_and_back():
    dims = [Dim(size=-1, name="batch-size"), Dim(size=3, name="rgb"), Dim(size=-1), Dim(size=0)]
    converted = shape_to_proto(shape_from_proto(Shape(dim=dims)), "onnx")
    wanted = 'dim { dim_param: "batch-size" } dim { dim_value: 3 denotation: "rgb" }'
    wanted += " dim {} dim { dim_value: 0 }"
    assert converted == onnx.TensorShapeProto.from_text(wanted)
    assert shape_to_proto(shape_from_proto(converted), "tensorflow") == Shape(dim=dims)


def test_an_unknown_rank_is_not_a_scalar():
    assert shape_to_proto(None, "tensorflow") == Shape(unknown_rank=True)
    assert shape_to_proto(None, "onnx") is None
    assert shape_from_proto(Shape(unknown_rank=True)) is shape_from_proto(None) is None
    assert shape_from_proto(Shape()) == shape_from_proto(onnx.TensorShapeProto()) == ()


def test_a_frameworks_own_message_is_taken():
    value = onnx_package.helper.make_tensor_value_info("x", 1, ["a b", -1, None, "7", 2])
    assert shape_from_proto(value.type.tensor_type.shape) == ("a b", None, None, "7", 2)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: shape_from_proto(Shape(dim=[Dim(size=-2)])), "size -2"),
        (lambda: shape_from_proto(Shape(dim=[Dim()], unknown_rank=True)), "unknown_rank"),
        (lambda: shape_from_proto(Dim()), "not a tensorflow.TensorShapeProto.Dim"),
        (lambda: shape_to_proto([-3], "onnx"), "size -3"),
        (lambda: shape_to_proto([1], "torch"), "'onnx' or 'tensorflow'"),
    ],
)
def test_what_is_no_shape_is_refused(action, message):
    with pytest.raises(ReadError, match=message):
        action()
