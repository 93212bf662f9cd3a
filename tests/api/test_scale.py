"""Work grows in step with the graph. It is counted in calls, since times vary."""

import cProfile
import runpy
from pathlib import Path

import pytest

import shapewright

GRAPHS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/graphs.py"))
NESTED = GRAPHS["NESTED"]


def on_copies_of_one_predicate(nodes):
    graph = GRAPHS["tf_switch"](nodes)
    last = "test0"
    for node in graph.node:
        if node.name.endswith("/pred_id"):
            node.input[0], last = last, node.name
        elif node.op == "Switch" and node.input[0] == node.input[1]:
            node.input[:] = [last, last]
    return graph


def with_gradients(nodes):
    """A second row of conds, in reverse, each of which reads inside one of the first."""
    graph = GRAPHS["tf_switch"](nodes)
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
    return graph


LARGE = GRAPHS["LARGE"] | {"copies": on_copies_of_one_predicate, "gradients": with_gradients}


def describe(model):
    shapewright.infer(model).to_dict()
    shapewright.check(model)
    shapewright.flow(model).to_dict()


def answer_everything(model):
    describe(model)
    shapewright.why(model, "y" if hasattr(model, "graph") else "y:0")


def calls(model, task=answer_everything):
    profile = cProfile.Profile()
    profile.runcall(task, model)
    return sum(entry.callcount for entry in profile.getstats())


def result_of(model):
    result = shapewright.infer(model, outputs="y")
    return str(*result.outputs.values()).replace("x_0", "batch")


@pytest.mark.parametrize("kind", LARGE)
def test_work_is_linear(kind):
    make = LARGE[kind]
    # `why` adds up a symbol for each input of a Concat, until the budget for a formula ends that.
    task = describe if "fan" in kind else answer_everything
    task(make(30))  # imports the rules
    assert calls(make(480), task) < 4.3 * calls(make(120), task)


@pytest.mark.parametrize("kind", ["onnx-chain", "tf-chain"])
def test_nothing_recurses_along_a_chain(kind):
    model = LARGE[kind](2400)
    getattr(model, "graph", model).node.reverse()
    assert result_of(model) == "float32[batch, 8]"
    assert shapewright.check(model).ok
    (trace,) = shapewright.why(model, "y" if kind == "onnx-chain" else "y:0").traces
    assert trace.dims[0][0].is_input


@pytest.mark.parametrize("kind", ["onnx-if", "tf-switch", "tf-if", "copies", "gradients"])
def test_a_row_of_branches(kind):
    model = LARGE[kind](140)
    assert result_of(model) == "float32[batch, 8]"
    inputs = {region.inputs for region in shapewright.flow(model).regions}
    assert inputs == {("x",) if kind == "onnx-if" else ("x:0",)}


@pytest.mark.parametrize("kind", NESTED)
def test_nested_loops_are_not_exponential(kind):
    assert result_of(NESTED[kind](8)) == "float32[257*batch, 8]"
    # Two passes a level would make this 16 times as much.
    assert calls(NESTED[kind](8), shapewright.infer) < 8 * calls(NESTED[kind](4), shapewright.infer)
