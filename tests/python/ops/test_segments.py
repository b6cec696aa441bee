import numpy as np
import pytest
import tensorflow as tf

from differential import expect_error, expect_same, floats

raw = tf.raw_ops
FED = ("fed",)
IDS = [1, 1, 1, 2, 5, 5]


@pytest.mark.parametrize("data", [floats(6), floats(6, 3, 9), (9 * floats(6, 2)).astype(np.int16)])
def test_sorted_segments_fill_their_gaps(data):
    ops = (raw.SegmentSum, raw.SegmentMean, raw.SegmentProd, raw.SegmentMax, raw.SegmentMin)
    expect_same(lambda x, ids: [op(data=x, segment_ids=ids) for op in ops], data, IDS)


@pytest.mark.parametrize("data", [floats(2, 3), floats(2, 3, 70), floats(2, 3, 2).astype(np.float16)])
def test_unsorted_segments_drop_negative_ids(data):
    ops = (raw.UnsortedSegmentSum, raw.UnsortedSegmentProd, raw.UnsortedSegmentMax, raw.UnsortedSegmentMin)
    expect_same(
        lambda x, ids: [op(data=x, segment_ids=ids, num_segments=5) for op in ops], data, [[3, 0, -1], [3, 1, 3]]
    )


def test_counted_sorted_segments_are_as_the_unsorted():
    def segments(pattern):
        ops = [getattr(raw, pattern.format(kind)) for kind in ("Sum", "Prod", "Max", "Min")]
        return lambda x: [op(data=x, segment_ids=IDS, num_segments=7) for op in ops]

    expect_same(segments("Segment{}V2"), floats(6, 2), reference=segments("UnsortedSegment{}"), modes=FED)


@pytest.mark.parametrize("table", [floats(9, 83), floats(9, 2).astype(np.float64)])
def test_sparse_segments_combine_gathered_rows(table):
    def function(x, indices, ids):
        inputs = {"data": x, "indices": indices, "segment_ids": ids}
        names = [f"SparseSegment{kind}" for kind in ("Sum", "Mean", "SqrtN")]
        return [
            (getattr(raw, n)(**inputs), getattr(raw, f"{n}WithNumSegments")(**inputs, num_segments=8)) for n in names
        ]

    expect_same(function, table, [8, 0, 8, 3, 2, 1], IDS)


def test_threads_share_many_segments():
    ids = np.random.default_rng(0).integers(0, 900, 3000)

    def function(x, ids, ordered):
        return (
            tf.math.unsorted_segment_sum(x, ids, 900),
            tf.math.segment_mean(x, ordered),
            tf.sparse.segment_sum(x, ids, ordered),
        )

    expect_same(function, floats(3000, 64), ids, np.sort(ids), modes=FED)


def test_bad_ids_and_indices_are_rejected():
    x = floats(3, 2)
    expect_error(tf.math.segment_sum, x, [0, 2, 1], match="must not decrease")
    expect_error(tf.math.segment_sum, x, [-2, -2, -2], match="must not be negative")
    expect_error(tf.math.unsorted_segment_sum, x, [0, 4, 1], 4, match=r"segment_ids\[1\] is 4")
    expect_error(tf.sparse.segment_sum, x, [0, 3], [0, 0], match=r"indices\[1\] is 3")
    expect_error(tf.sparse.segment_sum, x, [0, 1], [0, 2], 2, match="num_segments is 2")


@pytest.mark.parametrize(("weights", "binary"), [(floats(6), False), (floats(0), False), (floats(0), True)])
def test_bincounts_of_dense_sparse_and_ragged_rows(weights, binary):
    def function(values, weights):
        common = {"size": 4, "binary_output": binary}
        rows = [[0, 0], [0, 1], [0, 2], [2, 0], [2, 1], [2, 2]]
        return [
            raw.Bincount(arr=values, size=4, weights=weights),
            raw.DenseBincount(input=values, weights=weights, **common),
            raw.DenseBincount(input=tf.reshape(values, [2, 3]), weights=tf.reshape(weights, [2, -1]), **common),
            raw.SparseBincount(indices=rows, values=values, dense_shape=[3, 3], weights=weights, **common),
            raw.RaggedBincount(splits=[0, 4, 4, 6], values=values, weights=weights, **common),
        ]

    expect_same(function, [1, 3, 1, 9, 0, 0], weights)


def test_bincounts_reject_negative_values_and_bad_splits():
    common = {"size": 4, "weights": floats(0)}
    expect_error(lambda x: raw.DenseBincount(input=x, **common), [1, -1], match="must not be negative")
    expect_error(lambda x: raw.RaggedBincount(splits=[0, 5], values=x, **common), [1, 2], match="splits")


def test_a_histograms_outer_bins_take_what_lies_beyond():
    expect_same(lambda x: raw.HistogramFixedWidth(values=x, value_range=[-1.0, 1.5], nbins=5), floats(20, 10))
