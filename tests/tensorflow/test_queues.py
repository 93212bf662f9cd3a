"""Queues, barriers and staging areas, against TensorFlow."""

import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.ops import data_flow_ops

from support.onnx_models import fed, grid
from support.tf_graphs import check, graph

raw, FLOATS = tf.raw_ops, [tf.float32]
MATRIX, SIZES = fed("n", "m"), grid(n=[1, 2, 4], m=[3, 2])


def after(step, make):
    with tf.control_dependencies([step]):
        return make()


def batch_through(queue, x):
    return after(queue.enqueue_many([x]), lambda: queue.dequeue_many(tf.shape(x)[0]))


def one_through(queue, x):
    return after(queue.enqueue([x]), queue.dequeue)


def by_priority(x):
    queue = tf.queue.PriorityQueue(9, FLOATS, [[3]])
    return after(queue.enqueue([tf.constant(1, tf.int64), x[0]]), queue.dequeue)


def old_queue(x):
    handle = raw.FIFOQueue(component_types=FLOATS, shapes=[[3]])
    step = raw.QueueEnqueue(handle=handle, components=[x[0]])
    return handle, after(step, lambda: raw.QueueDequeue(handle=handle, component_types=FLOATS))


def picked_queue(x):
    queues = [tf.queue.FIFOQueue(99, FLOATS, [[3]]) for _ in range(2)]
    handle = tf.cond(x[0, 0] > 0, lambda: queues[0].queue_ref, lambda: queues[1].queue_ref)
    return one_through(tf.queue.QueueBase(FLOATS, None, None, handle), x[0])


def barrier(x):
    gate = data_flow_ops.Barrier(FLOATS, [[3]])
    step = gate.insert_many(0, ["a", "b"], tf.ones([2, 3]))
    return after(step, lambda: [gate.take_many(2), gate.ready_size(), gate.incomplete_size()])


def staged(x):
    area = data_flow_ops.StagingArea([tf.float32, tf.int32])
    return after(area.put([x, tf.shape(x)]), lambda: [area.get(), area.size()])


def staged_by_key(x):
    area, key = data_flow_ops.MapStagingArea([tf.float32, tf.int32]), tf.constant(1, tf.int64)
    return after(area.put(key, [x, tf.shape(x)], [0, 1]), lambda: area.get(key))[1]


EXACT = {
    "fifo": lambda x: one_through(tf.queue.FIFOQueue(9, FLOATS, [[2, 3]]), x),
    "many": lambda x: batch_through(tf.queue.FIFOQueue(9, FLOATS, [[3]]), x),
    "shuffled": lambda x: batch_through(tf.queue.RandomShuffleQueue(9, 0, FLOATS, [[3]]), x),
    "undeclared": lambda x: one_through(tf.queue.FIFOQueue(9, FLOATS), tf.ones([5, 2])),
    "state": lambda x: [(queue := tf.queue.FIFOQueue(9, FLOATS)).size(), queue.is_closed()],
    "priority": by_priority,
    "old": old_queue,
    "picked": picked_queue,
    "barrier": barrier,
}


def what_is_left(x):
    queue = tf.queue.FIFOQueue(9, FLOATS, [[3]])
    return after(after(queue.enqueue_many([x]), queue.close), lambda: queue.dequeue_up_to(8))


def two_writers(x):
    queue = tf.queue.FIFOQueue(9, FLOATS)
    first = one_through(queue, tf.ones([2, 3]))
    return first, after(first, lambda: one_through(queue, tf.ones([5, 3])))


PARTLY = {
    "padded": lambda x: batch_through(tf.queue.PaddingFIFOQueue(9, FLOATS, [[None]]), x),
    "two_writers": two_writers,
    "staged": staged,
    "staged_by_key": staged_by_key,
}


@pytest.mark.parametrize("name", EXACT)
def test_operator(name):
    check(graph(EXACT[name], MATRIX), SIZES)


@pytest.mark.parametrize("name", PARTLY)
def test_operator_with_sizes_from_data(name):
    built = graph(PARTLY[name], MATRIX)
    check(built, SIZES, exact=False)
    assert all(y.shape is not None for y in built.infer().outputs.values())


def test_a_closed_queue_may_give_fewer():
    check(graph(what_is_left, MATRIX), [{"n": 2, "m": 3}], exact=False)


def test_what_comes_out_may_be_from_an_earlier_run():
    def write(x):
        queue = tf.queue.FIFOQueue(9, FLOATS)
        return after(after(queue.enqueue([x]), lambda: queue.enqueue([x])), queue.dequeue)

    result = graph(write, MATRIX).infer()
    (output,) = result.outputs.values()
    assert len(output.shape) == 2
    assert not {"n", "m"} & set(map(str, output.shape))
    assert "only this graph fills its queues and staging areas" in result.assumes
