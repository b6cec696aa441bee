import numpy as np
import pytest
import tensorflow as tf

from differential import expect_error, expect_same, floats

raw = tf.raw_ops
BFLOAT16 = tf.bfloat16.as_numpy_dtype
FED = ("fed",)
SPECIAL = np.array([0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2, -2.5, 3, -3, 1e-20, np.inf, -np.inf, np.nan], np.float32)
FAR = np.array([0.49999997, 20, -20, 88.5, -88.5, 89.2, 200, -200, 8000, -1e5, 3e9, 1e30], np.float32)

ANALYTIC = "Sqrt Rsqrt Exp Expm1 Log Log1p Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Sigmoid"
SIGNED = "Neg Sign Square"
REAL = "Abs Round Floor Ceil Erfc Reciprocal Inv IsNan IsInf IsFinite"


def each(names, *keywords):
    """A function that applies each of some ops to its arguments."""
    return lambda *args: [getattr(raw, name)(**dict(zip(keywords, args, strict=True))) for name in names.split()]


def complexes(count, seed=0):
    return floats(count, seed=seed) + 1j * floats(count, seed=seed + 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16])
def test_functions_of_floats_keep_zeros_infinities_and_nans(dtype):
    x = np.concatenate([SPECIAL, floats(40), 5 * floats(30)]).astype(dtype)
    activations = each("Relu Relu6 Elu Selu Softplus Softsign LeakyRelu", "features")
    expect_same(lambda x: each(f"{ANALYTIC} {SIGNED} {REAL}", "x")(x) + activations(x), x, modes=FED)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_of_floats_hold_far_from_zero(dtype):
    names = "Exp Log Tanh Sigmoid Expm1 Log1p Sin Cos Tan Atan Sinh Cosh Erf Erfc Rint Floor"
    expect_same(lambda x: each(names, "x")(x) + each("Softplus Elu", "features")(x), FAR.astype(dtype), modes=FED)


def test_the_error_function_reaches_its_limits():
    expect_same(tf.math.erf, np.concatenate([SPECIAL, np.linspace(-5, 5, 300, dtype=np.float32)]), modes=FED)


def test_functions_of_floats_keep_their_relative_precision():
    tiny = np.geomspace(1e-30, 0.9, 200, dtype=np.float32)

    def ratios(x):
        tails = [tf.math.log(raw.Erfc(x=9 * x)), tf.math.log(raw.Softplus(features=-80 * x))]
        return [y / x for y in each("Expm1 Log1p Sin Tan Asin Atan Sinh Atanh Erf", "x")(x)] + tails

    expect_same(ratios, tiny, modes=FED)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_numbers(dtype):
    part = tf.as_dtype(dtype).real_dtype

    def function(x, y):
        parts = [op(input=x, Tout=part) for op in (raw.Real, raw.Imag, raw.Angle)] + [raw.ComplexAbs(x=x, Tout=part)]
        binary = each("AddV2 Sub Mul RealDiv Div Pow SquaredDifference DivNoNan Xlogy Equal", "x", "y")(x, y)
        whole = [raw.Conj(input=x), raw.Complex(real=parts[1], imag=parts[0], Tout=dtype)]
        clipped = raw.ClipByValue(t=x, clip_value_min=dtype(-0.5 - 1j), clip_value_max=dtype(1 + 0.2j))
        return [each(f"{ANALYTIC} {SIGNED} Reciprocal", "x")(x), parts, binary, whole, clipped]

    expect_same(function, complexes(21).astype(dtype), complexes(21, 2).astype(dtype), modes=FED)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_pair_of_special_floats(dtype):
    names = (
        "Add AddV2 Sub Mul RealDiv Div TruncateDiv FloorDiv FloorMod Mod TruncateMod Pow Atan2 Maximum Minimum "
        "SquaredDifference DivNoNan MulNoNan Xdivy Xlogy Xlog1py Equal NotEqual Less LessEqual Greater GreaterEqual"
    )
    x = SPECIAL.astype(dtype)
    expect_same(each(names, "x", "y"), x[:, None], x, modes=FED)


