import numpy as np
import pytest
import tensorflow as tf

from differential import expect_error, expect_same, floats

ops = tf.raw_ops


@pytest.mark.parametrize("channels", [1, 6, 19, 70])
def test_maxima_and_means_leave_out_the_padding(channels):
    def function(x):
        results = [tf.nn.max_pool2d(x, 3, 2, [[0, 0], [2, 1], [0, 2], [0, 0]])]
        for pool in (tf.nn.max_pool2d, tf.nn.avg_pool2d):
            results += [pool(x, 3, 2, "SAME"), pool(x, (2, 3), 1, "VALID"), pool(x, 11, 1, "SAME")]
        return results + [pool(x[None], 2, (1, 2, 3), "SAME") for pool in (tf.nn.max_pool3d, tf.nn.avg_pool3d)]

    expect_same(function, floats(2, 7, 8, channels) - 2, modes=("fed", "open batch"))


def test_other_types():
    def function(x):
        maxima = [
            tf.nn.max_pool2d(tf.cast(x, dtype), 2, 2, "SAME") for dtype in (tf.int8, tf.int64, tf.half, tf.double)
        ]
        return [*maxima, tf.nn.avg_pool2d(tf.cast(x, tf.double), 2, 1, "SAME")]

    expect_same(function, 20 * floats(1, 5, 4, 3))


def test_a_window_given_at_run_time_and_one_over_channels():
    def function(x, size):
        return [
            ops.MaxPoolV2(input=x, ksize=size, strides=size, padding="SAME"),
            ops.MaxPool(input=x, ksize=[1, 1, 1, 3], strides=[1, 1, 1, 3], padding="VALID"),
        ]

    expect_same(function, floats(2, 5, 4, 6), [1, 2, 3, 1])


def test_channels_first():
    def first(x, size):
        return ops.MaxPoolV2(input=x, ksize=size, strides=size, padding="SAME", data_format="NCHW")

    def last(x, _):
        return tf.transpose(tf.nn.max_pool2d(tf.transpose(x, [0, 2, 3, 1]), (2, 3), (2, 3), "SAME"), [0, 3, 1, 2])

    expect_same(first, floats(2, 3, 5, 7), [1, 1, 2, 3], reference=last)


def test_argmax_takes_the_first_of_equal_maxima():
    def function(x):
        return [tf.nn.max_pool_with_argmax(x, 3, 2, "SAME", include_batch_in_index=flag) for flag in (False, True)]

    expect_same(function, np.round(floats(2, 5, 6, 3)))


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_dilation(dtype):
    def function(x, w):
        return [
            ops.Dilation2D(input=x, filter=w, strides=[1, 2, 1, 1], rates=[1, 1, 2, 1], padding=padding)
            for padding in ("SAME", "VALID")
        ]

    expect_same(function, (9 * floats(2, 6, 7, 3)).astype(dtype), (9 * floats(2, 3, 3)).astype(dtype))


def test_a_window_larger_than_the_image_is_rejected():
    expect_error(lambda x: tf.nn.avg_pool2d(x, 9, 1, "VALID"), floats(1, 3, 3, 1), match="does not fit")
