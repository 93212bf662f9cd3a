"""Random numbers, with and without a state."""

from __future__ import annotations

from shapewright.algebra import Expr
from shapewright.formats.tensorflow.ops import op
from shapewright.graph.scope import larger, require, unknown
from shapewright.graph.tensor import Tensor, scalar
from shapewright.rules.contents import extremes
from shapewright.rules.elementwise import elementwise
from shapewright.rules.generating import as_count, as_shape


@op("RandomUniform", "RandomStandardNormal", "TruncatedNormal", "ParameterizedTruncatedNormal")
@op("StatelessRandomUniform", "StatelessRandomUniformV2", "NonDeterministicInts")
@op("StatelessRandomUniformInt", "StatelessRandomUniformIntV2")
@op("StatelessRandomUniformFullInt", "StatelessRandomUniformFullIntV2")
@op("StatelessRandomNormal", "StatelessRandomNormalV2", "StatelessParameterizedTruncatedNormal")
@op("StatelessTruncatedNormal", "StatelessTruncatedNormalV2", "StatelessRandomBinomial")
@op("StatelessRandomGammaV2", "StatelessRandomGammaV3", "StatelessRandomPoisson")
def draw(sizes: Tensor, *settings: Tensor) -> Tensor:
    return Tensor(None, as_shape(sizes))


@op("RandomUniformInt")
def draw_integers(sizes: Tensor, low: Tensor, limit: Tensor) -> Tensor:
    """One number keeps its bounds, as it often sets a size: of a random crop, say."""
    shape, first, end = as_shape(sizes), low.uniform, limit.uniform
    if shape or not isinstance(first, int | Expr) or not isinstance(end, int | Expr):
        return Tensor(None, shape)
    require(first < end, "draws from the empty range of {} to {}", first, end)
    return scalar(unknown("it is drawn at random", first, end - 1), low.dtype)


@op("StatefulStandardNormal")
def draw_from_state(state: Tensor, sizes: Tensor) -> Tensor:
    return draw(sizes)


@op("StatefulStandardNormalV2", "StatefulTruncatedNormal", "StatefulRandomBinomial")
@op("StatefulUniform", "StatefulUniformInt", "StatefulUniformFullInt")
def draw_by_algorithm(state: Tensor, algorithm: Tensor, sizes: Tensor, *settings: Tensor) -> Tensor:
    return draw(sizes)


@op("RandomGamma", "RandomPoisson", "RandomPoissonV2")
def draw_for_each(sizes: Tensor, parameters: Tensor) -> Tensor:
    return Tensor(None, (*as_shape(sizes), *parameters.shape))


@op("RandomGammaGrad")
def gamma_gradient(alpha: Tensor, sample: Tensor) -> Tensor:
    return elementwise(None, alpha, sample)


@op("Multinomial", "StatelessMultinomial")
def multinomial(logits: Tensor, count: Tensor, *seed: Tensor) -> Tensor:
    batch, classes = logits.unpack(2)
    require(classes >= 1, "draws from no classes")
    return Tensor(None, (batch, as_count(count)))


@op("RandomShuffle", "StatelessShuffle")
def shuffle(x: Tensor, *seeds: Tensor) -> Tensor:
    return Tensor(x.dtype, x.dims, None, extremes(x))


@op("StochasticCastToInt")
def round_at_random(x: Tensor, *seeds: Tensor) -> Tensor:
    return x.retyped(None)


@op("RandomIndexShuffle")
def shuffle_index(index: Tensor, seed: Tensor, last: Tensor) -> Tensor:
    if (index.rank, seed.rank, last.rank) == (0, 1, 0):
        return index.alike()
    return index.reshaped(larger(index.size, last.size, seed.size // 3))


@op("SobolSample")
def sobol_sample(width: Tensor, count: Tensor, skip: Tensor) -> Tensor:
    return Tensor(None, (as_count(count), as_count(width)))


@op("RngReadAndSkip")
def read_and_skip(state: Tensor, algorithm: Tensor, delta: Tensor) -> Tensor:
    """The longest counter and the key, whatever the algorithm."""
    return Tensor(None, (3,))


@op("StatelessRandomGetKeyCounter", "StatelessRandomGetKeyCounterAlg")
def key_and_counter(seed: Tensor) -> list[Tensor]:
    return [Tensor(None, (1,)), Tensor(None, (2,)), Tensor(None, ())]


@op("StatelessRandomGetAlg")
def algorithm_of_device() -> Tensor:
    return Tensor(None, ())
