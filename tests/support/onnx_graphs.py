"""Writes an ONNX graph as nested calls: `g.Relu(g.Add(x, 1.0))`."""

import numpy as np
from onnx import helper

from support.onnx_models import Input, build, ints

INT32_MAX, INT64_MAX, INT64_MIN = 2**31 - 1, 2**63 - 1, -(2**63)
FLOAT, UINT8, INT8, INT32, INT64, BOOL, DOUBLE = 1, 2, 3, 6, 7, 9, 11


class Writer:
    """An operand is a tensor's name, an Input, None, or a constant. Plain floats are float32."""

    def __init__(self, opset=21):
        self.opset, self.nodes, self.inputs = opset, [], {}
        self.moved = 0  # nodes that went into a body, and whose names stay taken

    def name(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        if not isinstance(operand, Input | np.ndarray | np.generic):
            operand = np.asarray(operand) if operand != [] else ints()
            operand = operand.astype("float32") if operand.dtype == float else operand
        name = f"x{len(self.inputs)}"
        self.inputs[name] = operand
        return name

    def node(self, op, *operands, outputs=1, **attributes):
        name = f"{op}{len(self.nodes) + self.moved}"
        results = [f"{name}_{at}" for at in range(outputs)]
        names = [self.name(operand) for operand in operands]
        self.nodes.append(helper.make_node(op, names, results, name=name, **attributes))
        return results[0] if outputs == 1 else results

    def __getattr__(self, op):
        if not op[0].isupper():
            raise AttributeError(op)
        return lambda *operands, **attributes: self.node(op, *operands, **attributes)

    def dim(self, x, axis=0):
        """One size of a tensor, as a scalar."""
        return self.Gather(self.Shape(x), axis)

    def vector(self, *scalars):
        return self.Concat(*(self.Reshape(scalar, [-1]) for scalar in scalars), axis=0)

    def observed(self, values, offset=0):
        """A tensor whose shape is the values plus an offset."""
        sizes = self.Add(self.Reshape(self.Cast(values, to=INT64), [-1]), offset)
        return self.ConstantOfShape(sizes)

    def shortened(self, x, by=2, axis=0):
        """Empty at small sizes, which an input is taken never to be."""
        return self.Slice(x, [by], [INT64_MAX], [axis])

    def built(self, outputs):
        outputs = [outputs] if isinstance(outputs, str) else outputs
        return build(self.nodes, self.inputs, outputs, opset=self.opset)


def graph(write, *inputs, opset=21):
    """The model whose outputs are `write(g, *inputs)`."""
    g = Writer(opset)
    return g.built(write(g, *map(g.name, inputs)))
