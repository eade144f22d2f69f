"""Runs the benchmarks, and fails if one misses its target. Run it with script/bench."""

import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

from backtests import backtest
from channel import idle, latency, soak
from large import large_repository
from measuring import measure, module
from memory import recall
from parsers import long_inputs
from peer import chain, peer
from server import burst, many_repositories, pages, webhooks
from support.cli import PULLWRIGHT
from support.model_server import ModelServer, Say, claim, reflection, verdict
from support.repos import Repo

FOCUSES = ("correctness", "security", "maintainability")


def review(repo, *options, env=None):
    seconds, megabytes, output = measure(
        [PULLWRIGHT, "review", "HEAD", "-C", repo.path, "--format", "json", *options], env
    )
    return seconds, megabytes, json.loads(output)


def changed_project(folder, *, files, lines):
    """A project whose last commit adds and removes `lines` lines in all."""
    repo, functions = Repo(folder), lines // files // 4
    test = "import m0\n\n\ndef test_empty_order():\n    assert m0.m0_charge_1([]) == 4.95\n"
    for factor in (1, 2):
        repo.commit({f"m{n}.py": module(f"m{n}", functions, factor) for n in range(files)} | {"test_m0.py": test})
    assert (
        sum(int(n) for line in repo.git("show", "--numstat", "--format=").splitlines() for n in line.split()[:2])
        == lines
    )
    return repo


def start_up(_):
    pairs = [(measure([sys.executable, "-c", "pass"])[0], measure([PULLWRIGHT, "--help"])[0]) for _ in range(30)]
    bare, helped = (statistics.median(each) for each in zip(*pairs, strict=True))
    yield (
        f"--help takes {helped * 1000:.0f} ms, {helped / bare:.1f} times a bare Python ({bare * 1000:.1f} ms)",
        helped <= 25 * bare,
    )


def cost(folder):
    repo = changed_project(folder / "cost", files=5, lines=200)
    proof = "import m0\nfrom types import SimpleNamespace as Item\n\n\ndef test_free_shipping():\n"
    proof += "    assert m0.m0_charge_0([Item(price=60, quantity=1)]) < 62\n"
    quote = "    shipping = 0 if subtotal > 2 * 50 else 4.95"
    found = claim(path="m0.py", line=7, quote=quote, replacement=quote.replace("2 * ", ""), proof_path="test_proof.py")
    rounds = [
        [("read_file", {"path": "m0.py"}), ("search", {"pattern": "m0_charge"})],
        [("read_file", {"path": "m1.py", "side": "base"}), ("run_tests", {"paths": ["test_m0.py"]})],
        [("try_proof", {"proof_path": "test_proof.py", "proof_code": proof})],
        [("report", {"findings": [found]})],
    ]
    with ModelServer() as server:
        server.bytes_per_token = 3
        for focus in FOCUSES:
            server.script(focus, *(Say(calls=calls, thinks=300) for calls in rounds))
        for role, reply in (("reflection", reflection()), ("judge", verdict())):
            reply.thinks = 1000
            server.script(role, reply)
        seconds, megabytes, result = review(repo, env={"ANTHROPIC_BASE_URL": server.url})
    tool_rounds = [sum(not each.told_to_finish for each in server.of(focus)[:3]) for focus in FOCUSES]
    finished = result["score"] is not None and all(file["reviewed"] for file in result["files"])
    proved = [finding["evidence"] for finding in result["findings"]] == ["reproduced"]
    yield (
        f"5 files, 200 lines: ${server.bill():.3f} for {server.tokens():,} tokens in {len(server.heard)} calls, "
        f"tool rounds {tool_rounds}, {seconds:.1f} s, {megabytes:.0f} MB",
        finished and proved and tool_rounds == [3, 3, 3] and server.bill() <= 0.50,
    )


def scaling(folder):
    repos = {lines: changed_project(folder / str(lines), files=50, lines=lines) for lines in (5_000, 25_000, 50_000)}
    with ModelServer() as server:
        files = review(repos[5_000], env={"ANTHROPIC_BASE_URL": server.url})[2]["files"]
        reach = 5_000 * sum(file["reviewed"] for file in files) // len(files)
        yield f"the default budget reaches {reach} changed lines", reach >= 200
        for name, options in (("no model", ["--no-model"]), ("every line read", ["--budget", "1000"])):
            figures = {}
            for lines, repo in repos.items():
                runs = [review(repo, *options, env={"ANTHROPIC_BASE_URL": server.url}) for _ in range(3)]
                assert all(result["gate"] == "pass" for _, _, result in runs)
                figures[lines] = statistics.median(run[0] for run in runs), max(run[1] for run in runs)
                server.heard.clear()
            text = "; ".join(f"{lines:,} lines {s:.1f} s, {mb:.0f} MB" for lines, (s, mb) in figures.items())
            (small_s, small_mb), (large_s, large_mb) = figures[5_000], figures[50_000]
            yield f"{name}: {text}", large_s <= 10 * small_s and large_mb <= min(300, 10 * small_mb)


BENCHMARKS = (
    *(start_up, cost, scaling, long_inputs, peer, chain, large_repository, backtest),
    *(latency, idle, soak),
    *(webhooks, burst, many_repositories, pages, recall),
)


def main():
    if unknown := set(sys.argv[1:]) - set(names := [each.__name__ for each in BENCHMARKS]):
        sys.exit(f"There is no benchmark {', '.join(unknown)}. They are: {', '.join(names)}.")
    missed = 0
    with tempfile.TemporaryDirectory() as folder:
        for name in [
            name
            for name in os.environ
            if name.startswith(("ANTHROPIC_", "OPENAI_", "CLAUDE_", "GH_", "GITHUB_", "PULLWRIGHT_"))
        ]:
            del os.environ[name]
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        os.environ.update(XDG_CONFIG_HOME=folder, XDG_CACHE_HOME=folder, PATH=path)
        for benchmark in BENCHMARKS:
            if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
                for text, met in benchmark(Path(folder)):
                    print("met   " if met else "MISSED", text, flush=True)
                    missed += not met
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