def test_powers_that_a_float_can_hold_are_exact():
    expect_same(
        lambda x, y: tf.cast(x**y, tf.int32),
        np.arange(-9, 11, dtype=np.float32)[:, None],
        np.arange(8.0, dtype=np.float32),
    )


def test_constant_exponents_give_the_same_powers():
    expect_same(lambda x: [x**y for y in (1.0, 2.0, 3.0, 4.0, 0.5, -0.5, 2.5, [[2.0]])], 3 * floats(19))


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64, np.uint8, np.uint64])
def test_integers_wrap_round_and_shift(dtype):
    names = (
        "AddV2 Sub Mul Div TruncateDiv FloorDiv FloorMod Maximum BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift"
    )
    unary = "Invert PopulationCount Square" + (" Neg Abs Sign" if np.iinfo(dtype).min else "")
    x = np.array([0, 1, -1, 7, -7, 100, -100, 127]).astype(dtype)
    expect_same(lambda x, y: each(names, "x", "y")(x, y) + each(unary, "x")(x), x[:, None], x[1:], modes=FED)


def test_large_integers_divide_exactly():
    x = np.array([2**52 - 1, 2**52, 2**53 + 1, -(2**63) + 1, 2**63 - 1, 3 * (2**50 + 1) - 1])
    expect_same(each("Div FloorDiv FloorMod", "x", "y"), x[:, None], np.array([1, -1, 3, 2**50 + 1, 2**62]), modes=FED)


def test_integer_powers_and_remainders():
    expect_same(each("Pow Mod TruncateMod", "x", "y"), [[-7], [0], [3], [1000]], [1, 2, 5])


@pytest.mark.parametrize("op", [raw.Div, raw.FloorDiv, raw.FloorMod, raw.Mod])
def test_integer_division_by_zero_is_rejected(op):
    expect_error(lambda x, y: op(x=x, y=y), [4, 5], [2, 0], match="divided by zero")


