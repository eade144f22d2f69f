"""Working out what a patch puts before its paths: `a/` and `b/`, other prefixes, or nothing."""

import re
from collections.abc import Container, Iterator

from pullwright.domain.errors import UsageError

_GIT_HEADER = re.compile(
    r"^diff --git (?P<names>.*)\n(?:(?:old mode|new mode|similarity index|rename from|copy from) .*\n){0,4}"
    r"(?:(?:rename|copy) to (?P<moved_to>.*))?",
    re.MULTILINE,
)
_PLAIN_HEADER = re.compile(r"^--- ([^\t\n]+)(?:\t.*)?\n\+\+\+ ([^\t\n]+)(?:\t.*)?\n@@ ", re.MULTILINE)
_NO_FILE = "/dev/null"
_USUAL_PREFIXES = ("a/", "b/")
_USUAL_DEPTH = 1


def prefix_depth(patch: str, paths: Container[str]) -> int:
    """Count the leading folders of the patch's paths that are only a prefix, as `git apply -p` takes it.

    `paths` are the files that it applies to. Raises UsageError if only some of its files have a prefix.
    """
    text = patch.replace("\r\n", "\n").replace('"', "")
    depths = set(_git_depths(text)) or set(_plain_depths(text, paths))
    if 0 in depths and len(depths) > 1:
        raise UsageError(
            "Some paths in the patch have a prefix, such as a/ and b/, and others have none.",
            "Make it again with one `git diff --binary`.",
        )
    return max(depths, default=_USUAL_DEPTH)


def _git_depths(patch: str) -> Iterator[int]:
    """Yield the depth of the prefix for each `diff --git` header.

    Git names each file twice, even a new one, so what differs between the two names is the prefix.
    """
    for header in _GIT_HEADER.finditer(patch):
        names, middle = header["names"], len(header["names"]) // 2
        if header["moved_to"]:
            yield names.removesuffix(header["moved_to"]).rpartition(" ")[2].count("/")
        elif names[:middle] == names[middle + 1 :]:
            yield 0
        else:
            # A name may hold spaces, so the first one is taken to end as the second does.
            name = names.rpartition("/")[2]
            old_folder, separator, new = names.partition(f"/{name} ")
            yield _differing_folders(f"{old_folder}/{name}", new) if separator else _USUAL_DEPTH


def _plain_depths(patch: str, paths: Container[str]) -> Iterator[int]:
    """Yield the depth of the prefix for the files of a patch that has no git headers.

    Such a patch names a new or deleted file only once, so those files count only if no file is named twice.
    """
    pairs = _PLAIN_HEADER.findall(patch)
    if named_twice := [pair for pair in pairs if _NO_FILE not in pair]:
        for old, new in named_twice:
            is_backup = old.startswith(new) and new in paths
            yield 0 if old == new or is_backup or "/" not in new else _USUAL_DEPTH
    else:
        for old, new in pairs:
            yield _USUAL_DEPTH if (new if old == _NO_FILE else old).startswith(_USUAL_PREFIXES) else 0


def _differing_folders(old: str, new: str) -> int:
    """Return the depth of the last part in which two paths differ, or 0 if they do not."""
    pairs = enumerate(zip(old.split("/"), new.split("/"), strict=False), 1)
    return max((depth for depth, (old_part, new_part) in pairs if old_part != new_part), default=0)
