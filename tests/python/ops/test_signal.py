import numpy as np
import pytest
import tensorflow as tf

from differential import expect_error, expect_same, floats

raw = tf.raw_ops
FEW_MODES = ("open batch", "unknown shape")


def complexes(*shape, dtype=np.complex64):
    return (floats(*shape) + 1j * floats(*shape, seed=1)).astype(dtype)


@pytest.mark.parametrize("shape", [(2, 1, 6, 7), (1, 11, 15, 64), (0, 2, 2, 2)])
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_transforms_of_one_to_three_axes(shape, dtype):
    ops = [raw.FFT, raw.FFT2D, raw.FFT3D, raw.IFFT, raw.IFFT2D, raw.IFFT3D]
    expect_same(lambda x: [op(input=x) for op in ops], complexes(*shape, dtype=dtype), modes=FEW_MODES)


def test_a_long_prime_length():
    expect_same(lambda x: raw.FFT(input=x), complexes(1, 10007), modes=("fed",))


@pytest.mark.parametrize("lengths", [[4, 5, 16], [3, 1, 14], [2, 6, 9], [1, 2, 1], [4, 3, 2]])
def test_real_transforms_crop_their_input(lengths):
    def transforms(signal, spectrum):
        pairs = [(raw.RFFT, raw.IRFFT), (raw.RFFT2D, raw.IRFFT2D), (raw.RFFT3D, raw.IRFFT3D)]
        return [
            [forward(input=signal, fft_length=lengths[-axes:]), inverse(input=spectrum, fft_length=lengths[-axes:])]
            for axes, (forward, inverse) in enumerate(pairs, 1)
        ]

    expect_same(transforms, floats(2, 4, 6, 16), complexes(2, 4, 6, 9), modes=FEW_MODES)


def test_a_real_transform_does_not_pad():
    expect_error(lambda x: raw.RFFT(input=x, fft_length=[8]), floats(7), match="needs 8")


@pytest.mark.parametrize("samples", [1500, 100])
def test_spectrogram_and_cepstrum(samples):
    def features(audio, rate):
        powers = raw.AudioSpectrogram(input=audio, window_size=400, stride=160, magnitude_squared=True)
        limits = {"lower_frequency_limit": 0.0, "upper_frequency_limit": 8000.0, "filterbank_channel_count": 20}
        cepstra = [raw.Mfcc(spectrogram=powers, sample_rate=rate, **attrs) for attrs in ({}, limits)]
        return [raw.AudioSpectrogram(input=audio, window_size=64, stride=50), powers, cepstra]

    expect_same(features, floats(samples, 2), 16000)


def test_wav_files_are_written_and_read_at_any_size():
    def files(audio):
        file = raw.EncodeWav(audio=audio, sample_rate=8000)
        sizes = [{}, {"desired_channels": 3, "desired_samples": 5}, {"desired_channels": 1, "desired_samples": 50}]
        return [file, [raw.DecodeWav(contents=file, **size) for size in sizes]]

    expect_same(files, floats(20, 2))


def test_other_chunks_are_skipped_and_damage_is_rejected():
    file = raw.EncodeWav(audio=floats(9, 1), sample_rate=100).numpy()

    def decode(file):
        return raw.DecodeWav(contents=file)

    expect_same(decode, file[:36] + b"LIST\4\0\0\0abcd" + file[36:], modes=("fed",))
    expect_error(decode, file[:-1], match="cut short")
    expect_error(decode, file[:34] + b"\x08" + file[35:], match="16-bit")
