import numpy as np
import pytest
import tensorflow as tf

from differential import expect_error, expect_same, floats

raw = tf.raw_ops
LOWS = np.array([-1.3, 0.2, -4, 0], np.float32)
HIGHS = np.array([2.1, 3, -1, 0], np.float32)


@pytest.mark.parametrize("levels", [{}, {"num_bits": 4, "narrow_range": True}])
def test_fake_quantization_keeps_zero_as_a_level(levels):
    def function(x, lows, highs):
        return [
            raw.FakeQuantWithMinMaxArgs(inputs=x, min=-1.3, max=2.1, **levels),
            raw.FakeQuantWithMinMaxVars(inputs=x, min=lows[0], max=highs[0], **levels),
            raw.FakeQuantWithMinMaxVarsPerChannel(inputs=x, min=lows, max=highs, **levels),
        ]

    expect_same(function, 2 * floats(25, 4), LOWS, HIGHS)


@pytest.mark.parametrize("given", [False, True])
def test_quantize_and_dequantize_with_one_range_or_one_for_each_channel(given):
    def function(x):
        one = {"input": x, "input_min": -1.3, "input_max": 2.1, "range_given": given}
        each = {"input": x, "input_min": LOWS[:3], "input_max": HIGHS[:3], "range_given": given, "axis": 1}
        return [
            raw.QuantizeAndDequantizeV2(**one, round_mode="HALF_UP", signed_input=False),
            raw.QuantizeAndDequantizeV3(**one, num_bits=3),
            raw.QuantizeAndDequantizeV4(**one, narrow_range=True),
            raw.QuantizeAndDequantizeV3(**each, num_bits=8),
        ]

    expect_same(function, floats(5, 3, 4))


def test_the_first_quantize_and_dequantize_has_its_range_as_attributes():
    def function(x):
        tf.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": 21}))  # Newer graphs may not have the op.
        return raw.QuantizeAndDequantize(input=x, input_min=-1.0, input_max=0.5, range_given=True)

    expect_same(function, floats(30))


@pytest.mark.parametrize(("dtype", "stored"), [(tf.quint8, tf.uint8), (tf.qint8, tf.int8), (tf.qint16, tf.int16)])
def test_each_mode_quantizes_and_dequantizes(dtype, stored):
    def round_trip(x, low, high, **attrs):
        q, low, high = raw.QuantizeV2(input=x, min_range=low, max_range=high, T=dtype, **attrs)
        return tf.bitcast(q, stored), low, high, raw.Dequantize(input=q, min_range=low, max_range=high, **attrs)

    def function(x):
        whole = [round_trip(x, -1.3, 2.1, mode=mode) for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED")]
        return whole, round_trip(x, LOWS, HIGHS, mode="SCALED", axis=1, narrow_range=True)

    expect_same(function, floats(5, 4, 3), modes=("fed", "open batch"))


def test_too_few_ranges_are_rejected():
    expect_error(
        lambda x, low: raw.QuantizeV2(input=x, min_range=low, max_range=low, T=tf.qint8, axis=1),
        floats(2, 3),
        [0.0, 1.0],
        match="number of channels",
    )
