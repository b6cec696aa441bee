import numpy as np
import pytest
import tensorflow as tf

from differential import expect_error, expect_same, floats

raw = tf.raw_ops
FEW_MODES = ("constant", "unknown shape")


def parts(dense):
    """The indices, values and shape of the elements that are not zero."""
    dense = np.asarray(dense)
    return np.argwhere(dense), dense[dense.nonzero()], np.int64(dense.shape)


def scattered(*shape, seed=0):
    values = floats(*shape, seed=seed)
    return np.where(values > 0.3, values, 0)


def on_sparse(function, count=1):
    """Passes the function's first `count` triples of tensors as sparse tensors."""

    def build(*tensors):
        sparse = [tf.SparseTensor(*tensors[3 * i : 3 * i + 3]) for i in range(count)]
        return function(*sparse, *tensors[3 * count :])

    return build


IDS = parts(np.int64([[0, 3, 1, 3], [0, 0, 0, 0], [2, 0, 0, 7]]))
WORDS = (np.int64([[0, 0], [0, 1], [2, 0]]), ["a", "bb", "c"], np.int64([3, 2]))
SHUFFLED = (np.int64([[2, 1], [0, 1], [2, 0]]), ["a", "bb", "c"], np.int64([4, 2]))


def test_sparse_tensors_become_dense():
    def build(x):
        vector = raw.SparseToDense(
            sparse_indices=[3, 1], output_shape=[5], sparse_values=1, default_value=9, validate_indices=False
        )
        return tf.sparse.to_dense(x, "none"), vector

    expect_same(on_sparse(build), *WORDS)


def test_layouts_change_without_touching_values():
    def build(x):
        return [
            tf.sparse.reshape(x, [-1, 2, 5]),
            tf.sparse.reshape(x, [3, 4, -1]),
            tf.sparse.concat(1, [x, x]),
            tf.sparse.slice(x, [1, 0, 2], [9, 3, 2]),
            tf.sparse.split(x, num_split=3, axis=-1),
        ]

    expect_same(on_sparse(build), *parts(scattered(3, 4, 5)), modes=FEW_MODES)


@pytest.mark.parametrize("sparse", [WORDS, SHUFFLED, (np.int64([[0, 1]]), ["full"], np.int64([1, 2]))])
def test_empty_rows_are_filled_and_entries_sorted(sparse):
    def build(indices, values, shape):
        return [
            raw.SparseFillEmptyRows(indices=indices, values=values, dense_shape=shape, default_value="none"),
            raw.SparseReorder(input_indices=indices, input_values=values, input_shape=shape),
        ]

    expect_same(build, *sparse)


def test_features_are_crossed():
    def build(ids, words, dense):
        sparse = {"indices": [ids.indices, words.indices], "values": [ids.values, words.values]}
        sparse |= {"shapes": [ids.dense_shape, words.dense_shape], "dense_inputs": [dense]}
        ragged = tf.RaggedTensor.from_row_splits(words.values, [0, 1, 1, 3])
        return [
            tf.sparse.cross([ids, words, dense], separator="+"),
            tf.sparse.cross_hashed([ids, words, dense], 1000),
            [raw.SparseCrossHashed(**sparse, num_buckets=0, strong_hash=s, salt=[1, 2]) for s in (False, True)],
            tf.ragged.cross([dense, ragged, ids]),
            tf.ragged.cross_hashed([dense, ragged, ids], hash_key=5),
        ]

    expect_same(on_sparse(build, 2), *IDS, *WORDS, [["x", "y"]] * 3, modes=("constant", "open batch"))


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_sparse_arithmetic_keeps_its_sparsity(dtype):
    def build(a, b, dense):
        cwise = (raw.SparseDenseCwiseAdd, raw.SparseDenseCwiseMul, raw.SparseDenseCwiseDiv)
        return [
            tf.sparse.add(a, b, threshold=12),
            tf.sparse.add(a, tf.sparse.to_dense(b)),
            tf.sparse.maximum(a, b),
            tf.sparse.minimum(a, b),
            [op(sp_indices=a.indices, sp_values=a.values, sp_shape=a.dense_shape, dense=dense) for op in cwise],
        ]

    a, b = (parts((scattered(3, 4, 5, seed=seed) * scale).astype(dtype)) for seed, scale in ((0, 10), (1, -30)))
    expect_same(on_sparse(build, 2), *a, *b, dtype([[1], [2], [3], [-4]]), modes=("constant", "fed"))


