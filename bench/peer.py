"""Pullwright beside PR-Agent: the same Python, stand-in, pull request and model, in turn."""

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
FOUND = claim(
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
    """A new environment with only that, and compiled. Ours is made anew each time."""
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
    (packages,) = folder.glob("lib/*/site-packages")
    files = (each for each in packages.rglob("*") if each.is_file() and each.suffix != ".pyc")
    return sum(each.stat().st_size for each in files) / 1e6, len(list(packages.glob("*.dist-info")))


@contextmanager
def stage(folder):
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
    """On a new pull request. It counts only if the finding was posted."""
    pull = github.open_pull(branch=f"topic-{len(github.pulls)}")
    before = len(github.requests)
    model.forget()
    seconds, megabytes, output = measure(*command(pull))
    posted = [each["body"] for each in (*pull.comments, *github.said(pull))]
    assert any("Shipping is charged" in each for each in posted), (output[-3000:], github.violations)
    return seconds, megabytes, len(github.requests) - before, len(model.heard), model.tokens()


def our_command(folder, environment, github, model):
    def command(pull):
        env = github.environ(WRITER_TOKEN) | {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "x"}
        env["XDG_CACHE_HOME"] = str(folder / f"cold-{pull.number}")
        words = "review", github.address(pull), "--post", "--model", "openai:gpt-4o", "-C", folder
        return [environment / "bin/pullwright", *words], env

    return command


def peer(folder):
    folder, ours, theirs = folder / "peer", install_ours(), install("theirs", [PEER])
    with stage(folder) as (github, model):
        model.reviews(on_first_pass(report(FOUND)))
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
    we, they = (
        (*map(statistics.median, zip(*runs, strict=True)), *footprint(environment))
        for runs, environment in zip(zip(*rounds, strict=True), (ours, theirs), strict=True)
    )
    names = "wall seconds", "peak MB", "GitHub API requests", "model calls", "tokens", "MB installed", "packages"
    for name, one, other, most in zip(names, we, they, (0.6, 0.5, 0.4, None, None, 0.5, 0.6), strict=True):
        yield f"{name}: {one:.5g} against {other:.5g}, {one / other:.2f} of the peer's", not most or one / other <= most
