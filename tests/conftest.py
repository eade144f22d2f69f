import compileall
import gc
import json
import os
import shutil
import sys
import sysconfig
import venv
from contextlib import closing
from pathlib import Path

import hypothesis
import pytest
from hypothesis import HealthCheck
from playwright.sync_api import expect, sync_playwright

from pullwright.cli.main import main
from pullwright.domain.configuration.schema import Config
from pullwright.git.checkout import Checkout
from pullwright.sandbox.backend import NoSandbox
from pullwright.sandbox.bubblewrap import find_sandbox
from pullwright.store.database import Database
from pullwright.threads.workbench import TurnPowers, Workbench
from support import network_guard, tools
from support.cli import Ran
from support.github import APP_TOKEN, GitHub
from support.model_server import ModelServer
from support.repos import CART, CART_TESTS, CART_WITHOUT_GUARD, Repo
from support.servers import Deployment, postgres

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
hypothesis.settings.load_profile("seeded")
sys.addaudithook(network_guard.refuse_other_hosts)
Deployment.forks = True
_PROVIDERS = ("ANTHROPIC_", "OPENAI_", "AWS_", "AZURE_", "GOOGLE_", "CLOUD", "GEMINI_", "OPENROUTER_", "OLLAMA_")


def pytest_configure(config):
    """Spare the collection needless walks for garbage, and the commands that tests start their compiling."""
    gc.set_threshold(50_000)
    if not hasattr(config, "workerinput"):
        # Under PYTHONDONTWRITEBYTECODE, every process would compile each edited module anew.
        compileall.compile_dir(tools.ROOT / "src", quiet=2)


def pytest_xdist_auto_num_workers():
    """More than there are cores, since many tests wait."""
    return min((os.cpu_count() or 1) + 2, 8)


def pytest_runtest_teardown():
    """GitHub's API descriptions and the SDKs are millions of objects, which every collection would walk."""
    gc.freeze()


