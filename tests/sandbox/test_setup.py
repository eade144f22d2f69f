"""Worked-out set-ups: who allows them, what they may see, and what is kept of them."""

import base64
import hashlib
import json
import os
import pty
import shutil
import subprocess
from urllib.parse import quote

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from pullwright.sandbox.installations import InstallCache
from pullwright.sandbox.setup_secrets import SetupSecrets
from support.cli import PULLWRIGHT
from support.model_server import call, claim, grade, grades, report
from support.packages import PASSWORD, PackageIndex
from support.repos import CART, CART_WITHOUT_GUARD
from support.tools import need

pytestmark = pytest.mark.usefixtures("sandbox")

TESTS = """\
import unittest, cart, libprice
class Cart(unittest.TestCase):
    def test_empty(self):
        self.assertEqual(cart.average([]), 0)
"""
FORK = {"head_repository": "stranger/shop", "author": "stranger"}
PROJECT = {"cart.py": CART, "tests/test_cart.py": TESTS, "requirements.txt": "libprice\n"}


@pytest.fixture
def index(monkeypatch, user_settings):
    with PackageIndex() as server:
        monkeypatch.setenv("PIP_INDEX_URL", server.url)
        user_settings("setup_env: [PIP_INDEX_URL]")
        yield server


@pytest.fixture
def broken(repo):
    repo.commit(PROJECT)
    repo.commit({"cart.py": CART_WITHOUT_GUARD})


def dependencies(ran):
    return [suite["dependencies"] for suite in ran.json["tests"]["suites"]]


def on_a_terminal(arguments, answer):
    """Run a command whose input and progress are on a terminal. Return its output, and what the terminal showed."""
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [PULLWRIGHT, *map(str, arguments)], stdin=theirs, stderr=theirs, stdout=subprocess.PIPE
    ) as process:
        os.close(theirs)
        shown = b""
        try:
            while chunk := os.read(ours, 4096):
                shown += chunk
                if shown.endswith(b"[y/N] "):
                    os.write(ours, f"{answer}\n".encode())
        except OSError:
            os.close(ours)
        return process.stdout.read().decode(), shown.decode()


@pytest.mark.usefixtures("broken")
def test_setup_installs_once_and_again_only_when_a_manifest_changes(repo, review, index):
    first = review("HEAD", "--setup", "auto")
    repo.commit({"cart.py": CART})
    second = review("HEAD", "--setup", "auto")

    assert (first.finding["line"], dependencies(first), dependencies(second)) == (6, ["installed"], ["cached"])
    assert (second.code, index.asked.count("libprice")) == (0, 1)

    repo.commit({"requirements.txt": "libprice==1.0\n"})
    repo.commit({"cart.py": CART + "# A comment.\n"})
    assert dependencies(review("HEAD", "--setup", "auto")) == ["installed"]


@pytest.mark.usefixtures("broken")
@pytest.mark.parametrize("flags", [(), ("--setup", "ask"), ("--setup", "never")])
def test_without_leave_nothing_is_installed_and_the_remedy_says_how(review, index, flags):
    ran = review("HEAD", *flags)

    shortfall = ran.json["shortfalls"][0]
    assert (ran.code, shortfall["reason"], index.asked) == (3, "setup_not_allowed", [])
    assert "No module named 'libprice'" in shortfall["message"]
    assert "--setup auto" in shortfall["remedy"]


@pytest.mark.usefixtures("broken")
@pytest.mark.parametrize(("answer", "gate"), [("y", "tripped"), ("", "incomplete")])
def test_on_a_terminal_the_command_is_shown_and_the_user_decides(repo, index, answer, gate):
    out, shown = on_a_terminal(["review", "HEAD", "-C", repo.path, "--format", "json"], answer)

    assert ".venv/bin/pip install -r requirements.txt" in shown
    assert (json.loads(out)["gate"], bool(index.asked)) == (gate, answer == "y")


def test_failed_setup_gives_its_telling_line_and_is_not_cached(repo, review, index, home):
    repo.commit(PROJECT | {"requirements.txt": "no-such-package\n"})
    repo.commit({"cart.py": CART_WITHOUT_GUARD})

    ran = review("HEAD", "--setup", "auto")

    assert (ran.code, ran.json["shortfalls"][0]["reason"]) == (3, "setup_failed")
    assert "No matching distribution found for no-such-package" in ran.reasons
    assert (PASSWORD in ran.out, list(home.glob("cache/pullwright/installations/*"))) == (False, [])


