import numpy as np
import pytest

from support.onnx_models import check, fed, grid, single

TRAINING = "ai.onnx.preview.training"


@pytest.mark.parametrize("reduction", ["none", "mean"])
@pytest.mark.parametrize(
    ("op", "outputs"), [("NegativeLogLikelihoodLoss", 1), ("SoftmaxCrossEntropyLoss", 2)]
)
def test_a_loss_has_the_shape_of_its_labels(op, outputs, reduction):
    inputs = fed("n", 3, "w"), fed("m", "v", dtype="int64")
    built = single(op, *inputs, reduction=reduction, outputs=outputs)
    check(built, grid(n=[1, 2], m=[1, 2], w=[2, 3], v=[2, 3]))


@pytest.mark.parametrize(("op", "states"), [("Adagrad", 1), ("Momentum", 1), ("Adam", 2)])
def test_optimizers_give_weights_and_then_states(op, states):
    tensors = [fed("n", 2), fed(3)] * (2 + states)
    required = {"alpha": 0.9, "beta": 1.0, "mode": "standard", "norm_coefficient": 0.0}
    options = {"outputs": 2 + 2 * states, **(required if op == "Momentum" else {})}
    built = single(op, np.float32(1), np.int64(0), *tensors, domain=TRAINING, **options)
    assert built.shapes() == ["float32[n, 2]", "float32[3]"] * (1 + states)


def test_gradients_are_shaped_like_their_variables():
    options = {"xs": ["x0", "x1"], "zs": ["x2"], "y": "x2", "domain": TRAINING}
    built = single("Gradient", fed("n", 2), fed(3), fed(), outputs=2, **options)
    assert built.shapes() == ["float32[n, 2]", "float32[3]"]