@pytest.fixture(scope="session")
def project_python(tmp_path_factory):
    """An environment that has pytest and nothing else, as a reviewed project's would."""
    folder = tmp_path_factory.mktemp("python")
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))
    ours = Path(pytest.__file__).parents[1]
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments"):
        for source in (ours / name, *ours.glob(f"{name}-*.dist-info")):
            shutil.copytree(source, packages / source.name)
    shutil.copy(ours / "py.py", packages)
    # Each of its many runs is too short to gain from collecting garbage, which takes a quarter of it.
    (packages / "sitecustomize.py").write_text(
        "import atexit, gc\ngc.disable()\ngc.collect = int\natexit.register(gc.freeze)\n"
    )
    compileall.compile_dir(packages, maxlevels=0, quiet=1)
    return folder


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch, project_python):
    """A user with no keys, settings or git config, and no way off this machine."""
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        is_ours = name.startswith((*_PROVIDERS, "XDG_", "GIT_", "GITHUB_", "GH_", "PULLWRIGHT_", "CLAUDE_"))
        if is_ours or "COLOR" in name or name.upper() == "ALL_PROXY":
            monkeypatch.delenv(name)
    real_home = Path(tools.REAL_ENVIRON.get("HOME", "/"))
    monkeypatch.setenv("RUSTUP_HOME", tools.REAL_ENVIRON.get("RUSTUP_HOME", str(real_home / ".rustup")))
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
    monkeypatch.setenv("XDG_DATA_HOME", str(folder / "data"))
    monkeypatch.setenv("XDG_STATE_HOME", str(folder / "state"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for name, value in network_guard.ENVIRON.items():
        monkeypatch.setenv(name, value)
    # No test speaks TLS, and each HTTP client would read this whole bundle of certificates three times.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(folder))
    monkeypatch.setenv("PULLWRIGHT_DEBUG", "1")
    monkeypatch.setenv("PATH", f"{project_python / 'bin'}{os.pathsep}{os.environ['PATH']}")
    network_guard.attempts.clear()
    yield folder
    assert not network_guard.attempts, "The test tried to reach another machine."


@pytest.fixture(scope="session")
def sandbox():
    try:
        return find_sandbox()
    except NoSandbox as error:
        tools.missing(f"a sandbox ({error.cause})")


@pytest.fixture(scope="session")
def new_postgres():
    with postgres() as create:
        yield create


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    """None for SQLite."""
    return request.getfixturevalue("new_postgres")() if request.param == "postgres" else None


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo")


@pytest.fixture
def cart(repo):
    """A small project whose last commit has a bug that its tests miss."""
    repo.commit({"cart.py": CART, "tests/test_cart.py": CART_TESTS})
    repo.commit({"cart.py": CART_WITHOUT_GUARD}, "Simplify average")
    return repo


@pytest.fixture
def user_settings(home):
    def write(text):
        path = home / "config/pullwright/settings.yml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    return write


@pytest.fixture
def without_tests(tmp_path, user_settings):
    """For tests of the model stages that run no code."""
    (tmp_path / "no-tests.yml").write_text("tests: {enabled: false}")
    user_settings(f"config: {tmp_path / 'no-tests.yml'}")


@pytest.fixture
def settings(user_settings, without_tests, tmp_path):
    """Write the user's settings with these keys, and still run no code."""
    return lambda **keys: user_settings(json.dumps({"config": str(tmp_path / "no-tests.yml"), **keys}))


@pytest.fixture
def without_redis(tmp_path, monkeypatch):
    """A PATH with what a review needs, and no redis-server."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("git", "bwrap", "python3", "apt-get", "du", "cp", "ln"):
        if found := shutil.which(name):
            (folder / name).symlink_to(found)
    monkeypatch.setenv("PATH", str(folder))
    return folder


@pytest.fixture
def configure(tmp_path, without_tests):
    """Write a config that holds these keys too."""
    return lambda text: (tmp_path / "no-tests.yml").write_text(f"tests: {{enabled: false}}\n{text}")


@pytest.fixture
def run(capfd, monkeypatch):
    """The whole command, in this process, which spares its start-up."""

    def run(*args):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["pullwright", *map(str, args)])
        with pytest.raises(SystemExit) as end:
            main()
        ran = Ran(end.value.code, *capfd.readouterr())
        assert "Traceback" not in ran.err, ran.err
        return ran

    return run


@pytest.fixture
def review(run, repo):
    return lambda *args, at=repo.path: run("review", "-C", at, "--format", "json", "--full", *args)


@pytest.fixture
def model(monkeypatch):
    """The default models, and any `openai:` one, answer from here."""
    with ModelServer() as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        yield server


@pytest.fixture
def github(repo, tmp_path, monkeypatch):
    """GitHub, with the workflow's token. Its repository's commits are made in `repo`."""
    monkeypatch.setattr("pullwright.github.client._BACKOFF_S", (0, 0, 0))
    monkeypatch.setattr("pullwright.github.client._LANDING_S", (0, 0, 0))
    monkeypatch.setattr("pullwright.threads.pushing._PUSH_PAUSES_S", (0, 0))
    with GitHub(tmp_path / "github", repo) as server:
        for name, value in server.environ(APP_TOKEN).items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def page():
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = tools.open_browser(playwright)
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        yield page
        browser.close()
    assert errors == []


@pytest.fixture
def open_pull(repo, github):
    """A pull request, by default the one that drops the cart's guard, with no tests run."""

    def open_pull(files=None, *, config="tests: {enabled: false}", base=None, **facts):
        github.push_main(repo.commit({"cart.py": CART, ".pullwright.yml": config, **(base or {})}))
        repo.commit(files or {"cart.py": CART_WITHOUT_GUARD})
        return github.open_pull(**facts)

    return open_pull


@pytest.fixture
def post(run, github):
    return lambda pull, *args: run("review", github.address(pull), "--post", "--format", "json", *args)


@pytest.fixture
def database(database_url, tmp_path):
    with closing(Database(database_url or tmp_path / "test.db")) as database:
        yield database


@pytest.fixture
def scanned(repo, review):
    """Review one commit on top of `base`, with no model."""

    def scanned(files, base=None):
        for version in ({"README": "Hello\n", **(base or {})}, files):
            repo.write(version).git("add", "--all", "--force")
            repo.commit()
        return review("HEAD", "--no-model")

    return scanned


@pytest.fixture
def tree_of(repo, tmp_path):
    """Commit files, and return that commit's tree."""
    with Checkout.find(repo.path).objects(tmp_path / "objects") as objects:
        yield lambda files: objects.tree(repo.commit(files))


@pytest.fixture
def bench_of(tree_of):
    def bench_of(files):
        tree = tree_of(files)
        powers = TurnPowers(may_deliver=True, may_withdraw=False, is_tainted=False, needs_approval=False)
        return Workbench(
            start=tree, commit="", rules=tree, config=Config(), config_paths=(), testbed=None, now=0, powers=powers
        )

    return bench_of
