"""Parsers and pure rules, against generated input."""

import json
import re
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pullwright.domain.diff import parse_patch, replace_lines, reverse_hunks
from pullwright.domain.markup.markdown import fenced, inert, inert_line
from pullwright.domain.secrets import find_secrets, redact
from pullwright.domain.text import decode, encode, keep_ends, printable, split_lines
from pullwright.review.checks.guilty_hunks import Piece, minimise, single_cause
from pullwright.review.checks.linters import Complaint, only_new, parse_output
from pullwright.review.find.listing import DiffSection
from pullwright.review.find.slices import cut_into_slices
from pullwright.review.verify.quotes import locate
from pullwright.sandbox.watchdog import CommandRun
from pullwright.testing.result_reader import read_results


def made_of(*pieces, **more):
    return st.lists(st.sampled_from(pieces), **more).map("".join)


FILES = made_of(
    "a\n", "b\n", "c\r\n", "\n", "\r", "x", "\udcff", "@@ -1 +1 @@\n", "\\ No newline\n", "-- a\n", "k\n" * 8
)
KEYS = """event test message testResults name assertionResults status fullName Action Test Package Output
runs results locations physicalLocation artifactLocation uri region text"""
JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["failed", "started", "total", "fail", "run", "a.py", "1"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(KEYS.split()),
            inner,
            max_size=5,
        )
    ),
)
SECRETS = [
    "ghp_" + "aB3dE5gH7j" * 4,
    "ghs_12345_" + "eyJhbGciOi.J9-_" * 30,
    "AKIA" + "Q7ZT3MNB2XCV5KLP",
    "sk-ant-api03-" + "aB3_E5-H7j" * 9,
    "sk-proj-" + "aB3_E5-H7j" * 9,
    "xoxb-" + "1234567890-" * 2 + "aB3dE5gH7j" * 2,
    "-----BEGIN RSA " + "PRIVATE KEY-----\n" + "MIIEowIBAAKCAQEA7bq98+/x" * 2 + "\n-----END RSA PRIVATE KEY-----",
]


@settings(max_examples=150)
@given(FILES, FILES, st.randoms())
def test_hunks_number_their_lines_and_reverse_exactly(old, new, chance):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in (("old", old), ("new", new)):
            Path(folder, name).write_bytes(encode(text))
        command = ["git", "diff", "--no-index", "--text", "--full-index", "old", "new"]
        patch = subprocess.run(command, cwd=folder, capture_output=True).stdout
    hunks = next(iter(parse_patch(split_lines(decode(patch))).values()), ())

    for row in (row for hunk in hunks for row in hunk.rows()):
        assert row.sign == "+" or split_lines(old)[row.old - 1] == row.text
        assert row.sign == "-" or split_lines(new)[row.new - 1] == row.text
    assert all(1 <= hunk.changed_span()[0] <= hunk.changed_span()[1] <= max(1, len(split_lines(new))) for hunk in hunks)
    assert reverse_hunks(encode(old), encode(new), chance.sample(hunks, len(hunks))) == encode(old)


@given(FILES.filter(bool), st.data())
def test_fix_to_one_line_leaves_every_other_byte(text, data):
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    index = data.draw(st.integers(0, len(lines) - 1))
    ending = re.search(r"(\r?\n)?\Z", lines[index])[0]

    fixed = replace_lines(encode(text), index + 1, index + 1, ["fixed"])

    assert fixed == encode("".join([*lines[:index], f"fixed{ending}", *lines[index + 1 :]]))


@given(st.lists(st.sampled_from(["x = 1", "  y(x)", "", "\treturn z\r", "if x:"]), min_size=1), st.data())
def test_real_quote_is_found_where_it_is_and_an_invented_one_is_not(lines, data):
    first = data.draw(st.integers(1, len(lines)))
    quoted = lines[first - 1 : data.draw(st.integers(first, len(lines)))]
    respaced = "\n".join(data.draw(st.sampled_from(["", "    "])) + line.strip() for line in quoted)

    if quoted[0]:
        found = locate(respaced, lines, near=first, changed=())
        assert found.line <= first <= found.end_line
        assert "".join(lines[found.line - 1 : found.end_line]).split() == "".join(quoted).split()
    assert locate(f"{respaced}\ninvented()", lines, near=first, changed=()) is None


@given(st.integers(1, 40), st.data())
def test_minimise_finds_exactly_the_needed_items(size, data):
    needed = data.draw(st.sets(st.integers(0, size - 1), min_size=1, max_size=4))

    assert set(minimise(list(range(size)), needed.issubset, lambda: False)) == needed
    ticks = iter(range(1000))
    assert needed <= set(minimise(list(range(size)), needed.issubset, lambda: next(ticks) > 3))