@pytest.mark.parametrize("is_writer", [True, False])
def test_only_a_writers_manifest_gets_the_network(open_pull, post, index, is_writer):
    head = {"requirements.txt": "libprice\nlibnew\n", "cart.py": CART_WITHOUT_GUARD}
    pull = open_pull(head, config="", base=PROJECT, **({} if is_writer else FORK))

    ran = post(pull, "--setup", "auto")

    assert (ran.finding["path"], "libnew" in index.asked) == ("cart.py", is_writer)


def test_project_that_a_stranger_adds_is_not_set_up(open_pull, post, index):
    files = {f"api/{path}": text for path, text in PROJECT.items()}

    ran = post(open_pull(files, config="", **FORK), "--setup", "auto")

    assert (ran.code, ran.findings, index.asked) == (3, [], [])
    assert "runs only on the base" in ran.reasons


def test_what_tests_write_never_reaches_the_cache(repo, review, home):
    command = "touch deps/mark ~/kept/mark; test ! -e deps/mark && test ! -e ~/kept/mark"
    repo.commit({".pullwright.yml": json.dumps({"tests": {"setup": "mkdir deps ~/kept", "command": command}})})
    repo.commit({"a.py": ""})

    assert review("HEAD").code == 0
    assert (len(list(home.rglob("kept"))), list(home.rglob("mark"))) == (1, [])


def test_configured_setup_that_builds_is_never_reused_for_another_commit(repo, review):
    tests = {"setup": "mkdir out && cp *.txt out", "command": "cmp out/a.txt a.txt"}
    repo.commit({".pullwright.yml": json.dumps({"tests": tests}), "a.txt": "1"})
    repo.commit({"b.py": ""})
    assert [dependencies(review("HEAD")) for _ in range(2)] == [["installed"], ["cached"]]

    repo.commit({"a.txt": "2"})
    repo.commit({"c.py": ""})

    assert review("HEAD").code == 0


def test_value_of_setup_env_reaches_no_test_prompt_log_or_post(
    github, open_pull, run, model, home, monkeypatch, user_settings
):
    secret = "tok/3f9a+1c07be55d2"
    monkeypatch.setenv("REGISTRY_TOKEN", secret)
    monkeypatch.setenv("NOT_LISTED", "never-seen-by-setup")
    user_settings("setup_env: [REGISTRY_TOKEN]")
    setup = (
        'test -n "$REGISTRY_TOKEN" && test -z "$NOT_LISTED" && echo "$REGISTRY_TOKEN" && mkdir deps && '
        'echo "token=$REGISTRY_TOKEN" | tee .npmrc deps/config ~/.netrc "$TMPDIR/t" "$XDG_CACHE_HOME/t" && '
        'printf "ci:$REGISTRY_TOKEN" | base64 > deps/auth && ln -s "$REGISTRY_TOKEN" deps/link && chmod 0 deps/auth'
    )
    search = (
        "env; cat /proc/*/environ .npmrc deps/* ~/.netrc /tmp/t $XDG_CACHE_HOME/t; readlink deps/link; cat deps/config"
    )
    # Reversed, so that what a test could read is not simply redacted from its output.
    command = f"({search}) 2>&1 | tr -d '\\0' | rev; python3 -c 'import cart; cart.average([])'"
    pull = open_pull(config=json.dumps({"tests": {"setup": setup, "command": command}}))
    model.reviews(report(claim()))
    model.script("grades", call("run_command", command=command), grades(grade(1)))

    ran = run("review", github.address(pull), "--post")

    posts = json.dumps([pull.reviews, pull.comments, github.checks], default=str)
    stored = "".join(path.read_text(errors="replace") for path in home.glob("cache/**/*") if path.is_file())
    everything = "".join([ran.out, ran.err, posts, stored, *(heard.text for heard in model.heard)])
    forms = [secret, secret[4:], base64.b64encode(f"ci:{secret}".encode()).decode()[4:-4]]
    assert (ran.code, "=nekot" in model.of("grades")[-1].text) == (1, True)
    assert [form for form in forms if form in everything or form[::-1] in everything] == []


