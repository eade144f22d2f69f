"""A warm review in a real repository of at least 5,000 files. Name a clone of one in LARGE_REPOSITORY."""

import json
import os
import re
import statistics
from pathlib import Path

from measuring import measure
from support.cli import PULLWRIGHT
from support.github import WRITER_TOKEN, GitHub
from support.model_server import ModelServer, Say, agent, call, claim, grade, grades, report
from support.repos import Repo

# Its "tests" take no time, and say when one untouched file was written.
CONFIG = "tests: {command: 'stat -c %%z %s'}"
RUNS = 3


def large_repository(folder):
    """Time cold and warm reviews, and check that a file which has not changed is written only once."""
    if not (source := os.environ.get("LARGE_REPOSITORY")):
        yield "a large repository: not measured, as LARGE_REPOSITORY is not set", False
        return
    (folder := folder / "large").mkdir()
    repo = Repo(Path(source).resolve(), init=False).clone(folder / "source", "--depth=1")
    repo.git("switch", "-q", "--orphan", "bench")
    repo.git("checkout", "origin/HEAD", "--", ".")
    files = repo.git("ls-files").splitlines()
    code = [path for path in files if re.fullmatch(r"[\w/]+\.(?:py|js|go|rs|c)", path) and "test" not in path]
    untouched, *changed = sorted(code, key=lambda path: (repo.path / path).stat().st_size)[len(code) // 2 :][:4]
    with GitHub(folder / "github", repo) as github, ModelServer() as model:
        github.validates = False
        github.push_main(repo.commit({".pullwright.yml": CONFIG % untouched}))
        repo.commit({path: (repo.path / path).read_bytes() + b"\nlimit = 1\n" for path in changed})
        commands = [("run_command", {"command": f"stat -c %z {untouched}", "side": side}) for side in ("base", "head")]
        looks = Say(calls=[*commands, *call("search", pattern="limit = 1").calls])
        model.reviews(report(claim(path=changed[0], quote="limit = 1")))
        model.script("grades", agent(looks, grades(grade(1, "wrong"))))
        env = github.environ(WRITER_TOKEN) | {"ANTHROPIC_BASE_URL": model.url}

        def review():
            address = github.address(github.open_pull(branch=f"topic-{len(github.pulls)}"))
            seconds, megabytes, output = measure(
                [PULLWRIGHT, "review", address, "--post", "--format", "json", "-C", folder], env
            )
            result = json.loads(output)
            assert (result["gate"], result["tests"]["status"]) == ("pass", "ran"), result
            return seconds, megabytes

        cold, warm = review(), [review() for _ in range(RUNS)]
        seconds, (first, second, _) = statistics.median(run[0] for run in warm), model.of("grades")[-1].results
    text = f"{len(files):,} files, three sandbox runs: cold {cold[0]:.1f} s, warm {seconds:.1f} s, {warm[0][1]:.0f} MB"
    yield text, len(files) >= 5000 and seconds < 3
    yield f"an untouched file is written once for all runs: {first == second}", first == second and "[exit 0]" in first
