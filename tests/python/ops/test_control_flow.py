"""Conditionals and loops, in TensorFlow 2's functional form and in TensorFlow 1's Switch, Merge and frames."""

import contextlib

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.ops import control_flow_util

import engines
from c_api import StatusError
from differential import expect_error, expect_same, floats, v1, value_of

raw = tf.raw_ops
WITH_RANK = ("constant", "fed", "open batch")


@pytest.fixture(params=["functions", "frames"])
def either_form(request, monkeypatch):
    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", request.param == "functions")


@pytest.fixture
def frames(monkeypatch):
    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", False)


@contextlib.contextmanager
def running(graph, variant="best"):
    """Gives a function that runs the graph, and returns the fetches as lists or numbers."""
    session = engines.session(graph.as_graph_def().SerializeToString(), variant)

    def run(*fetches, feeds=None, targets=()):
        values = {tensor.name: value_of(value) for tensor, value in (feeds or {}).items()}
        results = session.run(values, [fetch.name for fetch in fetches], [target.name for target in targets])
        return [result.array.tolist() for result in results]

    with contextlib.closing(session):
        yield run


@pytest.mark.usefixtures("either_form")
@pytest.mark.parametrize("pick", [0, 1, 7])
def test_only_the_chosen_branch_runs(pick):
    def branches(x, pick):
        safe = tf.cond(pick < 2, lambda: tf.gather(x, pick), lambda: -x[0])
        nested = tf.cond(pick > 0, lambda: tf.cond(pick > 1, lambda: x[:1], lambda: x + 1), lambda: x * 2)
        return safe, nested, tf.shape(nested)

    expect_same(branches, floats(2, 3), pick)


@pytest.mark.parametrize("pick", [-1, 1])
def test_a_case_out_of_range_takes_the_last_branch(pick):
    expect_same(lambda x, i: tf.switch_case(i, [lambda: x, lambda: x[:, :1], lambda: x + x]), floats(2, 3), pick)


def test_truth_of_numbers_strings_and_arrays():
    inputs = 0, 2.5, "", "a", np.zeros(1, np.int32), np.zeros(0, np.int32)
    expect_same(lambda *xs: [raw.ToBool(input=x) for x in xs], *inputs)


def test_deadness_follows_control_edges_and_stops_at_a_merge_or_a_trigger():
    def graph(x, pred):
        untaken, taken = raw.Switch(data=x, pred=pred)
        with tf.control_dependencies([tf.identity(untaken)]):
            dead = tf.constant(1.0)
            trigger = raw.ControlTrigger()
        with tf.control_dependencies([trigger]):
            live = x + 2
        return *raw.Merge(inputs=[dead, taken * 3]), live

    expect_same(graph, 5.0, True)


def test_fetching_a_dead_tensor_is_an_error():
    expect_error(lambda x, pred: raw.Switch(data=x, pred=pred)[0], 1.0, True, match="branch that was not taken")


@pytest.mark.usefixtures("either_form")
@pytest.mark.parametrize("limit", [0, 3])
def test_loops_nest_in_loops_and_in_conditionals(limit):
    def inner(i, x):
        doubled = tf.while_loop(lambda j, _: j < i, lambda j, y: (j + 1, y * 2), [0, x])[1]
        return i + 1, tf.cond(i > 1, lambda: doubled - 1, lambda: doubled + 1)

    def graph(x, limit):
        def loop():
            return tf.while_loop(lambda i, _: i < limit, inner, [0, x])

        return loop(), tf.cond(limit > 1, lambda: loop()[1], lambda: x)

    expect_same(graph, floats(2, 3), limit, modes=("constant", "open batch"))


@pytest.mark.usefixtures("either_form")
def test_a_loop_variable_may_change_its_shape():
    def graph(x):
        def step(a, b, c):
            return tf.concat([a, a], 0), a, b

        shapes = [tf.TensorShape([None, 2])] * 3
        grown = tf.while_loop(lambda a, *_: tf.size(a) < 30, step, [x, x, x], shape_invariants=shapes)
        return grown, [tf.shape(part) for part in grown]

    expect_same(graph, floats(1, 2), modes=WITH_RANK)


def test_for_counts_down_and_rejects_a_step_that_leads_away():
    def graph(start, limit, delta):
        body = tf.function(lambda i, total: total * 10 + i).get_concrete_function(*[tf.TensorSpec([], tf.int32)] * 2)
        return raw.For(start=start, limit=limit, delta=delta, input=[tf.constant(0)], body=body)

    expect_same(graph, 7, 0, -3)
    expect_error(graph, 0, 7, 0, match="steps of 0 do not lead")


