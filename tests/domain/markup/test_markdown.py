"""Inputs that broke one of the invariants in bench/fuzz.py."""

import json
from random import Random

import pytest
from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock

from pullwright.domain import findings
from pullwright.domain.errors import LimitError, UsageError
from pullwright.domain.markup.commonmark import bounded
from pullwright.domain.markup.markdown import folded, inert
from pullwright.domain.pulls import PullRef, parse_pull
from pullwright.domain.secrets import find_secrets
from pullwright.domain.text import one_line
from pullwright.review.checks.linters import parse_output
from pullwright.review.posting.markers import Marker, read_marker
from pullwright.sandbox.watchdog import CommandRun
from pullwright.testing.result_reader import read_results
from pullwright.threads.fixes import Fix
from pullwright.threads.mentions import ParsedMention, parse_mention

FIX = Fix(title="Title", body="", base="a" * 40, patch="+caf\udce9\n", time=1, mended=("a",))


def failed_run(output):
    return read_results(CommandRun(exit_code=1, stopped=None, output=output, seconds=1, report=output))


def test_server_whose_name_starts_with_www_knows_its_own_urls():
    assert parse_pull("https://www.corp.example/o/r/pull/1", "https://www.corp.example") == PullRef("o/r", 1)


@pytest.mark.parametrize("target", ["github.com/o/\tr/issues/4", "https://github.com/o/r/pull/1\n2"])
def test_url_is_not_joined_across_a_tab_or_a_line_end(target):
    with pytest.raises(UsageError):
        parse_pull(target, "https://github.com")


@pytest.mark.parametrize(
    ("said", "heard"),
    [("\x0241\x02", "\ufffd41\ufffd"), ("<ab:%0241%02>", "ab:\ufffd41\ufffd"), ("`a\udcff`", "`a\ufffd`")],
)
def test_argument_holds_only_what_was_written(said, heard):
    assert parse_mention(f"@bot override: {said}", "bot") == ParsedMention("override", heard)


def test_marker_that_cannot_shrink_is_refused():
    with pytest.raises(LimitError):
        Marker(kind="check", fixed=[Random(0).randbytes(40_000).hex()]).line()


def test_marker_that_packs_well_is_not_written_too_large_to_read():
    assert read_marker(Marker(kind="check", commit="a", unread=["a" * 2_000_000]).line()) == Marker(kind="check")
    with pytest.raises(LimitError):
        Marker(kind="turn", proposal="a" * 2_000_000).line()


@pytest.mark.parametrize(
    "text", ["1", "{}", "[" * 5000, FIX.packed().replace('"Title"', "null")], ids=["number", "empty", "deep", "null"]
)
def test_what_is_no_fix_raises_value_error(text):
    with pytest.raises(ValueError):
        Fix.unpacked(text)


def test_fix_keeps_odd_bytes_and_passes_over_later_fields():
    assert Fix.unpacked(FIX.packed().replace("{", '{"later": 1, ', 1)) == FIX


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


@pytest.mark.parametrize(("text", "line"), [("", True), ("\ud83c", -5), (" ", 10**30)])
def test_odd_sarif_result_has_a_line_and_a_message(text, line):
    place = {"physicalLocation": {"artifactLocation": {"uri": "a.py"}, "region": {"startLine": line}}}
    document = {"runs": [{"results": [{"message": {"text": text}, "locations": [place]}]}]}

    (complaint,) = parse_output(json.dumps(document), "/root")

    assert repr(complaint.line) == "1" and complaint.message.encode()


def test_title_of_a_fold_is_inert():
    assert "<summary>`&lt;img src=x&gt; @\u2060octo`</summary>" in folded("`<img src=x>\n\n@octo`", "")


@pytest.mark.parametrize("rule", [":-", ":-:"])
def test_no_table_cuts_inline_code_open(rule):
    assert "<img" not in MarkdownIt().enable("table").render(inert(f"a|\n{rule}\n`<img src=x>|`"))


def test_cut_leaves_nothing_that_looks_like_a_secret():
    assert not list(find_secrets(one_line(f"AKIA{'Q7ZT3MNB2XCV5KLP'}and more", 21)))


def test_a_quote_looks_only_a_few_lines_ahead(monkeypatch):
    looks, is_code = [], StateBlock.is_code_block
    monkeypatch.setattr(StateBlock, "is_code_block", lambda *args: looks.append(1) or is_code(*args))

    assert parse_mention(">>\na\n" * 500 + "\n@bot stop", "bot") == ParsedMention("stop")
    assert 1000 < len(looks) < 50_000


@pytest.mark.parametrize(
    "text", ["> a\n" + "lazy\n" * 9 + "@bot\n\nb", "> ```\n" + "> a\n" * 50 + "> ```\nb", "- > a\n>b"]
)
def test_a_bounded_quote_holds_the_same_lines(text):
    assert bounded(MarkdownIt()).render(text) == MarkdownIt().render(text)
