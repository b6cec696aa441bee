import numpy as np
import pytest
import tensorflow as tf

from differential import expect_error, expect_same, floats

raw = tf.raw_ops
FEW_MODES = ("constant", "unknown shape")
NESTED = (np.int64([0, 2, 2, 4]), np.int64([0, 3, 3, 4, 6]), floats(6, 2))


def to_tensor(values, default, shape, **partitions):
    return raw.RaggedTensorToTensor(
        shape=tf.constant(shape),
        values=values,
        default_value=default,
        row_partition_tensors=tf.nest.flatten(list(partitions.values())),
        row_partition_types=[kind for kind, tensors in partitions.items() for _ in tf.nest.flatten(tensors)],
    )


def test_rows_are_cut_and_padded_to_the_shape():
    def build(outer, inner, values):
        choices = [(0.0, -1), ([7.0, 8.0], [5, 1, 4, -1]), ([9.0], [-1, 3, 2, 2])]
        return [to_tensor(values, default, shape, ROW_SPLITS=[outer, inner]) for default, shape in choices]

    expect_same(build, *NESTED)


def test_row_ids_partition_as_splits_do():
    def build(rows, ids, values):
        return [
            to_tensor(values, "pad", [-1, -1], FIRST_DIM_SIZE=rows, VALUE_ROWIDS=ids),
            raw.RaggedFillEmptyRows(value_rowids=ids, values=values, nrows=rows, default_value="pad"),
        ]

    expect_same(build, np.int64(4), np.int64([0, 0, 2]), ["a", "b", "c"])


def test_ragged_tensors_become_sparse():
    def build(outer, inner, values):
        return raw.RaggedTensorToSparse(rt_nested_splits=[outer, inner], rt_dense_values=values)

    expect_same(build, *NESTED, modes=FEW_MODES)


def test_rows_are_gathered_by_indices_of_any_rank():
    def build(outer, inner, values):
        params = {"params_nested_splits": [outer, inner], "params_dense_values": values}
        picks = (2, [2, 0, 2], [[1, 0], [2, 2]])
        return [raw.RaggedGather(**params, indices=i, OUTPUT_RAGGED_RANK=np.ndim(i) + 1) for i in picks]

    expect_same(build, *NESTED, modes=FEW_MODES)


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_ranges_broadcast_their_scalars(dtype):
    def build(starts, limit, deltas):
        return [raw.RaggedRange(starts=starts, limits=limit, deltas=d, Tsplits=tf.int32) for d in (deltas, limit)]

    expect_same(build, dtype([0, 9, 5, 7]), dtype(5), dtype([2, -3, 1, 1]))


def test_variants_hold_ragged_tensors_or_their_rows():
    def build(outer, inner, values):
        def decode(encoded, rank):
            return raw.RaggedTensorFromVariant(
                encoded_ragged=encoded, input_ragged_rank=-1, output_ragged_rank=rank, Tvalues=tf.float32
            )

        whole, rows = (
            raw.RaggedTensorToVariant(rt_nested_splits=[outer, inner], rt_dense_values=values, batched_input=batched)
            for batched in (False, True)
        )
        return [decode(whole, 2), decode(rows, 2), decode(rows[2], 1), decode(tf.stack([rows, rows]), 3)]

    expect_same(build, *NESTED, modes=FEW_MODES)


@pytest.mark.parametrize(
    ("splits", "message"), [([0, 2, 1, 3], "must not decrease"), ([0, 5], "from 0 to 5"), ([], "not empty")]
)
def test_bad_splits_are_refused(splits, message):
    def build(row_splits):
        return raw.RaggedTensorToSparse(rt_nested_splits=[row_splits], rt_dense_values=[1, 2, 3])

    expect_error(build, np.int64(splits), match=message)
