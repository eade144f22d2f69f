"""Decides which changed files are worth reading, and in what order."""

import re
from collections.abc import Sequence

from pathspec import GitIgnoreSpec

from pullwright.domain.diff import FileChange
from pullwright.domain.limits import MAX_FILE_BYTES, MIB
from pullwright.domain.paths import is_prose, is_source, may_be_a_test
from pullwright.domain.text import as_utf8
from pullwright.git.build_folders import BuildFolders
from pullwright.git.change import Change
from pullwright.git.objects import Tree
from pullwright.review.result import FileCoverage

_BUILT_IN = {
    "lock file": "*.lock *.lockb package-lock.json npm-shrinkwrap.json pnpm-lock.yaml go.sum pylock.toml",
    "build output": "node_modules/ __pycache__/",
    "minified": "*.min.js *.min.mjs *.min.css *.js.map *.css.map",
    "generated": "generated/ __generated__/ *.generated.* *_pb2.py *_pb2.pyi *_pb2_grpc.py *.pb.go",
}
_GENERATED_HEADER = re.compile(
    rb"^\W{1,8}(?:@generated\b|code generated .*do not edit|(?:this file (?:is|was) )?"
    rb"(?:auto(?:matically)?[- ]?)?generated (?:by|from|file).*do not (?:edit|modify))",
    re.IGNORECASE | re.MULTILINE,
)
_HEADER_BYTES = 600
_SENSITIVE = re.compile(
    r"auth|login|passw|secret|token|crypt|permission|session|pay|billing|sql|migrat|shell|exec|upload|workflows/",
    re.IGNORECASE,
)


def triage(change: Change, ignore_paths: Sequence[str]) -> dict[str, FileCoverage]:
    """Decide for each changed file whether to review it, or to set it aside as ignored, generated, binary or too large.

    The result is by path. No file has been read yet, so `reviewed` here means that the file is to be reviewed.
    """
    rules = {kind: GitIgnoreSpec.from_lines(patterns.split()) for kind, patterns in _BUILT_IN.items()}
    rules["ignore_paths"] = GitIgnoreSpec.from_lines(ignore_paths)
    rules["generated, by .gitattributes"] = _marked_generated(change.trusted_base)
    built = BuildFolders(change.trusted_base)
    return {file.path: _coverage(file, _ignored_as(file, rules, built, change.trusted_base)) for file in change.files}


def by_risk(files: Sequence[FileChange]) -> list[FileChange]:
    """Order files by how much it matters that they are read. Of equal ones the smaller comes first, so more fit."""
    return sorted(files, key=lambda file: (-risk_of(file.path), file.size, file.path))


def risk_of(path: str) -> int:
    """Rank a file by its path: docs lowest, then tests, other files, source, and source with a sensitive name."""
    if is_prose(path):
        return 0
    if may_be_a_test(path):
        return 1
    risk = 4 if is_source(path) else 2
    return risk + 1 if _SENSITIVE.search(path) else risk


def _coverage(file: FileChange, ignored_as: str | None) -> FileCoverage:
    """Say whether a file can be reviewed, with the reason if it cannot or if it has no lines to read."""
    if ignored_as:
        return FileCoverage(
            path=file.path, status=file.status, reviewed=False, reason=f"ignored: {ignored_as}", counts=False
        )
    if file.content in ("binary", "submodule"):
        return FileCoverage(path=file.path, status=file.status, reviewed=False, reason=file.content, counts=False)
    if file.content == "too_large":
        reason = f"larger than the limit of {MAX_FILE_BYTES // MIB} MiB; add it to ignore_paths"
        return FileCoverage(
            path=file.path, status=file.status, reviewed=False, reason=reason, counts=file.new is not None
        )
    if file.content == "undecodable":
        return FileCoverage(
            path=file.path, status=file.status, reviewed=False, reason="not readable as text; save it as UTF-8"
        )
    if file.content == "utf16" and file.status == "modified" and not file.hunks:
        return FileCoverage(path=file.path, status=file.status, reviewed=True, reason="only its encoding changed")
    unchanged = {"renamed": f"renamed from {file.old_path}, content unchanged", "modified": "only its mode changed"}
    return FileCoverage(
        path=file.path,
        status=file.status,
        reviewed=True,
        reason=None if file.hunks else unchanged.get(file.status, "empty"),
    )


def _ignored_as(file: FileChange, rules: dict[str, GitIgnoreSpec], built: BuildFolders, base: Tree) -> str | None:
    """Return why a file is ignored, such as "lock file", or None if it is not.

    Only the base decides this, and moving a file to an ignored place does not hide its edits.
    """
    if rules["ignore_paths"].check_file(file.path).include is False:
        return None
    if built.hold(file.old_path) or any(spec.match_file(file.old_path) for spec in rules.values()):
        if built.hold(file.path):
            return "build output"
        for kind, spec in rules.items():
            if spec.match_file(file.path):
                return kind
    if file.status == "modified" and file.content != "binary" and file.content != "submodule":
        start = base.read(file.path) or base.objects.peek(base.entries[file.path].oid, _HEADER_BYTES)
        if _GENERATED_HEADER.search(as_utf8(start[:_HEADER_BYTES])):
            return "generated"
    return None


def _marked_generated(base: Tree) -> GitIgnoreSpec:
    """Return the patterns that the base's `.gitattributes` marks as `linguist-generated`."""
    patterns = []
    for line in base.text(".gitattributes").lstrip("\ufeff").splitlines():
        pattern, *attributes = line.split() or [""]
        if {"linguist-generated", "linguist-generated=true"}.intersection(attributes):
            patterns.append(pattern)
        elif {"-linguist-generated", "linguist-generated=false"}.intersection(attributes):
            patterns.append(f"!{pattern}")
    try:
        return GitIgnoreSpec.from_lines(patterns)
    except (ValueError, re.error):
        return GitIgnoreSpec.from_lines([])
