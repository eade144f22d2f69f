"""Comparing Pullwright with PR-Agent. They run in turn, with the same Python, stand-in, pull request and model."""

import statistics
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from measuring import measure, module
from peer_github import Site
from support.github import WRITER_TOKEN
from support.model_server import ModelServer, Say, claim, on_first_pass, report
from support.repos import Repo
from support.tools import ROOT

PEER, ROUNDS = "pr-agent[github]==0.49.0", 7
HOME, UV = ROOT / ".tools/peer", Path(sys.executable).with_name("uv")
FINDING = claim(
    path="m0.py", line=7, quote="    shipping = 0 if subtotal > 2 * 50 else 4.95", title="Shipping is charged"
)
PEERS_ANSWER = """\
review:
  relevant_tests: "No"
  security_concerns: "No"
  key_issues_to_review:
    - relevant_file: m0.py
      issue_header: Shipping is charged
      issue_content: The limit has doubled.
      start_line: 7
      end_line: 7
"""


def install(name, *steps):
    """Return a virtual environment with only what `steps` install, compiled. Ours is made anew each time."""
    python, folder = HOME / "python/bin/python", HOME / name
    if not python.exists():
        conda = "micromamba create --yes --quiet --override-channels -c conda-forge python=3.12 --prefix"
        subprocess.run([*conda.split(), HOME / "python"], check=True)
    if name == "ours" or not (folder / "bin/pr-agent").exists():
        subprocess.run([UV, "venv", "--quiet", "--clear", "--python", python, folder], check=True)
        for step in steps:
            subprocess.run(
                [UV, "pip", "install", "--quiet", "--compile-bytecode", "--python", folder, *step], check=True
            )
    return folder


def install_ours():
    return install("ours", ["-r", ROOT / "requirements/base.txt"], ["--no-deps", "--reinstall", ROOT])


def footprint(folder):
    """Return the megabytes and the number of the packages in a virtual environment."""
    (packages,) = folder.glob("lib/*/site-packages")
    files = (path for path in packages.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return sum(file.stat().st_size for file in files) / 1e6, len(list(packages.glob("*.dist-info")))


@contextmanager
def stage(folder):
    """Start the GitHub stand-in, with a small change to review, and the model's stand-in."""
    repo = Repo(folder / "source")
    with Site(folder / "github", repo) as github, ModelServer() as model:
        github.validates = False
        for factor in (1, 2):
            repo.commit(
                {f"m{n}.py": module(f"m{n}", 5, factor) for n in range(3)}
                | {".pullwright.yml": "tests: {enabled: false}"}
            )
            if factor == 1:
                github.push_main("HEAD")
        yield github, model


def one_run(github, model, command):
    """Review a new pull request, and return the seconds, megabytes, API requests, model calls and tokens it took.

    The run counts only if the finding was posted.
    """
    pull = github.open_pull(branch=f"topic-{len(github.pulls)}")
    before = len(github.requests)
    model.forget()
    seconds, megabytes, output = measure(*command(pull))
    posted = [post["body"] for post in (*pull.comments, *github.said(pull))]
    assert any("Shipping is charged" in body for body in posted), (output[-3000:], github.violations)
    return seconds, megabytes, len(github.requests) - before, len(model.heard), model.tokens()


def our_command(folder, environment, github, model):
    """Return a function that gives Pullwright's command line and environment for a pull request."""

    def command(pull):
        env = github.environ(WRITER_TOKEN) | {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "x"}
        env["XDG_CACHE_HOME"] = str(folder / f"cold-{pull.number}")
        words = "review", github.address(pull), "--post", "--model", "openai:gpt-4o", "-C", folder
        return [environment / "bin/pullwright", *words], env

    return command


def peer(folder):
    """Measure both tools, and compare their medians."""
    folder, ours, theirs = folder / "peer", install_ours(), install("theirs", [PEER])
    with stage(folder) as (github, model):
        model.reviews(on_first_pass(report(FINDING)))
        model.script("text", Say(PEERS_ANSWER))
        env = {
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
            "TIKTOKEN_CACHE_DIR": str(next(theirs.glob("lib/*/site-packages/litellm/litellm_core_utils/tokenizers"))),
            "GITHUB__BASE_URL": github.api_url,
            "GITHUB__USER_TOKEN": WRITER_TOKEN,
            "OPENAI__API_BASE": f"{model.url}/v1",
            "OPENAI__KEY": "x",
            "CONFIG__MODEL": "gpt-4o",
            "CONFIG__FALLBACK_MODELS": "[]",
            "CONFIG__PROPAGATE_TOOL_ERRORS": "true",
        }
        commands = (
            our_command(folder, ours, github, model),
            lambda pull: ([theirs / "bin/pr-agent", "--pr_url", f"{github.home}/pulls/{pull.number}", "review"], env),
        )
        # The first round warms the disk's cache.
        rounds = [[one_run(github, model, command) for command in commands] for _ in range(ROUNDS + 1)][1:]
    our_figures, their_figures = (
        (*map(statistics.median, zip(*runs, strict=True)), *footprint(environment))
        for runs, environment in zip(zip(*rounds, strict=True), (ours, theirs), strict=True)
    )
    names = "wall seconds", "peak MB", "GitHub API requests", "model calls", "tokens", "MB installed", "packages"
    for name, our_figure, their_figure, most in zip(
        names, our_figures, their_figures, (0.6, 0.5, 0.4, None, None, 0.5, 0.6), strict=True
    ):
        yield (
            f"{name}: {our_figure:.5g} against {their_figure:.5g}, {our_figure / their_figure:.2f} of the peer's",
            not most or our_figure / their_figure <= most,
        )
