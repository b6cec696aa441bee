import numpy as np
import pytest
import tensorflow as tf

from differential import expect_error, expect_same, floats

KNOWN_RANK = ("fed", "open batch")


@pytest.mark.parametrize("width", [3, 45])
def test_layer_normalization_in_its_many_spellings(width):
    scale, offset = floats(width), floats(width, seed=1)

    def normalized(x):
        mean, variance = tf.nn.moments(x, [2], keepdims=True)
        centred = x - tf.stop_gradient(mean)
        squares = tf.reduce_mean(tf.square(centred), -1, keepdims=True)
        corrected = tf.maximum(squares - tf.square(tf.reduce_mean(centred, -1, keepdims=True)), 0.0)
        factor = tf.math.rsqrt(variance + 0.3) * scale
        other_mean, other_variance = tf.nn.moments(x, [1], keepdims=True)
        return [
            tf.nn.batch_normalization(x, mean, variance, offset, scale, 0.1),
            x * factor + (-mean * factor + offset),
            (x - mean) * (tf.math.rsqrt(corrected + 1e-6) * scale) + offset,
            (centred / tf.sqrt(squares + 0.2) + offset) * scale,
            # These two are none.
            (x - other_mean) * tf.math.rsqrt(other_variance + 0.1),
            (x - mean) * tf.math.rsqrt(other_variance + 0.1),
        ]

    x = 2 * floats(2, 5, width) + 1
    x[1, 2, 1] = np.nan
    expect_same(normalized, x, modes=KNOWN_RANK)


def test_gelu_in_its_many_spellings():
    def activations(x):
        return [
            tf.nn.gelu(x),
            tf.nn.gelu(x, approximate=True),
            x * (0.5 * (1.0 + tf.math.erf(x / np.sqrt(2.0)))),
            x * (0.5 * (1.0 + tf.math.erf(x / 1.5))),
        ]

    expect_same(activations, np.append(np.linspace(-12, 12, 301), [np.nan, np.inf]).astype(np.float32))


@pytest.mark.parametrize(("queries", "keys"), [(1, 1), (101, 37), (3, 0)])
def test_attention_by_einsum_and_by_batched_products(queries, keys):
    def attended(q, k, v, mask):
        def einsum(equation, *inputs):
            return tf.raw_ops.Einsum(inputs=inputs, equation=equation)

        heads = [tf.transpose(x, [0, 2, 1, 3]) for x in (q, k, v)]
        scores = tf.matmul(heads[0], heads[1], transpose_b=True) / 3.0
        return [
            einsum("bnts,bsnh->btnh", tf.nn.softmax(einsum("btnh,bsnh->bnts", q, k) * 0.4), v),
            einsum("acbe,aecd->abcd", tf.nn.softmax(einsum("aecd,abcd->acbe", k, q) + floats(queries, keys)), v),
            tf.matmul(tf.nn.softmax(scores + mask), heads[2]),
            tf.matmul(tf.nn.softmax(tf.matmul(heads[0], tf.transpose(k, [0, 2, 3, 1]))), heads[2]),
        ]

    mask = np.where(floats(2, 1, 1, keys) > 1, -1e9, 0).astype(np.float32)
    inputs = floats(2, queries, 3, 7), floats(2, keys, 3, 7, seed=1), floats(2, keys, 3, 18), mask
    expect_same(attended, *inputs, modes=KNOWN_RANK)


def test_attention_rejects_values_that_do_not_match_the_keys():
    def attended(q, v):
        q, v = tf.ensure_shape(q, [2, None, 4]), tf.ensure_shape(v, [2, None, 4])
        return tf.matmul(tf.nn.softmax(tf.matmul(q, q, transpose_b=True)), v)

    expect_error(attended, floats(2, 5, 4), floats(2, 6, 4), match="5")


def test_only_the_rows_that_a_slice_keeps_are_computed():
    def block(x, seed):
        y = x + tf.tensordot(x, floats(8, 8, seed=seed), 1)
        mean, variance = tf.nn.moments(y, [2], keepdims=True)
        y = tf.nn.batch_normalization(y, mean, variance, floats(8), floats(8, seed=1), 1e-3)
        return y + tf.matmul(tf.nn.gelu(tf.matmul(y, floats(8, 20)) + floats(20)), floats(20, 8))

    def slices(x):
        shared = block(x, 3)
        return [block(x, 0)[:, 0], block(x, 1)[:, 4:0:-2, :], block(x, 2)[:, 1, 2:5], shared[:, -1], shared]

    expect_same(slices, floats(3, 6, 8), modes=KNOWN_RANK)
