import numpy as np
import pytest
import tensorflow as tf

from differential import expect_error, expect_same, floats

ops = tf.raw_ops
FED = ("fed", "unknown shape")


def ones_around(*spatial):
    return [1, *spatial, 1]


def conv(x, w, stride=(1, 1), padding="SAME", dilation=(1, 1), op=tf.nn.conv2d):
    return op(x, w, strides=ones_around(*stride), padding=padding, dilations=ones_around(*dilation))


def depthwise(x, w, stride=1, padding="SAME"):
    return tf.nn.depthwise_conv2d(x, w, ones_around(stride, stride), padding)


@pytest.mark.parametrize(("inputs", "outputs"), [(3, 5), (33, 40), (400, 18), (11, 1), (40, 3)])
def test_strides_dilations_and_paddings(inputs, outputs):
    def function(x, w):
        return [
            conv(x, w),
            conv(x, w, stride=(2, 3), padding="VALID"),
            conv(x, w, dilation=(2, 3)),
            conv(x, w, stride=(1, 2), padding=[[0, 0], [4, 0], [1, 5], [0, 0]]),
            conv(x, w[:1, :1]),
            conv(x, w[:1, :1], stride=(2, 2)),
        ]

    expect_same(function, floats(2, 7, 9, inputs), floats(3, 2, inputs, outputs))


def test_a_filter_with_fewer_channels_makes_groups():
    w = floats(3, 3, 4, 30)
    expect_same(lambda x: [conv(x, w), conv(x, w[:1, :1]), conv(x, w[:, :, :1, :24])], floats(2, 5, 6, 12))


@pytest.mark.parametrize("channels", [3, 21, 100])
def test_depthwise_filters_of_every_width(channels):
    def function(x):
        sizes = [(3, 1), (3, 2), (5, 1), (5, 2), (7, 1), (2, 1), (4, 3)]
        results = [depthwise(x, floats(size, size, channels, 1), stride) for size, stride in sizes]
        return results + [depthwise(x, floats(3, 3, channels, times), padding="VALID") for times in (2, 9)]

    expect_same(function, floats(2, 6, 17, channels), modes=FED)


def test_volumes_and_extra_batch_axes():
    def function(x, w):
        return [
            tf.nn.conv3d(x, w, ones_around(2, 1, 2), "SAME"),
            ops.Conv(input=x, filter=w, strides=ones_around(1, 1, 1), padding="VALID"),
            ops.Conv(input=x, filter=w[0], strides=ones_around(1, 2), padding="SAME", batch_dims=2),
        ]

    expect_same(function, floats(2, 4, 5, 6, 3), floats(2, 3, 2, 3, 4), modes=("fed", "open batch"))


@pytest.mark.parametrize("dtype", [np.float64, np.int32, np.float16])
def test_other_types(dtype):
    def function(x, w):
        y = conv(x, w, stride=(2, 1))
        return y, tf.nn.conv2d_transpose(y, w, [1, 5, 4, 3], ones_around(2, 1))

    expect_same(function, np.round(floats(1, 5, 4, 3)).astype(dtype), np.round(floats(3, 3, 3, 2)).astype(dtype))


def test_channels_first():
    def last(x, w):
        y = conv(tf.transpose(x, [0, 2, 3, 1]), w, stride=(2, 1), padding=[[0, 0], [1, 2], [0, 1], [0, 0]])
        back = tf.nn.conv2d_transpose(y, w, [2, 8, 4, 3], ones_around(2, 1))
        return [tf.transpose(image, [0, 3, 1, 2]) for image in (y, back)]

    def first(x, w):
        y = tf.nn.conv2d(x, w, [1, 1, 2, 1], [[0, 0], [0, 0], [1, 2], [0, 1]], "NCHW")
        return y, tf.nn.conv2d_transpose(y, w, [2, 3, 8, 4], [1, 1, 2, 1], data_format="NCHW")

    expect_same(first, floats(2, 3, 6, 5), floats(3, 3, 3, 4), reference=last)


