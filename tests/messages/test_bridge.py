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


@pytest.mark.parametrize("size", ['dim_param: "n"', "dim_value: 3", ""])
def test_a_denotation_is_kept(size):
    proto = onnx.TensorShapeProto.from_text(f'dim {{}} dim {{ {size} denotation: "DATA_BATCH" }}')
    assert shape_to_proto(shape_from_proto(proto), "onnx") == proto


def test_a_denotation_does_not_become_the_name_of_a_free_size():
    text = 'dim { denotation: "DATA_BATCH" } dim { dim_param: "n" denotation: "DATA_TIME" }'
    shape = shape_from_proto(onnx.TensorShapeProto.from_text(text))
    assert shape == (None, "n")
    assert shape_to_proto(shape, "tensorflow") == Shape(dim=[Dim(size=-1), Dim(size=-1, name="n")])


def test_a_formula_keeps_its_spelling():
    proto = Shape(dim=[Dim(size=-1, name="n+1")])
    (size,) = shape_from_proto(proto)
    assert size.evaluate(n=2) == 3
    assert shape_to_proto([size], "tensorflow") == proto
    assert [d.dim_param for d in shape_to_proto([size, size + 1], "onnx").dim] == ["n+1", "n + 2"]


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
        (lambda: shape_to_proto("batch", "onnx"), "a list of dims, not 'batch'"),
        (lambda: shape_to_proto(b"n", "tensorflow"), "a list of dims"),
        (lambda: shape_to_proto([1], "torch"), "'onnx' or 'tensorflow'"),
    ],
)
def test_what_is_no_shape_is_refused(action, message):
    with pytest.raises(ReadError, match=message):
        action()