def test_reductions_and_softmax_see_only_the_values():
    def build(x):
        ops = (raw.SparseReduceSum, raw.SparseReduceMax, raw.SparseReduceSumSparse, raw.SparseReduceMaxSparse)
        inputs = {"input_indices": x.indices, "input_values": -x.values, "input_shape": x.dense_shape}
        choices = [([0], False), ([-1, 1], True), ([0, 1, 2], False)]
        reduced = [op(**inputs, reduction_axes=axes, keep_dims=keep) for op in ops for axes, keep in choices]
        return reduced, tf.sparse.softmax(x)

    expect_same(on_sparse(build), *parts(scattered(3, 4, 5)), modes=FEW_MODES)


@pytest.mark.parametrize("factor", [np.float32(1), np.complex64(1 + 2j)])
def test_sparse_matrices_multiply_dense_ones(factor):
    def build(a, b):
        return [tf.sparse.sparse_dense_matmul(a, b, left, right) for left in (False, True) for right in (False, True)]

    expect_same(on_sparse(build), *parts(scattered(77, 77) * factor), floats(77, 77) * factor, modes=FEW_MODES)


def test_values_are_counted_by_row():
    def build(x, weights):
        sparse = {"indices": x.indices, "values": x.values, "dense_shape": x.dense_shape}
        ragged = {"splits": [0, 3, 3, 5], "values": x.values}
        results = []
        for options in ({"weights": weights, "binary_output": False}, {"weights": weights[:0], "binary_output": True}):
            results += [
                raw.SparseBincount(**sparse, size=4, **options),
                raw.RaggedBincount(**ragged, size=4, **options),
                raw.SparseCountSparseOutput(**sparse, minlength=10, **options),
                raw.RaggedCountSparseOutput(**ragged, maxlength=4, **options),
                raw.DenseCountSparseOutput(values=x.values, **options),
            ]
        return results

    expect_same(on_sparse(build), *IDS, floats(5), modes=FEW_MODES)


@pytest.mark.parametrize(("sparse", "dense"), [(IDS, np.int64([[3, 0], [1, 1], [7, 2]])), (WORDS, [["bb", "z"]] * 3)])
def test_sets_combine_along_the_last_axis(sparse, dense):
    def build(a, b):
        ops = (tf.sets.union, tf.sets.intersection, tf.sets.difference, lambda x, y: tf.sets.difference(x, y, False))
        others = (tf.sets.union(b, b), tf.sets.difference(a, tf.sets.intersection(b, a)))
        return [op(b, a) for op in ops], others, tf.sets.size(a), tf.edit_distance(a, others[0])

    expect_same(on_sparse(build), *sparse, dense, modes=FEW_MODES)


def test_serialized_sparse_tensors_stack():
    def build(x):
        parts = {"sparse_indices": x.indices, "sparse_values": x.values, "sparse_shape": x.dense_shape}
        results = [raw.SerializeSparse(**parts), raw.SerializeManySparse(**parts)]
        results.append(raw.DeserializeManySparse(serialized_sparse=results[1], dtype=tf.string))
        for encoding in (tf.string, tf.variant):
            one, many = (op(**parts, out_type=encoding) for op in (raw.SerializeSparse, raw.SerializeManySparse))
            results += [
                raw.DeserializeSparse(serialized_sparse=s, dtype=tf.string) for s in (one, tf.stack([many] * 2))
            ]
        return results

    expect_same(on_sparse(build), *WORDS, modes=FEW_MODES)


@pytest.mark.parametrize(
    ("function", "indices", "message"),
    [
        (tf.sparse.to_dense, [[0, 0], [0, 2]], r"indices\[1\] is \[0, 2\], which is outside the shape \[2, 2\]"),
        (tf.sparse.to_dense, [[1, 0], [0, 1]], "in order"),
        (lambda x: tf.sparse.fill_empty_rows(x, 0.0), [[0, 0], [2, 0]], "row 2"),
        (lambda x: tf.sparse.reshape(x, [3, -1]), [[0, 0], [1, 0]], "cannot reshape"),
        (lambda x: tf.sparse.sparse_dense_matmul(x, tf.eye(2)), [[0, 0], [1, -1]], "outside the shape"),
        (lambda x: tf.sparse.add(x, tf.eye(2)), [[0, 0], [5, 0]], "outside the shape"),
        (tf.sparse.reorder, [[0, 0]], "number of indices and of values"),
    ],
)
def test_bad_indices_are_refused(function, indices, message):
    expect_error(on_sparse(function), np.int64(indices), [1.0, 2.0], np.int64([2, 2]), match=message)