def test_transposed_convolutions_are_the_gradients_of_the_plain_ones():
    def function(x, w):
        results = []
        for options in (
            {},
            {"stride": (2, 2)},
            {"stride": (4, 3), "padding": "VALID"},
            {"stride": (2, 1), "padding": [[0, 0], [3, 0], [1, 2], [0, 0]]},
        ):
            y = conv(x, w, **options)
            results += tf.gradients(y, x, y)
        for y in (depthwise(x, w[..., :1], 2), depthwise(x, w[..., :2])):
            results += tf.gradients(y, x, y)
        volume = x[None]
        y = tf.nn.conv3d(volume, tf.stack([w, -w, w]), ones_around(2, 1, 2), "SAME")
        return results + tf.gradients(y, volume, y)

    expect_same(function, floats(2, 8, 7, 9), floats(3, 4, 9, 5), modes=("constant", "open batch"))


def test_transposed_convolutions_with_dilation_and_groups():
    w = floats(3, 2, 2, 6)

    def transposed(y, w, channels, dilations):
        return ops.Conv2DBackpropInput(
            input_sizes=[1, 9, 8, channels],
            filter=w,
            out_backprop=y,
            strides=[1, 2, 2, 1],
            padding="VALID",
            dilations=dilations,
        )

    def spelled_out(y):
        dilated = np.zeros((5, 4, 2, 6), np.float32)
        dilated[::2, ::3] = w
        return tf.concat([transposed(y[..., i : i + 3], dilated[..., i : i + 3], 2, [1] * 4) for i in (0, 3)], -1)

    expect_same(lambda y: transposed(y, w, 4, [1, 2, 3, 1]), floats(1, 3, 3, 6), reference=spelled_out)


def test_the_fused_forms_and_sizes_without_batch_and_channels():
    def function(x, w):
        common = {"filter": w, "strides": [1, 1, 1, 1], "padding": "VALID"}
        padded = {"input": x, "paddings": [[0, 0], [1, 2], [2, 0], [0, 0]], "mode": "REFLECT", **common}
        y = ops.Conv2D(input=x, **common)
        return [
            ops.FusedPadConv2D(**padded),
            ops.FusedResizeAndPadConv2D(size=[7, 9], resize_align_corners=True, **padded),
            ops.Conv2DBackpropInput(input_sizes=[4, 5], out_backprop=y, **common),
        ]

    expect_same(function, floats(1, 4, 5, 2), floats(2, 2, 2, 3), modes=("fed",))


def test_a_transposed_convolution_shaped_by_an_example():
    common = {"filter": floats(2, 2, 2, 3), "strides": [1, 2, 2, 1], "padding": "SAME"}
    expect_same(
        lambda x, y: ops.Conv2DBackpropInputV2(input=x, out_backprop=y, **common),
        floats(1, 4, 5, 2),
        floats(1, 2, 3, 3),
        reference=lambda x, y: ops.Conv2DBackpropInput(input_sizes=tf.shape(x), out_backprop=y, **common),
    )


def test_empty_batches_and_images():
    expect_same(lambda x, y, w: [conv(x, w), conv(y, w)], floats(0, 4, 4, 2), floats(2, 0, 4, 2), floats(3, 3, 2, 5))


def test_shapes_that_do_not_fit_are_rejected():
    expect_error(conv, floats(1, 4, 4, 5), floats(1, 1, 2, 2), match="5 channels")
    expect_error(lambda x, w: conv(x, w, padding="VALID"), floats(1, 2, 2, 1), floats(5, 5, 1, 1), match="does not fit")
    expect_error(
        lambda y, w: tf.nn.conv2d_transpose(y, w, [1, 9, 9, 1], 2),
        floats(1, 2, 2, 1),
        floats(2, 2, 1, 1),
        match="out_backprop",
    )
