"""Other tools on ONNX files. Given input shapes, each raises if it finds that they do not run."""

import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from accuracy.cases import Array, Feeds, Shape
from accuracy.claims import Claim, Claims, Dims
from accuracy.runtimes import expose_tensors

Given: TypeAlias = Mapping[str, Shape | Dims] | None


def load(path: Path, given: Given = None) -> Any:
    """As it is, with the exporter's declarations. New input shapes make those stale, so they go."""
    import onnx

    model = onnx.load(path)
    for value in model.graph.input:
        for axis, dim in enumerate(value.type.tensor_type.shape.dim):
            size = given[value.name][axis] if given else dim.dim_param or dim.dim_value
            if size and isinstance(size, int):
                dim.dim_value = size
            else:
                dim.dim_param = size or f"{value.name}_{axis}"
    if given:
        del model.graph.value_info[:]
        for value in model.graph.output:
            value.type.tensor_type.ClearField("shape")
    return model


def onnx_inference(path: Path, given: Given = None) -> Claims:
    from onnx.shape_inference import infer_shapes

    return _declared(infer_shapes(load(path, given), strict_mode=bool(given), data_prop=True))


def symbolic_inference(path: Path, given: Given = None) -> Claims:
    from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

    # Merging helps it to formulas, but would hide a clash between given sizes.
    inference = SymbolicShapeInference(2**31 - 1, not given, guess_output_rank=False, verbose=0)
    inference._preprocess(load(path, given))
    # What its infer_shapes does, but that throws away a result that is not complete.
    while inference.run_:
        inference._infer_impl()
    inference._update_output_from_vi()
    return _declared(inference.out_mp_)


def ir_inference(path: Path, given: Given = None) -> Claims:
    import onnx_ir
    from onnx_shape_inference import infer_symbolic_shapes

    model = infer_symbolic_shapes(onnx_ir.from_proto(load(path, given)), warn_on_missing=False)
    return _declared(onnx_ir.to_proto(model))


def _declared(model: Any) -> Claims:
    from onnx.helper import tensor_dtype_to_np_dtype

    def claim(tensor: Any) -> Claim:
        dtype = tensor_dtype_to_np_dtype(tensor.elem_type).name if tensor.elem_type else None
        dims = [d.dim_value if d.HasField("dim_value") else d.dim_param for d in tensor.shape.dim]
        return Claim(dtype, dims if tensor.HasField("shape") else None)

    graph = model.graph
    tensors = {v.name: claim(v.type.tensor_type) for v in (*graph.output, *graph.value_info)}
    return Claims({v.name: claim(v.type.tensor_type).dims or () for v in graph.input}, tensors)


def _in_tract(model: Any) -> Any:
    """Without the declared output shapes, to which tract would hold the model."""
    import tract

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        path.write_bytes(model.SerializeToString())
        loaded = tract.onnx().load(path)
    for index in range(loaded.output_count()):
        loaded.set_output_fact(index, None)
    return loaded


def tract_inference(path: Path, given: Given = None) -> Claims:
    """Its Python API shows only outputs, so every tensor is made one."""
    from tract import TractError

    model = load(path, given)
    if given:
        _in_tract(model).into_model()
        return Claims({}, {})
    inputs = _declared(model).inputs
    expose_tensors(model.graph)
    analysed = _in_tract(model)
    with suppress(TractError):  # What it has found until then stays.
        analysed.analyse()
    facts = [str(analysed.output_fact(index)) for index in range(analysed.output_count())]
    with suppress(TractError):  # A typed model has every shape, so it fills the gaps.
        typed = analysed.into_model().output_facts()
        facts = [str(t) if "?" in f or ".." in f else f for f, t in zip(facts, typed, strict=True)]
    names = [output.name for output in model.graph.output]
    return Claims(inputs, dict(zip(names, map(_tract_claim, facts), strict=True)))


def _tract_claim(fact: str) -> Claim:
    """From such as `batch,3,(height+1)/2,F32`. Its types are not ONNX's, so they are not judged."""
    shape = re.split(r" [^\w(]", fact.replace(", ", ","))[0]  # A constant's value follows.
    dims = [""]
    opened: list[int] = []
    for token in re.findall(r"\)/\d+|.", shape):
        if token == "," and not opened:
            dims.append("")
            continue
        if token == "(":
            opened.append(len(dims[-1]))
        elif token.startswith(")"):
            start = opened.pop()
            if token != ")":  # Its division binds tightest: `2*(n)/4` is `2*(n//4)`.
                dims[-1] = f"{dims[-1][:start]}({dims[-1][start:]})/{token[1:]})"
                continue
        dims[-1] += token
    return Claim(None, None if ".." in dims else dims[:-1])


def tract_outputs(path: Path, feeds: Feeds) -> list[Array] | None:
    """None if it refuses these input shapes."""
    from tract import TractError

    try:
        model = _in_tract(load(path, {name: v.shape for name, v in feeds.items()})).into_model()
    except TractError:
        return None
    return [tensor.to_numpy() for tensor in model.into_runnable().run(list(feeds.values()))]
