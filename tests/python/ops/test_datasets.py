import numpy as np
import pytest
import tensorflow as tf

from passes import drain, expect_same_passes, sessions_of

Dataset = tf.data.Dataset
raw = tf.raw_ops


def numbers(count=7):
    return Dataset.range(count)


def fail_if(x, bad):
    return tf.gather([x], tf.cast(tf.reduce_any(tf.equal(x, np.int64(bad))), tf.int32))


def failing_at(*bad):
    """The numbers up to 9, with an error in place of each bad one."""
    return numbers(10).map(lambda x: fail_if(x, bad))


def rewrap(op, like, source, **arguments):
    """The dataset that a raw op makes of `source`, whose elements are as those of `like`."""
    variant = op(input_dataset=source._variant_tensor, **arguments, **like._flat_structure)
    return tf.data.experimental.from_variant(variant, like.element_spec)


def test_sources_give_their_elements():
    words = np.array([[b"a", b"bc"], [b"", b"def"], [b"g", b"h"]], object)
    sparse = tf.compat.v1.SparseTensorValue([[0, 1], [0, 2], [2, 0]], [1.5, 2.5, 3.5], [4, 3])
    expect_same_passes(
        lambda: Dataset.range(10, -5, -4, output_type=tf.float32),
        lambda: Dataset.range(3, 3),
        lambda: Dataset.range(700).batch(300),
        lambda: Dataset.counter(5, 2).take(3),
        lambda: Dataset.from_tensors((1, words)),
        lambda: Dataset.from_tensor_slices(([1, 2, 3], words)),
        lambda: Dataset.from_tensor_slices(([1, 2, 3], words)).batch(2),
        lambda: tf.data.experimental.from_list([(1, "a"), (2, "b")]),
        lambda: tf.compat.v1.data.Dataset.from_sparse_tensor_slices(tf.SparseTensor.from_value(sparse)),
    )


def test_elements_are_picked_repeated_and_joined():
    expect_same_passes(
        lambda: numbers().skip(2).take(3).repeat(2),
        lambda: numbers().skip(-1).concatenate(numbers(2).take(-1)),
        lambda: numbers().skip(3).batch(3),
        lambda: numbers(0).repeat(),
        lambda: numbers(2).repeat().take(5),
        lambda: numbers(11).shard(4, 2),
        lambda: Dataset.zip(numbers(), numbers(3).repeat(), numbers(5)),
        lambda: numbers(9).map(lambda x: x * x % 5).unique(),
        lambda: Dataset.from_tensor_slices(["a", "b", "a", ""]).unique(),
        lambda: numbers().filter(lambda x: x > 3).apply(tf.data.experimental.assert_cardinality(3)),
    )


def test_functions_see_each_element_in_order():
    expect_same_passes(
        lambda: numbers().map(lambda x: (x * 3, tf.fill([x], "s"))),
        lambda: numbers(60).map(lambda x: x * x, num_parallel_calls=tf.data.AUTOTUNE),
        lambda: numbers().apply(tf.data.experimental.map_and_batch(lambda x: -x, 3)),
        lambda: numbers().filter(lambda x: x % 3 != 1),
        lambda: numbers().take_while(lambda x: x != 4),
        lambda: numbers().scan(np.int64(1), lambda total, x: (total + x, (total, x))),
    )


def test_interleaving_keeps_tensorflows_order():
    def run(x):
        return Dataset.from_tensors(x).repeat(x % 4)

    def choices():
        return [numbers(2), Dataset.range(10, 15)]

    expect_same_passes(
        lambda: numbers().flat_map(run),
        lambda: numbers().repeat().flat_map(run).take(4),
        lambda: numbers(9).interleave(run, cycle_length=3, block_length=2),
        lambda: numbers(4).interleave(run, cycle_length=100),
        lambda: numbers(9).interleave(run, cycle_length=2, block_length=2, num_parallel_calls=2),
        lambda: numbers(9).apply(tf.data.experimental.parallel_interleave(run, cycle_length=3)),
        lambda: Dataset.choose_from_datasets(choices(), numbers(2).repeat(6), stop_on_empty_dataset=False),
        lambda: Dataset.choose_from_datasets(choices(), numbers(2).repeat(6), stop_on_empty_dataset=True),
    )


