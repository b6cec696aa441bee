"""The ops that pick, place or find elements by their indices."""

import numpy as np
import pytest
import tensorflow as tf

from differential import expect_error, expect_same, floats

ops = tf.raw_ops
TENSOR_SCATTERS = [
    ops.TensorScatterUpdate,
    ops.TensorScatterAdd,
    ops.TensorScatterSub,
    ops.TensorScatterMin,
    ops.TensorScatterMax,
]


def integers(limit, *shape, seed=0):
    return np.random.default_rng(seed).integers(0, limit, shape)


def test_gathers_along_axes_and_by_batch():
    expect_same(
        lambda x, i: [
            ops.Gather(params=x, indices=i),
            tf.gather(x, i[0, 0]),
            tf.gather(x, tf.cast(i, tf.int16), axis=-1),
            ops.GatherV2(params=x, indices=i, axis=1, batch_dims=1),
            ops.GatherV2(params=x, indices=i, axis=2, batch_dims=-1),
            tf.gather(x, i[:, :0]),
            tf.concat([tf.gather(x[0], i[:, 0]), x[:, 1]], 1),
            tf.concat([tf.gather(x, i[0, 0]), x[1]], 1),
        ],
        floats(3, 4, 5),
        [[2, 0], [1, 1], [0, 2]],
    )


def test_gathers_by_coordinates():
    expect_same(
        lambda x, i: [
            [tf.gather_nd(x, i[:, :depth]) for depth in range(4)],
            tf.gather_nd(x, i[0]),
            ops.GatherNd(params=x, indices=i - 1, bad_indices_policy="IGNORE"),
        ],
        floats(3, 4, 5),
        [[2, 3, 4], [0, 1, 0]],
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int64])
@pytest.mark.parametrize("width", [1, 37])
def test_scatters_combine_repeated_indices_in_order(dtype, width):
    expect_same(
        lambda x, i, u: [
            [op(tensor=x, indices=i, updates=u) for op in TENSOR_SCATTERS],
            ops.ScatterNdNonAliasingAdd(input=x, indices=i, updates=u),
            tf.scatter_nd(i, u, [3, 2, width]),
            x,
        ],
        integers(9, 3, 2, width).astype(dtype),
        [[2, 1], [0, 0], [2, 1]],
        integers(9, 3, width, seed=1).astype(dtype),
        modes=["fed", "unknown shape"],
    )


@pytest.mark.parametrize(("count", "width"), [(3000, 64), (3, 50000)])
def test_threads_share_a_scatter_by_rows_or_by_columns(count, width):
    expect_same(
        lambda i, u: tf.scatter_nd(i, u, np.int64([7, width])),
        integers(7, count, 1),
        integers(9, count, width).astype(np.float32),
        modes=["fed"],
    )


def test_scattered_strings_join_and_flags_unite():
    expect_same(
        lambda i, text, flags: [
            tf.scatter_nd(i, text, [4]),
            tf.tensor_scatter_nd_update(text, i, text),
            tf.scatter_nd(i, flags, [4]),
            ops.ScatterNd(indices=i, updates=text, shape=[2], bad_indices_policy="IGNORE"),
        ],
        [[2], [0], [2]],
        ["a", "bb", "c"],
        [True, False, True],
    )


def test_rows_and_slices_are_replaced_without_changing_the_input():
    def slice_update(x, value):
        return ops.TensorStridedSliceUpdate(input=x, begin=[3, 0], end=[0, 2], strides=[-2, 1], value=value)

    expect_same(
        lambda x, v: [
            ops.InplaceUpdate(x=x * 2, i=[-1, 5], v=v),
            ops.InplaceAdd(x=x * 3, i=[1, 1], v=v),
            ops.InplaceSub(x=x * 4, i=[0, 2], v=v),
            slice_update(x, v[:, 1:]),
            slice_update(x, v[:1, :1]),
            x,
        ],
        floats(4, 3),
        floats(2, 3),
    )


