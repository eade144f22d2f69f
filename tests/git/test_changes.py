"""From a target to the files of a change."""

import io
import os
import shlex
import subprocess
import sys

import pytest

from pullwright.domain.limits import MAX_DIFF_BYTES, MAX_FILE_BYTES

pytestmark = pytest.mark.usefixtures("without_tests")
CONFLICT = "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n"
LINES = "".join(f"line {number}\n" for number in range(30))


def statuses(ran):
    return {path: file["status"] for path, file in ran.files.items()}


def test_working_tree_holds_commits_edits_and_untracked_files(repo, review):
    base = repo.commit({"a.py": "a\n", "gone.py": "gone\n", ".gitignore": "*.log\n"})
    repo.git("switch", "-qc", "topic")
    repo.commit({"committed.py": "c\n"})
    repo.write({"staged.py": "s\n"}).git("add", "staged.py")
    repo.write({"a.py": "edited\n", "gone.py": None, "new/file.py": "n\n", "debug.log": "x"})
    repo.write({".venv/pyvenv.cfg": "", "web/node_modules/x/index.js": ""})
    before = repo.fingerprint()

    ran = review()

    added = dict.fromkeys(("committed.py", "staged.py", "new/file.py"), "added")
    assert statuses(ran) == {"a.py": "modified", "gone.py": "deleted", **added}
    assert (ran.json["base"], ran.json["head"]) == (base, None)
    assert repo.fingerprint() == before


@pytest.mark.parametrize("target", [None, "main..topic", "main...topic", "main.."])
def test_what_the_base_gained_later_is_no_part_of_the_change(repo, review, target):
    fork = repo.commit({"a.py": "a\n"})
    repo.commit({"b.py": "b\n"})
    repo.git("switch", "-qc", "topic", fork)
    repo.commit({"c.py": "c\n"})

    ran = review(*filter(None, [target]))

    assert (statuses(ran), ran.json["base"]) == ({"c.py": "added"}, fork)


def test_default_branch_is_the_remotes(repo, review, tmp_path):
    repo.git("switch", "-qc", "release")
    repo.commit({"a.py": "a\n"})
    clone = repo.clone(tmp_path / "clone")
    clone.commit({"unpushed.py": "u\n"})

    assert list(review(at=clone.path).files) == ["unpushed.py"]


def test_files_count_as_added_in_and_before_the_first_commit(repo, review):
    repo.write({"a.py": "a\n"})
    assert statuses(review()) == {"a.py": "added"}
    head = repo.commit()
    ran = review("HEAD")
    assert (statuses(ran), ran.json["base"], ran.json["head"]) == ({"a.py": "added"}, None, head)


def test_a_detached_linked_worktree_is_reviewed_whole_from_a_subfolder(repo, review, tmp_path):
    repo.commit({"pkg/a.py": "a\n"})
    repo.git("worktree", "add", "-q", "--detach", str(tmp_path / "other"))
    (tmp_path / "other/top.py").write_text("t\n")

    assert list(review(at=tmp_path / "other/pkg").files) == ["top.py"]


def test_a_review_inside_a_git_hook_leaves_the_repository_alone(repo, review, monkeypatch):
    repo.commit({"a.py": "a\n"})
    repo.write({"b.py": "b\n"})
    before = repo.fingerprint()
    monkeypatch.setenv("GIT_DIR", ".git")
    monkeypatch.setenv("GIT_INDEX_FILE", str(repo.path / ".git/index"))

    assert list(review().files) == ["b.py"]
    assert repo.fingerprint() == before


@pytest.mark.parametrize("target", [[], ["HEAD"], ["origin/main..HEAD"]])
def test_shallow_clone_is_told_a_fetch_that_works(repo, review, tmp_path, target):
    repo.commit({"a.py": "a\n"})
    repo.git("switch", "-qc", "topic")
    repo.commit({"b.py": "b\n"})
    repo.git("switch", "-q", "main")
    clone = repo.clone(tmp_path / "clone", "--depth=1", "--branch=topic")

    ran = review(*target, at=clone.path)

    assert ran.code == 2
    subprocess.run(ran.err[ran.err.index("git fetch") :], shell=True, cwd=clone.path, check=True, capture_output=True)
    assert list(review(*target, at=clone.path).files) == ["b.py"]


