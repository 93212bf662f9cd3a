"""Work grows in step with the graph. It is counted in calls, since times vary."""

import cProfile

import pytest
from tasks import tasks

import graphs
import shapewright
from graphs import NESTED
from shapewright.algebra import Facts, any_of, equal, symbol
from shapewright.algebra.prover import Prover
from shapewright.algebra.search import Search, predicates
from shapewright.cli.group import run
from shapewright.schemas import message_class


def switches(nodes):
    return message_class("tensorflow.GraphDef").FromString(graphs.LARGE["tf-switch"](nodes))


def on_copies_of_one_predicate(nodes):
    graph = switches(nodes)
    last = next(node.name for node in graph.node if node.op == "Greater")
    for node in graph.node:
        if node.name.endswith("/pred_id"):
            node.input[0], last = last, node.name
        elif node.op == "Switch" and node.input[0] == node.input[1]:
            node.input[:] = [last, last]
    return graph.SerializeToString()


def with_gradients(nodes):
    """A second row of conds, in reverse, each of which reads inside one of the first."""
    graph = switches(nodes)
    last = graph.node.pop().input[0]

    def add(op, name, *inputs):
        graph.node.add(op=op, name=name, input=inputs).attr["T"].type = 1
        return name

    for at in reversed(range(nodes // 10)):
        switch = add("Switch", f"back{at}/Switch", last, f"cond{at}/pred_id")
        sides = [
            add("Mul", f"back{at}/{op}", f"{switch}:{port}", f"cond{at}/{op}")
            for port, op in enumerate(("Abs", "Relu"))
        ]
        last = add("Merge", f"back{at}/Merge", *sides)
    add("Identity", "y", last)
    return graph.SerializeToString()


LARGE = graphs.LARGE | {"copies": on_copies_of_one_predicate, "gradients": with_gradients}


def describe(model):
    shapewright.infer(model).to_dict()
    shapewright.check(model)
    shapewright.flow(model).to_dict()


def answer_everything(model):
    describe(model)
    shapewright.why(model, "y")


def calls(model, task=answer_everything, of=None):
    profile = cProfile.Profile()
    profile.runcall(task, model)
    return sum(
        entry.callcount for entry in profile.getstats() if not of or entry.code is of.__code__
    )


def result_of(model):
    result = shapewright.infer(model, outputs="y")
    return str(*result.outputs.values())


@pytest.mark.parametrize("kind", LARGE)
def test_work_is_linear(kind):
    make = LARGE[kind]
    # `why` adds up a symbol for each input of a Concat, until the budget for a formula ends that.
    task = describe if "fan" in kind else answer_everything
    task(make(30))  # imports the rules
    assert calls(make(480), task) < 4.3 * calls(make(120), task)


@pytest.mark.parametrize("kind", ["onnx-chain", "tf-chain"])
def test_nothing_recurses_along_a_chain(kind):
    proto = "onnx.ModelProto" if kind == "onnx-chain" else "tensorflow.GraphDef"
    model = message_class(proto).FromString(LARGE[kind](2400))
    getattr(model, "graph", model).node.reverse()
    assert result_of(model) == "float32[batch, 8]"
    assert shapewright.check(model).ok
    (trace,) = shapewright.why(model, "y" if kind == "onnx-chain" else "y:0").traces
    assert trace.dims[0][0].is_input


@pytest.mark.parametrize(
    "kind", ["onnx-if", "tflite-if", "tf-switch", "tf-if", "copies", "gradients"]
)
def test_a_row_of_branches(kind):
    model = LARGE[kind](140)
    assert result_of(model) == "float32[batch, 8]"
    inputs = {region.inputs for region in shapewright.flow(model).regions}
    assert inputs == {("x",) if kind in ("onnx-if", "tflite-if") else ("x:0",)}


@pytest.mark.parametrize("kind", NESTED)
def test_nested_loops_are_not_exponential(kind):
    assert result_of(NESTED[kind](8)) == "float32[257*batch, 8]"
    # Two passes a level would make this 16 times as much.
    assert calls(NESTED[kind](8), shapewright.infer) < 8 * calls(NESTED[kind](4), shapewright.infer)


def command_calls(folder, way, task, *counts, of=None):
    """At each count, after a run that imports all that the command needs."""

    def succeed(arguments):
        assert run(arguments) == 0

    succeed(tasks(folder, "onnx", way, 2)[task])
    return [calls(tasks(folder, "onnx", way, count)[task], succeed, of) for count in counts]


@pytest.mark.parametrize(
    ("way", "task"),
    [
        ("inputs", "check"),
        ("inputs", "check, in a range"),
        ("inputs", "export, trtexec"),
        ("inputs", "cost"),
    ],
)
def test_work_is_linear_in_the_sizes(tmp_path, way, task):
    small, large = command_calls(tmp_path, way, task, 10, 40)
    assert large < 4.2 * small


@pytest.mark.parametrize(("task", "counted"), [("cost", Facts.assume), ("cost --memory", None)])
def test_work_is_linear_in_the_caches(tmp_path, task, counted):
    small, large = command_calls(tmp_path, "caches", task, 22, 44, of=counted)
    assert large < 2.2 * small


def test_a_proof_does_not_go_through_the_cases_of_each_cache():
    a, b = symbol("a"), symbol("b")
    loose = [any_of(equal(b, 1), equal(b, symbol(f"past{at}"))) for at in range(20)]
    odd = any_of(equal(a, 5), equal(a, 7), equal(a, 9))
    assert Prover(Facts(), budget=8).refutes([*loose, odd, equal(a * b, 12)])


def test_many_ranges_from_zero(tmp_path):
    """Each subset of them may be empty, and there are 2**20."""
    model = tasks(tmp_path, "onnx", "inputs", 20)["show"][1]
    found = shapewright.check(model, dims={f"length{at}": (0, 5) for at in range(20)})
    alone = shapewright.check(model, dims={"length0": (0, 5)})
    assert [*found.sizes.values()] == [alone.sizes["length0"]] * 20 == [[0, 2, 4]] * 20


def test_a_pinned_size_is_found_among_many_conditions():
    writer = graphs.WRITERS["onnx"]()
    outputs = graphs.layouts.caches(writer, 22)
    outputs["pinned"] = writer.op("MatMul", "mask", writer.weights(77, 2))
    findings = shapewright.check(writer.finish(outputs)).findings
    assert any(f.message.startswith("total is declared free, but only 77") for f in findings)


def test_a_search_is_linear_when_the_shared_size_comes_last():
    def search(count):
        *own, shared = sizes = [symbol(f"n{count}_{at}", order=at) for at in range(count + 1)]
        conditions = predicates(size + shared >= 9 for size in own)
        sample = Search(conditions, dict.fromkeys(sizes, (1, None))).sample({})
        assert all(sample[size.name] + sample[shared.name] >= 9 for size in own)

    assert calls(240, search) < 4.5 * calls(60, search)
