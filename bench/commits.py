"""Reviews real commits with no model: python bench/commits.py FOLDER:COUNT ...

It fails on a crash, or on a changed file that is missing from `files`. The findings are printed, to be read.
"""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

PULLWRIGHT = Path(sys.executable).with_name("pullwright")


def git(folder, *args):
    return subprocess.run(["git", "-C", folder, *args], capture_output=True, text=True, check=True).stdout


def review(folder, commit, totals):
    """Review one commit, print its findings and any fault, and add them to `totals`."""
    command = [PULLWRIGHT, "review", commit, "-C", folder, "--no-model", "--format", "json", "--full"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in (0, 1, 3) or done.stderr:
        print("CRASH", folder, commit, done.stderr, flush=True)
        totals["faults"] += 1
        return
    result = json.loads(done.stdout)
    changed = git(folder, "diff-tree", "-r", "-M", "-z", "--root", "--no-commit-id", "--name-only", commit).split("\0")
    if missing := set(filter(None, changed)) - {file["path"] for file in result["files"]}:
        print("MISSING", folder, commit, missing, flush=True)
        totals["faults"] += 1
    totals.update(commits=1, files=len(result["files"]), findings=len(result["findings"]))
    totals[f"tests: {result['tests']['status']}"] += 1
    for finding in result["findings"]:
        print(
            commit[:10],
            f"{finding['path']}:{finding['line']}",
            finding["title"],
            finding["body"],
            sep=" | ",
            flush=True,
        )


def main():
    faults = 0
    for argument in sys.argv[1:]:
        folder, _, count = argument.rpartition(":")
        totals = Counter()
        for commit in git(folder, "rev-list", "--no-merges", f"--max-count={count}", "HEAD").split():
            review(folder, commit, totals)
        print(folder, dict(totals), flush=True)
        faults += totals["faults"]
    return 1 if faults or not sys.argv[1:] else 0


if __name__ == "__main__":
    sys.exit(main())
