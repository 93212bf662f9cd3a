"""A TFLite model with fixed sizes, written without TensorFlow or LiteRT."""

import struct
from math import prod

from shapewright.formats.tflite.encoding import flatbuffer_of
from shapewright.formats.tflite.schema import Table, members, table
from shapewright.formats.tflite.tensors import CODES


def detector() -> bytes:
    """Gives four numbers for each cell of a quantised image."""
    tensors: list[Table] = []
    operators: list[Table] = []
    codes: list[Table] = []
    buffers = [table("Buffer")]

    def tensor(name: str, *dims: int, dtype: str = "float32", data: bytes | None = None) -> int:
        buffers.append(table("Buffer", data=data))
        fields = {"shape": dims, "type": CODES[dtype], "buffer": len(buffers) - 1}
        tensors.append(table("Tensor", name=name, has_rank=True, **fields))
        return len(tensors) - 1

    def weights(name: str, *dims: int) -> int:
        values = [at % 7 / 8 - 0.4 for at in range(prod(dims))]
        return tensor(name, *dims, data=struct.pack(f"<{len(values)}f", *values))

    def node(op: str, inputs: tuple[int, ...], output: int, options: Table | None = None) -> int:
        number = members("BuiltinOperator").index(op)
        codes.append(table("OperatorCode", builtin_code=number, deprecated_builtin_code=number))
        member = options and members("BuiltinOptions").index(options.kind)
        operator = table("Operator", opcode_index=len(codes) - 1, inputs=inputs, outputs=(output,))
        operators.append(operator.replace(builtin_options_type=member, builtin_options=options))
        return output

    image = tensor("serving_default_image:0", 1, 32, 32, 3, dtype="int8")
    scale = table("QuantizationParameters", scale=(1 / 128,), zero_point=(0,))
    tensors[image] = tensors[image].replace(quantization=scale)
    x = node("DEQUANTIZE", (image,), tensor("pixels", 1, 32, 32, 3))
    x = node(
        "CONV_2D",
        (x, weights("stem/kernel", 4, 3, 3, 3), weights("stem/bias", 4)),
        tensor("stem/Relu;stem/FusedBatchNormV3;stem/BiasAdd;stem/Conv2D", 1, 8, 8, 4),
        table("Conv2DOptions", stride_h=4, stride_w=4, fused_activation_function=1),
    )
    target = tensor("head/shape", 3, dtype="int32", data=struct.pack("<3i", 1, 64, 4))
    x = node("RESHAPE", (x, target), tensor("head/Reshape", 1, 64, 4))
    boxes = node("LOGISTIC", (x,), tensor("PartitionedCall:0", 1, 64, 4))
    ends = {"inputs": (image,), "outputs": (boxes,)}
    signature = table(
        "SignatureDef",
        signature_key="serving_default",
        inputs=(table("TensorMap", name="image", tensor_index=image),),
        outputs=(table("TensorMap", name="boxes", tensor_index=boxes),),
    )
    model = table(
        "Model",
        version=3,
        operator_codes=tuple(codes),
        subgraphs=(table("SubGraph", tensors=tuple(tensors), operators=tuple(operators), **ends),),
        buffers=tuple(buffers),
        signature_defs=(signature,),
    )
    return flatbuffer_of(model)
