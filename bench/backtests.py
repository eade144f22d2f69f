"""The backtest on real repositories, with scripted reviewers.

Name clones that can run their tests in BACKTEST_REPOSITORIES.
"""

import json
import os
from functools import cache
from pathlib import Path

from measuring import measure
from support.backtests import flags_every_hunk, is_always_right
from support.cli import PULLWRIGHT
from support.model_server import ModelServer
from support.repos import Repo


def backtest(folder):
    """Check the backtest's scores on each repository in BACKTEST_REPOSITORIES."""
    if not (names := os.environ.get("BACKTEST_REPOSITORIES")):
        yield "the backtest: not measured, as BACKTEST_REPOSITORIES is not set", False
    for name in names.split(os.pathsep) if names else ():
        yield from _backtest_repository(Repo(Path(name), init=False), folder)


def _backtest_repository(repo, folder):
    """Check that a reviewer who is always right, a silent one and a noisy one get the scores that they should."""

    @cache
    def source(commit, path):
        return repo.git("grep", "-h", "-n", "", commit, "--", path).split("\n")

    with ModelServer() as model:
        env = {"ANTHROPIC_BASE_URL": model.url, "XDG_STATE_HOME": str(folder)}
        command = [PULLWRIGHT, "backtest", "-C", repo.path, "--format", "json"]
        seconds, _, output = measure([*command, "--list"], env)
        cases = json.loads(output)["cases"]
        confirmed = sum(case["confirmed"] for case in cases)
        yield f"{repo.path.name}: {confirmed} confirmed of {len(cases)} cases, in {seconds:.0f} s", confirmed >= 10
        right = is_always_right(
            cases, lambda case, path: [line.partition(":")[2] for line in source(case["parent"], path)]
        )
        for name, script, wanted in (
            ("right", right, (1, 0)),
            ("silent", None, (0, 0)),
            ("noisy", flags_every_hunk, (1, 1)),
        ):
            model.reviews(script)
            scores = json.loads(measure(command, env)[2])["scores"]
            caught, flagged = scores["caught"]["value"], scores["controls_flagged"]["value"]
            yield (
                f"  a {name} reviewer: {caught:.0%} caught, {flagged:.0%} of controls flagged",
                (caught, flagged) == wanted,
            )
