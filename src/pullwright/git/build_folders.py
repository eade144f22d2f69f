"""Telling a `build` or `dist` folder that holds build output from one that holds source."""

import json
import re
from functools import cache

from pathspec import GitIgnoreSpec

from pullwright.domain.paths import declares_dependencies, folders_of
from pullwright.git.objects import Tree

_NAMES = ("build", "dist")
_COMPILED = re.compile(r"\.(?:min\.(?:[cm]?js|css)|(?:[cm]?[jt]s|css)\.map|class|jar|pyc|whl|wasm|o|a|so|dll|exe)$")
_OTHER_MANIFESTS = ("pom.xml", "build.gradle", "build.gradle.kts", "CMakeLists.txt", "meson.build", "pubspec.yaml")
_ENTRY_POINTS = ("main", "module", "browser", "types", "typings", "exports")
_BUILD_SCRIPTS = ("build", "bundle", "compile", "package", "prepare", "prepack", "prepublishOnly")


class BuildFolders:
    """Decides which `build` and `dist` folders of a tree hold build output.

    Give it the base tree, so that a change cannot supply the evidence.
    """

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._is_output = cache(self._decide)

    def hold(self, path: str) -> bool:
        """Whether `path`, which need not exist yet, lies in a folder of build output."""
        return any(self._is_output(folder) for folder in folders_of(path) if folder.rpartition("/")[2] in _NAMES)

    def _decide(self, folder: str) -> bool:
        """Whether a folder holds build output, going by the project's config, the folder's files and .gitignore."""
        name = folder.rpartition("/")[2]
        parent = folder.removesuffix(name)
        files = {path for path in self._tree.entries if path.startswith(f"{folder}/")}
        if self._is_typescript_output(parent, name) or self._is_built_package(parent, name):
            return True
        if files:
            # A stock .gitignore lists `build/`, so it proves nothing about files that were committed despite it.
            compiled = sum(bool(_COMPILED.search(path)) or f"{path}.map" in files for path in files)
            return compiled > len(files) / 2
        return self._is_project_root(parent) and self._is_ignored_by_git(folder)

    def _is_typescript_output(self, parent: str, name: str) -> bool:
        # The file may have comments, which a JSON parser refuses.
        setting = rf'(?m)^[^/\n]*"outDir"\s*:\s*"(?:\./)?{name}/?"'
        return bool(re.search(setting, self._tree.text(f"{parent}tsconfig.json")))

    def _is_built_package(self, parent: str, name: str) -> bool:
        """Whether package.json publishes the folder, and has a script that builds rather than runs from it."""
        try:
            package = json.loads(self._tree.text(f"{parent}package.json").removeprefix("\ufeff"))
            scripts = [package["scripts"][script] for script in _BUILD_SCRIPTS if script in package["scripts"]]
            entry_points = json.dumps([package.get(key) for key in _ENTRY_POINTS])
        except (ValueError, LookupError, TypeError, RecursionError):
            return False
        runs_from_it = re.search(rf"\b(?:node|tsx|sh|bash) (?:\./)?{name}\b", json.dumps(scripts))
        return bool(scripts and not runs_from_it and re.search(rf'"(?:\./)?{name}/', entry_points))

    def _is_project_root(self, parent: str) -> bool:
        """Whether a folder is the repository's root, or holds a project's manifest."""
        names = (path.removeprefix(parent) for path in self._tree.entries if path.startswith(parent))
        return not parent or any(
            name in _OTHER_MANIFESTS or declares_dependencies(name) for name in names if "/" not in name
        )

    def _is_ignored_by_git(self, folder: str) -> bool:
        """Whether git ignores a folder. The nearest .gitignore that mentions it decides."""
        for prefix in reversed(["", *(f"{above}/" for above in folders_of(folder))]):
            lines = self._tree.text(f"{prefix}.gitignore").removeprefix("\ufeff").splitlines()
            try:
                verdict = GitIgnoreSpec.from_lines(lines).check_file(f"{folder.removeprefix(prefix)}/").include
            except (ValueError, re.error):
                return False
            if verdict is not None:
                return verdict
        return False
