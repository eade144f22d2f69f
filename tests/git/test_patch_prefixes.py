"""Patches whose paths have other prefixes than git's usual ones."""

import pytest

CONFLICT = "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n"
LINES = "".join(f"line {number}\n" for number in range(30))
EDITS = {
    "new": {"src/deep/new.py": CONFLICT},
    "odd names": {"my docs/é a.txt": CONFLICT, "a/b.py": "b\n"},
    "edit": {"src/a.py": LINES + CONFLICT, "top.py": "t\n"},
    "move": {"src/a.py": None, "lib/a.py": LINES + CONFLICT},
}


@pytest.mark.parametrize("files", EDITS.values(), ids=EDITS)
@pytest.mark.parametrize(
    "command", ["diff --no-prefix", "-c diff.mnemonicPrefix=true diff", "diff --src-prefix=x/old/ --dst-prefix=x/new/"]
)
def test_a_patch_names_the_right_files_whatever_its_prefix(repo, review, tmp_path, command, files):
    repo.commit({"src/a.py": LINES, "a.py": LINES + "other\n"})
    repo.write(files).git("add", "-A")
    (tmp_path / "x.patch").write_text(repo.git(*command.split(), "--cached"))

    ran = review("--patch", tmp_path / "x.patch", "--no-model")

    if "x/old/" in command and files is EDITS["move"]:
        # Git cannot apply a rename under a prefix of several folders.
        assert "prefix of 2 folders" in ran.err
    else:
        assert set(ran.files) == {path for path, text in files.items() if text}


@pytest.mark.parametrize("name", ["src/new.py", "b/src/new.py"])
def test_a_plain_patch_gives_a_new_file_its_whole_path(repo, review, tmp_path, name):
    repo.commit({"a.py": "a\n"})
    (tmp_path / "x.patch").write_text(f"--- /dev/null\n+++ {name}\n@@ -0,0 +1 @@\n+x\n")

    assert list(review("--patch", tmp_path / "x.patch", "--no-model").files) == ["src/new.py"]


def test_a_patch_with_mixed_prefixes_is_refused(repo, review, tmp_path):
    repo.commit({"src/a.py": "a\n", "src/b.py": "b\n"})
    repo.write({"src/a.py": "c\n", "src/b.py": "d\n"})
    (tmp_path / "x.patch").write_text(f"{repo.git('diff', 'src/a.py')}\n{repo.git('diff', '--no-prefix', 'src/b.py')}")

    ran = review("--patch", tmp_path / "x.patch", "--no-model")

    assert ran.code == 2
    assert "have a prefix" in ran.err
