import numpy as np
import pytest
import tensorflow as tf

from differential import expect_error, expect_same, floats

raw = tf.raw_ops
FED = ("fed",)
ARITHMETIC = (raw.Sum, raw.Mean, raw.Prod, raw.EuclideanNorm)
EXTREMES = (raw.Max, raw.Min)


def test_any_set_of_axes_is_reduced():
    sets = [[], [0], [-1], [1, 2], [0, 3], [0, 2, 4], [4, 3, 2, 1, 0]]
    expect_same(
        lambda x: [raw.Mean(input=x, axis=tf.constant(a, tf.int32), keep_dims=len(a) == 2) for a in sets],
        floats(3, 4, 1, 9, 5),
    )


def test_axes_may_be_known_only_at_run_time():
    expect_same(lambda x, axes: raw.Sum(input=x, axis=axes), floats(3, 4, 5), [2, 0])


@pytest.mark.parametrize("shape", [(5, 3), (19, 45), (300, 601), (2, 20001), (0, 4)])
def test_short_long_and_empty_rows_and_columns(shape):
    x = 1 + floats(*shape) / 1000
    x[1:2, 2] = np.nan
    expect_same(lambda x: [op(input=x, axis=a) for op in ARITHMETIC + EXTREMES for a in (0, 1)], x, modes=FED)


@pytest.mark.parametrize("dtype", [np.float64, np.float16, np.int8, np.int32, np.int64, np.uint16, np.complex64])
def test_other_types(dtype):
    ops = (raw.Sum, raw.Mean, raw.Prod) + (() if dtype == np.complex64 else EXTREMES)
    x = (np.abs(floats(5, 7)) * (1 if dtype == np.float16 else 40)).astype(dtype)
    expect_same(lambda x: [op(input=x, axis=a) for op in ops for a in (0, 1)], x, modes=FED)


def test_long_sums_lose_no_precision():
    x = np.full((1 << 19, 2), 0.1, np.float32)

    def sums(x):
        return [tf.cast(tf.reduce_sum(x, axis), tf.float32) for axis in (0, None)]

    expect_same(sums, x, reference=lambda x: sums(tf.cast(x, tf.float64)), modes=FED)


def test_all_any_and_l2_loss():
    expect_same(
        lambda x: [[op(input=x > -1.5, axis=a) for op in (raw.All, raw.Any) for a in (0, 1)], raw.L2Loss(t=x)],
        floats(6, 9),
    )


@pytest.mark.parametrize(("axes", "message"), [([2], "axis"), ([0, -2], "listed twice")])
def test_bad_axes_are_rejected(axes, message):
    expect_error(lambda x, axes: raw.Sum(input=x, axis=axes), floats(2, 3), axes, match=message)


@pytest.mark.parametrize("dtype", [np.float32, np.int64, bool])
def test_the_first_of_equal_extremes_wins(dtype):
    x = np.round(floats(3, 41, 300)).astype(dtype)
    expect_same(
        lambda x: [
            op(input=y, dimension=a) for op in (raw.ArgMax, raw.ArgMin) for y in (x, x[..., :5]) for a in (1, -1)
        ],
        x,
        modes=FED,
    )


def test_an_empty_axis_has_no_extreme():
    expect_error(lambda x: tf.argmax(x, 1), floats(2, 0), match="is empty")


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_running_sums_and_products_in_both_directions(dtype):
    ops = (raw.Cumsum, raw.Cumprod) + ((raw.CumulativeLogsumexp,) if dtype == np.float32 else ())
    modes = [(0, False, False), (1, True, False), (2, False, True), (0, True, True)]
    expect_same(
        lambda x: [op(x=x, axis=a, exclusive=e, reverse=r) for op in ops for a, e, r in modes],
        (3 * floats(4, 5, 3)).astype(dtype),
    )
