import gzip
import os
import pty
import subprocess
import time

import numpy as np
import pytest
import tensorflow as tf
import zstandard

import engines
from cli import PROGRAM, columns_of, export, fail, headrace, numbers, score, succeed

TABLE = "id,x,k,name\n1,0.5,2,ann\n2,-1234.25,0,bob\n3,1e-3,1,zoë\n"
PREDICTIONS = "known,y_0,y_1\n7,5.5,6.5\n8,-1233.25,-1232.25\n9,3.001,4.001\n"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    embedding = tf.Variable([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["ann", "bob", "zoë"], [7, 8, 9]), -1)
    return export(
        tmp_path_factory.mktemp("model"),
        lambda x, k, name: {"y": x + tf.gather(embedding, k), "known": table.lookup(name)},
        embedding,
        table,
        x=([None, 1], tf.float32),
        k=([None], tf.int64),
        name=([None], tf.string),
    )


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    return export(tmp_path_factory.mktemp("wide"), lambda v: {"out": tf.identity(v)}, v=([None, 3], tf.float32))


def long_table(rows):
    return "id,x,k,name\n" + "".join(f'{i},{i},{i % 3},"a\nb,""{i}"""\n' for i in range(rows))


def test_columns_go_to_inputs_by_name_and_outputs_are_sorted(model, tmp_path):
    assert score(model, tmp_path, TABLE) == PREDICTIONS
    assert score(model / "saved_model.pb", tmp_path, TABLE) == PREDICTIONS


def test_the_example_predicts_what_tensorflow_does():
    folder = engines.ROOT / "examples" / "penguins"
    table = columns_of((folder / "data.csv").read_text())
    loaded = tf.saved_model.load(str(folder / "model"))
    signature = loaded.signatures["serving_default"]
    inputs = {
        name: tf.constant(table[name] if spec.dtype == tf.string else numbers(table[name]))[:, None]
        for name, spec in signature.structured_input_signature[1].items()
    }
    wanted, got = signature(**inputs), columns_of(succeed("run", folder / "model", "--csv", folder / "data.csv"))
    assert got["predicted"] == [name.decode() for name in wanted["predicted"].numpy()]
    np.testing.assert_allclose(numbers(got["confidence"]), wanted["confidence"], rtol=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r").rstrip(),
        TABLE.replace(",", "\t"),
        TABLE.replace(",", "|"),
        TABLE.replace(",", ", ").replace("ann", '"ann"'),
        "sep=;\n" + TABLE.replace(",", ";").replace(".", ","),
        TABLE.replace("-1234.25", '"-1,234.25"'),
        TABLE.replace(",", ";").replace("-1234.25", "-1.234,25").replace("0.5", "0,5"),
        "Export of 3 people, draft\n\n" + TABLE.replace("\n2", "\n\n,,,\n2") + "\n",
        TABLE.replace("id,x,k,name", " ID ,X,K , Name,").replace(",2,", ",2.0,").replace(",1,z", ",TRUE,z"),
        TABLE.replace("\n1,", '\n5" nail,'),
    ],
)
def test_a_table_as_people_save_it_gives_the_same_predictions(model, tmp_path, text):
    assert score(model, tmp_path, text) == PREDICTIONS


def test_guesses_can_be_overridden(model, tmp_path):
    body = TABLE.split("\n", 1)[1]
    maps = ["--map", "x=2", "--map", "k=3", "--map", "name=4"]
    assert score(model, tmp_path, body, "--no-header", *maps) == PREDICTIONS
    assert score(model, tmp_path, '"\n' + TABLE.replace(",", "^"), "--delimiter", "^", "--skip-lines", 1) == PREDICTIONS
    for encoding in ("utf-16", "windows-1252"):
        assert score(model, tmp_path, TABLE.encode(encoding), "--encoding", encoding) == PREDICTIONS
    ambiguous = 'x,k,name\n"1,234",0,ann\n'
    assert "--decimal" in score(model, tmp_path, ambiguous, run=fail)
    assert columns_of(score(model, tmp_path, ambiguous, "--decimal", "."))["y_0"] == ["1235"]
    assert columns_of(score(model, tmp_path, ambiguous, "--decimal", ","))["y_0"] == ["2.234"]


