import numpy as np
import pytest
from onnx import TensorProto

from support.onnx_models import check, fed, grid, single

SCALE = np.float32(1)


def test_quantizing_takes_the_dtype_of_the_zero_point_or_the_attribute():
    for built, dtype in [
        (single("QuantizeLinear", fed("n"), SCALE, opset=10), "uint8"),
        (single("QuantizeLinear", fed("n"), SCALE, np.int8(0)), "int8"),
        (single("QuantizeLinear", fed("n"), SCALE, output_dtype=TensorProto.INT16), "int16"),
    ]:
        assert built.shapes() == [f"{dtype}[n]"]
        check(built, grid(n=[1, 3]))


def test_dequantizing_takes_the_dtype_of_the_scale():
    check(single("DequantizeLinear", fed("n", dtype="int8"), np.float16(1)), grid(n=[1, 3]))


@pytest.mark.parametrize(
    ("op", "dtype"), [("QuantizeLinear", "float32"), ("DequantizeLinear", "int8")]
)
def test_a_scale_serves_the_tensor_or_one_index(op, dtype):
    built = single(op, fed("n", "c", dtype=dtype), fed("s"), fed("z", dtype="int8"), axis=-1)
    check(built, grid(n=[2], c=[1, 3], s=[1, 2, 3], z=[1, 3]))


def test_the_last_block_may_be_short():
    built = single("DequantizeLinear", fed("n", "c", dtype="int8"), fed(2, 3), block_size=4)
    assert check(built, grid(n=[1, 2], c=range(7, 15))).ran == 4


def test_dynamic_quantization():
    check(single("DynamicQuantizeLinear", fed("n", 3), outputs=3), grid(n=[1, 2]))


def test_integer_product():
    a, b = fed("n", 2, "k", dtype="uint8"), fed(3, "m", dtype="uint8")
    built = single("MatMulInteger", a, b, None, fed("z", dtype="uint8"))
    check(built, grid(n=[1, 2], k=[1, 3], m=[1, 4], z=[1, 2, 4]))


def test_quantized_product():
    zero = np.int8(0)
    a, b = fed("n", "k", dtype="int8"), fed(3, "m", dtype="int8")
    built = single(
        "QLinearMatMul", a, SCALE, zero, b, fed("s"), fed("s", dtype="int8"), SCALE, zero
    )
    check(built, grid(n=[1, 2], k=[1, 3], m=[1, 4], s=[1, 2, 4]))


@pytest.mark.parametrize(
    ("options", "packed"),
    [
        ({"bits": 3}, "uint8[n, (3*c + 7)//8]"),
        ({"bits": 4, "output_type": TensorProto.UINT32, "axis": 0}, "uint32[(n + 7)//8, c]"),
        ({"radix": 3, "group_size": 5}, "uint8[n, (c + 4)//5]"),
    ],
)
def test_pack(options, packed):
    assert single("Pack", fed("n", "c", dtype="uint8"), opset=29, **options).shapes() == [packed]


def test_pack_without_a_width_fails():
    result = single("Pack", fed(4, dtype="uint8"), opset=29).infer()
    assert [note.kind for note in result.notes] == ["fails"]


def test_unpack():
    built = single("Unpack", fed("n", 3, dtype="uint32"), np.int64(30), bits=3, opset=29)
    assert built.shapes() == ["uint8[n, 30]"]


def test_dequantize_packed():
    x = fed(36, dtype="uint8")
    built = single("DequantizePacked", x, format="gguf:q4_0", shape=[2, 32], opset=29)
    assert built.shapes() == ["float32[2, 32]"]