def recurrence(x, steps=None, *, depth=5, joined=False, mixes_rows=False):
    """A recurrent layer over [batch, time, depth], which gives its last state and all its outputs."""
    weights = tf.Variable(floats(depth + 24, 24) / 4)
    rows = tf.transpose(x, [1, 0, 2])
    length = tf.shape(rows)[0]
    inputs = tf.TensorArray(tf.float32, length).unstack(rows)

    def step(t, h, outputs):
        if joined:
            z = tf.concat([inputs.read(t), h], 1) @ weights
        else:
            z = (inputs.read(t) @ weights[:depth] + floats(24)) + h @ weights[depth:]
        h = tf.tanh(z - tf.reduce_mean(z, 0) if mixes_rows else z)
        h.set_shape([None, 24])
        return t + 1, h, outputs.write(t, h)

    start = 0, tf.zeros([tf.shape(x)[0], 24]), tf.TensorArray(tf.float32, length, element_shape=[None, 24])
    count, last, outputs = tf.while_loop(lambda t, *_: t < length, step, start, maximum_iterations=steps)
    return count, last, outputs.stack()


@pytest.mark.usefixtures("either_form")
@pytest.mark.parametrize("options", [{}, {"joined": True}, {"mixes_rows": True}], ids=str)
def test_recurrent_layers_with_a_batch_that_threads_share(options):
    expect_same(lambda x: recurrence(x, **options), floats(13, 20, 5), modes=("open batch", "unknown shape"))


@pytest.mark.parametrize("batch", [2, 13])
def test_stacked_layers_overlap_or_share_their_batch(batch):
    def graph(x):
        for depth in (5, 24, 24):
            _, last, outputs = recurrence(x, depth=depth)
            x = tf.transpose(outputs, [1, 0, 2])
        return last, x

    expect_same(graph, floats(batch, 70, 5), modes=("open batch", "unknown shape"))


def test_the_two_directions_of_a_layer_run_side_by_side():
    def graph(x):
        forward, backward = recurrence(x)[2], recurrence(x[:, ::-1])[2]
        return tf.concat([forward, tf.reverse(backward, [0])], -1), recurrence(x)[1] + recurrence(-x)[1] * 2

    expect_same(graph, floats(2, 70, 5), modes=("open batch",))


def test_a_failure_in_one_of_two_overlapping_loops_ends_both():
    with tf.Graph().as_default() as graph:
        ids = v1.placeholder(tf.int32, [50])
        rows = tf.map_fn(lambda i: tf.gather(floats(3, 200), i), ids, fn_output_signature=tf.float32)
        sums = tf.map_fn(tf.reduce_sum, rows)
    with running(graph) as run, pytest.raises(StatusError, match="GatherV2"):
        run(sums, feeds={ids: np.arange(50, dtype=np.int32) // 10})


def test_a_loop_that_stops_early_leaves_zeros():
    expect_same(recurrence, floats(2, 6, 5), 4, modes=WITH_RANK)


@pytest.mark.parametrize("sequences", [False, True])
def test_stacked_masked_and_reversed_keras_layers(sequences):
    first = keras.layers.LSTM(16, return_sequences=True)
    second = keras.layers.GRU(8, return_sequences=sequences, go_backwards=sequences)
    first.build((None, None, 4))
    second.build((None, None, 16))
    model = tf.function(lambda x, mask: second(first(x), mask=mask))
    traced = model.get_concrete_function(tf.TensorSpec([None, None, 4]), tf.TensorSpec([None, None], tf.bool))
    frozen = convert_variables_to_constants_v2(traced, lower_control_flow=not sequences)

    def graph(x, mask):
        feeds = {tensor.name: value for tensor, value in zip(frozen.inputs, (x, mask), strict=True)}
        return tf.import_graph_def(frozen.graph.as_graph_def(), feeds, [frozen.outputs[0].name])

    expect_same(graph, floats(9, 40, 4), floats(9, 40) > -1, modes=("open batch",))


@pytest.mark.usefixtures("either_form")
def test_map_scan_and_fold_over_the_batch():
    def graph(x, words):
        scaled = tf.map_fn(lambda row: row * tf.reduce_sum(x), x)
        return scaled, tf.scan(tf.add, x), tf.foldr(tf.subtract, x), tf.map_fn(lambda word: word + "!", words)

    expect_same(graph, floats(3, 2), ["a", "", "ccc"], modes=("constant", "open batch"))


def test_a_counted_loop_that_reads_past_its_list_fails():
    def graph(x, steps):
        rows = tf.TensorArray(tf.float32, 0).unstack(x)
        return tf.while_loop(
            lambda i, _: i < steps, lambda i, total: (i + 1, total + tf.reduce_sum(rows.read(i))), [0, 0.0]
        )

    expect_error(graph, floats(2, 3), 3, match="2 elements")


@pytest.mark.usefixtures("either_form")
def test_a_variable_that_was_frozen_into_a_loop_or_a_branch_can_still_be_written():
    with tf.Graph().as_default() as graph:
        scale = tf.Variable(2.0)
        x, value = v1.placeholder(tf.float32, []), v1.placeholder(tf.float32, [])
        cubed = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * scale), [0, x])[1]
        chosen = tf.cond(x > 0, lambda: x * scale, lambda: x)
        write = scale.assign(value, read_value=False)
    with running(graph) as run:
        for number in range(1, 7):
            run(feeds={value: np.float32(number)}, targets=[write])
            assert run(cubed, chosen, feeds={x: np.float32(1)}) == [number**3, number]


