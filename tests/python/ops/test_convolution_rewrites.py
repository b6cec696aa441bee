import numpy as np
import pytest
import tensorflow as tf

from differential import expect_same, floats

PLANNED = ("open batch",)


def weights(*shape):
    return floats(*shape) / np.sqrt(np.prod(shape[:-1]), dtype=np.float32)


def statistics(channels):
    scale, offset, mean, spread = floats(4, channels)
    return {"scale": scale, "offset": offset, "mean": mean, "variance": 1 + spread**2}


def normalized(x):
    return tf.nn.batch_normalization(x, variance_epsilon=1e-3, **statistics(x.shape[-1]))


def conv(x, size, outputs, stride=1, padding="SAME"):
    return tf.nn.conv2d(x, weights(size, size, x.shape[-1], outputs), stride, padding)


def test_batch_norm_folds_however_it_is_spelled():
    def function(x):
        s = statistics(12)
        dense = tf.matmul(x[:, 0, 0], weights(12, 5), transpose_b=True)
        return [
            normalized(conv(x, 3, 12) + s["offset"]),
            tf.compat.v1.nn.fused_batch_norm(conv(x, 2, 12), is_training=False, **s)[0],
            (conv(x, 1, 12) - s["mean"]) / np.sqrt(s["variance"]) * 2 + 1,
            s["mean"] - conv(x, 4, 12) / np.float32([0] + [1] * 11),
            normalized(tf.nn.relu(conv(x, 5, 12))),
            tf.nn.relu(normalized(dense + s["offset"])),
        ]

    expect_same(function, floats(2, 5, 6, 5), modes=PLANNED)


def test_swish_keeps_extreme_values_and_its_place_in_the_tail():
    x = 20 * floats(1, 4, 13, 1)
    x[0, 0, :5, 0] = [np.inf, -np.inf, np.nan, 1e30, -1e30]

    def function(x):
        first, second, third = (tf.nn.silu(conv(x, 1, outputs)) for outputs in (3, 37, 64))
        return first + 1, tf.nn.relu(second), third * 2, tf.nn.silu(tf.matmul(x[0, 1:, :, 0], weights(13, 9)))

    expect_same(function, x, modes=PLANNED)


@pytest.mark.parametrize(("shape", "outputs"), [((1, 30, 27, 17), 20), ((2, 4, 6, 300), 260), ((1, 11, 12, 130), 70)])
def test_winograd_tiles_with_ragged_edges_and_tails(shape, outputs):
    def function(x):
        y = conv(x, 3, outputs)
        return tf.nn.silu(conv(y, 3, outputs, padding="VALID")), tf.tanh(
            tf.nn.relu(normalized(conv(y, 3, outputs)) + y)
        )

    expect_same(function, floats(*shape), modes=PLANNED)


def test_winograd_does_not_spread_a_nan():
    x = floats(1, 24, 24, 32)
    x[0, 5, 6, 7], x[0, 20, 20, 0] = np.nan, np.inf
    expect_same(lambda x: conv(x, 3, 32), x, modes=PLANNED)


@pytest.mark.parametrize(("shape", "channels"), [((1, 43, 60, 4), 100), ((3, 7, 7, 10), 203), ((1, 15, 9, 3), 5)])
def test_an_expansion_runs_inside_its_depthwise_convolution(shape, channels):
    def block(x, size, stride, activation):
        wide = activation(normalized(conv(x, 1, channels)))
        filtered = tf.nn.depthwise_conv2d(wide, floats(size, size, channels, 1), [1, stride, stride, 1], "SAME")
        return activation(normalized(filtered))

    def function(x):
        first = block(x, 3, 1, tf.nn.relu6)
        return [
            conv(first, 1, shape[-1]) + x,
            tf.tanh(conv(block(x + 1, 5, 2, tf.nn.silu), 1, 19)),
            tf.tanh(block(x + 2, 2, 3, tf.nn.relu)),
        ]

    expect_same(function, floats(*shape), modes=PLANNED)


@pytest.mark.parametrize("shape", [(1, 25, 31, 12), (2, 5, 4, 70)])
def test_a_projection_follows_its_depthwise_convolution_or_its_gate(shape):
    def function(x):
        filtered = tf.nn.depthwise_conv2d(x, floats(3, 3, shape[-1], 1), [1] * 4, "SAME", dilations=[2, 1])
        gate = tf.sigmoid(tf.reduce_mean(x, [1, 2], keepdims=True))
        return conv(tf.nn.relu(filtered), 1, 21), tf.tanh(normalized(conv(gate * x, 1, shape[-1])) + x)

    expect_same(function, floats(*shape), modes=PLANNED)


