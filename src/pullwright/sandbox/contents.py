"""Fills in submodules and Git LFS files, whose content a tree only points to."""

import re
from dataclasses import dataclass

from pullwright.domain.limits import MIB
from pullwright.git.objects import SUBMODULE, Tree
from pullwright.sandbox.snapshot import File, Version, read_regular

_POINTER = re.compile(rb"version https://git-lfs\S+\noid sha256:([0-9a-f]{64})\nsize (\d{1,15})\n")
_POINTER_BYTES = range(120, 200)
_MOST_LFS_BYTES = 512 * MIB
_DEEPEST_SUBMODULE = 3


@dataclass(frozen=True, kw_only=True)
class Contents:
    """A tree with all the content that the repository has for it, and the paths for which it has none."""

    version: Version
    absent_submodules: tuple[str, ...]
    absent_lfs_files: tuple[str, ...]

    def edited(self, edits: tuple[tuple[str, File | None], ...]) -> Version:
        """Return this version with `edits` applied. An edit that is an LFS pointer gets its content, if we have it."""
        tree = self.version.tree
        filled = {path: file and (_lfs_content(tree, file, _MOST_LFS_BYTES) or file) for path, file in edits}
        return self.version.edited(filled)


def with_contents(tree: Tree) -> Contents:
    """Fill in a tree's submodules and LFS files from the local repository, and list those that it lacks."""
    if tree.objects.submodule_stores:
        for _ in range(_DEEPEST_SUBMODULE):
            tree = _with_submodules(tree)
    lfs_files: dict[str, File] = {}
    absent: list[str] = []
    room = _MOST_LFS_BYTES
    for path, pointer in _lfs_pointers(tree).items():
        if file := _lfs_content(tree, pointer, room):
            lfs_files[path] = file
            room -= len(file.data)
        else:
            absent.append(path)
    submodules = tuple(path for path, entry in tree.entries.items() if entry.mode == SUBMODULE)
    version = Version(tree).edited(lfs_files)
    return Contents(version=version, absent_submodules=submodules, absent_lfs_files=tuple(absent))


def _with_submodules(tree: Tree) -> Tree:
    """Return the tree with one level of submodules replaced by their files, where their commits are available."""
    records = []
    for path, entry in tree.entries.items():
        if entry.mode == SUBMODULE and (listing := tree.objects.git.line_or_none("ls-tree", "-r", "-z", entry.oid)):
            records.append(f"0 {entry.oid}\t{path}\0")
            records += (line.replace("\t", f"\t{path}/", 1) + "\0" for line in listing.split("\0") if line)
    return tree.with_records(records) if records else tree


def _lfs_pointers(tree: Tree) -> dict[str, File]:
    """Return the tree's LFS pointer files by path. A tree has none unless its attributes switch LFS on."""
    if not any("filter=lfs" in tree.text(path) for path in tree.entries if path.endswith(".gitattributes")):
        return {}
    small = {path: entry for path, entry in tree.entries.items() if entry.size in _POINTER_BYTES}
    files = {path: File(entry.mode, tree.objects.read(entry.oid)) for path, entry in small.items()}
    return {path: file for path, file in files.items() if _POINTER.fullmatch(file.data)}


def _lfs_content(tree: Tree, file: File, room: int) -> File | None:
    """Return the file that an LFS pointer stands for.

    Return None if `file` is no pointer, or if its content is missing or larger than `room` bytes.
    """
    pointer = _POINTER.fullmatch(file.data)
    if pointer is None or int(pointer[2]) > room:
        return None
    oid, size = pointer[1].decode(), int(pointer[2])
    data = read_regular(tree.objects.borrowed.parent / "lfs/objects" / oid[:2] / oid[2:4] / oid, size)
    return File(file.mode, data) if len(data) == size else None
