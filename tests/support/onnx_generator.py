"""Seeded random ONNX graphs of any rank, with free sizes: `generate(seed)`.

A step is kept only if onnxruntime runs it at one set of sizes, the witness. So every graph runs
somewhere, and the steps need not track shapes.
"""

import random
from dataclasses import dataclass
from math import prod

import numpy as np

from support import onnx_steps
from support.onnx_graphs import Writer
from support.onnx_models import Built, fed, feeds_at, session

SIZES = (1, 1, 2, 2, 3, 4, 5, 6, 7, 8, 11, 12, 13)
_MOST_ELEMENTS = 4000  # at the witness
_SHAPES = (
    ("n",), ("n", 4), ("n", "w"), ("w", "w"), ("n", "w", 4), ("n", 2, "w"), (2, "h", "w"),
    ("n", 4, "h", "w"), ("n", 2, "h", "w"), (1, 3, "h", "w"), (1, "h", "w", 2),
)  # fmt: skip


@dataclass
class Sample:
    built: Built
    witness: dict  # a number for each free size, at which the model runs
    steps: list  # their names
    reads_data: bool  # some size depends on the elements of an input

    def sizes(self, seed, count):
        """The witness, all ones, all twos, and then random ones."""
        pick = random.Random(seed).choice
        drawn = [{name: pick(SIZES) for name in self.witness} for _ in range(count - 3)]
        return [self.witness, *(dict.fromkeys(self.witness, n) for n in (1, 2)), *drawn]


class Growing:
    """What a step works with: a writer, random choices, and the float tensors made so far."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.g = Writer(opset=self.pick([18, 18, 19, 21, 22]))
        self.shapes = {}  # at the witness

    def chance(self, share):
        return self.random.random() < share

    def rank(self, x):
        return len(self.shapes[x])

    def axis(self, x):
        return self.random.randrange(-self.rank(x), self.rank(x))

    def other(self, like=None):
        """Any earlier tensor, or one of the same rank as `like`."""
        return self.pick(
            [y for y in self.shapes if like is None or self.rank(y) == self.rank(like)]
        )

    def weights(self, *shape):
        numbers = np.random.default_rng(self.random.getrandbits(32))
        return numbers.normal(size=shape).astype("float32") / 2


def _noise(shape, _):
    return np.random.default_rng(shape).normal(size=shape)


def generate(seed, *, steps=onnx_steps.STEPS, count=None, every_tensor=True):
    """With `every_tensor`, each step's result is an output; else only those that nothing reads."""
    s = Growing(seed)
    g, witness = s.g, {}
    for shape in [s.pick(_SHAPES) for _ in range(s.pick([1, 1, 2]))]:
        for name in (dim for dim in shape if isinstance(dim, str)):
            witness.setdefault(name, s.pick([2, 3] if name == "n" else [4, 6, 7, 8, 12]))
        s.shapes[g.name(fed(*shape, data=_noise))] = tuple(witness.get(dim, dim) for dim in shape)
    made, taken, count = [], [], count or s.pick([2, 3, 4, 5, 6])
    while len(taken) < count:
        step, x = s.pick(steps), list(s.shapes)[-1] if s.chance(0.8) else s.other()
        if s.rank(x) not in step.ranks:
            continue
        nodes, inputs = list(g.nodes), dict(g.inputs)
        y = step(s, x)
        shape = _shape_at(g.built(y), witness)
        if shape is None or len(shape) > 5 or not 0 < prod(shape) <= _MOST_ELEMENTS:
            g.nodes, g.inputs = nodes, inputs
            continue
        s.shapes[y] = shape
        made.append(y)
        taken.append(step)
    read = {name for node in g.nodes for name in node.input}
    built = g.built([y for y in made if every_tensor or y not in read])
    names = [step.__name__ for step in taken]
    return Sample(built, witness, names, any(step.reads_data for step in taken))


def _shape_at(built, sizes):
    try:
        return session(built.model).run(None, feeds_at(built, sizes))[0].shape
    except Exception:  # noqa: BLE001 - onnxruntime's errors share no narrower base
        return None
