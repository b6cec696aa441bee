import numpy as np
import pytest
import tensorflow as tf

from c_api import StatusError
from differential import expect_error, value_of
from passes import both_sessions, plain

Dataset = tf.data.Dataset
v1 = tf.compat.v1
raw = tf.raw_ops


def outcome(session, fetches, feeds=None, targets=()):
    try:
        return plain(session.run(feeds or {}, [tensor.name for tensor in fetches], [op.name for op in targets]))
    except StatusError as error:
        return error.code


def expect_same_results(function, values):
    with tf.Graph().as_default() as graph:
        fed = v1.placeholder(tf.as_dtype(values.dtype), values.shape)
        fetches = tf.nest.flatten(function(fed))
        setup = v1.tables_initializer()
    with both_sessions(graph) as (theirs, ours):
        for session in (theirs, ours):
            session.run({}, [], [setup.name])
        results = [plain(s.run({fed.name: value_of(values)}, [t.name for t in fetches])) for s in (ours, theirs)]
    assert results[0] == results[1]


def test_a_one_shot_iterator_starts_once_and_stays_at_its_end():
    with tf.Graph().as_default() as graph:
        iterator = v1.data.make_one_shot_iterator(Dataset.range(3))
        plain_next, optional = iterator.get_next(), iterator.get_next_as_optional()
        steps = [[plain_next], [optional.has_value(), optional.get_value()], [plain_next], [plain_next]]
        steps.append([optional.has_value()])
    with both_sessions(graph) as (theirs, ours):
        for fetches in steps:
            assert outcome(ours, fetches) == outcome(theirs, fetches)


def test_an_iterator_is_started_anew_and_chosen_by_its_string():
    with tf.Graph().as_default() as graph:
        count, handle = v1.placeholder(tf.int64, []), v1.placeholder(tf.string, [])
        iterators = [v1.data.make_initializable_iterator(Dataset.range(first, count)) for first in (0, 5)]
        handles = [iterator.string_handle().name for iterator in iterators]
        chosen = v1.data.Iterator.from_string_handle(handle, tf.int64, []).get_next()
        mistyped = v1.data.Iterator.from_string_handle(handle, tf.float32, []).get_next()

    def story(session):
        feeds = [{handle.name: name} for name in session.run({}, handles)]
        seen = [outcome(session, [chosen], feeds[0])]
        for size in (7, 6):
            outcome(session, [], {count.name: value_of(np.int64(size))}, [i.initializer for i in iterators])
            seen += [outcome(session, [chosen], feeds[which]) for which in (0, 1, 1, 0)]
        return [*seen, outcome(session, [mistyped], feeds[0])]

    with both_sessions(graph) as (theirs, ours):
        assert story(ours) == story(theirs)


def test_a_function_loops_over_a_dataset():
    @tf.function
    def total(values):
        iterator = iter(Dataset.from_tensor_slices(values))
        result = iterator.get_next()
        for value in iterator:
            result += value
        return result

    expect_same_results(total, np.int32([1, 2, 3, 4]))


def test_a_dataset_is_reduced_counted_and_indexed():
    def read(values):
        rows = Dataset.from_tensor_slices(values)
        chain = Dataset.zip(rows.map(lambda x: x * 2), Dataset.range(9)).skip(1).repeat(3).shard(2, 1).take(4).batch(2)
        flat = Dataset.range(4).flat_map(Dataset.range)._variant_tensor
        return [
            rows.reduce((0, 1), lambda so_far, x: (so_far[0] + x, so_far[1] * x)),
            rows.batch(9).get_single_element(),
            tf.data.experimental.at(chain.concatenate(chain), 3),
            tf.data.experimental.at(rows.repeat().cache(), 6),
            tf.data.experimental.at(Dataset.range(9).shuffle(3, seed=1), 2),
            raw.DatasetCardinality(input_dataset=flat, cardinality_options=b"\x08\x02"),
        ]

    expect_same_results(read, np.int32([1, 2, 3, 4]))


def test_a_table_is_filled_from_a_dataset():
    def look_up(keys):
        pairs = Dataset.range(5).map(lambda x: (x * x, tf.cast(x, tf.float32)))
        return tf.data.experimental.table_from_dataset(pairs, default_value=-1.0, key_dtype=tf.int64).lookup(keys)

    expect_same_results(look_up, np.int64([4, 5, 16]))


def test_reading_what_is_not_there_fails():
    expect_error(lambda n: Dataset.range(n).get_single_element(), np.int64(2), match="one element, but has more")
    expect_error(lambda n: tf.data.experimental.at(Dataset.range(3), n), np.int64(3), match="there are 3 elements")


def test_a_function_that_uses_its_own_iterator_fails_instead_of_waiting():
    with tf.Graph().as_default() as graph:
        iterator = v1.data.Iterator.from_structure(tf.int64, [])
        start = iterator.make_initializer(Dataset.range(9).map(lambda _: iterator.get_next(), num_parallel_calls=2))
        element = iterator.get_next()
    with both_sessions(graph) as (_, ours):
        ours.run({}, [], [start.name])
        with pytest.raises(StatusError, match="used by a function of the dataset"):
            ours.run({}, [element.name])


def test_a_chain_of_datasets_is_limited():
    with tf.Graph().as_default() as graph:
        structure = Dataset.range(1)._flat_structure
        _, chain = tf.while_loop(
            lambda i, _: i < 100_000,
            lambda i, dataset: (i + 1, raw.TakeDataset(input_dataset=dataset, count=1, **structure)),
            (0, Dataset.range(1)._variant_tensor),
        )
        size = raw.DatasetCardinality(input_dataset=chain)
    with both_sessions(graph) as (_, ours), pytest.raises(StatusError, match="chain of more than 1000"):
        ours.run({}, [size.name])
