import functools
import itertools

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

import engines
from differential import expect_error, expect_same, floats, value_of
from tolerance import difference

raw = tf.raw_ops
FLAGS = list(itertools.product([False, True], repeat=2))
FEW_MODES = ("open batch", "unknown shape")
each_type = pytest.mark.parametrize("dtype", [np.float32, np.complex128])


def matrices(dtype, *shape):
    is_complex = np.issubdtype(dtype, np.complexfloating)
    return (floats(*shape) + (1j * floats(*shape, seed=1) if is_complex else 0)).astype(dtype)


def well_conditioned(dtype, *batch, size):
    return matrices(dtype, *batch, size, size) + size * np.eye(size, dtype=dtype)


def positive_definite(dtype, *batch, size):
    a = well_conditioned(dtype, *batch, size=size)
    return a @ a.conj().swapaxes(-1, -2) / size


@each_type
@pytest.mark.parametrize("size", [0, 5, 40])
def test_factors_determinants_and_solutions(dtype, size):
    def results(a, positive, b):
        return [
            raw.Cholesky(input=positive),
            raw.Lu(input=tf.reverse(a, [1]), output_idx_type=tf.int64),
            raw.MatrixDeterminant(input=a / max(size, 1)),
            raw.LogMatrixDeterminant(input=tf.reverse(a, [1])),
            raw.MatrixSquareRoot(input=a),
            [raw.MatrixInverse(input=a, adjoint=flag) for flag in (False, True)],
            [raw.MatrixSolve(matrix=tf.reverse(a, [1]), rhs=b, adjoint=flag) for flag in (False, True)],
            [raw.MatrixTriangularSolve(matrix=a[:1], rhs=b, lower=x, adjoint=y) for x, y in FLAGS],
        ]

    inputs = well_conditioned(dtype, 3, size=size), positive_definite(dtype, 3, size=size), matrices(dtype, 3, size, 2)
    expect_same(results, *inputs, modes=FEW_MODES)


def test_singular_and_misshapen_matrices():
    singular = [[1.0, 2.0], [2.0, 4.0]]
    expect_error(lambda a: raw.MatrixInverse(input=a), singular, match="not invertible")
    expect_error(lambda a: raw.Lu(input=a), singular, match="not invertible")
    expect_error(lambda a: raw.Cholesky(input=a), floats(2, 3), match="must be square")
    expect_same(lambda a: [raw.Cholesky(input=-a)[1], raw.LogMatrixDeterminant(input=a)], singular)


@each_type
@pytest.mark.parametrize("shape", [(2, 6, 4), (2, 3, 7), (1, 24, 20)])
def test_orthogonal_factors_and_least_squares(dtype, shape):
    def results(a, b):
        # A singular vector's sign is arbitrary, so the factors are compared through what they multiply to.
        s, u, v = raw.Svd(input=a)
        _, full_u, _ = raw.Svd(input=a, full_matrices=True)
        return [
            [raw.Qr(input=a, full_matrices=flag) for flag in (False, True)],
            raw.Svd(input=a, compute_uv=False).s,
            tf.matmul(u * s[:, None], v, adjoint_b=True),
            1 + tf.matmul(full_u, full_u, adjoint_b=True),
            [raw.MatrixSolveLs(matrix=a, rhs=b, l2_regularizer=0.5, fast=flag) for flag in (False, True)],
        ]

    expect_same(results, matrices(dtype, *shape), matrices(dtype, *shape[:2], 3), modes=FEW_MODES)


def test_least_squares_without_full_rank_gives_the_least_norm():
    def solve(a, b, fast=False):
        return raw.MatrixSolveLs(matrix=a, rhs=b, l2_regularizer=0.0, fast=fast)

    expect_same(solve, floats(6, 2) @ floats(2, 4), floats(6, 1))
    expect_error(lambda a, b: solve(a, b, fast=True), np.zeros((3, 2), np.float32), floats(3, 1), match="full rank")


@each_type
def test_eigenvalues_and_eigenvectors(dtype):
    def results(a):
        values, vectors = raw.SelfAdjointEigV2(input=a)
        general = raw.Eig(input=a, Tout=tf.complex64 if dtype == np.float32 else tf.complex128)
        return [
            raw.SelfAdjointEigV2(input=a, compute_v=False).e,
            tf.matmul(vectors * values[:, None], vectors, adjoint_b=True),
            tf.matmul(general.v * general.e[:, None], general.v, adjoint_b=True),
        ]

    expect_same(results, positive_definite(dtype, 2, size=6), modes=FEW_MODES)


@each_type
def test_banded_and_tridiagonal_systems(dtype):
    def results(bands, b):
        rows = {"superdiag": bands[:, :1], "maindiag": bands[:, 1:2], "subdiag": bands[:, 2:]}
        return [
            [raw.BandedTriangularSolve(matrix=bands[:1] + 4, rhs=b, lower=x, adjoint=y) for x, y in FLAGS],
            [raw.TridiagonalSolve(diagonals=bands, rhs=b, partial_pivoting=flag) for flag in (False, True)],
            raw.TridiagonalSolve(diagonals=bands, rhs=b, perturb_singular=True),
            raw.TridiagonalMatMul(**rows, rhs=b),
        ]

    expect_same(results, matrices(dtype, 2, 3, 7), matrices(dtype, 2, 7, 2), modes=FEW_MODES)


def run_under_name(name, build):
    """TensorFlow no longer builds the oldest ops, so this renames the last node of a graph, and gives its output 0."""
    with tf.Graph().as_default() as graph:
        build()
    graph_def = graph.as_graph_def()
    node = graph_def.node[-1]
    node.op = name
    for attr in {*node.attr} - {attr.name for attr in op_def_registry.get(name).attr}:
        del node.attr[attr]
    session = engines.session(graph_def.SerializeToString(), "plain")
    try:
        return session.run({}, [node.name + ":0"])[0]
    finally:
        session.close()


def test_old_names_give_the_same_results():
    a = positive_definite(np.float32, 2, size=3)
    system = {"matrix": a, "rhs": floats(2, 3, 1)}
    unary = ["Cholesky", "MatrixDeterminant", "MatrixInverse", "SelfAdjointEigV2", "Svd"]
    transforms = [name + axes for name in ("FFT", "IFFT") for axes in ("", "2D", "3D")]
    arguments = {
        **{name: {"input": a} for name in unary},
        **{name: {"input": a.astype(np.complex64)} for name in transforms},
        "MatrixSolve": system,
        "MatrixTriangularSolve": system,
        "MatrixSolveLs": {**system, "l2_regularizer": 0.1},
    }
    for name, given in arguments.items():
        build = functools.partial(getattr(raw, name), **given)
        assert difference(run_under_name("Batch" + name, build), value_of(tf.nest.flatten(build())[0])) is None, name


@pytest.mark.parametrize("name", ["SelfAdjointEig", "BatchSelfAdjointEig"])
def test_the_first_eigensolver_stacks_values_on_vectors(name):
    a = positive_definite(np.float64, size=4)
    stacked = run_under_name(name, lambda: raw.SelfAdjointEigV2(input=a)).array
    np.testing.assert_allclose(stacked[0], np.linalg.eigvalsh(a))
    np.testing.assert_allclose(stacked[1:].T * stacked[0] @ stacked[1:], a)
