import gzip
import zlib

import numpy as np
import pytest
import tensorflow as tf

from differential import expect_error, expect_same, value_of
from passes import both_sessions, drain, expect_same_passes, sessions_of

CsvDataset = tf.data.experimental.CsvDataset
NOT_FOUND, PERMISSION_DENIED, DATA_LOSS = 5, 7, 15


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes bytes to a new file that sessions may read, and returns its path."""
    monkeypatch.setenv("HEADRACE_ALLOW_WRITE", str(tmp_path))

    def write(content):
        path = tmp_path / f"file{len(list(tmp_path.iterdir()))}"
        path.write_bytes(content)
        return str(path)

    return write


def our_pass(make, **arguments):
    with sessions_of(make) as (_, ours, [names]):
        return drain(ours, names, **arguments)


def tfrecords(write, records):
    path = write(b"")
    with tf.io.TFRecordWriter(path) as writer:
        for record in records:
            writer.write(record)
    return tf.io.gfile.GFile(path, "rb").read()


def test_lines_end_at_line_feeds(write):
    text = b"a\r\n\nb\rc\n" + b"x" * 300_000 + b"\nlast"
    files = [write(text), write(b""), write(b"one\n\r")]
    packed = write(gzip.compress(text))
    expect_same_passes(
        lambda: tf.data.TextLineDataset(files),
        lambda: tf.data.TextLineDataset(packed, "GZIP").batch(2),
        lambda: tf.data.TextLineDataset(files[0] + ".missing"),
    )


def test_a_damaged_tfrecord_ends_its_file(write):
    good = tfrecords(write, [b"", b"abc", b"z" * 200_000, b"end"])
    files = [write(content) for content in (good, good[:30] + b"?" + good[31:], good[:-3], b"", good)]
    packed = write(zlib.compress(good))
    expect_same_passes(
        lambda: tf.data.experimental.from_variant(
            tf.raw_ops.TFRecordDataset(filenames=files, compression_type="", buffer_size=0),
            tf.TensorSpec([], tf.string),
        ),
        lambda: tf.data.TFRecordDataset(packed, "ZLIB").batch(3),
        lambda: tf.data.experimental.from_variant(
            tf.raw_ops.TFRecordDatasetV2(filenames=files[:1], compression_type="", buffer_size=0, byte_offsets=[16]),
            tf.TensorSpec([], tf.string),
        ),
    )


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_tensorflow_reads_the_tfrecords_that_we_write(write, compression):
    path, records = write(b""), [b"a", b"", b"b" * 1_100_000, b"c"]
    with tf.Graph().as_default() as graph:
        save = tf.data.experimental.TFRecordWriter(path, compression).write(tf.data.Dataset.from_tensor_slices(records))
    with both_sessions(graph) as (_, ours):
        ours.run({}, [], [save.name])
    assert list(tf.data.TFRecordDataset(path, compression).as_numpy_iterator()) == records


def test_fixed_length_records_lie_between_header_and_footer(write):
    content = b"HH" + b"abcdefghi" + b"FFFF"
    path, packed = write(content), write(gzip.compress(content))
    expect_same_passes(
        lambda: tf.data.FixedLengthRecordDataset([path, path], 3, 2, 4),
        lambda: tf.data.FixedLengthRecordDataset(packed, 3, 2, 4, compression_type="GZIP"),
        lambda: tf.data.FixedLengthRecordDataset(path, 4, 2, 4),
    )


def test_only_files_that_are_allowed_or_fed_are_read(write, monkeypatch):
    path = write(b"line\n")
    monkeypatch.delenv("HEADRACE_ALLOW_WRITE")
    assert set(our_pass(lambda: tf.data.TextLineDataset(path))) == {PERMISSION_DENIED}
    with sessions_of(lambda: tf.data.TextLineDataset(tf.compat.v1.placeholder(tf.string, [], "path"))) as sessions:
        _, ours, [names] = sessions
        assert drain(ours, names, {"path": value_of(path)}) == [[(7, (), [b"line"])]]


def test_ignoring_errors_does_not_spin_on_a_missing_file(write):
    path = write(b"") + ".missing"
    assert set(our_pass(lambda: CsvDataset(path, [0]).ignore_errors())) == {NOT_FOUND}


def test_csv_fields_are_unquoted_converted_and_defaulted(write):
    numbers = write(
        b'1,2.5,a\r\n"-2"," 1e3 ","x,""y""\nz"\r,,\n+007,nan,NA\nNA,0x1p-1,""\n2147483648,1,a\n1,1f,a\n1,-0,b'
    )
    table = write(b'h1;h2;h3;h4\n1;2;3;4\n5;6;7;8;9\n\n1;"2;3;4\n')
    expect_same_passes(
        lambda: CsvDataset(numbers, [7, 0.5, "none"], na_value="NA"),
        lambda: CsvDataset([numbers, numbers], [tf.int64, tf.float64, tf.string]).batch(2),
        lambda: CsvDataset(table, ["", 0], header=True, field_delim=";", select_cols=[1, 3], use_quote_delim=False),
        lambda: CsvDataset(table, [9, 9], header=True, field_delim=";", exclude_cols=[0, 2, 4], na_value="2"),
        lambda: CsvDataset([write(b""), table], [""], header=True, field_delim="\n"),
        lambda: CsvDataset(write(zlib.compress(b"1\n2\n")), [0], compression_type="ZLIB"),
    )


def test_csv_recovers_from_bad_quotes_where_tensorflow_does(write):
    rng = np.random.default_rng(0)
    pieces = [b"a", b"b", b",", b",", b"\n", b"\n", b"\r", b'"', b'"a"', b'""']
    files = [write(b"".join(rng.choice(pieces, 30))) for _ in range(40)]
    expect_same_passes(lambda: CsvDataset(files, ["", ""], select_cols=[0, 1]).ignore_errors().batch(5))


@pytest.mark.parametrize("variant", ["plain", "baseline", "best"])
def test_large_csv_files_give_the_same_batches(write, variant):
    rng = np.random.default_rng(1)
    texts = ["plain", '"with, comma"', '"two\r\nlines"', '"say ""hi"" and ""bye"" at some length"', "", "x" * 150]
    rows = [
        f"{i * 7919 ** (i % 4) * (-1) ** i},{round(x, i % 13)},{texts[i % 6]},{x:.3f}"
        for i, x in enumerate((rng.standard_normal(16_000) * 1000).tolist())
    ]
    rows[9000], rows[15_000] = "1,oops,a,2", '1,2,stray"quote,3'
    path = write("\r\n".join(["a,b,c,d", *rows]).encode())
    types = [tf.int64, tf.float32, "-", tf.float64]
    expect_same_passes(lambda: CsvDataset(path, types, header=True).batch(2500), variant=variant)


def test_csv_errors_name_file_line_and_column(write):
    path = write(b'"a\nb",1\n' * 40_000 + b'"c\nd",x\ne\nf,2,3\ng"h,4\n')
    errors = our_pass(lambda: CsvDataset(path, ["", 0]).skip(40_000), failure=str)
    places = [error.partition(path[-5:] + "' ")[2] for error in errors]
    assert places == [
        "line 80002, column 2: 'x' is not a valid int32",
        "line 80003, column 1: the record has 1 field, but must have 2",
        "line 80004, column 3: the record has 3 fields, but must have 2",
        "line 80005, column 1: a field that holds a quote must be in quotes",
    ]


def test_csv_drops_a_byte_order_mark(write):
    assert our_pass(lambda: CsvDataset(write(b'\xef\xbb\xbf"1"\n'), [0])) == [[(3, (), [1])]]


def test_csv_reports_truncated_and_damaged_gzip(write):
    packed = gzip.compress(b"".join(b"%d\n" % i for i in range(5000)))
    for content in (packed[:-20], packed[:100] + bytes(50) + packed[150:]):
        path = write(content)
        assert our_pass(lambda p=path: CsvDataset(p, [0], compression_type="GZIP").batch(9999))[-1] == DATA_LOSS


def test_decode_csv_reads_each_string_as_a_record():
    def decode(regular, odd, default):
        return [
            tf.io.decode_csv(regular, [[default], [0.5], ["-"]], na_value="NA"),
            tf.io.decode_csv(odd, [[0], [""]], select_cols=[0, 1]),
            tf.io.decode_csv(regular[:1], [[""]], field_delim=";", use_quote_delim=False),
        ]

    regular = [["1,2.5,a", ",,"], ['"3",NA,"x,""y""\n"', " 4 ,1e2,"]]
    expect_same(decode, regular, ['\n1,\r"a"', '2,b,c"d', "3,"], 7, modes=("constant", "fed", "open batch"))


def test_decode_csv_shares_many_records_among_threads():
    records = [f'{i},"text ""{i}"" that is long enough to fill several groups"' for i in range(4000)]
    expect_same(lambda x: tf.io.decode_csv(x, [[0], [""]]), records, modes=("fed",))


@pytest.mark.parametrize(
    ("record", "match"),
    [("", "record 1: the record has 0 fields"), ("1\n", "column 1: .* must be in quotes"), ("x", "not a valid int32")],
)
def test_decode_csv_refuses_a_bad_record(record, match):
    expect_error(lambda x: tf.io.decode_csv(x, [[0]]), ["1", record], match=match)
