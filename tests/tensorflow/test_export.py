"""Triton's config for TensorFlow models."""

import pytest
import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import shapewright
from support.onnx_models import fed
from support.tf_graphs import graph


def saved(*tags):
    """Its signature says less of the output than is true."""
    built = graph(tf.nn.relu, fed("n", 3))
    model = SavedModel(saved_model_schema_version=1)
    meta = model.meta_graphs.add(graph_def=built.model, meta_info_def={"tags": tags})
    for key in ("serving_default", "other"):
        signature = meta.signature_def[key]
        for info, name, last in (
            (signature.inputs["x"], "x0:0", 3),
            (signature.outputs["y"], "Relu:0", -1),
        ):
            info.name, info.dtype = name, tf.float32.as_datatype_enum
            info.tensor_shape.dim.add(size=-1)
            info.tensor_shape.dim.add(size=last)
    return model


def test_outputs_have_the_dims_of_the_signature():
    config = shapewright.export(saved("serve"), "triton", dims={"x_0": (1, 4)})
    assert "max_batch_size: 4" in config
    assert config.endswith('name: "y"\n  data_type: TYPE_FP32\n  dims: [-1]  # 3\n}')


def test_the_signature_and_the_tag_become_parameters():
    config = " ".join(shapewright.export(saved("eval"), "triton", signature="other").split())
    assert 'key: "TF_GRAPH_TAG" value { string_value: "eval" }' in config
    assert 'key: "TF_SIGNATURE_DEF" value { string_value: "other" }' in config


def test_a_saved_model_is_served_as_it_is():
    with pytest.raises(shapewright.ModelError, match="just one tag"):
        shapewright.export(saved("serve", "gpu"), "triton")
    with pytest.raises(shapewright.ModelError, match="shapewright set MODEL --outputs Relu"):
        shapewright.export(saved("serve"), "triton", outputs="Relu")


def test_a_graph_gives_the_first_output_of_any_node():
    model = graph(lambda x: tf.nn.top_k(-x, 2), fed("n", 3)).model
    assert 'name: "Neg"' in shapewright.export(model, "triton", outputs="Neg")
    with pytest.raises(shapewright.ModelError, match="not TopKV2:1"):
        shapewright.export(model, "triton")


def test_a_scalar_is_served_only_if_a_vector_does_as_well():
    model = graph(lambda x, scale: x * scale, fed("n", 3), fed()).model
    assert "dims: [1]  # a scalar" in shapewright.export(model, "triton")
    flagged = graph(
        lambda x, on: tf.cond(on, lambda: -x, lambda: x), fed("n", 3), fed(dtype="bool")
    )
    with pytest.raises(shapewright.ModelError, match="--value x1:0=VALUE"):
        shapewright.export(flagged.model, "triton")
