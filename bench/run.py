"""Runs the benchmarks, and fails if one misses its target. Run it with script/bench.

A benchmark takes a temporary folder, and yields pairs of a line to print and whether its target was met.
"""

import json
import os
import statistics
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from backtests import backtest
from channel import idle, latency, soak
from faults import faults_on_postgres, faults_on_sqlite
from hooks import pre_commit
from large import large_repository
from measuring import measure, module
from memory import recall
from parsers import long_inputs
from peer import peer
from server import burst, many_repositories, pages, webhooks
from suites import guilty_hunk, second_review
from support.cli import PULLWRIGHT
from support.model_server import ModelServer, Say, agent, call, claim, grade, grades, on_first_pass, report, verdict
from support.repos import Repo

STAGES = ("suspicions", "grades", "verdict")
THINKING_TOKENS, CALL_S, SUITE_S = 3000, 2, 6
QUOTE = "    shipping = 0 if subtotal > 2 * 50 else 4.95"
SUSPECTED = claim(path="m0.py", line=7, quote=QUOTE, title="Shipping is charged")


def review(repo, *options, env=None):
    """Review the repository's last commit, and return the seconds, the peak megabytes and the review's JSON."""
    seconds, megabytes, output = measure(
        [PULLWRIGHT, "review", "HEAD", "-C", repo.path, "--format", "json", "--full", *options], env
    )
    return seconds, megabytes, json.loads(output)


def changed_project(folder, *, files, lines, suite_s=0):
    """Make a project whose last commit adds and removes `lines` lines in all."""
    repo, functions = Repo(folder), lines // files // 4
    test = f"import time\n\nimport m0\n\n\ndef test_empty_order():\n    time.sleep({suite_s})\n"
    test += "    assert m0.m0_charge_1([]) == 4.95\n"
    # The project borrows our pytest, whose plugins would add seconds to each run of the suite.
    tests = {"test_m0.py": test, "pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload\n"}
    for factor in (1, 2):
        repo.commit({f"m{n}.py": module(f"m{n}", functions, factor) for n in range(files)} | tests)
    assert (
        sum(int(n) for line in repo.git("show", "--numstat", "--format=").splitlines() for n in line.split()[:2])
        == lines
    )
    return repo


def script_review(server, verifier_rounds, **manner):
    """Script a review that suspects one defect. `manner` holds the fields of `Say` that every reply gets."""

    def said(say):
        return replace(say, **manner)

    server.script("suspicions", on_first_pass(said(report(SUSPECTED)), then=said(report())))
    server.script("grades", agent(*map(said, verifier_rounds)))
    server.script("verdict", said(verdict()))


def counted_calls(calls):
    return f"{sum(calls)} calls ({calls[0]} to find, {calls[1]} to verify, {calls[2]} to judge)"


def start_up(_):
    """Compare the time of `--help` with that of starting a bare Python."""
    pairs = [(measure([sys.executable, "-c", "pass"])[0], measure([PULLWRIGHT, "--help"])[0]) for _ in range(30)]
    bare, helped = (statistics.median(times) for times in zip(*pairs, strict=True))
    yield (
        f"--help takes {helped * 1000:.0f} ms, {helped / bare:.1f} times a bare Python ({bare * 1000:.1f} ms)",
        helped <= 25 * bare,
    )


def cost(folder):
    """Measure the cost of a review in which the model thinks at length, and takes three rounds to prove a finding."""
    repo = changed_project(folder / "cost", files=5, lines=500)
    proof = "import m0\nfrom types import SimpleNamespace as Item\n\n\ndef test_free_shipping():\n"
    proof += "    assert m0.m0_charge_0([Item(price=60, quantity=1)]) < 62\n"
    rounds = [
        Say(calls=[("read_file", {"path": "m0.py"}), ("search", {"pattern": "m0_charge"})]),
        Say(calls=[("read_file", {"path": "m1.py", "side": "base"}), ("run_tests", {"paths": ["test_m0.py"]})]),
        call("try_proof", proof_path="test_proof.py", proof_code=proof),
        grades(grade(1, replacement=QUOTE.replace("2 * ", ""), proof_path="test_proof.py")),
    ]
    with ModelServer() as server:
        server.bytes_per_token = 3
        script_review(server, rounds, thinks=THINKING_TOKENS)
        seconds, megabytes, result = review(repo, env={"ANTHROPIC_BASE_URL": server.url})
    calls = [len(server.of(stage)) for stage in STAGES]
    tool_rounds = sum(not heard.told_to_finish for heard in server.of("grades")[:-1])
    finished = result["score"] is not None and not result["shortfalls"]
    proved = [finding["evidence"] for finding in result["findings"]] == ["reproduced"]
    yield (
        f"5 files, 500 lines, {THINKING_TOKENS:,} tokens of thinking a call: ${server.bill():.3f} for "
        f"{server.tokens():,} tokens, {counted_calls(calls)}, {tool_rounds} rounds of tools, "
        f"{seconds:.1f} s, {megabytes:.0f} MB",
        finished and proved and tool_rounds == 3 and server.bill() <= 0.50,
    )


def chain(folder):
    """Check that a review takes little longer than its longest chain of steps that wait for one another.

    The suite runs beside the SDK's import and the find stage. Then come the verifier and the judge. The verifier makes
    one round of tool calls. The finding has no replacement, so the suite runs once.
    """
    repo = changed_project(folder / "chain", files=3, lines=60, suite_s=SUITE_S)
    runs = []
    with ModelServer() as server:
        script_review(server, [call("read_file", path="m0.py"), grades(grade(1))], delay_s=CALL_S)
        for _ in range(3):
            server.forget()
            seconds, _, result = review(repo, env={"ANTHROPIC_BASE_URL": server.url})
            assert (result["tests"]["status"], result["shortfalls"], len(result["findings"])) == ("ran", [], 1), result
            runs.append((seconds, [len(server.of(stage)) for stage in STAGES]))
    seconds, calls = statistics.median_low(runs)
    finding_s, verifying_s, judging_s = (CALL_S * number for number in calls)
    loading_s = statistics.median(
        measure([sys.executable, "-c", "import pullwright.llm.calls.claude"])[0] for _ in range(3)
    )
    chain_s = max(SUITE_S, loading_s + finding_s) + verifying_s + judging_s
    start_up_s = statistics.median(measure([PULLWRIGHT, "--version"])[0] for _ in range(9))
    limit_s = 1.15 * chain_s + start_up_s
    yield (
        f"a suite of {SUITE_S} s, and {counted_calls(calls)} of {CALL_S} s each: {seconds:.1f} s, of {limit_s:.1f} s "
        f"(a chain of {chain_s:.1f} s, and {start_up_s:.2f} s to start)",
        seconds <= limit_s,
    )


def scaling(folder):
    """Check that time and memory grow no faster than the change, from 5,000 to 50,000 lines."""
    repos = {lines: changed_project(folder / str(lines), files=50, lines=lines) for lines in (5_000, 25_000, 50_000)}
    with ModelServer() as server:
        server.reviews()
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
    *(second_review, guilty_hunk, pre_commit),
    *(latency, idle, soak),
    *(webhooks, burst, many_repositories, pages, recall),
    *(faults_on_sqlite, faults_on_postgres),
)


def main():
    if unknown := set(sys.argv[1:]) - set(names := [benchmark.__name__ for benchmark in BENCHMARKS]):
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
