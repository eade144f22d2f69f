"""What running a repository's tests costs: installing its dependencies, and finding the hunk that breaks a test."""

import json
import os
import subprocess
import sys
import time

from measuring import measure
from support.cli import PULLWRIGHT
from support.packages import PackageIndex
from support.repos import CART, Repo
from support.tools import ROOT

# The release that searched one run at a time.
EARLIER_RELEASE = "6890373"
FILES, HUNKS_IN_A_FILE = 8, 3
GUILTY = ((0, 1), (2, 2), (3, 0), (5, 1), (7, 2))
# It keeps a core busy for about half a second, as a test would.
TEST = "import {module}\n\n\ndef test_price():\n    sum(range(25_000_000))\n    assert {module}.price_{hunk}() == 1\n"


def second_review(folder):
    """Check that a second review takes the dependencies from the cache, and asks the package index for nothing."""
    repo = Repo(folder / "second-review")
    tests = "import unittest, cart, libprice\nclass Cart(unittest.TestCase):\n    def test(self): cart.total([])\n"
    repo.commit({"cart.py": CART, "test_cart.py": tests, "requirements.txt": "libprice\n"})
    settings = folder / "second-review-settings/pullwright/settings.yml"
    settings.parent.mkdir(parents=True)
    settings.write_text("setup: auto\nsetup_env: [PIP_INDEX_URL]\n")
    reviews = []
    with PackageIndex() as index:
        env = {"PIP_INDEX_URL": index.url, "XDG_CONFIG_HOME": str(settings.parents[1])}
        for number in range(2):
            repo.commit({"cart.py": f"{CART}# Edit {number}.\n"})
            index.asked.clear()
            seconds, _, output = measure(
                [PULLWRIGHT, "review", "HEAD", "-C", repo.path, "--format", "json", "--full"], env
            )
            (suite,) = json.loads(output)["tests"]["suites"]
            reviews.append((suite["dependencies"], suite["ran"], len(index.asked), seconds))
    text = "; ".join(
        f"{source}, {asked} requests to the index, {seconds:.1f} s" for source, _, asked, seconds in reviews
    )
    yield f"two commits' reviews: {text}", reviews[0][:2] == ("installed", 1) and reviews[1][:3] == ("cached", 1, 0)


def guilty_hunk(folder):
    """Time the search for the hunk that breaks a test, here and in an earlier release."""
    archive = subprocess.run(["git", "-C", ROOT, "archive", EARLIER_RELEASE, "src"], capture_output=True)
    if archive.returncode:
        yield f"the guilty hunk: not measured, as this clone lacks the commit {EARLIER_RELEASE}", False
        return
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    earlier_s = now_s = 0
    for file, hunk in GUILTY:
        repo = _with_one_guilty_hunk(folder / f"guilty-{file}", file, hunk)
        earlier_s += _search_seconds(repo, folder / "src", f"m{file}.py")
        now_s += _search_seconds(repo, ROOT / "src", f"m{file}.py")
    text = f"{now_s / len(GUILTY):.1f} s, and {earlier_s / len(GUILTY):.1f} s at {EARLIER_RELEASE}"
    yield (
        f"one guilty hunk of {FILES * HUNKS_IN_A_FILE}: {text}; {now_s / earlier_s:.2f} of it",
        now_s <= 0.7 * earlier_s,
    )


def _with_one_guilty_hunk(folder, guilty_file, guilty_hunk):
    """Make a repository whose last commit has many harmless hunks, and one that breaks its test."""

    def modules(value):
        def function(file, hunk):
            return f"def price_{hunk}():\n    return {value(file, hunk)}\n" + "\n" * 10

        return {
            f"m{file}.py": "".join(function(file, hunk) for hunk in range(HUNKS_IN_A_FILE)) for file in range(FILES)
        }

    repo = Repo(folder)
    tests = {
        "test_price.py": TEST.format(module=f"m{guilty_file}", hunk=guilty_hunk),
        "pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload\n",
    }
    repo.commit(modules(lambda *_: "1") | tests)
    repo.commit(modules(lambda *place: "2" if place == (guilty_file, guilty_hunk) else "2 - 1"))
    return repo


def _search_seconds(repo, source, guilty_path):
    """Review with the Pullwright in `source`, and return the time from the search's line of progress to the end."""
    command = [sys.executable, "-m", "pullwright", "review", "HEAD", "-C", repo.path]
    env = os.environ | {"PYTHONPATH": str(source)}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        began = next(time.perf_counter() for line in process.stderr if line.startswith("Finding the hunks"))
        output = process.stdout.read()
    assert f"{guilty_path}:" in output and "Reversing this hunk" in output, output
    return time.perf_counter() - began
