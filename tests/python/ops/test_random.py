import numpy as np
import pytest
import tensorflow as tf

from differential import expect_error, expect_same, floats

raw = tf.raw_ops
FED = ("fed",)
SEEDS = {"seed": 7, "seed2": -3}
SEED = [12, -5]


def bits(x):
    """Integers are compared exactly."""
    return tf.bitcast(x, {2: tf.int16, 4: tf.int32, 8: tf.int64}[x.dtype.size])


def keyed(seed):
    key, counter = raw.StatelessRandomGetKeyCounter(seed=seed)
    return {"key": key, "counter": counter, "alg": 3}


@pytest.mark.parametrize("dtype", [tf.float32, tf.float64, tf.float16, tf.bfloat16])
def test_floats_are_tensorflows_for_its_seeds(dtype):
    def function(seed):
        common = {"shape": [33, 101], "dtype": dtype}
        uniform = [raw.RandomUniform(**common, **SEEDS), raw.StatelessRandomUniform(**common, seed=seed)]
        return [
            [bits(x) for x in [*uniform, raw.StatelessRandomUniformV2(**common, **keyed(seed))]],
            [op(**common, **SEEDS) for op in (raw.RandomStandardNormal, raw.TruncatedNormal)],
            [bits(op(**common, seed=seed)) for op in (raw.StatelessRandomNormal, raw.StatelessTruncatedNormal)],
            [op(**common, **keyed(seed)) for op in (raw.StatelessRandomNormalV2, raw.StatelessTruncatedNormalV2)],
        ]

    expect_same(function, SEED, modes=FED)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integers_are_tensorflows_for_its_seeds(dtype):
    def function(seed):
        bounded = {"shape": [301], "minval": dtype(-5), "maxval": dtype(2**31 - 1)}
        return [
            raw.RandomUniformInt(**bounded, **SEEDS),
            raw.StatelessRandomUniformInt(**bounded, seed=seed),
            raw.StatelessRandomUniformIntV2(**bounded, **keyed(seed)),
            raw.StatelessRandomUniformFullInt(shape=[5], seed=seed, dtype=dtype),
            raw.StatelessRandomUniformFullIntV2(shape=[5], dtype=dtype, **keyed(seed)),
            raw.StatelessRandomGetKeyCounterAlg(seed=seed),
            raw.StatelessRandomGetAlg(),
        ]

    expect_same(function, np.array(SEED, dtype))


def test_an_empty_range_and_a_short_seed_are_rejected():
    expect_error(lambda x: raw.RandomUniformInt(shape=[2], minval=x, maxval=x), 3, match="must be below maxval")
    expect_error(lambda seed: raw.StatelessRandomUniform(shape=[2], seed=seed), [1], match="the seed")


def test_a_node_draws_anew_each_time_it_runs():
    def function(count):
        def body(i, total):
            return i + 1, 2 * total + raw.RandomUniform(shape=[3], dtype=tf.float32, **SEEDS)

        return tf.while_loop(lambda i, _: i < count, body, (0, tf.zeros(3)), parallel_iterations=1)

    expect_same(function, 4, modes=FED)


def test_nodes_without_seeds_differ():
    def function(shape):
        draws = [(tf.random.uniform(shape), raw.NonDeterministicInts(shape=shape)) for _ in range(2)]
        return [tf.reduce_any(tf.not_equal(a, b)) for a, b in zip(*draws, strict=True)]

    expect_same(function, [16], modes=("constant",))


def test_a_generators_variable_moves_on():
    def function(shape):
        state = tf.Variable(np.array([-300, 5, 99], np.int64))
        common = {"resource": state.handle, "algorithm": 1, "shape": shape}
        steps = [
            lambda: raw.RngReadAndSkip(resource=state.handle, alg=1, delta=3),
            lambda: raw.StatefulUniform(**common),
            lambda: raw.StatefulStandardNormalV2(**common),
            lambda: raw.RngSkip(resource=state.handle, algorithm=1, delta=2),
            lambda: raw.StatefulTruncatedNormal(**common),
            lambda: raw.StatefulUniformInt(**common, minval=2, maxval=50),
            lambda: raw.StatefulUniformFullInt(**common),
            state.read_value,
        ]
        results = []
        for step in steps:
            with tf.control_dependencies(results[-1:]):
                results.append(step())
        return [result for result in results if tf.is_tensor(result) and not isinstance(result, tf.Operation)]

    expect_same(function, [7], modes=FED)


@pytest.mark.parametrize("value", [floats(50, 3), ["a", "bb", "", "a longer string than most"]])
def test_shuffles_give_tensorflows_order(value):
    expect_same(lambda x: [raw.RandomShuffle(value=x, **SEEDS), raw.StatelessShuffle(value=x, **keyed(SEED))], value)


def test_classes_are_drawn_by_their_logits():
    logits = floats(101, 30)
    logits[:, 4] = -np.inf
    expect_same(
        lambda x: [
            raw.Multinomial(logits=x, num_samples=3, **SEEDS),
            raw.StatelessMultinomial(logits=x, num_samples=3, seed=SEED),
        ],
        logits,
        modes=FED,
    )


def test_gamma_and_poisson_numbers_are_tensorflows():
    def function(x):
        return [
            raw.RandomGamma(shape=[40], alpha=x, **SEEDS),
            raw.StatelessRandomGammaV2(shape=[40, 5], seed=SEED, alpha=x),
            raw.StatelessRandomGammaV3(shape=[40, 5], alpha=x, **keyed(SEED)),
            raw.RandomPoissonV2(shape=[40], rate=x, **SEEDS),
            raw.StatelessRandomPoisson(shape=[40, 5], seed=SEED, lam=x, dtype=tf.int32),
        ]

    expect_same(function, [0.3, 1.0, 4.5, 12.0, 300.0], modes=FED)
