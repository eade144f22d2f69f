"""Recognises a test failure that comes from what the sandbox lacks, and so says nothing about the change."""

import re
from posixpath import basename

from pullwright.domain.findings import TestId
from pullwright.domain.text import one_line
from pullwright.git.change import Change
from pullwright.sandbox.services import SERVICES
from pullwright.testing.suite import Suite

# What other programs say when they miss each thing.
_SIGNS = {
    "the network": (
        r"Temporary failure in name resolution|Name or service not known|Network is unreachable|\bENETUNREACH\b"
        r"|getaddrinfo (?:ENOTFOUND|EAI_AGAIN)|dial tcp: lookup |UnknownHostException|Could not resolve host"
    ),
    "git history and remotes": r"unknown revision or path|fatal: bad (?:revision|object)|No such remote|No names found",
    "Docker": r"Cannot connect to the Docker daemon|DockerException|find a (?:valid Docker|working container)",
    "a browser or a display": r"browserType\.launch|BrowserType\.launch|no \$?DISPLAY|Missing X server",
}
_PORTS = {"postgres": 5432, "redis": 6379}


def what_is_lacking(test: TestId, message: str, change: Change, suite: Suite, *, is_new: bool) -> str | None:
    """Name what a failing test needs and the sandbox lacks, or return None if there is no sign of such a thing.

    `is_new` means that the test did not pass on the base.
    """
    source = change.head.text(test.file)
    edits = "\n".join(row.text for file in change.files for row in file.rows("+-"))
    signs = dict(_SIGNS)
    for name in SERVICES.keys() - suite.place.services:
        port = _PORTS[name]
        signs[f"the service `{name}`"] = rf"ECONNREFUSED \S+:{port}|\b{port}\b[^\n]{{0,80}}Connection refused"
    for what, sign in signs.items():
        # Words that the project wrote itself, as in a mock, are no sign.
        if (match := re.search(sign, message)) and match[0] not in source and match[0] not in edits:
            return what
    contents = suite.sandbox_session.contents(change.head)
    changed = {file.path for file in change.files}
    kinds = {"the Git LFS file": contents.absent_lfs_files, "the submodule": contents.absent_submodules}
    for kind, paths in kinds.items():
        for path in paths:
            is_named = re.search(rf"[\"'/]{re.escape(basename(path))}[\"'/]", f"{source}\n{message}")
            is_changed = path in changed
            # For a test that passed on the base it takes two signs. For any other, one is enough.
            has_any_sign = is_named or is_changed or "git-lfs" in message
            if (is_named and is_changed) or (is_new and has_any_sign):
                return f"{kind} `{one_line(path, 120)}`"
    return None
