"""Architectures in Keras, small and with seeded weights, as frozen graphs and as TFLite files."""

import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from accuracy.cases import Array, Case, Export, Feeds, Sizes


def _image() -> Any:
    return keras.Input((None, None, 3))


def _application(build: Any, last_layer: str, **options: bool) -> Any:
    """The first stages of one of Keras's own models, under a classifier."""
    whole = build(include_top=False, weights=None, input_shape=(None, None, 3), **options)
    features = layers.GlobalAveragePooling2D()(whole.get_layer(last_layer).output)
    return keras.Model(whole.input, layers.Dense(10)(features))


def _conv(x: Any, filters: int, strides: int = 1) -> Any:
    return layers.Conv2D(filters, 3, strides, "same", activation="relu")(x)


def _unet() -> Any:
    x = image = _image()
    skips = []
    for filters in (6, 10, 14):
        skips.append(_conv(x, filters))
        x = layers.MaxPooling2D()(skips[-1])
    for skip in reversed(skips):
        x = layers.Conv2DTranspose(skip.shape[-1], 3, 2, "same")(x)
        x = _conv(layers.Concatenate()([x, skip]), skip.shape[-1])
    return keras.Model(image, layers.Conv2D(5, 1, activation="softmax")(x))


def _retinanet() -> Any:
    image = _image()
    stages = [_conv(_conv(image, 6, 2), 10, 2)]
    for _ in range(3):
        stages.append(_conv(stages[-1], 10, 2))
    pyramid = [stages[-1]]
    for stage in stages[-2:0:-1]:
        lateral = layers.Conv2D(10, 1)(stage)
        pyramid.append(layers.Add()([lateral, layers.UpSampling2D()(pyramid[-1])]))
    head = layers.Conv2D(9 * 4, 3, padding="same")
    boxes = [layers.Reshape((-1, 4))(head(level)) for level in reversed(pyramid)]
    return keras.Model(image, layers.Concatenate(axis=1)(boxes))


def _espcn() -> Any:
    image = _image()
    x = _conv(_conv(image, 10), 27)
    return keras.Model(image, layers.Lambda(lambda x: tf.nn.depth_to_space(x, 3))(x))


def _with_positions(x: Any) -> Any:
    width = x.shape[-1]
    frequencies = (1e4 ** (-np.arange(0, width, 2) / width)).astype("float32")
    angles = ops.cast(ops.arange(ops.shape(x)[1]), "float32")[:, None] * frequencies
    return x + ops.concatenate([ops.sin(angles), ops.cos(angles)], axis=-1)


def _transformer(*, is_causal: bool) -> Any:
    ids = keras.Input((None,), dtype="int32")
    x = layers.Lambda(_with_positions, output_shape=(None, 32))(layers.Embedding(100, 32)(ids))
    for _ in range(2):
        attended = layers.MultiHeadAttention(4, 8)(x, x, use_causal_mask=is_causal)
        x = layers.LayerNormalization()(x + attended)
        x = layers.LayerNormalization()(x + layers.Dense(32)(layers.Dense(48, "gelu")(x)))
    return keras.Model(ids, layers.Dense(100)(x))


def _bilstm() -> Any:
    ids = keras.Input((None,), dtype="int32")
    x = layers.Embedding(100, 12)(ids)
    x = layers.Bidirectional(layers.LSTM(10, return_sequences=True))(x)
    return keras.Model(ids, layers.Dense(5)(x))


def _wavenet() -> Any:
    audio = keras.Input((None,))
    x = layers.Conv1D(6, 2, padding="causal")(ops.expand_dims(audio, -1))
    for rate in (1, 2, 4, 8):
        both = layers.Conv1D(12, 2, padding="causal", dilation_rate=rate)(x)
        signal, gate = ops.split(both, 2, axis=-1)
        x = x + layers.Conv1D(6, 1)(ops.tanh(signal) * ops.sigmoid(gate))
    return keras.Model(audio, layers.Conv1D(10, 1)(x))


def _jasper() -> Any:
    audio = keras.Input((None,))
    x = layers.Lambda(lambda x: tf.abs(tf.signal.stft(x, 128, 48)), output_shape=(None, 65))(audio)
    x = layers.Conv1D(12, 11, 2, activation="relu")(x)
    for kernel in (5, 7):
        block = layers.BatchNormalization()(layers.Conv1D(12, kernel, padding="same")(x))
        x = layers.ReLU()(x + block)
    x = layers.Conv1D(20, 5, padding="same", dilation_rate=2, activation="relu")(x)
    return keras.Model(audio, layers.Conv1D(29, 1, activation="log_softmax")(x))


_APPS = keras.applications
_RAW = {"include_preprocessing": False}
_ARCHITECTURES: dict[str, Callable[[], Any]] = {
    "mobilenet_v3": lambda: _application(_APPS.MobileNetV3Small, "expanded_conv_4_add", **_RAW),
    "efficientnet_v2": lambda: _application(_APPS.EfficientNetV2B0, "block4b_add", **_RAW),
    "inception_v3": lambda: _application(_APPS.InceptionV3, "mixed0"),
    "xception": lambda: _application(_APPS.Xception, "block4_sepconv1_act"),
    "unet": _unet,
    "retinanet": _retinanet,
    "espcn": _espcn,
    "encoder": lambda: _transformer(is_causal=False),
    "decoder": lambda: _transformer(is_causal=True),
    "bilstm": _bilstm,
    "wavenet": _wavenet,
    "jasper": _jasper,
}


@cache
def _source(architecture: str) -> Any:
    keras.backend.clear_session()
    keras.utils.set_random_seed(0)
    model = _ARCHITECTURES[architecture]()
    random = np.random.default_rng(0)
    # With the usual initial weights, an untrained network's activations die out.
    for weight in model.trainable_weights:
        noise = random.standard_normal(weight.shape).astype("float32")
        if weight.ndim > 1:
            is_depthwise = "depthwise" in weight.path or "dwconv" in weight.path
            fan_in = math.prod(weight.shape[: 2 if is_depthwise else -1])
            weight.assign(noise * fan_in**-0.5)
        else:
            weight.assign_add(0.1 * noise)
    # Batch norms take their statistics from one batch, to the same end.
    if norms := [layer for layer in model.layers if isinstance(layer, layers.BatchNormalization)]:
        for norm in norms:
            norm.momentum = 0.0
        shape = [4, 96, 128, 3] if model.input.ndim == 4 else [4, 1600]
        model(random.standard_normal(shape).astype("float32"), training=True)
    return model


def outputs(origin: Export, feeds: Feeds) -> list[Array]:
    return [_source(origin.architecture)(*feeds.values()).numpy()]


def export(case: Case, origin: Export, sizes: Sizes | None, path: Path) -> None:
    """Without sizes, all are free."""
    (spec,) = case.inputs
    dims = [(sizes or {}).get(dim) if isinstance(dim, str) else dim for dim in spec.dims]
    model = _source(origin.architecture)
    function = tf.function(lambda x: model(x), autograph=False)  # noqa: PLW0108
    traced = function.get_concrete_function(tf.TensorSpec(dims, spec.dtype, spec.name))
    frozen = convert_variables_to_constants_v2(traced, case.format == "TensorFlow")
    if case.format == "TensorFlow":
        path.write_bytes(frozen.graph.as_graph_def().SerializeToString())
    else:
        path.write_bytes(tf.lite.TFLiteConverter.from_concrete_functions([frozen]).convert())
