"""Judges every tool on the models with free sizes: their shapes, and which sizes they accept."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from accuracy import onnx_peers, other_peers, product
from accuracy.cases import Case, Format, Shape, Sizes
from accuracy.claims import Claims, ShapeScore, score_shapes
from accuracy.recording import Trial
from accuracy.workers import Failed, Workers, cached

PRODUCT = "**shapewright**"


class Peer(NamedTuple):
    name: str
    label: str
    formats: tuple[Format, ...]
    infer: Callable[[Path], Claims] | None
    attempt: Callable[[Path, dict[str, Shape]], object]  # raises for sizes that it excludes


def _onnx_peer(name: str, label: str, function: Callable[..., Claims]) -> Peer:
    return Peer(name, label, ("ONNX",), function, function)


PEERS = [
    _onnx_peer("onnx", "onnx `shape_inference`", onnx_peers.onnx_inference),
    _onnx_peer("symbolic", "onnxruntime `symbolic_shape_infer`", onnx_peers.symbolic_inference),
    _onnx_peer("ir", "onnx-shape-inference", onnx_peers.ir_inference),
    _onnx_peer("tract", "tract", onnx_peers.tract_inference),
    Peer(
        "TensorFlow",
        "TensorFlow's import",
        ("TensorFlow",),
        other_peers.tensorflow_import,
        other_peers.tensorflow_import,
    ),
    Peer(
        "TFLite",
        "LiteRT, without a run",
        ("TFLite",),
        other_peers.stored_shapes,
        other_peers.plain_resize,
    ),
    Peer(
        "openvino",
        "OpenVINO `reshape`",
        ("ONNX", "TensorFlow", "TFLite"),
        None,
        other_peers.openvino_reshape,
    ),
]


class ShapeResult(NamedTuple):
    case: Case
    tool: str
    score: ShapeScore
    failure: Failed | None  # The tool gave no result, so that it has no shape exact.


class SizeResult(NamedTuple):
    case: Case
    tool: str
    failing: int
    missed: list[Sizes]
    false_alarms: list[Sizes]
    gave_up: bool  # A peer that fails even at the traced sizes is taken to exclude none.


def judge(
    case: Case, trials: list[Trial], build: Path, workers: Workers
) -> Iterator[ShapeResult | SizeResult]:
    path, folder = case.file(build, "free"), case.folder(build)
    given = [case.shapes(trial.sizes) for trial in trials]

    def attempts(peer: Peer) -> list[bool] | None:
        results = (workers.call(peer.name, _attempt, peer, path, shapes) for shapes in given)
        return None if next(results) else [True, *(not failure for failure in results)]

    claims = workers.call("shapewright", product.shapes, path)
    yield _shape_result(case, PRODUCT, trials, claims)
    accepted = None if isinstance(claims, Failed) else [*map(claims.accepts, given)]
    yield _size_result(case, PRODUCT, trials, accepted)
    for peer in PEERS:
        if case.format not in peer.formats:
            continue
        if peer.infer:
            infer = partial(workers.call, peer.name, peer.infer, path)
            claims = cached(folder / f"shapes-{peer.name}.pickle", infer)
            yield _shape_result(case, peer.label, trials, claims)
        accepted = cached(folder / f"accepts-{peer.name}.pickle", partial(attempts, peer))
        yield _size_result(case, peer.label, trials, accepted)


def _attempt(peer: Peer, path: Path, shapes: dict[str, Shape]) -> None:
    peer.attempt(path, shapes)


def _shape_result(
    case: Case, tool: str, trials: list[Trial], claims: Claims | Failed
) -> ShapeResult:
    if isinstance(claims, Failed):
        return ShapeResult(case, tool, score_shapes(case, trials, Claims({}, {})), claims)
    return ShapeResult(case, tool, score_shapes(case, trials, claims), None)


def _size_result(
    case: Case, tool: str, trials: list[Trial], accepted: list[bool] | None
) -> SizeResult:
    verdicts = list(zip(trials, accepted or [True] * len(trials), strict=True))
    return SizeResult(
        case,
        tool,
        failing=sum(not trial.traces for trial in trials),
        missed=[trial.sizes for trial, verdict in verdicts if verdict and not trial.traces],
        false_alarms=[trial.sizes for trial, verdict in verdicts if trial.traces and not verdict],
        gave_up=accepted is None,
    )