def test_batches_are_stacked_padded_and_cut():
    def ragged():
        return numbers(5).map(lambda x: (tf.fill([x, 2], x), tf.fill([x % 3], "w")))

    expect_same_passes(
        lambda: numbers().batch(3, drop_remainder=True),
        lambda: numbers().batch(2, num_parallel_calls=2).batch(2).take(1),
        lambda: ragged().batch(2),
        lambda: ragged().padded_batch(2),
        lambda: ragged().padded_batch(2, ([3, 3], [None]), (np.int64(-1), "pad"), drop_remainder=True),
        lambda: numbers().batch(3).unbatch().batch(2),
        lambda: numbers(8).batch(4, drop_remainder=True).unbatch(),
        lambda: numbers(10).batch(4).rebatch([1, 2]),
        lambda: ragged().map(lambda x, _: x).sparse_batch(3, [5, 2]),
    )


def test_windows_slide_and_group():
    def flat(window):
        return window.batch(9)

    total = tf.data.experimental.Reducer(lambda key: key, lambda so_far, x: so_far + x, lambda so_far: -so_far)
    expect_same_passes(
        lambda: numbers().window(3, 2).flat_map(flat),
        lambda: numbers(12).window(2, 5, 3, drop_remainder=True).flat_map(flat),
        lambda: numbers().window(3, 2, 2).map(lambda window: window.cardinality()),
        lambda: numbers(11).group_by_window(lambda x: x % 3, lambda _, w: flat(w), window_size_func=lambda k: k + 1),
        lambda: numbers().apply(tf.data.experimental.group_by_reducer(lambda x: 2 - x % 3, total)),
        lambda: rewrap(
            raw.SlidingWindowDataset, numbers().batch(2), numbers(), window_size=3, window_shift=2, window_stride=1
        ),
    )


def test_hints_leave_the_elements_alone():
    options = tf.data.Options()
    options.threading.private_threadpool_size = 1
    expect_same_passes(
        lambda: numbers().prefetch(2).with_options(options).prefetch(tf.data.AUTOTUNE),
        lambda: rewrap(raw.ModelDataset, numbers(), numbers()),
        lambda: rewrap(raw.PrivateThreadPoolDataset, numbers(), numbers(), num_threads=1),
        lambda: rewrap(raw.MaxIntraOpParallelismDataset, numbers(), numbers(), max_intra_op_parallelism=1),
    )


def test_a_pass_goes_on_after_an_error():
    expect_same_passes(
        lambda: failing_at(1, 5),
        lambda: failing_at(1, 5).ignore_errors(),
        lambda: failing_at(1, 5).batch(3),
        lambda: failing_at(1, 5).map(lambda x: x, num_parallel_calls=2),
        lambda: failing_at(4).window(2, 1).flat_map(lambda window: window.batch(2)),
        lambda: Dataset.zip(failing_at(2), numbers()),
        lambda: failing_at(1).interleave(lambda x: Dataset.from_tensors(x).repeat(2), 2, num_parallel_calls=2),
        lambda: numbers(10).apply(tf.data.experimental.map_and_batch(lambda x: fail_if(x, [4]), 3)),
    )


def test_bad_arguments_are_refused():
    expect_same_passes(
        lambda: Dataset.range(1, 5, 0),
        lambda: numbers().shard(3, 3),
        lambda: numbers().prefetch(-5),
        lambda: numbers().window(0).flat_map(lambda window: window),
        lambda: numbers().interleave(Dataset.from_tensors, 2, block_length=0),
    )