def test_the_lowest_integer_over_minus_one_wraps():
    expect_same(lambda x, y: [x // y, x % y], [-(2**31)], [-1], reference=lambda x, y: [x, x - x])


def test_negative_integer_powers_are_rejected():
    expect_error(lambda x, y: x**y, [2], [-1], match="must not be negative")


def test_logic_broadcasts():
    expect_same(lambda x, y: [each("LogicalAnd LogicalOr Equal", "x", "y")(x, y), ~y], floats(5, 1) > 0, floats(37) > 0)


def test_strings_are_compared_joined_and_selected():
    def function(x, y):
        return [each("Add Equal NotEqual", "x", "y")(x, y), tf.where(tf.equal(x, y), "same", x)]

    expect_same(function, [["a"], [""], ["a longer string than most"]], ["", "a"])


@pytest.mark.parametrize("other", [[1, 5, 3], [1, 2]])
def test_lenient_equality_is_a_scalar_where_shapes_do_not_fit(other):
    expect_same(
        lambda x, y: [op(x=x, y=y, incompatible_shape_error=False) for op in (raw.Equal, raw.NotEqual)],
        [[1, 2, 3]],
        other,
    )


def test_strict_equality_rejects_shapes_that_do_not_fit():
    expect_error(tf.equal, [1, 2, 3], [1, 2], match="do not broadcast")


@pytest.mark.parametrize("shape", [(), (3,), (3, 3)])
def test_select_takes_a_scalar_rows_or_elements(shape):
    t = floats(3, 3).astype(np.float16)
    expect_same(lambda c, t, e: raw.Select(condition=c, x=t, y=e), floats(*shape, seed=1) > 0, t, -t)


def test_select_and_sums_reject_shapes_that_only_broadcast():
    expect_error(lambda c, t: raw.Select(condition=c, x=t, y=t), [True], floats(3, 2), match="number of rows")
    expect_error(lambda x, y: raw.AddN(inputs=[x, y]), floats(3), floats(1), match="the terms")


def test_sums_bounds_and_neighbours():
    def function(x, y):
        return [
            raw.AddN(inputs=[x]),
            raw.AddN(inputs=[x, y, x]),
            raw.AccumulateNV2(inputs=[x, y], shape=[5, 3]),
            raw.ClipByValue(t=x, clip_value_min=-0.5, clip_value_max=tf.abs(y)),
            raw.ApproximateEqual(x=x, y=y, tolerance=0.7),
            tf.bitcast(raw.NextAfter(x1=x, x2=y), tf.int32),
            raw.Cross(a=x, b=y),
            raw.CheckNumerics(tensor=x, message="x"),
            raw.CheckNumericsV2(tensor=y, message="y"),
        ]

    expect_same(function, floats(5, 3), floats(5, 3, seed=1))


def test_a_check_of_numerics_runs_even_if_its_result_is_unused():
    def function(x):
        with tf.control_dependencies([tf.debugging.check_numerics(x, "logits")]):
            return x + 1

    expect_error(function, [1.0, np.nan], match="logits: element 1 is NaN")


@pytest.mark.parametrize(("source", "to"), [(np.float32, BFLOAT16), (np.float32, np.float16), (np.float64, np.float32)])
def test_a_truncating_cast_rounds_towards_zero(source, to):
    bits = {2: tf.int16, 4: tf.int32}[np.dtype(to).itemsize]
    x = (floats(50).astype(np.float64) / 3).astype(source)
    expect_same(lambda x: tf.bitcast(raw.Cast(x=x, DstT=to, Truncate=True), bits), x, modes=FED)


def test_halves_round_to_even_and_overflow():
    edges = [65519, 65520, -1e9, np.inf, 2049, 2051, 6e-8, 2e-8, 3e-5]
    x = np.concatenate([edges, floats(30)]).astype(np.float32)
    expect_same(lambda x: tf.bitcast(tf.cast(tf.cast(x, tf.float16), tf.float32), tf.int32), x, modes=FED)


def test_arithmetic_on_shapes_gives_the_sizes_that_the_kernels_do():
    def function(x):
        shape = tf.shape(x)
        width = tf.reduce_prod(shape[1:])
        sizes = [shape[0] * 1, tf.maximum(width // 4, 1) + 0, tf.minimum(width % 5 - -2, 9)]
        return tf.reshape(x, sizes), (shape - 7) // -2, shape * 2**30, tf.range(shape[0])

    expect_same(function, floats(2, 3, 4))


@pytest.mark.parametrize("ends", [(0, 10, 3), (5, -5, -2), (3, 3, 1), (0.5, 3.0, 0.3), (-(2**31), 2**31 - 1, 2**30)])
def test_ranges_stop_before_the_limit(ends):
    expect_same(lambda a, b, c: raw.Range(start=a, limit=b, delta=c), *ends)


def test_a_range_must_lead_to_its_limit():
    expect_error(tf.range, 0, 5, -1, match="do not lead")
    expect_error(tf.range, 0, 5, 0, match="must not be 0")


def test_evenly_spaced_numbers_include_both_ends():
    expect_same(lambda a, b: [raw.LinSpace(start=a, stop=b, num=n) for n in (1, 2, 7)], 0.1, -3.0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_special_functions_of_one_argument(dtype):
    bessel = " ".join(
        f"Bessel{kind}" for kind in ("I0", "I1", "I0e", "I1e", "J0", "J1", "K0", "K1", "K0e", "K1e", "Y0", "Y1")
    )
    names = f"Lgamma Digamma Ndtri Erfinv Dawsn Expint FresnelCos FresnelSin Spence {bessel}"
    x = np.concatenate([[1, -1, -0.3, -2.7, np.nan], np.geomspace(0.01, 60, 90)]).astype(dtype)
    expect_same(each(names, "x"), x, modes=FED)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_special_functions_of_several_arguments(dtype):
    def function(a, x):
        return [
            each("Igamma Igammac Polygamma", "a", "x")(a, x),
            raw.Zeta(x=a, q=x),
            raw.Betainc(a=a, b=dtype(2), x=x / 10),
        ]

    grid = np.meshgrid(np.array([-1, 0.5, 1, 2, 3, 7.5], dtype), np.array([-1.5, 0, 0.25, 1, 4, 10], dtype))
    expect_same(function, *grid, modes=FED)