@given(st.lists(st.lists(st.text("aé", max_size=30), max_size=30), max_size=8), st.integers(100, 600))
def test_slicing_loses_no_line_and_keeps_to_the_capacity(files, capacity):
    sections = [
        DiffSection(path=str(number), title=f"### {number}", lines=tuple(lines)) for number, lines in enumerate(files)
    ]

    slices = cut_into_slices(sections, capacity)

    sliced = [(part.path, line) for parts in slices for part in parts for line in part.lines]
    assert sliced == [(section.path, line) for section in sections for line in section.lines]
    assert all(0 < sum(part.size for part in parts) <= capacity for parts in slices)


OUTPUT = made_of(
    *(
        "ok 1 - a",
        "not ok 2",
        " # SKIP",
        "# Subtest: b",
        "    ",
        "\n",
        "\n",
        "test a::b ... ",
        "FAILED",
        "---- a stdout ----",
    ),
    *("test_x (m.C) ... ", "FAIL: ", "=== RUN", "--- FAIL: T", "PASSED a.py::t", "a.py:3: x", "a.js", "{", "\udcff"),
)


@given(OUTPUT, st.lists(JSON.map(json.dumps), max_size=4).map("\n".join), st.sampled_from([0, 1, None]))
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


@given(st.lists(st.sampled_from("abcde"), min_size=1, max_size=30), st.integers(1, 4), st.data())
def test_single_cause_is_found_and_nothing_is_returned_unseen(files, width, data):
    pieces = [Piece(SimpleNamespace(path=path), None) for path in sorted(files)]
    needed = data.draw(st.sets(st.sampled_from(pieces), min_size=1, max_size=3))
    rounds = []

    def try_all(candidates):
        rounds.append(len(candidates))
        return [needed.issubset(candidate) for candidate in candidates]

    found = single_cause(pieces, try_all, width)

    assert (found is None or needed.issubset(found), max(rounds) <= width) == (True, True)
    assert len(needed) > 1 or set(found) == needed


@given(OUTPUT, JSON)
def test_any_linter_output_is_read_without_error(output, document):
    found = parse_output(f"{output}\n{json.dumps(document)}\n{output}", "/root")

    assert all(isinstance(each.line, int) and each.message for each in found or ())


COMPLAINTS = st.lists(
    st.builds(
        Complaint,
        st.sampled_from("ab"),
        st.integers(1, 9),
        st.sampled_from("xy"),
        st.just("low"),
        st.sampled_from("pq"),
    )
)


@given(COMPLAINTS, COMPLAINTS)
def test_only_added_complaints_are_new(old, added):
    assert sorted((each.kind, each.code) for each in only_new(old, added + old)) == sorted(
        (each.kind, each.code) for each in added
    )


@pytest.mark.parametrize("secret", SECRETS, ids=lambda secret: secret[:8])
@given(made_of(" ", "\n", "=", '"', "key: ", "\\n", "x.", max_size=60), st.integers(10, 200))
def test_secret_is_found_and_no_cut_leaves_a_part_of_it(secret, around, limit):
    text = f"{around}{secret} {around}"
    telling = max(secret.split("\n"), key=len)[-14:]

    assert len(list(find_secrets(text))) == 1
    assert redact(text).count("\n") == text.count("\n")
    assert telling not in redact(keep_ends(text, limit))


@pytest.mark.parametrize(
    "text",
    [
        "AKIA" + "IOSFODNN7EXAMPLE",
        "ghp_" + "x" * 36,
        "task-" + "a1" * 24,
        'startswith("-----BEGIN ' + 'PRIVATE KEY-----"): pass',
    ],
)
def test_placeholders_are_no_secrets(text):
    assert list(find_secrets(text)) == []


MARKUP = made_of(
    *(
        "`",
        "``",
        "```",
        "~~~",
        "\n",
        "\n\n",
        "    ",
        "\\",
        "<",
        ">",
        "<!--",
        "-->",
        "<img src=x>",
        "![a](b)",
        "[a](b)",
        "[a]: b",
    ),
    *(
        "@octo",
        "&#64;",
        "octo",
        "fixes #1",
        "/pullwright",
        "http://x",
        "suggestion",
        "- ",
        "> ",
        "|",
        "\r",
        "\x1b[1m",
        "\t",
        "1. ",
    ),
)


@settings(max_examples=1000)
@given(MARKUP, st.sampled_from([inert, inert_line]))
def test_inert_text_can_do_nothing(text, clean):
    tokens = MarkdownIt().enable("table").parse(f"{clean(text)}\n\nEND")
    inline = [child for token in tokens for child in token.children or ()]

    assert not {"html_block", "html_inline", "image", "link_open"} & {each.type for each in tokens + inline}
    assert not re.search(r"@\w|#\d|/pullwright|://", " ".join(each.content for each in inline if each.type == "text"))
    assert not any(token.type == "fence" and "suggestion" in token.info for token in tokens)
    assert inline[-1].content == "END"


@given(MARKUP)
def test_fenced_code_parses_back_exactly(code):
    (token,) = MarkdownIt().parse(fenced(code))

    assert token.content.removesuffix("\n") == printable(code)


@given(st.text(st.characters(max_codepoint=0x2100)))
def test_printable_text_holds_no_control_character(text):
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", printable(text))