def test_a_shuffle_has_tensorflows_order_for_a_seed():
    expect_same_passes(
        lambda: numbers(20).shuffle(6, seed=3),
        lambda: numbers(5).shuffle(50, seed=4).repeat(3),
        lambda: numbers(5).shuffle(3, seed=4, reshuffle_each_iteration=False).repeat(2),
        lambda: rewrap(raw.ShuffleAndRepeatDataset, numbers(), numbers(5), buffer_size=7, seed=1, seed2=2, count=3),
        lambda: rewrap(raw.SamplingDataset, numbers(), numbers(20), rate=0.4, seed=1, seed2=2),
        lambda: rewrap(
            raw.ShuffleDatasetV3,
            numbers(),
            numbers(),
            buffer_size=4,
            seed=1,
            seed2=2,
            seed_generator=raw.DummySeedGenerator(),
        ).repeat(2),
        lambda: Dataset.random(seed=5).take(6).repeat(2),
    )


def test_an_unseeded_shuffle_differs_from_pass_to_pass():
    with sessions_of(lambda: numbers(40).shuffle(40).batch(40).repeat(2)) as (_, ours, [names]):
        [first], [second] = drain(ours, names)
    assert first != second
    assert sorted(first[2]) == sorted(second[2]) == list(range(40))


def test_a_cache_spares_later_passes_the_input():
    def counted():
        calls = tf.Variable(np.int64(0))
        return numbers(3).map(lambda x: x + 10 * calls.assign_add(1)).cache().repeat(2)

    expect_same_passes(counted)


@pytest.mark.parametrize("writer", [0, 1])
def test_a_file_cache_is_read_by_the_other_engine(writer, tmp_path, monkeypatch):
    monkeypatch.setenv("HEADRACE_ALLOW_WRITE", str(tmp_path))

    def cached(count):
        return lambda: numbers(count).map(lambda x: (x, tf.fill([x], "a"))).cache(str(tmp_path / "cache"))

    with sessions_of(cached(12), cached(0)) as (*engines, [full, empty]):
        written = drain(engines[writer], full)
        assert len(written) == 12
        assert drain(engines[1 - writer], empty) == written


def test_examples_are_parsed_in_the_order_of_their_keys():
    def example(size):
        made = tf.train.Example()
        made.features.feature["words"].bytes_list.value.extend([b"w"] * size)
        made.features.feature["counts"].int64_list.value.extend(range(size))
        made.features.feature["mean"].float_list.value.append(size / 2)
        return made.SerializeToString()

    features = {
        "words": tf.io.VarLenFeature(tf.string),
        "mean": tf.io.FixedLenFeature([], tf.float32),
        "counts": tf.io.RaggedFeature(tf.int64),
    }
    parse = tf.data.experimental.parse_example_dataset(features)
    expect_same_passes(lambda: Dataset.from_tensor_slices([example(size) for size in (2, 0, 3)]).batch(2).apply(parse))


def test_earlier_versions_of_ops_give_the_same_elements():
    steps = ["MapAndBatch", "TakeWhile", "Scan", "Unbatch", "Unique", "IgnoreErrors", "GroupByWindow"]
    earlier = {f"{step}Dataset": f"Experimental{step}Dataset" for step in [*steps, "DenseToSparseBatch"]}
    expect_same_passes(
        lambda: failing_at(3).ignore_errors().take_while(lambda x: x < 8).scan(np.int64(0), lambda a, x: (a + x, a)),
        lambda: numbers().apply(tf.data.experimental.map_and_batch(lambda x: x // 2, 3)).unbatch().unique(),
        lambda: numbers().group_by_window(lambda x: x % 2, lambda _, window: window.batch(3), 3).sparse_batch(2, [3]),
        renamed=earlier | {"IteratorV2": "Iterator", "IteratorGetNext": "IteratorGetNextSync"},
    )

    def shared_seeds():
        handle = raw.AnonymousSeedGenerator(seed=1, seed2=2, reshuffle=True).handle
        return rewrap(raw.ShuffleDatasetV2, numbers(), numbers(), buffer_size=4, seed_generator=handle).repeat(2)

    expect_same_passes(
        shared_seeds,
        lambda: rewrap(raw.BatchDataset, numbers().batch(2), numbers(), batch_size=2),
        lambda: rewrap(raw.CacheDatasetV2, numbers(), numbers(), filename="", cache=raw.DummyMemoryCache()).repeat(2),
    )
