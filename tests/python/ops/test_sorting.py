import numpy as np
import pytest
import tensorflow as tf

from differential import expect_error, expect_same, floats

raw = tf.raw_ops


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int64, np.uint8])
def test_top_k_puts_the_first_of_equals_first(dtype):
    x = (np.round(20 * floats(7, 300)) + (100 if dtype == np.uint8 else 0)).astype(dtype)
    expect_same(lambda x: [raw.TopKV2(input=x, k=k) for k in (0, 1, 5, 32, 33, 200, 300)], x, modes=("fed",))


def test_the_first_top_k_has_k_as_an_attribute():
    def function(x):
        tf.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": 6}))  # Newer graphs may not have the op.
        return raw.TopK(input=x, k=2), raw.TopKV2(input=x, k=2, index_type=tf.int64)

    def reference(x):
        return raw.TopKV2(input=x, k=2), raw.TopKV2(input=x, k=2, index_type=tf.int64)

    expect_same(function, floats(2, 3, 4), reference=reference)


def test_more_elements_than_there_are_cannot_be_picked():
    expect_error(lambda x, k: raw.TopKV2(input=x, k=k), floats(2, 3), 4, match="k is 4")
    expect_error(lambda x, n: raw.NthElement(input=x, n=n), floats(2, 3), 3, match="n is 3")


def test_the_nth_element_from_either_end():
    expect_same(lambda x: [raw.NthElement(input=x, n=3, reverse=r) for r in (False, True)], floats(2, 3, 11))


def test_ties_are_hits_and_rows_that_are_not_finite_are_misses():
    scores = [[0.5, 0.5, 0.1], [0.2, 0.7, 0.1], [0.9, np.nan, 0.0], [0.1, 0.2, 0.3]]
    expect_same(
        lambda x, t: [op(predictions=x, targets=t, k=1) for op in (raw.InTopK, raw.InTopKV2)], scores, [1, 0, 0, 7]
    )


@pytest.mark.parametrize("length", [0, 1, 12])
def test_searches_find_both_ends_of_a_run(length):
    def function(rows, values):
        buckets = raw.Bucketize(input=values, boundaries=[-1, 0, 0, 0.5, 2][:length])
        return [op(sorted_inputs=rows, values=values) for op in (raw.LowerBound, raw.UpperBound)], buckets

    expect_same(function, np.sort(np.round(2 * floats(3, length))), np.round(2 * floats(3, 9)))


def test_tree_buckets_end_at_the_last_boundary():
    def buckets(x):
        return raw.BoostedTreesBucketize(float_values=[x, x], bucket_boundaries=[[1.0, 2.0, 3.0], floats(0)])

    expect_same(
        buckets, [0.0, 1.0, 1.5, 3.0, 9.0], reference=lambda _: [tf.constant([0, 0, 1, 2, 2]), tf.zeros(5, tf.int32)]
    )


def test_isotonic_regression_pools_what_rises():
    expect_same(lambda x: raw.IsotonicRegression(input=x), np.concatenate([floats(4, 9), np.ones((1, 9), np.float32)]))