def test_an_old_commit_of_a_partial_clone_is_reviewed(repo, review, tmp_path):
    repo.commit({"a.py": "a\n"})
    repo.commit({"a.py": CONFLICT})
    repo.commit({"a.py": "c\n"})
    repo.git("config", "uploadpack.allowFilter", "true")
    clone = repo.clone(tmp_path / "clone", "--filter=blob:none")

    assert review("HEAD~1", at=clone.path).finding["path"] == "a.py"


@pytest.mark.parametrize(
    "name", ["Édition/pay.py", "with space.py", 'a"quote.py', "tab\tand\nbreak.py", "-x.py", ":a*"]
)
def test_a_rename_to_an_odd_name_keeps_the_findings_path_and_lines(repo, review, name):
    repo.commit({"old.py": LINES})
    repo.commit({"old.py": None, name: LINES + CONFLICT})

    ran = review("HEAD")

    assert statuses(ran) == {name: "renamed"}
    assert (ran.finding["path"], ran.finding["line"], ran.finding["end_line"]) == (name, 31, 35)


def test_names_and_text_that_are_not_utf8_are_reviewed_and_binaries_are_not(repo, review, model):
    repo.commit({"ok.py": "a\n"})
    files = {
        "ok.py": "b = 1\n",
        "latin.txt": b"caf\xff\n",
        "image.dat": b"\xff\0\xff",
        os.fsdecode(b"n\xffme.py"): "c\n",
    }
    repo.commit(files)
    model.reviews()

    ran = review("HEAD")

    assert {path: (file["reviewed"], file["reason"]) for path, file in ran.files.items()} == {
        "ok.py": (True, None),
        "latin.txt": (True, None),
        "n\ufffdme.py": (True, None),
        "image.dat": (False, "binary"),
    }
    assert "1+|b = 1" in model.heard[0].text
    assert ran.code == 0


def test_rename_mode_change_and_empty_file_are_listed_and_moved_code_is_not_new(repo, review):
    repo.commit({"old.py": LINES + CONFLICT, "run.sh": "true\n"})
    (repo.path / "run.sh").chmod(0o755)
    repo.commit({"old.py": None, "new.py": LINES + CONFLICT, "empty.py": ""})

    ran = review("HEAD")

    assert statuses(ran) == {"new.py": "renamed", "run.sh": "modified", "empty.py": "added"}
    assert (ran.findings, ran.code) == ([], 0)


def test_file_that_becomes_a_link_is_modified_and_one_that_becomes_a_folder_is_deleted(repo, review):
    repo.commit({"link": "text\n", "folder": "other\n"})
    repo.write({"link": None, "folder": None, "folder/inner.py": "i\n"})
    (repo.path / "link").symlink_to("/nowhere")

    assert statuses(review()) == {"link": "modified", "folder": "deleted", "folder/inner.py": "added"}


@pytest.mark.parametrize(
    ("before", "after", "line"),
    [
        ("a\nb", "a\nb\n<<<<<<< ours", 3),
        ("a\r\nb\r\n", "a\r\nb\r\n<<<<<<< ours\r\n", 3),
        ("a\rb\x0cc\u2028d\n", "a\rb\x0cc\u2028d\nx\ry\n<<<<<<< ours\n", 3),
        ("-- a\n++ b\n", "++ c\n@@ -1 +9 @@\ndiff --git a/x b/x\n<<<<<<< ours\n", 4),
    ],
)
def test_only_line_feeds_count_towards_a_line_number(repo, review, before, after, line):
    repo.commit({"a.txt": before})
    repo.commit({"a.txt": after})

    assert review("HEAD").finding["line"] == line


def test_no_change_calls_no_model(repo, run, model):
    repo.commit({"a.py": "a\n"})

    ran = run("review", "-C", repo.path)

    assert (ran.code, ran.out, model.heard) == (0, "No changes to review in the working tree against main\n", [])


def test_ignored_files_are_listed_and_do_not_count(repo, review, model):
    header = "// Code generated by protoc. DO NOT EDIT.\n"
    repo.commit({"api.go": header, ".gitattributes": "made/** linguist-generated\n", "web/dist/app.js.map": "{}"})
    ignored = dict.fromkeys(("uv.lock", "web/dist/app.js", "app.min.js", "made/x.py"), "x\n")
    repo.commit({**ignored, "api.go": header + "x\n"})

    ran = review("HEAD")

    assert all(not file["reviewed"] and file["reason"].startswith("ignored") for file in ran.files.values())
    assert (len(ran.files), ran.code, model.heard) == (5, 0, [])