def test_floats_read_back_exactly(wide, tmp_path):
    bits = np.random.default_rng(0).integers(0x00800000, 0x7F800000, (2000, 3), np.uint32)
    values = bits.view(np.float32) * np.float32([1, -1, 1])
    text = "v_0,v_1,v_2\n" + "".join(",".join(repr(float(x)) for x in row) + "\n" for row in values)
    got = columns_of(score(wide, tmp_path, text))
    np.testing.assert_array_equal(np.stack([numbers(got[f"out_{i}"]) for i in range(3)], 1), values)
    assert score(wide, tmp_path, "v_0,v_1,v_2\n0.1,nan,-inf\n").endswith("\n0.1,nan,-inf\n")


@pytest.mark.parametrize("columns", ["b,c,d", "b..d", "b:d", "b-d", "2..4", "b,3-4"])
def test_a_wide_input_takes_lists_and_ranges(wide, tmp_path, columns):
    assert score(wide, tmp_path, "a,b,c,d\n1,2,3,4\n", "--map", f"v={columns}") == "out_0,out_1,out_2\n2,3,4\n"


def test_missing_numbers_need_a_fill(model, tmp_path):
    text = "x,k,name\n,NA,\n"
    assert "line 2: column 'k': 'NA' is a missing value" in score(model, tmp_path, text, run=fail)
    assert score(model, tmp_path, text, "--fill", 1) == "known,y_0,y_1\n-1,4,5\n"
    assert score(model, tmp_path, text, "--fill", 1, "--fill", "x=-10", "--fill", "name=bob").endswith("\n8,-7,-6\n")
    assert "'0.5' is not an integer" in score(model, tmp_path, text, "--fill", 0.5, run=fail)


@pytest.mark.parametrize("options", [["--threads", 1], ["--threads", 4], ["--threads", 3, "--batch-size", 77]])
def test_rows_stay_in_order_across_chunks_and_threads(model, tmp_path, options):
    got = columns_of(score(model, tmp_path, long_table(60_000), "--keep", "name,id", *options))
    assert list(got) == ["name", "id", "known", "y_0", "y_1"]
    assert got["name"] == [f'a\nb,"{i}"' for i in range(60_000)]
    np.testing.assert_array_equal(numbers(got["y_0"]), np.arange(60_000) + 1 + 2 * (np.arange(60_000) % 3))


def test_several_files_compressed_or_piped(model, tmp_path):
    reordered = "name,k,x\nann,2,0.5\nbob,0,-1234.25\nzoë,1,1e-3"
    (tmp_path / "a").write_bytes(gzip.compress(TABLE.encode()))
    (tmp_path / "b").write_bytes(zstandard.compress(reordered.encode()))
    (tmp_path / "c").write_text("x,k,name\n")
    out = tmp_path / "out.csv.gz"
    succeed("run", model, "--csv", tmp_path / "c", tmp_path / "a", "-", tmp_path / "b", "-o", out, input=TABLE.encode())
    assert gzip.decompress(out.read_bytes()).decode() == PREDICTIONS + 2 * PREDICTIONS.split("\n", 1)[1]
    assert succeed("run", model, "--csv", tmp_path / "c") == "known,y_0,y_1\n"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (b"9,1.5x,0,ann", "column 'x': '1.5x' is not a number"),
        (b"9,1e60,0,ann", "column 'x': '1e60' is too large for float"),
        (b"9,1,1.5,ann", "column 'k': '1.5' is not an integer"),
        (b"9,1,99999999999999999999,ann", "column 'k': '99999999999999999999' does not fit int64"),
        (b"9,1,0", "the row has 3 cells, but the table has 4 columns: '9,1,0'"),
        (b'"9"9,1,0,ann', "column 'id': '\\\"9\\\"9' goes on after its closing quote"),
        (b"9,1,0,zo\xeb", "the text is not valid UTF-8; name its encoding with --encoding"),
        (b"9,1,3,ann", "(ResourceGather): indices[0] is 3, but params has 3 rows"),
    ],
)
def test_the_first_bad_row_is_named_and_the_output_is_left_alone(model, tmp_path, row, message):
    text = long_table(20_000).encode() + row + b"\n" + b"1,1,1,bob\n" * 50_000 + b"1,oops,1,bob\n"
    out = tmp_path / "out.csv"
    out.write_text("precious")
    error = score(model, tmp_path, text, "-o", out, "--threads", 3, run=fail)
    assert f"{tmp_path}/table.csv: line 40002: " in error
    assert message in error
    assert out.read_text() == "precious"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.csv", "table.csv"]


