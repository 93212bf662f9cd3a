"""What the commands make of a .tflite file, and of a damaged one."""

import runpy
import struct
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

import shapewright
from shapewright import ReadError
from shapewright.formats.tflite import schema
from support.tflite_cases import CASES
from support.tflite_models import floats, ints, made, main_graph, weights

FUSED = "stem/Relu;stem/FusedBatchNormV3;stem/BiasAdd;stem/Conv2D"


def test_the_schema_is_that_of_the_installed_litert():
    tool = runpy.run_path(Path(__file__).parents[2] / "tools/generate_tflite_schema.py")
    assert tool["schema_text"]() == Path(schema.__file__).with_name("schema.txt").read_text()


def test_an_input_has_its_key_and_quantisation(detector):
    result = shapewright.infer(detector)
    (entry,), (image,) = result.to_dict()["inputs"].values(), result.inputs.values()
    quantization = {"scale": 1 / 128, "zero_point": 0, "axis": None}
    assert entry == image.to_dict()
    assert entry == {
        "dtype": "int8",
        "shape": [1, 32, 32, 3],
        "key": "image",
        "quantization": quantization,
    }


def test_a_resize_names_the_node_that_holds_the_old_size(detector):
    failure = shapewright.check(detector, inputs={"image": [1, 48, 32, 3]}).failure
    assert (failure.node, failure.nearest) == ("head/Reshape#2", {"image_1": [32]})
    verdict = shapewright.check(detector, inputs={"image": [1, 16, 64, 3]}, run=True)
    assert (verdict.ok, verdict.trials[0].compared) == (True, 4)


def test_a_run_reports_litert_s_refusal(detector):
    (trial,) = shapewright.check(detector, inputs={"image": [2, 32, 32, 3]}, run=True).trials
    assert "num_input_elements != num_output_elements" in trial.error


@pytest.mark.parametrize(
    ("name", "tensor"),
    [("boxes", "PartitionedCall:0"), ("stem/Relu", FUSED), ("stem/Relu;...", FUSED)],
)
def test_a_tensor_goes_by_its_key_or_its_first_name(detector, name, tensor):
    assert list(shapewright.infer(detector, outputs=name).outputs) == [tensor]
    assert shapewright.why(detector, name).traces[0].name == tensor


def test_a_signature_is_chosen_by_name():
    graph = main_graph()
    for own, key in ((graph, "encode"), (graph.another(), "decode")):
        x = own.input(f"{key}_x:0", ("a", len(graph.model.subgraphs)))
        own.sign(key, {"x": x}, {"y": own.add("TILE", x, ints(2, 1), name=key)})
    content = graph.packed()
    assert list(shapewright.infer(content).outputs) == ["encode"]
    verdict = shapewright.check(content, signature="decode", dims={"x_0": 3}, run=True)
    assert (verdict.outputs["decode"].shape, verdict.ok) == ((6, 2), True)
    assert shapewright.infer(content, signature="decode").summary.operators == {"TILE": 1}
    with pytest.raises(ReadError, match="The signatures are: encode, decode"):
        shapewright.infer(content, signature="other")


def test_tensors_are_named_apart():
    graph = main_graph()
    y = graph.add("ABS", graph.add("ABS", graph.input("", (2,)), name="y"), name="y")
    assert list(shapewright.infer(graph.gives(y).packed()).tensors) == ["tensor_0", "y@1", "y"]


def test_the_linter_checks_stored_shapes():
    graph = main_graph()
    content = graph.gives(graph.add("ABS", floats("a", 3), dims=(1, 3), name="y")).packed()
    (finding,) = shapewright.check(content).findings
    assert finding.message.startswith("y is declared ?[1, 3], but is float32[x0_0, 3].")


@pytest.mark.parametrize(
    ("op", "sizes", "macs"),
    [
        ("CONV_2D", (1, 4, 6), 2 * 2 * 4 * 18),
        ("DEPTHWISE_CONV_2D", (1, 4, 6), 2 * 2 * 4 * 9),
        ("FULLY_CONNECTED", (1, 2, 6), 2 * 4 * 6),
        ("UNIDIRECTIONAL_SEQUENCE_LSTM", (2, 7, 3), 14 * (4 * 12 + 4 * 20 + 20)),
    ],
)
def test_multiply_accumulates(op, sizes, macs):
    content = next(case for case in CASES if case.op == op).graph.packed()
    dims = {f"x0_{axis}": size for axis, size in enumerate(sizes)}
    assert shapewright.cost(content, dims=dims).macs.formula == macs