def test_a_change_cannot_hide_its_own_files(repo, review, model):
    model.reviews()
    repo.commit({"a.py": "a\n", "b.py": "b\n", "c.js": "c\n", "moved.py": LINES, "Makefile": "all:\n"})
    repo.write(
        {
            ".gitattributes": "a.py binary linguist-generated\n",
            "a.py": "hidden_a\n",
            "b.py": "# @generated\nhidden_b\n",
            "c.js": "/* \0 */ hidden_c\n",
            "new.js": "/* \0 */ hidden_d\n",
            "Makefile": "# \0\nhidden_e:\n",
            "moved.py": None,
            "build/moved.py": LINES + "hidden_f\n",
        }
    )

    ran = review()

    assert all(file["reviewed"] for file in ran.files.values())
    assert all(f"hidden_{letter}" in model.heard[0].text for letter in "abcdef")


def test_file_past_the_limit_makes_the_review_incomplete(repo, review):
    repo.commit({"a.py": "a\n"})
    repo.commit({"huge.py": "x = 1\n" * MAX_FILE_BYTES, "huge.png": b"\0" * 2 * MAX_FILE_BYTES})

    ran = review("HEAD")

    assert (ran.code, ran.files["huge.png"]["reason"]) == (3, "binary")
    assert "larger than the limit of 1 MiB" in ran.files["huge.py"]["reason"]


def test_diff_past_the_limit_is_refused(repo, review):
    repo.commit({f"{number}.txt": f"{number:999}\n" * 1000 for number in range(MAX_DIFF_BYTES // 1_000_000 + 2)})

    ran = review("HEAD")

    assert ran.code == 2
    assert "limit of 20 MiB" in ran.err


@pytest.fixture
def patch(repo):
    repo.commit({"a.py": LINES})
    text = repo.write({"a.py": LINES + CONFLICT}).git("diff") + "\n"
    repo.git("checkout", "a.py")
    return text


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode(),
        lambda text: text.rstrip().encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    ],
)
def test_patch_is_read_in_any_common_encoding_and_line_ending(repo, review, patch, tmp_path, saved):
    (tmp_path / "x.patch").write_bytes(saved(patch))
    before = repo.fingerprint()

    assert review("--patch", tmp_path / "x.patch").finding["line"] == 31
    assert repo.fingerprint() == before


def test_patch_is_read_from_standard_input(review, patch, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(patch.encode())))

    assert review("--patch", "-").finding["line"] == 31


@pytest.mark.parametrize("path", ["../outside.py", ".git/hooks/post-commit"])
def test_patch_cannot_leave_the_tree(repo, review, patch, tmp_path, path):
    (tmp_path / "x.patch").write_text(f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n")

    assert review("--patch", tmp_path / "x.patch").code == 2
    assert not (repo.path / path).exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("nope", '"nope" is not a commit'),
        ("main..nope", '"nope" is not a commit'),
        ("HEAD:a.py", "is not a commit"),
        ("--patch missing.diff", "Cannot read missing.diff"),
        (f"--patch {shlex.quote(__file__)}", "does not apply"),
        ("HEAD --patch -", "cannot be combined"),
        ("--format xml", "json"),
        ("--budget -1", "--budget: it must be greater than or equal to 0"),
        ("--budget nan", "--budget: it must be a finite number"),
        ("--model olama:x", 'unknown provider "olama"'),
        ("--model openai:x", "Set OPENAI_API_KEY"),
        ("--bugdet 1", "--budget"),
    ],
)
def test_bad_usage_exits_with_2_and_says_why(repo, run, arguments, words):
    repo.commit({"a.py": "a\n"})

    ran = run("review", "-C", repo.path, *shlex.split(arguments))

    assert (ran.code, ran.out) == (2, "")
    assert words in ran.err


def test_a_review_outside_a_checkout_is_refused(review, tmp_path):
    ran = review(at=tmp_path)

    assert ran.code == 2
    assert "not in a git checkout" in ran.err
