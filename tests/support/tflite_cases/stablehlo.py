"""Operators from StableHLO, with its way to describe windows and indices."""

import numpy as np

from support.tflite_cases.making import AB, ZERO, built, case, whole
from support.tflite_models import Fed, floats, ints, made, weights

case(
    "REDUCE_WINDOW",
    AB,
    ZERO,
    *np.int64([[2, 3], [1, 2], [2, 1]]),
    options="ReduceWindow",
    reduce_function=1,
)
case(
    "STABLEHLO_PAD",
    *(AB, ZERO),
    options="StablehloPad",
    edge_padding_low=[1, -2],
    edge_padding_high=[0, 1],
    interior_padding=[2, 0],
)


@built("STABLEHLO_RNG_BIT_GENERATOR")
def _(graph):
    outputs = [graph.tensor((2,), "uint64"), graph.tensor((3, 2), "uint32")]
    options = made("StablehloRngBitGeneratorOptions")
    graph.node("STABLEHLO_RNG_BIT_GENERATOR", [Fed((2,), "uint64")], outputs, options)
    return outputs


@built("STABLEHLO_GATHER")
def _(graph):
    options = made("StablehloGatherOptions", offset_dims=[1], collapsed_slice_dims=[0])
    options.startIndexMap, options.indexVectorDim, options.sliceSizes = [0], 2, [1, 3]
    inputs = floats(4, 3), whole("a", "b", 1)
    return graph.add("STABLEHLO_GATHER", *inputs, options=options, dims=("a", 3, "b"))


def sum_of_two(graph):
    inner = graph.another()
    return inner.gives(inner.add("STABLEHLO_ADD", floats(), floats())).number


@built("STABLEHLO_REDUCE_WINDOW")
def _(graph):
    options = made(
        "StablehloReduceWindowOptions",
        window_dimensions=[2, 3],
        window_strides=[1, 2],
        base_dilations=[2, 1],
        window_dilations=[1, 1],
        padding=[0, 1, 1, 0],
        body_subgraph_index=sum_of_two(graph),
    )
    return graph.add("STABLEHLO_REDUCE_WINDOW", AB, ZERO, options=options)


@built("STABLEHLO_SCATTER")
def _(graph):
    options = made(
        "StablehloScatterOptions",
        update_window_dims=[1],
        inserted_window_dims=[0],
        scatter_dims_to_operand_dims=[0],
        index_vector_dim=1,
        update_computation_subgraph_index=sum_of_two(graph),
    )
    return graph.add("STABLEHLO_SCATTER", floats("a", 3), ints([0]), weights(1, 3), options=options)
