"""What the commands print."""

import os
import pty
import re
import subprocess
import sys

import pytest

from pullwright import __version__
from pullwright.app import saved_reviews
from support.cli import PULLWRIGHT
from support.model_server import Refuse, Say

pytestmark = pytest.mark.usefixtures("without_tests")


def on_a_terminal(*args, **env):
    leader, follower = pty.openpty()
    env = os.environ | {"TERM": "xterm-256color"} | env
    with subprocess.Popen([PULLWRIGHT, *map(str, args)], stdout=follower, stderr=follower, env=env):
        os.close(follower)
        shown = b""
        try:
            while chunk := os.read(leader, 4096):
                shown += chunk
        except OSError:
            pass
    os.close(leader)
    return shown.decode()


@pytest.fixture
def conflicted(repo):
    repo.commit({"a b.py": "a\n"})
    repo.commit({"a b.py": "a\n<<<<<<< ours\n", "uv.lock": "x"})
    return repo


def test_colour_only_on_a_terminal_that_wants_it(conflicted):
    command = ("review", "HEAD", "-C", conflicted.path)

    assert "\x1b[1;31mHIGH" in on_a_terminal(*command)
    assert not re.search(r"\x1b\[[\d;]*m", on_a_terminal(*command, NO_COLOR="1"))


def test_closed_pipe_keeps_the_exit_code(conflicted):
    command = [PULLWRIGHT, "review", "HEAD", "-C", conflicted.path, "--format", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()

        assert (process.stderr.read(), process.wait()) == (b"", 1)


def test_replay_explains_an_unknown_finding_or_a_missing_proof(conflicted, review, run):
    finding = review("HEAD").finding
    (saved_reviews.folder() / "9-damaged.json").write_text("{")

    assert "has no proof to run" in run("replay", finding["id"], "-C", conflicted.path).err
    unknown = run("replay", "../../x", "-C", conflicted.path)
    assert (unknown.code, "No recent review has a finding" in unknown.err) == (2, True)


def test_only_the_last_reviews_are_kept(conflicted, review, monkeypatch):
    monkeypatch.setattr(saved_reviews, "KEPT_REVIEWS", 2)
    for _ in range(3):
        review("HEAD")

    assert len(list(saved_reviews.folder().iterdir())) == 2


def test_cache_that_cannot_be_written_loses_no_review(conflicted, review, home):
    (home / "cache").write_text("a file")

    ran = review("HEAD")

    assert (ran.code, "cannot be replayed" in ran.notes) == (1, True)


@pytest.mark.usefixtures("sandbox")
def test_doctor_reports_each_check_and_says_how_to_mend_a_failure(repo, run, model, user_settings, monkeypatch):
    user_settings("")
    model.script("text", Say("ok"))
    ready = run("doctor", "-C", repo.path)
    assert (ready.code, [line.split()[:2] for line in ready.out.splitlines()]) == (
        0,
        [["ok", name] for name in ("git", "settings", "sandbox", "config", "cache", "model", "model")],
    )

    repo.write({".pullwright.yml": "max_file: 1"})
    model.script("text", Refuse(401, "bad key"))
    broken = run("doctor", "-C", repo.path)
    assert broken.code == 1
    assert all(words in broken.out for words in ('did you mean "max_files"?', "Check ANTHROPIC_API_KEY"))

    monkeypatch.setenv("PATH", "/nowhere")
    bare = run("doctor", "-C", repo.path).out
    assert all(words in bare for words in ("Install git", "install bubblewrap"))


def test_version_is_printed_and_bash_completes_a_flag(run):
    assert run("--version").out == f"pullwright {__version__}\n"
    script = run("completion", "bash").out
    ask = 'COMP_WORDS=(pullwright review --jud); COMP_CWORD=2; _pullwright; echo "${COMPREPLY[@]}"'

    assert subprocess.run(["bash", "-c", f"{script}\n{ask}"], capture_output=True).stdout == b"--judge-model\n"


@pytest.mark.parametrize("arguments", [["--help"], ["review", "HEAD"]])
def test_nothing_for_models_is_imported_without_a_model(conflicted, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "pullwright", *arguments]

    imports = subprocess.run(command, cwd=conflicted.path, capture_output=True, text=True).stderr

    assert "cyclopts" in imports
    assert not re.search(r"llm\.wire|genai_prices", imports)
