"""Files in UTF-16 are scanned, read and edited as text."""

import pytest

from pullwright.domain.diff import Hunk, replace_lines, reverse_hunks
from pullwright.threads.fixes import FixRefused
from support.tool_calls import tool_results, use

# Built from parts, so that no scanner takes this file for a leak.
TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3
SCRIPT = "# Déploiement\r\nWrite-Host 'start'\r\n"
LEAKY_SCRIPT = f"{SCRIPT}$token = '{TOKEN}'\r\n"


def utf16(text, order="le"):
    return f"\ufeff{text}".encode(f"utf-16-{order}")


@pytest.mark.parametrize("name", ["deploy.ps1", "settings.reg"])
@pytest.mark.parametrize("order", ["le", "be"])
@pytest.mark.parametrize("before", [None, utf16(SCRIPT), SCRIPT.encode("utf-8-sig")], ids=["new", "utf16", "utf8"])
def test_a_token_in_a_utf16_file_is_found_on_its_line(scanned, name, order, before):
    ran = scanned({name: utf16(LEAKY_SCRIPT, order)}, base=before and {name: before})

    assert (ran.code, ran.finding["path"], ran.finding["line"]) == (1, name, 3)
    assert ran.files[name]["reviewed"]
    assert TOKEN not in ran.out


def test_a_model_reads_utf16_as_text_without_its_token(repo, review, model, without_tests):
    model.reviews()
    repo.commit({"deploy.ps1": utf16(SCRIPT)})
    repo.commit({"deploy.ps1": utf16(LEAKY_SCRIPT)})

    review("HEAD")

    assert "3+|$token = '[redacted]'" in model.heard[0].text
    assert "\u2400" not in model.heard[0].text


def test_tools_read_and_search_utf16(repo, run, model, without_tests):
    repo.commit({"deploy.ps1": utf16(LEAKY_SCRIPT), "bare.ps1": "a\n".encode("utf-16-le")})

    read, found, blame, bare = tool_results(
        run,
        repo,
        model,
        ("read_file", {"path": "deploy.ps1"}),
        ("search", {"pattern": "token"}),
        ("git_history", {"what": "blame", "path": "deploy.ps1"}),
        ("read_file", {"path": "bare.ps1"}),
    )

    assert "1 |# Déploiement\n" in read
    assert "deploy.ps1:3: $token = '[redacted]'" in found
    assert "only UTF-8" in blame
    assert "not text" in bare


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("deploy.ps1", LEAKY_SCRIPT.encode("utf-16-le")),
        ("deploy.ps1", LEAKY_SCRIPT.encode("utf-32")),
        ("notes.txt", LEAKY_SCRIPT.encode("utf-32")),
        ("install.sh", b"\xff\xfe\nrm -r data\n#\0\n"),
    ],
    ids=["no mark", "utf32 source", "utf32 text", "shell behind a mark"],
)
def test_text_that_cannot_be_decoded_counts_as_unread(scanned, name, data):
    ran = scanned({name: data})

    assert (ran.code, ran.files[name]["reason"]) == (3, "not readable as text; save it as UTF-8")


def test_a_deleted_utf16_file_is_read(scanned):
    assert scanned({"deploy.ps1": None}, base={"deploy.ps1": utf16(SCRIPT)}).files["deploy.ps1"]["reviewed"]


def test_a_mark_alone_does_not_hide_plain_text(scanned):
    assert scanned({"env.txt": b"\xff\xfe\n" + TOKEN.encode()}, base={"env.txt": utf16(SCRIPT)}).finding["line"] == 2


def test_a_new_encoding_alone_adds_no_line(scanned):
    ran = scanned({"deploy.ps1": LEAKY_SCRIPT}, base={"deploy.ps1": utf16(LEAKY_SCRIPT)})

    assert (ran.findings, ran.files["deploy.ps1"]["reason"]) == ([], "only its encoding changed")


@pytest.mark.parametrize("order", ["le", "be"])
def test_our_edits_keep_a_file_in_utf16(order):
    old, new = utf16("a\r\nb\r\n", order), utf16("a\r\né\r\n", order)

    assert replace_lines(old, 2, 2, ["é"]) == new
    assert reverse_hunks(old, new, [Hunk(old_start=2, new_start=2, heading="", lines=("-b\r", "+é\r"))]) == old


def test_a_finding_in_utf16_is_not_posted_inline(github, open_pull, post):
    """GitHub shows no diff for such a file, and refuses a review that comments on its lines."""
    pull = open_pull({"deploy.ps1": utf16(LEAKY_SCRIPT)})

    assert post(pull, "--no-model").code == 1
    assert pull.comments == []
    assert "deploy.ps1" in pull.reviews[-1]["body"]


def test_a_fix_does_not_rewrite_utf16(bench_of):
    bench = bench_of({"deploy.ps1": utf16(SCRIPT)})

    with pytest.raises(FixRefused, match="UTF-16"):
        use(bench, "edit_file", path="deploy.ps1", old="start", new="go")
