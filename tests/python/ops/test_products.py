import itertools

import numpy as np
import pytest
import tensorflow as tf

from differential import expect_error, expect_same, floats

raw = tf.raw_ops
BFLOAT16 = tf.bfloat16.as_numpy_dtype
FLAGS = list(itertools.product([False, True], repeat=2))
KNOWN_RANK = ("fed", "open batch")


def numbers(dtype, *shape):
    values = 3 * floats(*shape)
    if np.issubdtype(dtype, np.complexfloating):
        return (values + 1j * floats(*shape, seed=1)).astype(dtype)
    return (abs(values) if np.issubdtype(dtype, np.unsignedinteger) else values).astype(dtype)


def swap(x, does):
    return tf.linalg.matrix_transpose(x) if does else x


@pytest.mark.parametrize(
    ("rows", "depth", "columns"),
    [(1, 1, 1), (1, 401, 70), (7, 5, 1), (13, 1, 19), (101, 790, 67), (0, 3, 2), (2, 0, 3)],
)
def test_odd_sizes_with_fed_and_constant_weights(rows, depth, columns):
    weights = floats(depth, columns, seed=1)

    def products(a, b, b_transposed):
        return [
            tf.matmul(a, b),
            tf.matmul(a, b_transposed, transpose_b=True),
            tf.matmul(b, a, transpose_a=True, transpose_b=True),
            tf.matmul(a, weights),
            tf.matmul(a, weights.T, transpose_b=True),
            tf.matmul(a, tf.transpose(b_transposed, [1, 0])),
        ]

    expect_same(products, floats(rows, depth), weights, weights.T.copy())


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64, np.complex64, np.complex128])
def test_batches_broadcast_and_adjoints_conjugate(dtype):
    def products(x, y):
        return [raw.BatchMatMulV2(x=swap(x, a), y=swap(y, b), adj_x=a, adj_y=b) for a, b in FLAGS]

    expect_same(products, numbers(dtype, 2, 1, 3, 9, 11), numbers(dtype, 4, 3, 11, 7), modes=KNOWN_RANK)


def test_other_versions_and_mixed_types():
    def products(x, y):
        small = [tf.cast(v, tf.int8) for v in (x, y)]
        return [
            raw.BatchMatMul(x=x, y=y, adj_y=True),
            raw.BatchMatMulV3(x=small[0], y=small[1], Tout=tf.int32, adj_x=True),
            raw.SparseMatMul(a=tf.cast(x[0], tf.bfloat16), b=y[0], transpose_b=True, a_is_sparse=True),
            tf.matmul(tf.cast(x[0], tf.half), tf.cast(y[0], tf.half), transpose_a=True),
        ]

    expect_same(products, np.round(9 * floats(3, 4, 5)), np.round(floats(3, 4, 5, seed=1)))


def test_mismatched_operands_are_rejected():
    expect_error(lambda a, b: raw.MatMul(a=a, b=b), floats(2, 3), floats(2, 3), match="cannot be multiplied")
    expect_error(lambda x, y: raw.BatchMatMul(x=x, y=y), floats(1, 2, 2), floats(3, 2, 2), match="batches")


@pytest.mark.parametrize("rows", [1, 8])
def test_zeros_do_not_hide_weights_that_are_not_finite(rows):
    x, weights = floats(rows, 40), floats(40, 35)
    x[:, ::2] = 0
    weights[2, 3], weights[4, 33], weights[5, 7] = np.nan, np.inf, -np.inf
    expect_same(lambda x: [tf.matmul(x, weights), tf.nn.relu6(tf.matmul(x, weights))], x)


@pytest.mark.parametrize("rows", [1, 103])
def test_dense_layers_take_their_tails_and_feed_a_concat(rows):
    def layers(x):
        def dense(columns, seed):
            return tf.nn.bias_add(tf.matmul(x, floats(390, columns, seed=seed) / 20), floats(columns))

        parts = [tf.nn.relu(dense(17, 0)), x, dense(5, 1), tf.tanh(dense(170, 2))]
        return [tf.concat(parts, 1), tf.nn.relu(dense(390, 3) + x), tf.stack([dense(9, 4), dense(9, 5)], 1)]

    expect_same(layers, floats(rows, 390))


def test_tails_reach_a_dense_layer_through_reshapes():
    def layers(x):
        def flat(seed):
            return tf.matmul(tf.reshape(x, [-1, 6]), floats(6, 8, seed=seed))

        return [
            tf.nn.relu(tf.reshape(flat(0), [tf.shape(x)[0], 5, 8]) + floats(8)),
            tf.tanh(tf.reshape(flat(1), [-1, 2, 4]) + floats(2, 4)),
            tf.reshape(flat(2), [-1, 2, 4]) + floats(4),
            tf.reshape(flat(3), [-1, 8, 5]) * floats(8, 1),
        ]

    expect_same(layers, floats(3, 5, 6))


SIZES = {"a": 2, "b": 7, "c": 5, "d": 19, "e": 3, "z": 0, "o": 1}
EQUATIONS = [
    *["abc,cd->abd", "abc,cde->abde", "abcd,cde->abe", "abc,dc->dab", "cb,abd->adc", "ab,b->a", "a,a->", "ab,cd->cabd"],
    *["aecd,abcd->acbe", "acbe,aecd->abcd", "abc,abc->abc", "bac,dac->bda", "abb,cde->ac", "ab,bc->aac", "az,zb->ab"],
    *["aob,obc->coa", "abc->cab", "bab->ab", "bb->", "abd->b", "a->aa"],
]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
def test_einsum_with_fed_and_constant_operands(dtype):
    def einsums(values):
        results = []
        for equation in EQUATIONS:
            shapes = [[SIZES[label] for label in term] for term in equation.split("->")[0].split(",")]
            fed = [tf.reshape(values[: int(np.prod(shape))], shape) for shape in shapes]
            results.append(raw.Einsum(inputs=fed, equation=equation))
            if len(fed) == 2:
                results.append(raw.Einsum(inputs=[fed[0], numbers(dtype, *shapes[1])], equation=equation))
                results.append(raw.Einsum(inputs=[numbers(dtype, *shapes[0]), fed[1]], equation=equation))
        return results

    expect_same(einsums, numbers(dtype, 2000), modes=("fed",))


def test_einsum_broadcasts_its_ellipsis_and_takes_a_bias():
    def einsums(x, y):
        heads = raw.Einsum(inputs=[x, floats(5, 2, 6)], equation="...c,cde->...de")
        return [raw.Einsum(inputs=[x, y], equation="...ij,k...j->i...k"), tf.nn.relu(heads + floats(2, 6))]

    expect_same(einsums, floats(2, 1, 4, 5), floats(6, 3, 5))


@pytest.mark.parametrize(
    ("equation", "match"), [("ij,ij->ij", "size of i"), ("ijk,ij->i", "rank 2"), ("...j,jk->k", "output must have")]
)
def test_einsum_rejects_operands_that_do_not_fit(equation, match):
    expect_error(lambda x, y: raw.Einsum(inputs=[x, y], equation=equation), floats(2, 3), floats(3, 3), match=match)
