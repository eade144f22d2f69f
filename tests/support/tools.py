"""Programs that some tests need."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "tests/samples"
REAL_ENVIRON = dict(os.environ)


def missing(what):
    """A contributor may lack a tool. CI may not."""
    if REAL_ENVIRON.get("CI"):
        pytest.fail(f"CI lacks {what}")
    pytest.skip(f"needs {what}; see script/test-tools")


def need(program):
    return shutil.which(program, path=REAL_ENVIRON["PATH"]) or missing(program)


def installed(path):
    """Something that script/test-tools puts in .tools."""
    found = ROOT / ".tools" / path
    return found if found.exists() else missing(f".tools/{path}")


def open_browser(playwright):
    quiet = ("gpu", "quic", "background-networking", "component-update", "sync")
    return playwright.chromium.launch(
        executable_path=need("chromium"), args=["--no-first-run", *(f"--disable-{feature}" for feature in quiet)]
    )