def test_flow_and_report_take_a_loop(tmp_path):
    content = next(case for case in CASES if case.op == "WHILE").graph.packed()
    (region,) = shapewright.flow(content).regions
    assert str(region.trips) == "x0_0 - 1"
    shapewright.report(content, tmp_path / "report.html")
    assert "WHILE" in (tmp_path / "report.html").read_text()


def test_reading_imports_no_numpy_or_protobuf(detector):
    code = (
        "import sys, shapewright; shapewright.infer(sys.argv[1]).to_dict();"
        "print([name for name in ('numpy', 'google', 'flatbuffers') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code, detector], text=True) == "[]\n"


def test_weights_stay_on_disk(tmp_path):
    graph, size = main_graph(), 1 << 26
    table = graph.constant(weights(1, 1))
    graph.table.tensors[table].shape = [size // 1024, 256]
    graph.model.buffers[-1] = made("Buffer", offset=4096, size=size)
    path = graph.gives(graph.add("FULLY_CONNECTED", floats(1, 256), table)).saved(
        tmp_path / "large.tflite"
    )
    with path.open("r+b") as stream:
        stream.truncate(4096 + size)
    shapewright.set_shapes(path, batch=True)  # so that its imports do not count
    tracemalloc.start()
    shapewright.set_shapes(path, path, batch=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (peak < size // 8, path.stat().st_size > size) == (True, True)


def test_every_truncation_gets_one_message(detector):
    content = detector.read_bytes()
    for length in range(8, len(content) - 16, 7):
        with pytest.raises(ReadError, match=r"is damaged or truncated: .* lies outside the file"):
            shapewright.infer(content[:length])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda graph: graph.table.operators[0].inputs.append(9),
            "node 0 of subgraph 0 names tensor 9",
        ),
        (lambda graph: graph.gives(-1), "subgraph 0 names tensor -1"),
        (lambda graph: graph.model.operatorCodes.clear(), "names operator code 0, of 0"),
        (lambda graph: graph.tensor(buffer=4), "tensor 2 of subgraph 0 names buffer 4"),
        (lambda graph: graph.sign("s", {"x": 7}, {}), "the signature 's' names tensor 7"),
        (lambda graph: graph.node("ABS", [1], [0]), "writes 't0' after it was read or written"),
        (
            lambda graph: graph.node(
                "CALL_ONCE", [], [], made("CallOnceOptions", init_subgraph_index=3)
            ),
            "names subgraph 3, of 1",
        ),
        (
            lambda graph: graph.model.buffers.append(made("Buffer", offset=64, size=1 << 40)),
            r"the data of a table \(Buffer\) lies outside the file",
        ),
    ],
)
def test_an_index_that_leaves_its_list_is_refused(change, message):
    graph = main_graph()
    change(graph.gives(graph.add("ABS", floats(1))))
    with pytest.raises(ReadError, match=message):
        shapewright.infer(graph.packed())


def test_tables_that_share_their_parts_without_end_are_refused():
    """A thousand subgraphs are one, and so are its thousand tensors."""
    content, count = bytearray(struct.pack("<I4s", 20, b"TFL3")), 1000

    def holder_and_vector(slot, ahead):
        start = len(content)
        content.extend(struct.pack("<6H", 10, 8, *(4 * (at == slot) for at in range(4))))
        content.extend(struct.pack("<iII", len(content) - start, 4, count))
        content.extend(b"".join(struct.pack("<I", 4 * (count - at) + ahead) for at in range(count)))

    holder_and_vector(2, 12)
    holder_and_vector(0, 4)
    content.extend(struct.pack("<2Hi", 4, 4, 4))
    with pytest.raises(ReadError, match="point at the same bytes over and over"):
        shapewright.infer(content)