def test_failed_setup_shows_no_value_of_setup_env(repo, review, monkeypatch, user_settings):
    monkeypatch.setenv("REGISTRY_TOKEN", PASSWORD)
    user_settings("setup_env: [REGISTRY_TOKEN]")
    repo.commit({".pullwright.yml": "tests: {setup: 'echo error: $REGISTRY_TOKEN was refused; exit 1', command: x}"})
    repo.commit({"a.py": ""})

    assert "error: [redacted] was refused" in review("HEAD").reasons


@given(st.text("abcXYZ019/+_-", min_size=9, max_size=40), st.binary(max_size=7))
def test_a_value_is_redacted_in_each_of_its_forms(secret, before):
    secrets = SetupSecrets([f"https://ci:{quote(secret, safe='')}@registry.example.invalid"])
    encoded = base64.b64encode(before + secret.encode() + before).decode()

    assert all("[redacted]" in secrets.redact(form) for form in (secret, quote(secret, safe=""), encoded))


def test_cache_drops_what_was_used_longest_ago_and_nothing_in_use(tmp_path):
    def install(cache, key):
        with cache.new_folder() as folder:
            (folder / "home").mkdir()
            (folder / "home/big").write_bytes(os.urandom(1_000_000))
            (folder / "listing.json").write_text('{"paths": []}')
            cache.put([key], folder)

    def cache():
        return InstallCache(tmp_path, most_bytes=3_500_000)

    in_use = cache()
    install(in_use, "in use")
    for key in ("old", "newer", "newest"):
        install(cache(), key)

    assert [key for key in ("in use", "old", "newer", "newest") if cache().get([key])] == ["in use", "newer", "newest"]


@pytest.mark.parametrize("place", ["poetry", "worktree", "above"])
def test_the_users_own_environment_is_used_wherever_it_is(repo, review, project_python, tmp_path, home, place):
    repo.commit({"cart.py": CART, "tests/test_cart.py": TESTS})
    repo.commit({"cart.py": CART_WITHOUT_GUARD})
    checkout, environment = repo.path, repo.path / ".venv"
    if place == "poetry":
        digest = base64.urlsafe_b64encode(hashlib.sha256(bytes(repo.path)).digest()).decode()[:8]
        environment = home / f"cache/pypoetry/virtualenvs/cart-{digest}-py3.11"
    elif place == "worktree":
        repo.git("worktree", "add", "--detach", checkout := tmp_path / "elsewhere")
    else:
        checkout = repo.clone(repo.path / "inner").path
    shutil.copytree(project_python, environment, symlinks=True)
    (next(environment.glob("lib/*/site-packages")) / "libprice.py").touch()

    assert review("HEAD", at=checkout).finding["path"] == "cart.py"


@pytest.mark.parametrize("is_installed", [True, False])
def test_pinned_node_is_used_if_it_is_installed_and_else_the_mismatch_is_named(repo, review, home, is_installed):
    real = need("node")
    if is_installed:
        program = home / ".nvm/versions/node/v13.2.1/bin/node"
        program.parent.mkdir(parents=True)
        program.write_text(f'#!/bin/sh\n[ "$1" != -v ] || exec echo v13.2.1\nPINNED=yes exec {real} "$@"\n')
        program.chmod(0o755)
    test = "require('node:test')('t', () => require('assert').equal(process.env.PINNED, 'yes'));"
    repo.commit({".nvmrc": "13\r\n", "package.json": '{"scripts": {"test": "node --test"}}', "a.test.js": test})
    repo.commit({"a.js": ""})

    notes = review("HEAD").notes

    assert notes == "" if is_installed else "Node 13 is asked for by .nvmrc, and " in notes


def test_pinned_python_is_taken_from_a_version_manager(repo, review, home, index, monkeypatch):
    program = home / "pyenv/versions/3.9.1/bin/python3"
    program.parent.mkdir(parents=True)
    program.write_text('#!/bin/sh\necho "error: the pinned Python was asked for: $*"; exit 9\n')
    program.chmod(0o755)
    monkeypatch.setenv("PYENV_ROOT", str(home / "pyenv"))
    repo.commit(PROJECT | {".python-version": "3.9\n"})
    repo.commit({"cart.py": CART_WITHOUT_GUARD})

    reasons = review("HEAD", "--setup", "auto").reasons

    assert "the pinned Python was asked for: -m venv .venv" in reasons


