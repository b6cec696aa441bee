import pytest
import tensorflow as tf

import engines
from c_api import StatusError
from differential import expect_error, expect_same

ops = tf.raw_ops


def asserted(x):
    with tf.control_dependencies([ops.Assert(condition=x[0] > 0, data=["x is", x], summarize=2)]):
        return x + 1


def run(build, times=1):
    with tf.Graph().as_default() as graph:
        target = build()
    session = engines.session(graph.as_graph_def().SerializeToString())
    for _ in range(times):
        session.run({}, [], [target.name])


def test_an_assertion_that_holds_changes_nothing():
    expect_same(asserted, [1, 2, 3])


def test_a_failed_assertion_shows_its_data():
    expect_error(asserted, [-1, 2, 3], match=r"assertion failed: \[x is\] \[-1 2\.\.\.\]")


def test_print_passes_its_input_on_and_stops_after_first_n(capfd):
    expect_same(lambda x: ops.Print(input=x, data=[x], first_n=0), ["a", "b"])
    capfd.readouterr()
    run(lambda: ops.Print(input=1, data=[[1, 2, 3, 4], "s"], message="see ", first_n=2).op, times=3)
    assert capfd.readouterr().err == "see [1 2 3...][s]\n" * 2


def test_text_goes_to_standard_output(capfd):
    run(lambda: ops.PrintV2(input="hello", output_stream="stdout", end="!"))
    assert capfd.readouterr().out == "hello!"


def test_text_is_appended_to_a_file_only_where_that_is_allowed(tmp_path, monkeypatch):
    def to_file():
        return ops.PrintV2(input="line", output_stream=f"file://{tmp_path}/log")

    with pytest.raises(StatusError, match="may not write"):
        run(to_file)
    monkeypatch.setenv("HEADRACE_ALLOW_WRITE", str(tmp_path))
    run(to_file, times=2)
    assert (tmp_path / "log").read_text() == "line\nline\n"
