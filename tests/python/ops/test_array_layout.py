"""The ops that only move elements: reshaping, joining, slicing, padding, reversing and rearranging."""

import numpy as np
import pytest
import tensorflow as tf

from differential import expect_error, expect_same, floats

ops = tf.raw_ops
# One of each element size, and strings, whose bytes must outlive the input.
SIZES = [np.uint8, np.float16, np.float32, np.int64, np.complex128, object]


def counting(*shape, dtype=np.float32):
    numbers = np.arange(np.prod(shape)).reshape(shape) % 251
    return numbers.astype(str).astype(object) if dtype is object else numbers.astype(dtype)


def test_views_and_shapes():
    expect_same(
        lambda x: [
            tf.reshape(x, [-1, 2]),
            tf.reshape(x, [ops.Shape(input=x)[0], -1]),
            tf.expand_dims(x, -1),
            tf.squeeze(x),
            tf.squeeze(x, [-2]),
            tf.ensure_shape(x, [None, 1, 4]),
            ops.ShapeN(input=[x, x[0]], out_type=tf.int64),
            ops.Size(input=x),
            ops.Rank(input=x),
            tf.reshape(x, tf.unstack(ops.Shape(input=x), 3)[::-1]),
            tf.reshape(x, tf.concat([tf.slice(ops.Shape(input=x), [0], [1]), [2, 2]], 0)),
        ],
        floats(3, 1, 4),
    )


def test_copies_and_bitcasts():
    same = [ops.GuaranteeConst, ops.DebugGradientIdentity]
    expect_same(
        lambda x: [
            [op(input=x) for op in same],
            ops.DeepCopy(x=x),
            [tf.bitcast(x, dtype) for dtype in (tf.int32, tf.uint8, tf.int64)],
        ],
        floats(3, 2),
    )
    expect_same(
        lambda x: [
            op(input=x) for op in (ops.Copy, ops.CopyHost, ops.DebugIdentity, ops.DebugIdentityV2, ops.DebugIdentityV3)
        ],
        floats(2),
        reference=lambda x: [x + 0] * 5,
    )


@pytest.mark.parametrize("dtype", SIZES)
def test_every_element_size_moves(dtype):
    expect_same(
        lambda x: [
            tf.transpose(x, [2, 1, 0]),
            tf.transpose(x, [0, 2, 1]),
            tf.concat([x, x[:, :2]], 1),
            tf.stack([x, x], -1),
            tf.split(x, [1, -1, 0], 2),
            tf.unstack(x, 3),
            tf.slice(x, [1, 2, 3], [-1, 4, 5]),
            tf.tile(x[:, :, :1], [2, 1, 9]),
            tf.reverse(x, [0, -1]),
            tf.roll(x, [1, -40, 2], [0, 2, 2]),
            ops.Pad(input=x, paddings=[[0, 1], [2, 0], [9, 1]]),
            tf.gather(x, [[2, 0], [2, 18]], axis=2),
        ],
        counting(3, 37, 19, dtype=dtype),
        modes=["fed"],
    )


def test_large_moves_are_shared_by_threads():
    expect_same(
        lambda x: [
            tf.transpose(x, [2, 0, 1]),
            tf.transpose(x, [1, 0, 2]),
            tf.concat([x, x], 0),
            tf.split(x, 2, 2),
            x[1:],
            tf.gather(x, np.arange(150) % 7, axis=1),
            tf.reverse_sequence(x, [0, 131, 7, 50, 1], seq_axis=1),
        ],
        floats(5, 131, 602),
        modes=["fed"],
    )


def test_joining_and_splitting():
    expect_same(
        lambda x, y, axis: [
            tf.concat([x, y, x[:, :0]], axis),
            ops.Concat(concat_dim=1, values=[x, y]),
            tf.stack([x, x, x], 1),
            tf.split(y, 2, axis),
            ops.SplitV(value=x, size_splits=np.int64([2, -1]), axis=0, num_split=2),
            tf.unstack(x, 2, -1),
        ],
        floats(3, 2),
        floats(3, 4),
        -1,
    )


def test_rows_are_joined_in_parallel():
    expect_same(
        lambda x, y: ops.ParallelConcat(values=[x, y], shape=[2, 3]),
        floats(1, 3),
        floats(1, 3, seed=1),
        reference=lambda x, y: tf.concat([x, y], 0),
        modes=["constant", "fed"],
    )