def test_python_that_cannot_be_fetched_is_named(repo, review, index):
    """The index has no uv, which would fetch it."""
    repo.commit(PROJECT | {".python-version": "3.29\n"})
    repo.commit({"cart.py": CART_WITHOUT_GUARD})

    ran = review("HEAD", "--setup", "auto")

    assert (ran.finding["line"], "Python 3.29 is asked for by .python-version, and 3." in ran.notes) == (6, True)


NEEDS_A_VARIABLE = {"test_a.py": "import os\nos.environ['MODE']\ndef test_a(): pass\n"}
ADVICE = call("config", reason="It needs MODE.", suites=[{"env": [{"name": "MODE", "value": "test"}]}])


def test_init_shows_each_suite_and_writes_no_config_for_what_it_finds(repo, run):
    repo.commit({"api/pyproject.toml": "", "api/test_a.py": "def test_a(): pass\n", "cli/pyproject.toml": ""})
    repo.commit({f"cli/{path}": text for path, text in NEEDS_A_VARIABLE.items()})

    ran = run("init", "-C", repo.path)

    assert "api (pytest): 1 test ran, and 0 failed." in ran.out
    assert "cli (pytest) did not run: exit 1: KeyError: 'MODE'" in ran.out
    assert yaml.safe_load((repo.path / ".pullwright.yml").read_text()) is None


@pytest.mark.parametrize("answer", ["y", "n", None])
def test_a_models_config_is_run_and_written_only_after_a_yes(repo, run, model, answer):
    repo.commit(NEEDS_A_VARIABLE | {".github/workflows/ci.yml": "# Tests need MODE.\n"})
    model.script("config", ADVICE)

    out = on_a_terminal(["init", "-C", repo.path], answer)[0] if answer else run("init", "-C", repo.path).out

    config = yaml.safe_load((repo.path / ".pullwright.yml").read_text())
    assert all(words in model.heard[0].text for words in ("Tests need MODE", "KeyError: 'MODE'"))
    assert config == ({"tests": {"suites": [{"path": ".", "env": {"MODE": "test"}}]}} if answer == "y" else None)
    assert ("1 test ran" in out, "neither run nor written" in out) == (answer == "y", answer != "y")


def test_mistyped_import_is_a_finding_though_setup_was_not_allowed(repo, review):
    source = "def load():\n    import json\n"
    repo.commit({"requirements.txt": "libprice", "m.py": source, "test_m.py": "import m\ndef test(): m.load()"})
    repo.commit({"m.py": source.replace("json", "jsno")})

    assert review("HEAD").finding["path"] == "m.py"


def test_changed_makefile_installs_again(repo, review):
    need("make")
    tests = {"setup": "make", "command": "cmp wanted node_modules/version"}
    for version in "12":
        recipe = f"all:\n\tmkdir node_modules && printf {version} > node_modules/version\n"
        repo.commit({".pullwright.yml": json.dumps({"tests": tests}), "Makefile": recipe, "wanted": version})
        repo.commit({f"{version}.py": ""})
        assert review("HEAD").code == 0


@pytest.mark.parametrize("address", ["{}:x-oauth-basic@h.invalid/", "h.invalid/{}/org/simple/", "h.invalid/?key={}"])
def test_token_anywhere_in_an_address_is_a_secret(address):
    secrets = SetupSecrets([f"https://{address.format(PASSWORD)}"])

    assert secrets.redact(f"simple {PASSWORD}") == "simple [redacted]"


def test_one_test_dependency_that_cannot_be_had_does_not_keep_out_the_rest(repo, review, index):
    repo.commit(PROJECT | {"requirements.txt": "", "requirements-test.txt": "no-such-driver\nlibprice\n"})
    repo.commit({"cart.py": CART_WITHOUT_GUARD})

    ran = review("HEAD", "--setup", "auto")

    assert (ran.finding["line"], "Set-up could not install all" in ran.notes) == (6, True)
