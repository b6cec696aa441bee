"""Predictions do not depend on how rows were batched."""

import numpy as np
import pytest
import tensorflow as tf

from cli import columns_of, export, fail, headrace, numbers, score

TABLE = "x\n" + "".join(f"{i}\n" for i in range(1, 8))
X = np.arange(1, 8, dtype=np.float32)
COLUMN = ([None, 1], tf.float32)


def run(model, folder, *options, table=TABLE):
    result = score(model, folder, table, *options, run=headrace)
    assert result.returncode == 0, result.stderr
    return numbers(columns_of(result.stdout.decode())["y"]), b"a row at a time" in result.stderr


@pytest.mark.parametrize(
    "function",
    [
        lambda x: 2 * x - tf.reduce_mean(x, 0),
        lambda x: x / tf.cast(tf.shape(x)[0], tf.float32),
        lambda x: x * tf.cast(tf.fill(tf.shape(x), tf.shape(x)[0]), tf.float32),
        lambda x: x + tf.cast(tf.reduce_any(x > 100), tf.float32),
        lambda x: tf.cumsum(x),
        lambda x: tf.reverse(x, [0]),
        # The graph does not show that this one mixes rows; the data does.
        lambda x: tf.while_loop(lambda i, v: i < 1, lambda i, v: (i + 1, tf.cumsum(v)), (0, x))[1],
    ],
)
def test_a_model_that_mixes_rows_sees_each_alone(tmp_path, function):
    predictions, row_by_row = run(export(tmp_path / "m", lambda x: {"y": function(x)}, x=COLUMN), tmp_path)
    np.testing.assert_array_equal(predictions, X)
    assert row_by_row


def test_a_batch_size_gives_exactly_those_batches_throughout_a_long_file(tmp_path):
    model = export(tmp_path / "m", lambda x: {"y": x - tf.reduce_min(x)}, x=COLUMN)
    table = "x,padding\n" + "".join(f"{i},{'.' * 50}\n" for i in range(30_000))
    np.testing.assert_array_equal(run(model, tmp_path, "--batch-size", 7, table=table)[0], np.arange(30_000) % 7)


def test_state_sees_the_rows_in_order(tmp_path):
    total = tf.Variable(0.0)
    model = export(tmp_path / "m", lambda x: {"y": 0 * x + total.assign_add(tf.reduce_sum(x))}, total, x=COLUMN)
    table = "x,padding\n" + f"1,{'.' * 200}\n" * 5000
    np.testing.assert_array_equal(run(model, tmp_path, "--threads", 4, table=table)[0], np.arange(1, 5001))


def test_unique_and_assertions_do_not_count_as_mixing(tmp_path):
    def function(x):
        values, positions = tf.unique(x[:, 0])
        with tf.control_dependencies([tf.debugging.assert_positive(x, message="too low")]):
            return {"y": tf.gather(2 * values, positions)}

    model = export(tmp_path / "m", function, x=COLUMN)
    predictions, row_by_row = run(model, tmp_path)
    np.testing.assert_array_equal(predictions, 2 * X)
    assert not row_by_row
    error = score(model, tmp_path, TABLE.replace("5", "-5"), run=fail)
    assert "line 6" in error and "too low" in error


@pytest.mark.parametrize("function", [tf.reduce_sum, lambda x: tf.reduce_sum(x, 0), tf.transpose])
def test_an_output_with_no_row_axis_is_refused(tmp_path, function):
    model = export(tmp_path / "m", lambda x: {"y": x + 1, "total": function(x)}, x=COLUMN)
    assert "the output 'total'" in score(model, tmp_path, TABLE, run=fail)
    np.testing.assert_array_equal(run(model, tmp_path, "--output", "y")[0], X + 1)


@pytest.mark.parametrize("shape", [[3, 1], [1, 1], []])
def test_a_fixed_batch_is_filled_up(tmp_path, shape):
    model = export(tmp_path / "m", lambda x: {"y": tf.reshape(x, shape[:1]) * 2}, x=(shape, tf.float32))
    np.testing.assert_array_equal(run(model, tmp_path)[0], 2 * X)


def test_a_fixed_batch_that_mixes_rows_is_filled_with_one_row(tmp_path):
    model = export(tmp_path / "m", lambda x: {"y": 2 * x - tf.reduce_mean(x)}, x=([4, 1], tf.float32))
    np.testing.assert_array_equal(run(model, tmp_path)[0], X)


def test_an_input_can_be_the_same_for_every_row(tmp_path):
    model = export(tmp_path / "m", lambda x, scale: {"y": x * scale}, x=COLUMN, scale=([], tf.float32))
    np.testing.assert_array_equal(run(model, tmp_path, "--input", "scale=3")[0], 3 * X)
