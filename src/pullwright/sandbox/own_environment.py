"""The dependencies that the user has installed for a checkout."""

import base64
import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import platformdirs

from pullwright.domain.limits import MIB
from pullwright.domain.text import decode
from pullwright.git.command import Git
from pullwright.sandbox.dependencies import Dependencies, copy_of, holds_packages, is_environment
from pullwright.sandbox.snapshot import read_regular
from pullwright.sandbox.toolchains import Toolchains

# Ignored files are also where people keep secrets, so only those that look like build products are copied.
_BUILD_PRODUCT = re.compile(
    r"(?:[^./][^/]*/)+(?:_*version_*\.(?:py|js|ts)|[^./][^/]*(?:\.so|\.dylib|\.node|_pb2(?:_grpc)?\.py|\.pb\.go)"
    r"|[\w-]*generated[\w.-]*\.(?:py|js|ts|go))"
)


def find_installed_dependencies(
    git: Git, python_folders: Iterable[str], environ: Mapping[str, str], *, follows_links: bool
) -> Dependencies:
    """Find the dependencies that the user has already installed for a checkout.

    They may be in the checkout, in the one that it is a worktree of, in a folder above it, or among Poetry's
    environments. Without `follows_links`, a link that leads out of the checkout is ignored, since it would become a
    mount.
    """
    common = Path(git.line("rev-parse", "--path-format=absolute", "--git-common-dir"))
    is_worktree = common.name == ".git" and common.parent != git.folder.resolve() and (git.folder / ".git").is_file()
    checkouts = [git.folder, *([common.parent] if is_worktree else [])]
    own = _untracked(git, follows_links=follows_links)
    if is_worktree:
        own = Dependencies(packages=_untracked(Git(common.parent), follows_links=follows_links).packages) | own
    for folder in python_folders:
        if own.python_environment(folder) is None:
            places = [path for checkout in checkouts for path in _poetry_environments(checkout / folder, environ)]
            places += _environments_above(git.folder)
            outside = {os.path.normpath(f"./{folder}/.venv"): place for place in places[:1]}
            own |= Dependencies(packages=outside)
    tools = Toolchains()
    for environment in filter(is_environment, own.packages.values()):
        tools.show_python(environment / "bin/python")
        # Its `python` may be a copy and no link.
        if home := re.search(r"^home\s*=\s*(/.*?)\s*$", decode(read_regular(environment / "pyvenv.cfg", MIB)), re.M):
            tools.show_python(Path(home[1], "python3"))
    return replace(own, mounts=tuple(tools.mounts))


def _untracked(git: Git, *, follows_links: bool) -> Dependencies:
    """Collect the installed packages and the build products among a checkout's untracked files.

    Only untracked paths count, because a repository must not be able to choose a mount.
    """
    listing = ("ls-files", "-z", "--others", "--exclude-standard", "--directory")
    ignored = git.fields(*listing, "--ignored")
    packages, files = {}, {}
    for name in (*ignored, *git.fields(*listing)):
        path = name.removesuffix("/")
        source = (git.folder / path).resolve()
        if not (follows_links or source.is_relative_to(git.folder.resolve())):
            continue
        if source.is_dir() and holds_packages(path, source):
            if not Path.home().resolve().is_relative_to(source):
                packages[path] = source
        elif _BUILD_PRODUCT.fullmatch(name) and name in ignored and not (git.folder / path).is_symlink():
            files[path] = copy_of(source)
    return Dependencies(packages=packages, files=files)


def _poetry_environments(project: Path, environ: Mapping[str, str]) -> list[Path]:
    """List Poetry's environments for a project, newest first. Poetry names them after a hash of the project's path."""
    cache = Path(environ.get("POETRY_CACHE_DIR") or platformdirs.user_cache_path("pypoetry"))
    folder = Path(environ.get("POETRY_VIRTUALENVS_PATH") or cache / "virtualenvs")
    digest = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(project)).digest()).decode()[:8]
    environments = filter(is_environment, folder.glob(f"*-{digest}-py*"))
    return sorted(environments, key=lambda path: path.stat().st_mtime, reverse=True)


def _environments_above(root: Path) -> list[Path]:
    """List the user's own `.venv` folders in checkouts that hold this one."""
    candidates = (parent / ".venv" for parent in root.parents if (parent / ".git").exists())
    return [
        path
        for path in candidates
        if is_environment(path)
        and path.stat().st_uid == os.getuid()
        and Git(path.parent).line_or_none("ls-files", "--error-unmatch", ".venv") is None
    ]
