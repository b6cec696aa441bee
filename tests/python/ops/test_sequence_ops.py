import numpy as np
import pytest
import tensorflow as tf

from differential import expect_error, expect_same, floats

ops = tf.raw_ops


@pytest.mark.parametrize("use_peephole", [False, True])
def test_lstm_cells_and_sequences(use_peephole):
    def function(x, state, w):
        wci, wcf, wco = floats(3, 5)
        common = {"cs_prev": state, "h_prev": -state, "w": w, "wci": wci, "wcf": wcf, "wco": wco, "b": floats(20)}
        common["use_peephole"] = use_peephole
        shortened = ops.BlockLSTM(seq_len_max=np.int64(2), x=x, **common)
        return [
            ops.LSTMBlockCell(x=x[0], cell_clip=0.5, **common),
            ops.BlockLSTM(seq_len_max=np.int64(4), x=x, forget_bias=2.0, **common),
            ops.BlockLSTMV2(seq_len_max=np.int64(4), x=x, **common),
            shortened.cs,
            shortened.h,
        ]

    expect_same(function, floats(4, 2, 3), floats(2, 5), floats(8, 20))


def test_gru_cell():
    expect_same(
        lambda x, h, w: ops.GRUBlockCell(x=x, h_prev=h, w_ru=w, w_c=floats(8, 5), b_ru=floats(10), b_c=floats(5)),
        floats(2, 3),
        floats(2, 5),
        floats(8, 10),
    )


@pytest.mark.parametrize("merge", [False, True])
def test_ctc_decoders(merge):
    def function(x, lengths):
        common = {"inputs": x, "sequence_length": lengths, "merge_repeated": merge}
        return [
            ops.CTCGreedyDecoder(**common),
            ops.CTCGreedyDecoder(blank_index=1, **common),
            ops.CTCBeamSearchDecoder(beam_width=3, top_paths=2, **common),
            ops.CTCBeamSearchDecoder(beam_width=20, top_paths=4, **common),
        ]

    expect_same(function, 2 * floats(25, 6, 5), [25, 3, 11, 20, 25, 7])


def test_a_sequence_longer_than_the_logits_is_rejected():
    expect_error(lambda x, n: ops.CTCGreedyDecoder(inputs=x, sequence_length=n), floats(3, 1, 2), [4], match="3 steps")
