import struct
import zlib

import numpy as np
import pytest
import tensorflow as tf

from differential import expect_error, expect_same

raw = tf.raw_ops
FED = ("fed",)


def pixels(*shape, dtype=np.uint8):
    return np.random.default_rng(shape).integers(np.iinfo(dtype).max + 1, size=shape, dtype=dtype)


def jpeg(channels=3, **attrs):
    return raw.EncodeJpeg(image=pixels(45, 70, channels), **attrs).numpy()


def png(depth, colour_type, samples, **chunks):
    """A file of 5 rows of 8 random pixels."""

    def chunk(name, data):
        return struct.pack(">I", len(data)) + name.encode() + data + struct.pack(">I", zlib.crc32(name.encode() + data))

    rows = b"".join(b"\0" + row.tobytes() for row in pixels(5, depth * samples))
    header = struct.pack(">IIBBBBB", 8, 5, depth, colour_type, 0, 0, 0)
    parts = {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*part) for part in parts.items())


def gif(*frames):
    """Each frame is (top, left, height, width), with 128 colours of which the odd frames leave one clear."""
    file = b"GIF89a" + struct.pack("<HHBBB", 6, 4, 0xF6, 0, 0) + pixels(128, 3).tobytes()
    for i, (top, left, height, width) in enumerate(frames):
        # Codes of 8 bits that each stand for one pixel, between those for "clear the table" and "end".
        codes = b"\x80" + (pixels(height, width) % 5).tobytes() + b"\x81"
        file += b"!\xf9\x04" + struct.pack("<BHBB", i % 2, 0, 2, 0)
        file += b"," + struct.pack("<HHHHBBB", left, top, width, height, 0, 7, len(codes)) + codes + b"\0"
    return file + b";"


def bmp(height, stored):
    rows = pixels(abs(height), (5 * stored + 3) // 4 * 4).tobytes()
    return b"BM" + struct.pack("<I4xIIiiHH24x", 54 + len(rows), 54, 40, 5, height, 1, 8 * stored) + rows


def in_every_type(file, channels=0, **attrs):
    return [
        raw.DecodeImage(contents=file, channels=channels, dtype=t, **attrs) for t in (tf.uint8, tf.uint16, tf.float32)
    ]


@pytest.mark.parametrize("attrs", [{}, {"channels": 1}, {"progressive": True, "chroma_downsampling": False}])
def test_jpeg_pixels_are_tensorflows(attrs):
    def decoded(file):
        return [
            *[raw.DecodeJpeg(contents=file, channels=channels) for channels in (0, 1, 3)],
            raw.DecodeJpeg(contents=file, ratio=4),
            raw.DecodeJpeg(contents=file, fancy_upscaling=False, dct_method="INTEGER_ACCURATE"),
            raw.DecodeAndCropJpeg(contents=file, crop_window=[17, 21, 20, 30]),
            raw.DecodeGif(contents=file),
            raw.ExtractJpegShape(contents=file, output_type=tf.int64),
            in_every_type(file),
        ]

    expect_same(decoded, jpeg(**attrs), modes=("constant", "fed"))


def test_a_jpeg_that_is_cut_short_is_read_only_on_request():
    file = jpeg()[:-1000]
    expect_error(lambda file: raw.DecodeJpeg(contents=file), file, match="cut short")
    leniencies = [{"try_recover_truncated": True}, {"acceptable_fraction": 0.2}]
    expect_same(lambda file: [raw.DecodeJpeg(contents=file, **attrs)[:30] for attrs in leniencies], file, modes=FED)


def test_png_of_every_colour_type_and_depth():
    palette = {"PLTE": pixels(16, 3).tobytes()}
    files = [png(2, 0, 1), png(16, 0, 1), png(8, 2, 3), png(8, 4, 2), png(16, 6, 4), png(4, 3, 1, **palette)]
    files += [png(4, 3, 1, **palette, tRNS=bytes(range(9))), png(8, 0, 1, tRNS=b"\0\7")]

    def decoded(*files):
        return [[raw.DecodePng(contents=f), [in_every_type(f, channels) for channels in (0, 1, 3, 4)]] for f in files]

    expect_same(decoded, *files, modes=FED)


def test_gif_frames_are_painted_over_one_another():
    def decoded(file, still):
        first = in_every_type(file, expand_animations=False)
        return [raw.DecodeGif(contents=file), in_every_type(file), first, raw.DecodePng(contents=still)]

    expect_same(decoded, gif((0, 0, 4, 6), (1, 2, 2, 3), (3, 4, 3, 3)), gif((0, 0, 4, 6))[:-1], modes=FED)


def test_bmp_rows_go_either_way():
    def decoded(*files):
        return [raw.DecodeBmp(contents=file, channels=channels) for file in files for channels in (0, 3, 4)]

    expect_same(decoded, bmp(3, 1), bmp(-2, 3), bmp(4, 4), modes=FED)


@pytest.mark.parametrize(
    ("file", "match"),
    [
        (b"", "no JPEG"),
        (b"\xff\xd8\xff\xe0\x00\x40", "header"),
        (png(8, 2, 3)[:-30], "cut short"),
        (png(8, 2, 3).replace(b"IDATx", b"IDATy"), "not valid"),
        (gif((0, 0, 4, 6))[:400], "not valid"),
        (bmp(3, 3)[:-1], "calls for"),
    ],
    ids=["empty", "jpeg", "short png", "altered png", "gif", "bmp"],
)
def test_damaged_files_are_rejected(file, match):
    expect_error(lambda file: raw.DecodeImage(contents=file), file, match=match)


def test_ops_reject_files_that_are_not_for_them():
    expect_error(lambda file: raw.DecodePng(contents=file), bmp(3, 3), match="are a BMP")
    expect_error(lambda file: raw.DecodeJpeg(contents=file), gif((0, 0, 2, 2), (0, 0, 2, 2)), match="2 frames")
    expect_error(lambda file: raw.DecodeAndCropJpeg(contents=file, crop_window=[40, 0, 6, 1]), jpeg(), match="within")


def test_encoded_jpegs_are_tensorflows_bytes():
    def encoded(image):
        return [
            raw.EncodeJpeg(image=image, progressive=True, optimize_size=True, density_unit="cm", xmp_metadata="<x/>"),
            raw.EncodeJpeg(image=image, chroma_downsampling=False, quality=100, x_density=72),
            raw.EncodeJpegVariableQuality(images=image[..., :1], quality=40),
        ]

    expect_same(encoded, pixels(50, 61, 3), modes=FED)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_encoded_pngs_decode_to_the_same_pixels(dtype):
    def round_trips(images):
        files = [raw.EncodePng(image=images[..., :channels], compression=channels)[1] for channels in (1, 2, 3, 4)]
        return [raw.DecodePng(contents=file, dtype=dtype) for file in files]

    expect_same(round_trips, pixels(2, 6, 5, 4, dtype=dtype), modes=FED)
