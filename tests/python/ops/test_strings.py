import numpy as np
import pytest
import tensorflow as tf

from differential import expect_error, expect_same

raw = tf.raw_ops
WORDS = [["Hello, World!", "", "  Straße É\t"], ["a-b--c-", "@AZ[`az{ 12", "日本語 and 😀"]]
# Long enough for threads, and with words that cross the splitter's blocks of 64 bytes.
SENTENCES = [" ".join(f"Wo{'r' * (i * k % 70)}d,{k}" for k in range(i % 9)) + "\n" * (i % 3) for i in range(400)]
FEW_MODES = ("constant", "unknown shape")


def test_case_strip_and_length_treat_each_string_alone():
    def build(x):
        cases = [op(x, encoding) for op in (tf.strings.lower, tf.strings.upper) for encoding in ("", "utf-8")]
        return [*cases, tf.strings.strip(x), tf.strings.length(x), tf.strings.length(x, "UTF8_CHAR")]

    expect_same(build, WORDS)


def test_text_is_standardized_split_and_padded():
    def build(x):
        clean = tf.strings.regex_replace(tf.strings.lower(x), r"[!\"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']", "")
        return tf.strings.split(clean).to_tensor(shape=[None, 6])

    expect_same(build, SENTENCES, modes=("fed", "open batch"))


def test_character_classes_replace_as_other_patterns_do():
    patterns = [
        r"[a-c]",
        r"[^a-z]",
        r"[]l-]",
        r"[[:punct:]é]",
        r"\W",
        r"\s",
        r"[a][-]",
        r"[a]|[b]",
        r"[b]*",
        r"(l+)(o)",
    ]

    def build(x):
        replaced = [tf.strings.regex_replace(x, p, rewrite) for p in patterns for rewrite in ("", "<>", r"\0\0")]
        return [*replaced, tf.strings.regex_replace(x, "[a-z]", "", replace_global=False)]

    expect_same(build, WORDS, modes=("fed",))


def test_patterns_may_be_inputs():
    def build(x, pattern, rewrite):
        matches = [tf.strings.regex_full_match(x, p) for p in (pattern, "H.*")]
        return [*matches, tf.strings.regex_replace(x, pattern, rewrite)]

    expect_same(build, WORDS, r"(\w)-.*", r"\1!", modes=FEW_MODES)


def test_splits_honour_delimiters_and_limits():
    def build(x):
        old = [raw.StringSplit(input=x, delimiter=d, skip_empty=s) for d in ("", "-", " -") for s in (False, True)]
        return old + [raw.StringSplitV2(input=x, sep=s, maxsplit=m) for s in ("", "-", "--") for m in (-1, 0, 1, 2)]

    expect_same(build, [*WORDS[0], *WORDS[1], " one ", "x" * 64], modes=("fed",))


def test_substrings_broadcast_and_count_bytes_or_characters():
    def build(x, position, length):
        parts = [(position, length), (1, -1), (-3, 2), (-2, 9)]
        return [tf.strings.substr(x, p, n, unit) for p, n in parts for unit in ("BYTE", "UTF8_CHAR")]

    expect_same(build, [["héllo"], ["日本語です"]], [0, 2, -4], [2, 9, 3], modes=FEW_MODES)


def test_joins_follow_the_order_of_axes_and_segments():
    def build(x, ids):
        reduced = [tf.strings.reduce_join(x, axes, axes == [0], "|") for axes in ([0], [1], [0, 1], [-1, 0], [])]
        return [*reduced, tf.strings.join([x, "&", x], "-"), tf.strings.unsorted_segment_join(x, ids, 4, "+")]

    expect_same(build, WORDS, [[2, 0, 2], [0, 0, 3]])


def test_ngrams_pad_and_keep_short_rows():
    def build(x, splits):
        options = {"separator": "|", "left_pad": "<", "right_pad": ">", "preserve_short_sequences": True}
        sizes = [([1, 2], 0), ([3], -1), ([7], 1)]
        return [raw.StringNGrams(data=x, data_splits=splits, ngram_widths=w, pad_width=p, **options) for w, p in sizes]

    expect_same(build, list("abcdef"), [0, 4, 4, 5, 6], modes=FEW_MODES)


