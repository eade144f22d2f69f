"""Real git repositories to review."""

import os
import subprocess
from pathlib import Path

CART = """\
def total(prices):
    return sum(prices)


def average(prices):
    if not prices:
        return 0
    return total(prices) / len(prices)
"""
CART_WITHOUT_GUARD = CART.replace("    if not prices:\n        return 0\n", "")
CART_TESTS = """\
from cart import average, total


def test_total():
    assert total([1, 2]) == 3


def test_average():
    assert average([2, 4]) == 3
"""
EMPTY_CART_TEST = "from cart import average\n\n\ndef test_empty():\n    assert average([]) == 0\n"


class Repo:
    def __init__(self, path: Path, *, init=True):
        self.path = path
        if init:
            path.mkdir(parents=True)
            self.git("init", "-q", "-b", "main")

    def git(self, *args, stdin=None):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        done = subprocess.run(["git", *identity, *args], cwd=self.path, input=stdin, capture_output=True)
        assert done.returncode == 0, done.stderr
        return os.fsdecode(done.stdout).strip()

    def write(self, files):
        """None removes a file."""
        for name, content in files.items():
            target = self.path / name
            if content is None:
                target.unlink()
            else:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content if isinstance(content, bytes) else content.encode())
        return self

    def commit(self, files=None, message="Change"):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def clone(self, path, *options):
        self.git("clone", "-q", *options, self.path.as_uri(), str(path))
        return Repo(path, init=False)

    def fingerprint(self):
        """Every byte of the checkout and of its git folder."""
        files = (path for path in self.path.rglob("*") if path.is_file())
        return {str(path.relative_to(self.path)): path.read_bytes() for path in files}
