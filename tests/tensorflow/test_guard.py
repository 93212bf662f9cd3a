"""`--run` refuses a graph with effects. No such graph here ever reaches a session."""

import numpy as np
import pytest
import tensorflow as tf

import shapewright

v1, raw = tf.compat.v1, tf.raw_ops
REMOTE = "nowhere://bucket/file"  # a scheme that no file system has


def frozen(effect):
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [None], "x")
        with tf.control_dependencies([effect(x)]):
            tf.identity(x, "y")
    return graph.as_graph_def()


def run(model, **given):
    return shapewright.check(model, run=True, **given)


def first_of(dataset):
    return v1.data.make_one_shot_iterator(dataset).get_next()


def write(_):
    return tf.io.write_file("notes.txt", "lost")


def in_a_branch(x):
    def writes():
        with tf.control_dependencies([write(x)]):
            return x + 1

    return tf.cond(tf.reduce_sum(x) > 9, tf.function(writes), lambda: x)


EFFECTS = {
    "write": (write, r"node WriteFile \(WriteFile\) would write a file"),
    "save": (
        lambda x: raw.SaveV2(prefix="c", tensor_names=["x"], shape_and_slices=[""], tensors=[x]),
        "SaveV2",
    ),
    "nested": (in_a_branch, r"in the function .*\(WriteFile\)"),
    "print": (lambda x: tf.print(x, output_stream="file://notes.txt"), "PrintV2"),
    "debug": (lambda x: raw.DebugIdentity(input=x, debug_urls=["file://dump"]), "write a file"),
    "cache": (lambda _: first_of(tf.data.Dataset.range(3).cache("cache")), "CacheDataset"),
    "snapshot": (lambda _: first_of(tf.data.Dataset.range(3).snapshot("s")), "SnapshotDataset"),
    "python": (lambda x: v1.py_func(abs, [x], tf.float32, stateful=False), "outside the graph"),
    "unlisted": (lambda _: raw.SummaryWriter(), "may act outside"),
    "remote": (lambda _: tf.io.read_file(REMOTE), "open a connection"),
    "remote argument": (
        lambda _: tf.function(tf.io.read_file)(tf.constant(REMOTE)),
        "open a connection",
    ),
    "remote dataset": (lambda _: first_of(tf.data.TextLineDataset([REMOTE])), "connection"),
    "computed": (lambda _: tf.io.read_file(tf.strings.join(["nowhere:/", "/a"])), "computed path"),
}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_session(monkeypatch):
    def session(*_, **__):
        pytest.fail("the graph was not refused")

    return lambda: monkeypatch.setattr("tensorflow.compat.v1.Session", session)


@pytest.mark.parametrize("case", EFFECTS)
def test_an_effect_is_refused(case, no_session):
    effect, message = EFFECTS[case]
    model = frozen(effect)
    no_session()
    with pytest.raises(shapewright.ModelError, match=message):
        run(model, outputs="y")


def test_an_initialiser_is_checked(no_session):
    with tf.Graph().as_default() as graph:
        with tf.control_dependencies([write(None)]):
            start = tf.constant(1.0)
        v1.get_variable("v", initializer=start)
        tf.identity(v1.placeholder(tf.float32, [None], "x"), "y")
    no_session()
    with pytest.raises(shapewright.ModelError, match="WriteFile"):
        run(graph.as_graph_def(), outputs="y")


def save_v1(path, signature_input, init=lambda: None):
    with v1.Session(graph=tf.Graph()) as session:
        x, v = signature_input(), v1.get_variable("v", initializer=2.0)
        session.run(v.initializer)
        signature = v1.saved_model.predict_signature_def({"x": x}, {"y": x * v})
        builder = v1.saved_model.Builder(str(path))
        builder.add_meta_graph_and_variables(
            session, ["serve"], {"serving_default": signature}, main_op=init()
        )
        builder.save()
    return path


def test_a_saved_models_init_operator_is_checked(tmp_path, no_session):
    path = save_v1(tmp_path / "m", lambda: v1.placeholder(tf.float32, [None]), lambda: write(0))
    no_session()
    with pytest.raises(shapewright.ModelError, match="WriteFile"):
        run(path)


def test_a_saver_and_what_a_feed_cuts_off_are_no_obstacle(tmp_path):
    def made_in_python():
        return tf.ensure_shape(v1.py_func(lambda: np.ones(3, "f"), [], tf.float32), [3])

    assert run(save_v1(tmp_path / "m", made_in_python)).ok


def test_a_table_is_filled_from_an_asset(tmp_path):
    (tmp_path / "words.txt").write_text("a\nb\n")
    module = tf.Module()
    words = tf.lookup.TextFileInitializer(str(tmp_path / "words.txt"), tf.string, -2, tf.int64, -1)
    module.table, module.v = tf.lookup.StaticHashTable(words, -1), tf.Variable(2, dtype=tf.int64)
    module.f = tf.function(
        lambda x: module.table.lookup(x) * module.v,
        input_signature=[tf.TensorSpec([None], tf.string)],
    )
    tf.saved_model.save(module, str(tmp_path / "m"))
    result = run(tmp_path / "m")
    assert result.ok
    assert all(trial.compared for trial in result.trials)


def test_a_fed_path_must_be_local(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.io.read_file(v1.placeholder(tf.string, [], "path"))
    (tmp_path / "a.txt").write_text("text")
    assert run(graph.as_graph_def(), data={"path": "a.txt"}).ok
    with pytest.raises(shapewright.ModelError, match="open a connection"):
        run(graph.as_graph_def(), data={"path": REMOTE})


def test_effects_in_memory_run_and_leave_stdout_alone(capfd):
    def harmless(x):
        cached = first_of(tf.data.Dataset.range(3).cache())
        printed = raw.PrintV2(input="from the graph", output_stream="stdout")
        return tf.group(
            cached, printed, tf.random.normal([2]), raw.DebugIdentity(input=x, tensor_name="x:0")
        )

    assert run(frozen(harmless), outputs="y").ok
    out, err = capfd.readouterr()
    assert (out, "from the graph" in err) == ("", True)
