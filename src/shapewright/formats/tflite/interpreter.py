"""Runs a model once in LiteRT. It is a script, since LiteRT ends its process on many bad sizes.

It reads a pickled request, and writes a pickled list of arrays or the text of an error.
"""

import os
import pickle
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


def run(path: str, feeds: Mapping[int, Any], fetched: Sequence[int], delegates: bool) -> list[Any]:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    kernels = OpResolverType.AUTO if delegates else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(path, experimental_op_resolver_type=kernels)
    for index, array in feeds.items():
        interpreter.resize_tensor_input(index, array.shape)
    interpreter.allocate_tensors()
    for index, array in feeds.items():
        if array.size:  # LiteRT takes no data for an empty tensor, and gives none
            interpreter.set_tensor(index, array)
    interpreter.invoke()
    outputs = {y["index"]: y for y in interpreter.get_output_details()}
    return [
        interpreter.get_tensor(y["index"]) if all(y["shape"]) else np.empty(y["shape"], y["dtype"])
        for y in map(outputs.__getitem__, fetched)
    ]


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # what the kernels print must not end up in the answer
        try:
            pickle.dump(run(*pickle.load(sys.stdin.buffer)), answer)
        except (RuntimeError, ValueError, MemoryError) as error:
            pickle.dump(str(error), answer)
