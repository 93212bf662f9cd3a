"""Builds small TFLite models with LiteRT's own schema classes, and runs them in LiteRT."""

from typing import NamedTuple

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType


class Fed(NamedTuple):
    """An input. A dim that is text is free."""

    dims: tuple
    dtype: str = "float32"


class State(NamedTuple):
    """A variable tensor, as a fused LSTM has."""

    dims: tuple


def floats(*dims):
    return Fed(dims)


def ints(*values):
    return np.array(values, "int32")


def weights(*dims):
    return np.random.default_rng(sum(dims)).normal(0, 0.5, dims).astype("float32")


def made(kind, **fields):
    """A table of the schema, from the fields' names in snake case."""
    found = getattr(schema, kind + "T")()
    for name, value in fields.items():
        first, *rest = name.split("_")
        own = first + "".join(map(str.title, rest))
        assert hasattr(found, own), own
        setattr(found, own, value)
    return found


class Subgraph:
    """Tensors are numbers."""

    def __init__(self, model):
        self.model, self.number = model, len(model.subgraphs)
        self.table = made("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        self.fed = []  # the dims of the inputs
        model.subgraphs.append(self.table)

    def tensor(self, dims=None, dtype="float32", name=None, scale=None, zero=0, **fields):
        tensors = self.table.tensors
        name = f"t{len(tensors)}" if name is None else name
        code = getattr(schema.TensorType, dtype.upper())
        tensor = made("Tensor", name=name, type=code, has_rank=dims is not None, **fields)
        tensor.shape = [n if isinstance(n, int) else 1 for n in dims or ()]
        if any(isinstance(n, str) for n in dims or ()):
            tensor.shapeSignature = [n if isinstance(n, int) else -1 for n in dims]
        if scale is not None:
            tensor.quantization = made("QuantizationParameters", scale=[scale], zero_point=[zero])
        tensors.append(tensor)
        return len(tensors) - 1

    def input(self, name, dims, dtype="float32", **fields):
        self.fed.append(dims)
        self.table.inputs.append(self.tensor(dims, dtype, name, **fields))
        return self.table.inputs[-1]

    def constant(self, array, **fields):
        array = np.asarray(array)
        self.model.buffers.append(made("Buffer", data=np.frombuffer(array.tobytes(), "uint8")))
        buffer = len(self.model.buffers) - 1
        return self.tensor(array.shape, array.dtype.name, buffer=buffer, **fields)

    def _operand(self, x):
        if isinstance(x, Fed):
            return self.input(f"x{len(self.table.inputs)}", *x)
        if isinstance(x, State):
            return self.tensor(x.dims, is_variable=True)
        return -1 if x is None else x if type(x) is int else self.constant(x)

    def node(self, op, inputs, outputs, options=None, custom=None):
        """An input is a tensor, an array, `Fed`, `State` or None."""
        number = getattr(schema.BuiltinOperator, op if custom is None else "CUSTOM")
        code = made("OperatorCode", builtin_code=number, deprecated_builtin_code=min(number, 127))
        code.customCode, code.version = None if custom is None else op, 1 + (op == "BROADCAST_TO")
        self.model.operatorCodes.append(code)
        operator = made("Operator", inputs=[*map(self._operand, inputs)], outputs=outputs)
        operator.opcodeIndex = len(self.model.operatorCodes) - 1
        operator.customOptions = list(custom) if custom else None
        kind = type(options).__name__[:-1]
        if hasattr(schema.BuiltinOptions, kind):
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
            operator.builtinOptions = options
        elif options is not None:
            operator.builtinOptions2Type = getattr(schema.BuiltinOptions2, kind)
            operator.builtinOptions2 = options
        self.table.operators.append(operator)
        return operator

    def add(self, op, *inputs, options=None, custom=None, **output):
        """A node with one output, for which it takes the keywords of `tensor`."""
        y = self.tensor(**output)
        self.node(op, inputs, [y], options, custom)
        return y

    def gives(self, *outputs):
        self.table.outputs = list(outputs)
        return self

    def sign(self, key, inputs, outputs):
        sides = (
            [made("TensorMap", name=name, tensor_index=index) for name, index in side.items()]
            for side in (inputs, outputs)
        )
        signature = made("SignatureDef", signature_key=key, subgraph_index=self.number)
        signature.inputs, signature.outputs = sides
        self.model.signatureDefs.append(signature)
        return self.gives(*outputs.values())

    def another(self):
        return Subgraph(self.model)

    def packed(self):
        builder = flatbuffers.Builder(0)
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def saved(self, path):
        path.write_bytes(self.packed())
        return path


def main_graph():
    lists = {name: [] for name in ("subgraphs", "operator_codes", "signature_defs", "metadata")}
    return Subgraph(made("Model", version=3, buffers=[made("Buffer")], **lists))


def unpacked(content):
    return schema.ModelT.InitFromPackedBuf(content, 0)


def interpreter_of(content, xnnpack=False):
    kernels = OpResolverType.AUTO if xnnpack else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return Interpreter(model_content=content, experimental_op_resolver_type=kernels)


def invoke(interpreter, feeds, strict=True):
    """The outputs for these inputs, both in the file's order."""
    indices = [entry["index"] for entry in interpreter.get_input_details()]
    for index, x in zip(indices, feeds, strict=True):
        interpreter.resize_tensor_input(index, x.shape, strict=strict)
    interpreter.allocate_tensors()
    for index, x in zip(indices, feeds, strict=True):
        if x.size:  # LiteRT takes no data for an empty tensor
            interpreter.set_tensor(index, x)
    interpreter.invoke()
    return [
        interpreter.get_tensor(y["index"]) if all(y["shape"]) else np.empty(y["shape"], y["dtype"])
        for y in {y["index"]: y for y in interpreter.get_output_details()}.values()
    ]


def run(content, *feeds, xnnpack=False, strict=True):
    return invoke(interpreter_of(content, xnnpack), feeds, strict)
