"""Reading a linter's output, and telling which complaints are new."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pullwright.review.checks.linters import Complaint, only_new, parse_output
from support.strategies import JSON, OUTPUT, damaged


def sarif_result(path):
    place = {"physicalLocation": {"artifactLocation": {"uri": path}, "region": {"startLine": 3}}}
    return {"ruleId": "E1", "level": "error", "message": {"text": "Unused"}, "locations": [place]}


SARIF = {"version": "2.1.0", "runs": [{"results": [sarif_result("a.py"), sarif_result("file:///root/b.py")]}]}


@given(OUTPUT, damaged(SARIF, JSON))
def test_damaged_sarif_among_other_output_gives_whole_complaints(output, document):
    found = parse_output(f"{output}\n{json.dumps(document)}\n{output}", "/root")

    assert all(isinstance(complaint.line, int) and complaint.message for complaint in found or ())


COMPLAINTS = st.lists(
    st.builds(
        Complaint,
        path=st.sampled_from("ab"),
        line=st.integers(1, 9),
        message=st.sampled_from("xy"),
        severity=st.just("low"),
        code=st.sampled_from("pq"),
    )
)


@given(COMPLAINTS, COMPLAINTS)
def test_only_added_complaints_are_new(old, added):
    assert sorted((complaint.kind, complaint.code) for complaint in only_new(old, added + old)) == sorted(
        (complaint.kind, complaint.code) for complaint in added
    )


@pytest.mark.parametrize(("text", "line"), [("", True), ("\ud83c", -5), (" ", 10**30)])
def test_odd_sarif_result_has_a_line_and_a_message(text, line):
    place = {"physicalLocation": {"artifactLocation": {"uri": "a.py"}, "region": {"startLine": line}}}
    document = {"runs": [{"results": [{"message": {"text": text}, "locations": [place]}]}]}

    (complaint,) = parse_output(json.dumps(document), "/root")

    assert repr(complaint.line) == "1" and complaint.message.encode()
