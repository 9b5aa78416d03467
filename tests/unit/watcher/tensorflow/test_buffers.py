"""The buffers of a graph, on a stand-in for TensorFlow's."""

from types import SimpleNamespace

from leaklab.watcher.tensorflow.buffers import graph_buffers

FLOAT = SimpleNamespace(name="float32", size=4)


def graph(*ops):
    """Each op is its type, the numbers of the ops that feed it, and the width of its output."""
    made = []
    for number, (op_type, inputs, width) in enumerate(ops):
        shape = SimpleNamespace(rank=2, as_list=lambda width=width: [None, width])
        output = SimpleNamespace(name=f"op{number}:0", dtype=FLOAT, shape=shape)
        tensors = [made[source].outputs[0] for source in inputs]
        made.append(SimpleNamespace(type=op_type, name=f"op{number}", inputs=tensors, outputs=[output]))
    return SimpleNamespace(get_operations=lambda: made, outputs=made[-1].outputs)


def lives(*ops):
    return [(buffer.shape[1], buffer.made, buffer.freed) for buffer in graph_buffers(graph(*ops))]


def test_a_buffer_lives_until_its_last_use_and_an_argument_until_the_end():
    ops = [("Placeholder", [], 8), ("Const", [], 99), ("MatMul", [0, 1], 16), ("MatMul", [2, 1], 2)]
    assert lives(*ops) == [(8, 0, 4), (16, 2, 3), (2, 3, 4)]


def test_views_and_ops_in_place_make_no_buffer():
    ops = [("Placeholder", [], 8), ("MatMul", [0], 16), ("Relu", [1], 16), ("Reshape", [2], 16)]
    assert lives(*ops) == [(8, 0, 4), (16, 1, 4)]


def test_an_input_that_is_needed_later_is_not_written_over():
    ops = [("Placeholder", [], 8), ("MatMul", [0], 16), ("Relu", [1], 16), ("MatMul", [1, 2], 2)]
    assert lives(*ops) == [(8, 0, 4), (16, 1, 3), (16, 2, 3), (2, 3, 4)]


def test_a_graph_that_calls_another_gives_no_answer():
    assert graph_buffers(graph(("Placeholder", [], 8), ("StatefulPartitionedCall", [0], 8))) is None