def test_bad_rows_can_be_set_aside(model, tmp_path):
    text = TABLE.replace("\n2,", "\n8,=1+1,0,ann\n\n9,1,5,ann\n2,")
    result = score(model, tmp_path, text, "--on-bad-row", "skip", "-o", tmp_path / "out", run=headrace)
    assert (tmp_path / "out").read_text() == PREDICTIONS
    assert b"rejected 2 rows" in result.stderr and b"skipped 1 row" in result.stderr
    rejected = columns_of((tmp_path / "out.rejected.csv").read_text())
    assert rejected["line"] == ["3", "5"]
    assert rejected["row"] == ["8,=1+1,0,ann", "9,1,5,ann"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,k,name\n", [], "input 'x'; the columns are 'a', 'k', 'name'"),
        ("x,k,name,x\n", [], "columns 1 and 4 both match 'x'"),
        (TABLE, ["--map", "z=x"], "the model takes 'k', 'name', 'x'"),
        (TABLE, ["--keep", "ids"], "no column 'ids'; the columns are 'id', 'x', 'k', 'name'"),
        (TABLE, ["--signature", "predict"], "it has serving_default"),
        (TABLE, ["--output", "z"], "its outputs are 'known', 'y'"),
        (TABLE, ["--tags", "train"], "the model has {serve}"),
        (TABLE + '4,1,1,"open\n5,1,1,ann\n', [], "line 5: column 'name': '\\\"open"),
        ("\n\n", [], "the file is empty"),
        (gzip.compress(TABLE.encode())[:-9], [], "the gzip data is cut short"),
    ],
)
def test_mistakes_are_explained(model, tmp_path, text, options, message):
    assert message in score(model, tmp_path, text, *options, run=fail)


def test_an_input_is_never_overwritten(model, tmp_path):
    (tmp_path / "link").symlink_to("table.csv")
    assert "is the input" in score(model, tmp_path, TABLE, "-o", tmp_path / "link", run=fail)
    assert (tmp_path / "table.csv").read_text() == TABLE


def test_a_full_disk_is_an_error(model, tmp_path):
    assert "No space left" in score(model, tmp_path, TABLE, "-o", "/dev/full", run=fail)


def test_text_that_a_spreadsheet_would_run_stays_text(model, tmp_path):
    text = "x,k,name\n1,1,=A1\n1,1,-SUM(A1)\n1,1,-5\n1,1,@home\n"
    assert columns_of(score(model, tmp_path, text, "--keep", "name"))["name"] == ["'=A1", "'-SUM(A1)", "-5", "@home"]
    assert columns_of(score(model, tmp_path, text, "--keep", "name", "--verbatim"))["name"][0] == "=A1"


def test_a_terminal_shows_progress_and_a_killed_job_leaves_nothing(model, tmp_path):
    ours, theirs = pty.openpty()
    command = [PROGRAM, "run", model, "--csv", "-", "-o", tmp_path / "out.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=theirs) as job:
        job.stdin.write(b"x,k,name\n" + b"1,1,ann\n" * 100_000)
        time.sleep(0.2)  # The bar appears only once a job has lasted a while.
        job.stdin.write(b"1,1,ann\n" * 200_000)
        job.stdin.flush()
        assert b" rows, " in os.read(ours, 200)
        job.kill()
    assert list(tmp_path.iterdir()) == []


def test_memory_does_not_grow_with_the_file(model, tmp_path):
    def peak_kilobytes(rows):
        command = [
            "/usr/bin/time",
            "-f",
            "%M",
            PROGRAM,
            "run",
            model,
            "--csv",
            "-",
            "-o",
            "/dev/null",
            "--threads",
            "2",
        ]
        table = b"x,k,name\n" + b"1.25,1,ann\n" * rows
        return int(subprocess.run(command, input=table, capture_output=True, check=True).stderr)

    assert peak_kilobytes(4_000_000) < peak_kilobytes(400_000) + 8000