def test_hard_swish_in_each_spelling():
    def function(x):
        a, b, c = (4 * conv(x, 2, outputs) for outputs in (3, 11, 16))
        return a * tf.nn.relu6(a + 3) / 6, tf.nn.relu6(b + 3) * (1 / 6) * b, c * tf.nn.relu6(c + 2) / 6

    expect_same(function, floats(2, 5, 4, 9), modes=PLANNED)


def test_winograd_with_a_dilation():
    w = weights(3, 3, 32, 33)
    expect_same(
        lambda x: tf.nn.silu(tf.nn.conv2d(x, w, 1, "SAME", dilations=[2, 3])), floats(1, 31, 26, 32), modes=PLANNED
    )


def test_padding_folds_into_the_window_where_that_is_the_same():
    def function(x):
        spatial = [[0, 0], [1, 2], [2, 0], [0, 0]]
        line = tf.pad(x[:, 0], [[0, 0], [4, 0], [0, 0]])
        return [
            conv(tf.pad(x, spatial), 3, 4, 2, "VALID"),
            conv(tf.pad(x, spatial), 3, 4),
            conv(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 1]]), 3, 4, padding="VALID"),
            tf.nn.relu(tf.nn.conv1d(line, weights(5, 3, 4), 1, "VALID") + floats(4)),
            tf.nn.max_pool2d(tf.pad(tf.nn.relu(x), spatial), 3, 2, "VALID"),
            tf.nn.max_pool2d(tf.pad(tf.nn.relu(x), spatial), 2, 1, "VALID"),
            tf.nn.max_pool2d(tf.pad(x - 3, spatial), 3, 2, "VALID"),
        ]

    expect_same(function, floats(2, 6, 7, 3), modes=PLANNED)


def test_space_to_batch_becomes_a_dilation():
    def function(x):
        return [
            tf.nn.atrous_conv2d(x, weights(3, 3, 9, 4), 2, "SAME"),
            tf.nn.convolution(x, weights(2, 3, 9, 4), padding="VALID", dilations=[3, 2]),
            tf.nn.depthwise_conv2d(x, weights(3, 3, 9, 1), [1] * 4, "SAME", dilations=[2, 3]),
            tf.nn.convolution(x[:, 0], weights(3, 9, 4), padding="SAME", dilations=[4]),
        ]

    expect_same(function, floats(2, 7, 11, 9), modes=PLANNED)


@pytest.mark.parametrize("size", [(8, 8), (7, 10)])
def test_pixels_that_a_stride_skips_are_not_computed(size):
    def function(x):
        y = tf.nn.relu(normalized(conv(tf.nn.relu(conv(x, 4, 6)), 1, 5)) + x)
        picked = tf.nn.max_pool2d(conv(x, 3, 4, 2, "VALID") * floats(1, 1, 4), 1, 2, "VALID")
        shared = conv(x, 2, 3)
        return conv(y, 1, 4, 2), conv(y, 1, 7, 2, "VALID"), picked, conv(shared, 1, 2, 3), shared

    expect_same(function, floats(2, *size, 5), modes=PLANNED)


def test_a_channels_first_network_stays_channels_last_inside():
    def network(x, layout):
        axis = layout.index("C")
        x = x if layout == "NCHW" else tf.transpose(x, [0, 2, 3, 1])
        y = tf.nn.bias_add(tf.nn.conv2d(x, weights(3, 3, 3, 8), 1, "SAME", layout), floats(8), layout)
        y = tf.nn.relu(tf.compat.v1.nn.fused_batch_norm(y, is_training=False, data_format=layout, **statistics(8))[0])
        padded = tf.pad(y, [[{"H": 1, "W": 2}.get(letter, 0)] * 2 for letter in layout])
        y = tf.concat([y + tf.nn.conv2d(padded, weights(3, 5, 8, 8), 1, "VALID", layout), y], axis)
        y = tf.nn.max_pool2d(y, 2, 2, "SAME", layout)
        pooled = tf.reduce_mean(y, [layout.index("H"), layout.index("W")])
        return pooled, y if layout == "NCHW" else tf.transpose(y, [0, 3, 1, 2])

    expect_same(lambda x: network(x, "NCHW"), floats(2, 3, 6, 7), reference=lambda x: network(x, "NHWC"), modes=PLANNED)