def test_partitions_are_stitched_together_again():
    def apart_and_together(x, partitions):
        parts = tf.dynamic_partition(x, partitions, 4)
        places = tf.dynamic_partition(tf.range(5), partitions, 4)
        return [parts, tf.dynamic_stitch(places, parts), ops.ParallelDynamicStitch(indices=places, data=parts)]

    expect_same(apart_and_together, floats(5, 2), [2, 0, 2, 3, 0])
    expect_same(lambda x: tf.dynamic_stitch([[1, 0], 1], [x[:2], x[2]]), ["a", "b", "the last wins"])


@pytest.mark.parametrize("shape", [(0, 3), (21,), (3, 19), (2, 3, 9)])
def test_where_finds_what_is_not_zero(shape):
    x = floats(*shape).round()
    expect_same(lambda x: [tf.where(x), tf.where(x > 1), tf.where(tf.cast(x, tf.int8))], x, modes=["fed"])


@pytest.mark.parametrize(
    "values",
    [
        integers(40, 100) - 20,
        integers(9000, 20000) * 982451653,
        np.int64([2**63 - 1, -(2**63), 0, 2**63 - 1]),
        np.float32([np.nan, 0.0, 1.5, -0.0, np.nan, 1.5, np.inf]),
        integers(9000, 20000).astype(str).astype(object),
        np.zeros(0, np.uint8),
    ],
    ids=["narrow range", "wide range", "extremes", "floats", "strings", "empty"],
)
def test_distinct_and_missing_elements(values):
    expect_same(
        lambda x, y: [
            ops.Unique(x=x),
            ops.UniqueWithCounts(x=x, out_idx=tf.int64),
            ops.ListDiff(x=x, y=y),
            ops.ListDiff(x=y, y=y[:0], out_idx=tf.int64),
        ],
        values,
        values[: len(values) // 3 + 1],
        modes=["fed"],
    )


def test_distinct_slices():
    expect_same(
        lambda x, axis: [
            ops.UniqueV2(x=x, axis=axis),
            ops.UniqueWithCountsV2(x=x, axis=[-1]),
            ops.UniqueV2(x=x[0], axis=axis[:0]),
        ],
        [[1, 0, 1], [2, 0, 2], [1, 0, 1]],
        [0],
    )


def test_arithmetic_on_indices_and_shapes():
    expect_same(
        lambda p: [
            tf.math.invert_permutation(p),
            tf.unravel_index(p * 3, [2, 5]),
            tf.unravel_index(p[0], [2, 5]),
            ops.BroadcastArgs(s0=p, s1=[7, 1]),
            ops.BroadcastArgs(s0=ops.Shape(input=p), s1=[2, 1]),
            ops.ConcatOffset(concat_dim=-1, shape=[p, p + [0, 0, 0, 5], p]),
            ops.DataFormatDimMap(x=p - 2),
            ops.DataFormatVecPermute(x=p),
            ops.DataFormatVecPermute(x=tf.reshape(p, [2, 2]), src_format="NHWC", dst_format="WCNH"),
        ],
        [2, 0, 1, 3],
    )


@pytest.mark.parametrize(
    ("function", "match"),
    [
        (lambda i: tf.gather([1.0, 2.0], i), r"indices\[1\] is 5, but params has 2 rows"),
        (lambda i: tf.gather_nd([[1.0, 2.0]], i), r"indices\[0\] is \[0, 5\]"),
        (lambda i: tf.scatter_nd(i[:, None], [1, 2], [3]), r"indices\[1\] is \[5\]"),
        (lambda i: tf.scatter_nd(i[:, None], [1, 2, 3], [9]), r"the updates must be \[2\]"),
        (lambda i: tf.dynamic_partition([1, 2], i, 2), r"partitions\[1\] is 5"),
        (lambda i: tf.dynamic_stitch([-i], [[1, 2]]), "none may be negative"),
        (lambda i: tf.math.invert_permutation(i * 0), "twice"),
        (lambda i: tf.unravel_index(i, [2, 2]), r"indices\[1\] is 5"),
        (lambda i: ops.BroadcastArgs(s0=i, s1=[2]), "do not broadcast"),
        (lambda i: ops.ListDiff(x=i[None], y=i), "must have rank 1"),
        (lambda i: tf.where(i[0]), "at least rank 1"),
        (lambda i: ops.Unique(x=i[0]), "must have rank 1"),
    ],
)
def test_bad_indices_are_rejected(function, match):
    expect_error(function, [0, 5], match=match)