def test_a_loop_sees_its_own_writes():
    def graph(x):
        total = tf.Variable(1.0)

        @tf.function
        def accumulate():
            for _ in tf.range(4):
                total.assign_add(total * x)
            return total.read_value()

        return accumulate()

    expect_same(graph, 0.5, modes=("constant", "fed"))


@pytest.mark.usefixtures("frames")
def test_a_frame_runs_only_the_variables_and_effects_that_are_needed():
    with tf.Graph().as_default() as graph:
        calls = v1.Variable(0, use_resource=False)
        unfed = v1.placeholder(tf.int32, [])
        inside = []

        def step(i, counted, other):
            inside.append(i + 1)
            with tf.control_dependencies([v1.assign_add(calls, 1)]):
                counted = counted + 1
            return inside[0], counted, other + unfed

        i, counted, _ = tf.while_loop(lambda i, *_: i < 3, step, [0, 0, 0])
    with running(graph) as run:
        run(targets=[calls.initializer])
        assert run(i) + run(calls.value()) == [3, 0]
        assert run(counted) + run(calls.value()) == [3, 3]
        with pytest.raises(StatusError, match="inside a loop"):
            run(i, inside[0])


@pytest.mark.usefixtures("frames")
def test_a_frame_that_is_no_loop_blocks_only_the_runs_that_need_it():
    with tf.Graph().as_default() as graph:
        odd = tf.while_loop(lambda i: i < 3, lambda i: [i + 1], [0], name="odd")[0]
        usual = tf.while_loop(lambda i: i < 4, lambda i: [i + 1], [0])[0]
        odd.op._update_input(0, graph.get_tensor_by_name("odd/Switch:1"))
    with running(graph) as run:
        assert run(usual) == [4]
        with pytest.raises(StatusError, match="'odd/Exit' .Exit. must take the false side"):
            run(odd)


def test_a_conditional_of_the_top_graph_has_only_the_effects_of_its_used_outputs():
    with tf.Graph().as_default() as graph:
        first, second = tf.Variable(0), tf.Variable(0)
        pred = v1.placeholder(tf.bool, [])
        outputs = tf.cond(pred, lambda: (first.assign(1) + 0, second.assign(2) + 0), lambda: (0, 0))
        reads = first.read_value(), second.read_value()
    with running(graph) as run:
        run(targets=[first.initializer, second.initializer])
        assert run(outputs[1], feeds={pred: True}) + run(*reads) == [2, 0, 2]


def test_a_constant_predicate_spares_the_other_branch_its_missing_op():
    with tf.Graph().as_default() as graph:
        result = tf.cond(tf.constant(2) > 1, lambda: tf.constant(3.0), lambda: tf.numpy_function(float, [], tf.float32))
    with running(graph) as run:
        assert run(result) == [3]


@pytest.mark.parametrize(("variant", "steps"), [("best", 1_000_000), ("plain", 100_000)])
def test_a_long_loop_changes_its_lists_in_place(variant, steps):
    """Copying a list in every step would take hours."""
    with tf.Graph().as_default() as graph:
        count = v1.placeholder(tf.int32, [])

        def step(i, pushed, placed):
            return i + 1, raw.TensorListPushBack(input_handle=pushed, tensor=i), placed.write(count - 1 - i, i)

        empty = raw.EmptyTensorList(element_shape=-1, max_num_elements=-1, element_dtype=tf.int32)
        _, pushed, placed = tf.while_loop(lambda i, *_: i < count, step, [0, empty, tf.TensorArray(tf.int32, count)])
        fetches = raw.TensorListLength(input_handle=pushed), placed.stack()[:2]
    with running(graph, variant) as run:
        assert run(*fetches, feeds={count: np.int32(steps)}) == [steps, [steps - 1, steps - 2]]


def test_lists_nested_deeper_than_the_stack_are_released():
    with tf.Graph().as_default() as graph:
        empty = raw.EmptyTensorList(element_shape=-1, max_num_elements=-1, element_dtype=tf.variant)

        def wrap(i, inner):
            return i + 1, raw.TensorListPushBack(input_handle=empty, tensor=inner)

        nested = tf.while_loop(lambda i, _: i < 200_000, wrap, [0, empty])[1]
        length = raw.TensorListLength(input_handle=nested)
    with running(graph) as run:
        assert run(length) == [1]
