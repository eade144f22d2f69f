"""The real `pre-commit` installs both hooks from this repository's last commit, and git runs them."""

import os
import subprocess
import sys
import time

from support.model_server import ModelServer, call, claim, report
from support.repos import CART, CART_TESTS, CART_WITHOUT_GUARD, Repo
from support.tools import ROOT

CONFIG = "repos:\n- repo: git+file://{}\n  rev: {}\n  hooks: [{{id: pullwright}}, {{id: pullwright-review}}]\n"
BROKEN = CART.replace("sum(prices)", "sum(prices) + 1")


def pre_commit(folder):
    """Check that the hooks stop a bad commit and a bad push, and let good ones through."""
    tools, repo = folder / "pre-commit-tools", Repo(folder / "hooked")
    install = [ROOT / ".venv/bin/uv", "pip", "install", "--quiet", "--python", sys.executable, "--target", tools]
    subprocess.run([*install, "pre-commit"], check=True)
    config = CONFIG.format(ROOT, Repo(ROOT, init=False).git("rev-parse", "HEAD"))
    repo.commit({"cart.py": CART, "tests/test_cart.py": CART_TESTS, "a.py": "", ".pre-commit-config.yaml": config})
    repo.git("init", "-q", "--bare", str(folder / "remote.git"))
    repo.git("remote", "add", "origin", str(folder / "remote.git"))
    repo.git("push", "-qu", "origin", "main")
    repo.git("switch", "-qc", "topic")
    with ModelServer() as model:
        env = os.environ | {"PYTHONPATH": str(tools), "ANTHROPIC_BASE_URL": model.url}
        # Git's own way to name a transport, since it does not know the scheme git+file.
        env |= {
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": "url.file://.insteadOf",
            "GIT_CONFIG_VALUE_0": "git+file://",
        }

        def run(*command):
            began = time.monotonic()
            done = subprocess.run(command, cwd=repo.path, env=env, capture_output=True, text=True, check=False)
            return done.returncode, done.stdout + done.stderr, time.monotonic() - began

        def commit():
            return run("git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "-m", "Change")

        run(sys.executable, "-m", "pre_commit", "install", "-t", "pre-commit", "-t", "pre-push")
        repo.write({"cart.py": BROKEN}).git("add", "cart.py")
        repo.write({"cart.py": CART})
        code, said, seconds = commit()
        yield (
            f"a staged regression stops the commit, in {seconds:.0f} s with the install",
            code == 1 and "test_total" in said,
        )

        repo.write({"cart.py": CART_WITHOUT_GUARD}).git("add", "cart.py")
        repo.write({"a.py": "<<<<<<< ours\n", "cart.py": BROKEN})
        code, said, seconds = commit()
        yield f"faults that are not staged do not, in {seconds:.1f} s and with no model", code == 0 and not model.heard

        model.reviews(report(claim()), report())
        code, said, _ = run("git", "push", "origin", "topic")
        yield "a model's finding stops the push", code == 1 and "An empty cart" in said

        repo.write({"cart.py": CART + "# Guarded.\n"}).git("add", "cart.py")
        model.script("recheck", call("recheck", fixed=[1]))
        commit()
        code, said, _ = run("git", "push", "origin", "topic")
        yield "the mended branch is pushed", code == 0 and "Fixed since the last review" in said
