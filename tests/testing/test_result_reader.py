"""Reading the results of a test run, whatever it prints."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pullwright.domain import findings
from pullwright.sandbox.watchdog import CommandRun
from pullwright.testing.result_reader import read_results
from support.strategies import JSON, OUTPUT, damaged

EVENTS = [
    {"event": "total", "message": "2"},
    {"event": "started", "test": ["a.py", "test_a"]},
    {"event": "passed", "test": ["a.py", "test_a"], "message": ""},
    {"event": "failed", "test": ["a.py", "test_b"], "message": "assert 1 == 2"},
]
# With a report of our own events, the output is not read. Without one, it is.
RECORDS = st.lists(JSON, max_size=4) | damaged(EVENTS, JSON)


@settings(max_examples=200)
@given(OUTPUT, RECORDS.map(lambda records: "\n".join(map(json.dumps, records))), st.sampled_from([0, 1, None]))
def test_a_failing_run_never_reads_as_passing_whatever_it_prints(output, records, code):
    results = read_results(
        CommandRun(
            exit_code=code,
            stopped=None if code is not None else "memory",
            output=f"{records}\n{output}",
            seconds=1,
            report=records,
        )
    )

    assert results.failures or code == 0
    assert all(
        results.outcome(test) == "failed" and isinstance(results.message(test), str) for test in results.failures
    )


def failed_run(output):
    return read_results(CommandRun(exit_code=1, stopped=None, output=output, seconds=1, report=output))


@pytest.mark.parametrize(
    "output", ["ok 1", "not ok 1 - The test run", '{"event": "passed", "test": ["", ""], "message": ""}']
)
def test_no_name_of_a_test_makes_a_failure_pass(output):
    results = failed_run(output)

    assert [results.fails(test) for test in results.failures] == [True]


def test_half_an_emoji_in_a_report_is_replaced():
    results = failed_run(json.dumps({"event": "failed", "test": ["caf\udce9.py", "🎉"], "message": "\ud83c"}))

    assert results.messages == {findings.TestId("caf\udce9.py", "🎉"): "\ufffd"}


@pytest.mark.parametrize("heading", ["# Subtest: ", "TAP version 13\n# "])
def test_long_heading_is_not_copied_into_every_name(heading):
    (test,) = failed_run(f"{heading}{'a' * 10_000}\n not ok 1 b").failures

    assert len(test.name) < 600