def test_slices_as_python_writes_them():
    expect_same(
        lambda x, i: [
            x[1],
            x[:, -1],
            x[..., ::-1],
            x[None, 1:, ..., None, 3:0:-2],
            x[-100:100, 2:1],
            x[i:, i, : i + 1],
            tf.slice(x, [i, 0, 5], [-1, i, 0]),
        ],
        floats(3, 4, 5),
        1,
    )


def test_fills_and_repeats():
    expect_same(
        lambda x, shape, text: [
            tf.fill(shape, text),
            tf.fill([0, 2], 1.5),
            ops.ZerosLike(x=x),
            ops.ZerosLike(x=text),
            ops.OnesLike(x=x),
            ops.OnesLike(x=x > 0),
            ops.Empty(shape=shape, dtype=tf.int64, init=True),
            tf.broadcast_to(x, shape),
            tf.tile(x, shape[1:]),
            tf.tile(x, [0, 2]),
        ],
        floats(3, 1),
        [2, 3, 20],
        "text",
    )


def test_zeros_like_a_list_keeps_its_length_and_shapes():
    def zeros(x):
        items = ops.TensorListFromTensor(tensor=x, element_shape=[2])
        return ops.TensorListStack(input_handle=ops.ZerosLike(x=items), element_shape=[2], element_dtype=tf.float32)

    expect_same(zeros, floats(3, 2))


def test_one_hot_leaves_indices_out_of_range_off():
    expect_same(
        lambda i: [tf.one_hot(i, 3, axis=axis) for axis in (-1, 0, 1)] + [tf.one_hot(i, 2, "on", "off")],
        [[0, 2, -1], [1, 3, 0]],
    )


def test_constant_and_mirrored_borders():
    expect_same(
        lambda x, amounts: [
            tf.pad(x, amounts),
            tf.pad(x, amounts, constant_values=-1.5),
            tf.pad(x, amounts, "REFLECT"),
            tf.pad(x, [[3, 3], [0, 4], [2, 2]], "SYMMETRIC"),
            tf.pad(x[:0], amounts),
        ],
        floats(3, 4, 2),
        [[2, 1], [0, 3], [1, 0]],
    )


