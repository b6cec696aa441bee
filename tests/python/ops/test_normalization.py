import numpy as np
import pytest
import tensorflow as tf

import engines
from differential import expect_error, expect_same, floats

ops = tf.raw_ops


def batch_norm(x, statistics, op=ops.FusedBatchNormV3, **attrs):
    scale, offset, mean, spread = (statistics[i] for i in range(4))
    return op(x=x, scale=scale, offset=offset, mean=mean, variance=spread**2, **attrs)[:3]


@pytest.mark.parametrize("is_training", [False, True])
def test_every_version_of_batch_norm(is_training):
    def function(x, statistics):
        return [
            batch_norm(x, statistics, ops.FusedBatchNorm, is_training=is_training),
            batch_norm(tf.cast(x, tf.half), statistics, ops.FusedBatchNormV2, is_training=is_training),
            batch_norm(x, statistics, is_training=is_training, exponential_avg_factor=0.25, data_format="NCHW"),
            batch_norm(x[None], statistics, is_training=is_training, data_format="NDHWC"),
        ]

    expect_same(function, floats(2, 3, 4, 3), floats(4, 3))


def test_statistics_of_another_length_are_rejected():
    expect_error(lambda x, s: batch_norm(x, s, is_training=False), floats(1, 2, 2, 3), floats(4, 1), match="channels")


def test_the_first_form_of_bias():
    expect_same(lambda x, bias: ops.BiasAddV1(value=x, bias=bias), floats(2, 2, 3), floats(3))


def test_the_first_form_of_batch_norm():
    inputs = [floats(2, 2, 2, 3), *np.abs(floats(4, 3))]
    with tf.Graph().as_default() as built:
        names = [tf.constant(array).op.name for array in inputs]
    # TensorFlow no longer builds this op, so its node is written by hand.
    graph = built.as_graph_def()
    node = graph.node.add(name="y", op="BatchNormWithGlobalNormalization", input=names)
    node.attr["T"].type = tf.float32.as_datatype_enum
    node.attr["variance_epsilon"].f = 0.1
    node.attr["scale_after_normalization"].b = True
    (result,) = engines.session(graph.SerializeToString()).run({}, ["y:0"])
    np.testing.assert_allclose(result.array, tf.nn.batch_normalization(*inputs, 0.1), atol=1e-5)


def test_local_response():
    expect_same(
        lambda x: [tf.nn.lrn(x, radius, 2.0, 0.3, beta) for radius, beta in ((2, 0.75), (0, 1.0), (30, 0.5))],
        floats(2, 3, 2, 19),
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_cross_entropy_with_dense_broadcast_and_sparse_labels(dtype):
    def function(x, labels, classes):
        return [
            ops.SoftmaxCrossEntropyWithLogits(features=x, labels=labels),
            ops.SoftmaxCrossEntropyWithLogits(features=x[:1], labels=labels[:, :1]),
            ops.SparseSoftmaxCrossEntropyWithLogits(features=x, labels=classes),
        ]

    expect_same(function, 9 * floats(3, 20).astype(dtype), np.abs(floats(3, 20, seed=1)).astype(dtype), [0, 19, 4])


def test_a_label_that_is_no_class_is_rejected():
    expect_error(
        lambda x, y: ops.SparseSoftmaxCrossEntropyWithLogits(features=x, labels=y),
        floats(2, 3),
        [0, 3],
        match="3 classes",
    )


def test_accidental_hits():
    expect_same(
        lambda true, sampled: ops.ComputeAccidentalHits(true_classes=true, sampled_candidates=sampled, num_true=2),
        np.int64([[1, 2], [0, 4], [3, 3]]),
        np.int64([3, 1, 7, 4]),
    )
