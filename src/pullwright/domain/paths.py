"""What a path in a repository says about its file."""

import re
from pathlib import PurePosixPath

_SOURCE_SUFFIX = re.compile(
    r"\.(?:pyi?|pyx|[cm]?[jt]sx?|vue|svelte|go|rs|java|kts?|scala|swift|mm?|[ch]|[ch]pp|cc|cxx|hh|cs|fs"
    r"|rb|php|p[lm]|lua|exs?|erl|hs|clj|dart|r|jl|zig|sh|bash|zsh|ps1|sql|tf)$",
    re.IGNORECASE,
)
_TEST_FOLDER = re.compile(r"(?:^|/)(?:tests?|specs?|__tests__|testing|testdata)/")
_TEST_NAME = re.compile(r"^test[_.-]|^tests?\.|^conftest\.py$|[_.-](?:tests?|spec)\.\w+$")
_POSSIBLE_TEST = re.compile(r"(?:^|/)(?:[\w.]*Tests|[\w.]*\.\w*Test)/|Tests?\.(?:cs|java|kt|swift|php)$")
_RUN_AS_BYTES = re.compile(r"\.(?:sh|bash|zsh|php)$|(?:^|/)[^./]+$", re.IGNORECASE)
_UNSAFE_PARTS = frozenset(("", ".", "..", ".git"))
_MANIFEST = re.compile(
    r"(?:^|/)(?:pyproject\.toml|setup\.(?:py|cfg)|Pipfile(?:\.lock)?|(?:uv|poetry|pdm|Cargo|yarn)\.lock"
    r"|[\w.-]*requirements[\w./-]*\.(?:txt|in)|environment\.ya?ml|package(?:-lock)?\.json"
    r"|pnpm-(?:lock|workspace)\.yaml|go\.(?:mod|sum)|Cargo\.toml|bun\.lockb?|Gemfile(?:\.lock)?|[\w.-]+\.gemspec"
    r"|composer\.(?:json|lock)|pom\.xml|build\.gradle(?:\.kts)?|libs\.versions\.toml)$"
)


def is_source(path: str) -> bool:
    """Whether a file is source code, going by its suffix."""
    return bool(_SOURCE_SUFFIX.search(path))


def is_prose(path: str) -> bool:
    """Say whether a file is documentation, going by its suffix."""
    return path.lower().endswith((".md", ".mdx", ".rst", ".txt", ".adoc")) and not (
        declares_dependencies(path) or path.endswith("CMakeLists.txt")
    )


def may_run_as_bytes(path: str) -> bool:
    """Say whether a shell or PHP may run this file. They run what they can of it, whatever encoding it claims."""
    return bool(_RUN_AS_BYTES.search(path))


def is_test(path: str) -> bool:
    """Whether a file is a test or supports tests, going by its folder and its name."""
    return bool(_TEST_FOLDER.search(path)) or has_test_name(path)


def may_be_a_test(path: str) -> bool:
    """Whether a file may be a test, by looser rules than those of `is_test`.

    Use it where a missed test is the worse mistake: it takes ABTest.java for a test too.
    """
    return is_test(path) or bool(_POSSIBLE_TEST.search(path))


def has_test_name(path: str) -> bool:
    return bool(_TEST_NAME.search(path.rpartition("/")[2]))


def declares_dependencies(path: str) -> bool:
    """Whether a file is a package manager's manifest or lock file."""
    return bool(_MANIFEST.search(path))


def stays_inside(path: str) -> bool:
    """Whether `path` can be joined to a folder without leaving it or entering git's own files."""
    return "\0" not in path and _UNSAFE_PARTS.isdisjoint(path.casefold().split("/"))


def folders_of(path: str) -> list[str]:
    """Return every folder above `path`, outermost first, without the root."""
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts))]


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies below it. The root is the empty folder."""
    return not folder or f"{path}/".startswith(f"{folder}/")


def stem(path: str) -> str:
    """Return the name that a file shares with its tests: `cart` for `cart.py` and `test_cart.py`."""
    pure = PurePosixPath(path)
    name = pure.name.partition(".")[0]
    if name in ("__init__", "index", "mod", "lib", "main"):
        name = pure.parent.name or name
    return re.sub(r"^test[_-]|[_-](?:tests?|spec)$", "", name).lstrip("_").lower()
