"""A model is told where a tool's output was cut, and cannot lose what it was not shown."""

import pytest

from pullwright.llm.tool_use import tree_tools
from pullwright.review.excerpts import shown_code
from pullwright.threads.fixes import FixRefused
from support.tool_calls import tool_results, use

# Built from parts, so that no scanner takes this file for a leak.
TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3
LONG_LINE = "DATA = '" + "x" * 888 + "END'"


def test_an_agent_sees_the_cut_and_can_read_the_rest(repo, run, model, without_tests):
    repo.commit({"data.py": f"a = 1\n{LONG_LINE}\n"})

    read, found, rest, written = tool_results(
        run,
        repo,
        model,
        ("read_file", {"path": "data.py"}),
        ("search", {"pattern": "DATA"}),
        ("read_file", {"path": "data.py", "start_line": 2, "start_column": 501}),
        ("write_file", {"path": "data.py", "content": f"a = 2\n{LONG_LINE[:500]}\n"}),
    )

    assert all(words in read for words in ("[… this line has 400 more characters]", "start_column=501"))
    assert all(words in found for words in ("[… this line has 700 more characters]", "start_column=201"))
    assert f"2 |{LONG_LINE[500:]}\n" in rest
    assert "line 2 has 900 characters" in written


def test_tools_say_how_to_get_the_next_page(tree_of):
    tree = tree_of({"a.txt": "x\n" * 250, "b.txt": "y" * 5000})

    assert "start_line=201" in tree_tools.read_file(tree, tree_tools.ReadFile(path="a.txt"))
    assert "start_line" not in tree_tools.read_file(tree, tree_tools.ReadFile(path="a.txt", start_line=201))
    assert "start_column=2501" in tree_tools.read_file(tree, tree_tools.ReadFile(path="b.txt", start_column=501))
    assert "skip=60" in tree_tools.search(tree, tree_tools.Search(pattern="x"))
    assert tree_tools.search(tree, tree_tools.Search(pattern="x", skip=249)) == "a.txt:250: x"


def test_an_excerpt_marks_its_cut():
    assert shown_code([LONG_LINE]).endswith("[… this line has 500 more characters]")


SETTINGS = f"a = 1\n{LONG_LINE}\nb = '{'y' * 300}'\ntoken = '{TOKEN}'\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (LONG_LINE, LONG_LINE[:500]),
        (LONG_LINE, LONG_LINE[:500].lower() + "'"),
        (LONG_LINE, LONG_LINE[:500] + "[… this line has 400 more characters]"),
        ("y" * 300 + "'", "y" * 195),
        (TOKEN, "[redacted]"),
    ],
    ids=["cut", "cut and edited", "marked", "cut by search", "redacted"],
)
def test_a_write_cannot_lose_what_was_not_shown(bench_of, old, new):
    bench = bench_of({"a.py": SETTINGS})

    with pytest.raises(FixRefused, match="Use edit_file"):
        use(bench, "write_file", path="a.py", content=SETTINGS.replace(old, new))
    assert bench.tree is bench.start


def test_edits_keep_what_was_not_shown_and_never_write_its_placeholder(bench_of):
    bench = bench_of({"a.py": SETTINGS})
    expected = SETTINGS.replace(f"'{TOKEN}'", "None")

    with pytest.raises(FixRefused, match="mark of a cut line"):
        use(bench, "edit_file", path="a.py", old="a = 1", new="c = 'x[… this line has 400 more characters]")
    assert "Leave out" in use(bench, "edit_file", path="a.py", old="token = '[redacted]'", new="")
    use(bench, "write_file", path="a.py", content=expected)
    use(bench, "edit_file", path="a.py", old="DATA =", new="ROWS =")

    assert bench.tree.text("a.py") == expected.replace("DATA", "ROWS")