def test_reversals():
    expect_same(
        lambda x, lengths: [
            ops.Reverse(tensor=x, dims=[True, False, True]),
            tf.reverse(x, np.zeros(0, np.int64)),
            tf.reverse_sequence(x, lengths, seq_axis=1),
            tf.reverse_sequence(x, lengths, seq_axis=1, batch_axis=2),
            tf.reverse_sequence(x, lengths // 2, seq_axis=2),
            tf.roll(x, lengths, [0, 1, -1]),
        ],
        floats(3, 4, 3),
        [4, 0, 3],
    )


def test_conjugate_transposition():
    expect_same(
        lambda x, z: [ops.ConjugateTranspose(x=t, perm=[1, 0]) for t in (x, z)],
        floats(2, 3),
        floats(2, 3) + 1j * floats(2, 3, seed=1),
    )


def test_blocks_move_to_the_channels_and_the_batch_and_back():
    expect_same(
        lambda x: [
            tf.nn.space_to_depth(x, 2),
            tf.nn.depth_to_space(x, 2),
            tf.space_to_batch(x, [3, 2], [[1, 1], [0, 2]]),
            tf.space_to_batch(x, [2], [[0, 0]]),
            tf.batch_to_space(x, [2, 1, 2], [[1, 0], [0, 2], [3, 1]]),
            ops.SpaceToBatch(input=x, paddings=[[0, 0], [1, 1]], block_size=2),
            ops.BatchToSpace(input=x, crops=[[0, 0], [0, 0]], block_size=2),
        ],
        floats(4, 4, 6, 8),
    )


@pytest.mark.parametrize("op", [tf.nn.space_to_depth, tf.nn.depth_to_space])
def test_blocks_with_the_channels_first(op):
    def packed(x):
        n, c, h, w = x.shape
        return tf.transpose(tf.reshape(x, [n, c // 4, 4, h, w]), [0, 1, 3, 4, 2])

    def by_way_of_channels_last(x):
        moved = tf.transpose(op(tf.transpose(x, [0, 2, 3, 1]), 2), [0, 3, 1, 2])
        return [moved, packed(moved)]

    expect_same(
        lambda x: [op(x, 2, "NCHW"), op(packed(x), 2, "NCHW_VECT_C")],
        floats(2, 32, 4, 6),
        reference=by_way_of_channels_last,
        modes=["fed"],
    )


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_patches(padding):
    expect_same(
        lambda x: [
            tf.image.extract_patches(x[0], [1, 3, 2, 1], [1, 2, 1, 1], [1, 1, 3, 1], padding),
            tf.extract_volume_patches(x, [1, 2, 3, 2, 1], [1, 1, 2, 3, 1], padding),
        ],
        floats(2, 3, 6, 7, 2),
    )


def test_diagonals_and_bands():
    expect_same(
        lambda x: [
            ops.Diag(diagonal=x[0]),
            ops.DiagPart(input=x[0, :, :3]),
            ops.MatrixDiag(diagonal=x),
            ops.MatrixDiagPart(input=x),
            ops.MatrixSetDiag(input=x, diagonal=x[..., 0]),
            ops.MatrixDiagV2(diagonal=x, k=[-1, 1], num_rows=-1, num_cols=7, padding_value=9.0),
            ops.MatrixDiagPartV2(input=x, k=[-2, 3], padding_value=9.0),
            ops.MatrixSetDiagV2(input=x, diagonal=x[:, 0, :2], k=-1),
            [tf.linalg.band_part(x, below, above) for below, above in [(0, -1), (-1, 0), (1, 2)]],
            tf.linalg.band_part(tf.transpose(x, [0, 2, 1]), 0, 0),
        ],
        floats(2, 3, 5),
    )


@pytest.mark.parametrize("align", ["LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"])
def test_short_diagonals_are_aligned(align):
    expect_same(
        lambda x, k: [
            ops.MatrixDiagV3(diagonal=x, k=k, num_rows=-1, num_cols=-1, padding_value=9.0, align=align),
            ops.MatrixDiagPartV3(input=x, k=k, padding_value=9.0, align=align),
            ops.MatrixSetDiagV3(input=x, diagonal=-x, k=k, align=align),
        ],
        floats(2, 4, 4),
        [-1, 2],
        modes=["fed", "unknown shape"],
    )


@pytest.mark.parametrize(
    ("function", "match"),
    [
        (lambda x: tf.reshape(x, [4, -1]), "cannot be reshaped"),
        (lambda x: tf.squeeze(x, [0]), "not of size 1"),
        (lambda x: tf.ensure_shape(x, [None, 4]), r"must have \[\?,4\]"),
        (lambda x: tf.transpose(x, tf.shape(x) - 1), "axis 2"),
        (lambda x: tf.concat([x, x[:1]], 1), "must be the same"),
        (lambda x: tf.split(x, 2, 1), "does not split evenly"),
        (lambda x: tf.split(x, [2, 2], 1), "do not add up"),
        (lambda x: tf.unstack(x, 3), "number of outputs"),
        (lambda x: x[2], "out of range"),
        (lambda x: tf.slice(x, [1, 0], [2, 1]), "does not fit axis 0"),
        (lambda x: tf.fill(-tf.shape(x), 1), "cannot have the size -2"),
        (lambda x: tf.broadcast_to(x, [2, 6]), "does not broadcast"),
        (lambda x: tf.pad(x, [[2, 0], [0, 0]], "REFLECT"), "the most is 1"),
        (lambda x: tf.reverse(x, [1, -1]), "twice"),
        (lambda x: tf.reverse_sequence(x, [1, 4], seq_axis=1), r"seq_lengths\[1\] is 4"),
        (lambda x: tf.nn.space_to_depth(x[None, ..., None], 2), "not a multiple of 2"),
        (lambda x: tf.linalg.diag_part(x, k=3), "no diagonal 3"),
        (lambda x: tf.linalg.diag(x, num_rows=2), "does not fit the diagonals"),
        (lambda x: tf.linalg.set_diag(x, x[0]), "must be the same"),
        (lambda x: tf.linalg.band_part(x, 3, 0), "num_lower is 3"),
        (lambda x: tf.bitcast(x, tf.float64), "must end in 2"),
    ],
)
def test_what_does_not_fit_is_rejected(function, match):
    expect_error(function, floats(2, 3), match=match)
