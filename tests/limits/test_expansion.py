import pytest
from onnx import helper

import shapewright
from limits.onnx_cases import calling


def test_calls_whose_attributes_never_agree(monkeypatch):
    """No body can be shared, so it is the reader that must stop."""
    monkeypatch.setattr("shapewright.formats.onnx.reader.MAX_NESTED_NODES", 10_000)
    built = calling([*([at + 1] * 2 for at in range(30)), []])
    for depth, function in enumerate(built.model.functions):
        for value, node in enumerate(function.node[1:]):
            node.attribute.append(helper.make_attribute(f"a{depth}", value))
            for at in range(depth):
                node.attribute.add(name=f"a{at}", ref_attr_name=f"a{at}", type=2)
    with pytest.raises(shapewright.ReadError, match="expand to too many nodes"):
        built.infer()