def test_hashes_are_tensorflows():
    def build(x, numbers):
        buckets = [op(x, 2**61) for op in (tf.strings.to_hash_bucket, tf.strings.to_hash_bucket_fast)]
        prints = [tf.fingerprint(data) for data in (x, x[:, 0], numbers)]
        return [*buckets, *prints, tf.strings.to_hash_bucket_strong(x, 2**61, [123, -456])]

    expect_same(build, WORDS, [[1, 2], [3, 4]], modes=FEW_MODES)


def test_base64_round_trips():
    def build(x):
        encoded = [tf.io.encode_base64(x, pad) for pad in (False, True)]
        return encoded + [tf.io.decode_base64(text) for text in encoded]

    expect_same(build, WORDS, modes=FEW_MODES)


def test_numbers_are_written_as_printf_does():
    def build(reals, ints):
        options = [{}, {"precision": 2}, {"scientific": True}, {"shortest": True}, {"width": 12, "fill": "0"}]
        others = [ints, ints > 0, tf.cast(ints, tf.uint8), tf.cast(reals[:2], tf.half), tf.complex(reals, reals)]
        texts = [tf.as_string(reals, **o) for o in options] + [tf.as_string(x) for x in others]
        return [*texts, tf.as_string(ints, width=4, fill="+"), tf.as_string(texts[1], width=7)]

    expect_same(build, [0.1, -2.5, 1e20, np.inf], np.int64([0, -7, -(2**63)]), modes=FEW_MODES)


def test_formats_summarize_tensors():
    def build(cube, reals, words):
        parts = [cube, reals, tf.cast(reals, tf.double), words, words[0, 0], reals > 0, cube[:, :0]]
        return [tf.strings.format("{} " * len(parts), parts, summarize=n) for n in (1, 3, -1)]

    expect_same(build, np.arange(42).reshape(2, 3, 7), [1 / 3, 1e-5, 1e10, 2.0], WORDS, modes=("fed",))


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16-LE", "ISO-8859-1"])
def test_unicode_is_decoded_with_each_error_policy(encoding):
    def build(x):
        results = []
        for options in ({}, {"errors": "ignore"}, {"replacement_char": 63, "replace_control_characters": True}):
            results += raw.UnicodeDecodeWithOffsets(input=x, input_encoding=encoding, **options)
            results += [tf.strings.unicode_transcode(x, encoding, to, **options) for to in ("UTF-8", "UTF-16-BE")]
        return results

    expect_same(build, ["é😀\t".encode(), b"", b"a\xff\xe6\x97b\xed\xa0\x80", "ab".encode("utf-16")], modes=("fed",))


def test_code_points_are_encoded_and_classified():
    def build(x):
        splits, points = raw.UnicodeDecode(input=x, input_encoding="UTF-8")
        points = tf.concat([[-1], points[1:]], 0)
        encodings = ("UTF-8", "UTF-16-BE", "UTF-32-BE")
        encoded = [raw.UnicodeEncode(input_values=points, input_splits=splits, output_encoding=e) for e in encodings]
        return [*encoded, tf.strings.unicode_script(points)]

    expect_same(build, WORDS, modes=FEW_MODES)


@pytest.mark.parametrize(
    ("function", "text", "message"),
    [
        (lambda x: tf.strings.regex_replace(x, "(", ""), "a", "no regular expression"),
        (lambda x: tf.strings.substr(x, 4, 1), "abc", "position 4 is outside 'abc'"),
        (tf.io.decode_base64, "a+b/", "not web-safe base64"),
        (lambda x: tf.strings.reduce_join(x, 1), ["a"], "axis 1"),
        (lambda x: tf.strings.unsorted_segment_join(x, [2], 2), ["a"], "row 2"),
        (lambda x: tf.strings.unicode_transcode(x, "UTF-8", "UTF-8", "strict"), b"a\xff", "byte 1"),
        (lambda x: tf.strings.unicode_transcode(x, "nonesuch", "UTF-8"), "a", "unknown"),
    ],
)
def test_bad_text_is_refused(function, text, message):
    expect_error(function, text, match=message)
