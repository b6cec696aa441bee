import numpy as np
import pytest
import tensorflow as tf

from differential import expect_error, expect_same, floats


@pytest.mark.parametrize("op", [tf.raw_ops.Softmax, tf.raw_ops.LogSoftmax])
@pytest.mark.parametrize("shape", [(1, 1), (70, 5), (3, 16), (2, 3, 37), (0, 4), (300, 200)])
def test_narrow_wide_and_empty_rows(op, shape):
    expect_same(lambda x: op(logits=x), 30 * floats(*shape))


@pytest.mark.parametrize("dtype", [np.float16, np.float64, tf.bfloat16.as_numpy_dtype])
def test_other_float_types(dtype):
    expect_same(lambda x: tf.raw_ops.Softmax(logits=x), floats(4, 7).astype(dtype))


@pytest.mark.parametrize("columns", [3, 21])
def test_masked_entries_get_nothing_and_a_nan_spoils_its_row(columns):
    x = floats(2, columns)
    x[0, 1], x[1, 2] = -np.inf, np.nan
    expect_same(lambda x: tf.raw_ops.Softmax(logits=x), x)


def test_a_scalar_is_rejected():
    expect_error(lambda x: tf.raw_ops.Softmax(logits=x), 1.0, match="at least rank 1")
