"""JavaScript's packages and workspaces, and the commands of npm, pnpm, Yarn and Bun that install and build them."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from pathspec import GitIgnoreSpec

from pullwright.domain.limits import MAX_FILE_BYTES
from pullwright.domain.paths import is_within
from pullwright.domain.text import decode
from pullwright.testing.definitions import PARTLY, SetupCommand
from pullwright.testing.manifests import Manifests, dig, join, relative, strings
from pullwright.testing.pins import Pin, npm_ranges
from pullwright.testing.workflows import CiJob

_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "yarn.lock": "yarn",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
    "pnpm-workspace.yaml": "pnpm",
}
_PNPM_BY_LOCK_VERSION = {"5": "7", "6": "8"}
# Browsers and git hooks are of no use to tests that have no display, and come from other hosts than the registry.
_SKIP_DOWNLOADS = (
    "export HUSKY=0 CYPRESS_INSTALL_BINARY=0 PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD=1 PUPPETEER_SKIP_DOWNLOAD=1"
    " ELECTRON_SKIP_BINARY_DOWNLOAD=1 SCARF_ANALYTICS=false npm_config_audit=false npm_config_fund=false"
    " npm_config_fetch_retries=1"
)
# An addon is compiled against the headers beside Node, where it has them, which spares their download.
_OWN_HEADERS = (
    "prefix=$(node -p \"path.resolve(process.execPath, '../..')\");"
    ' [ ! -f "$prefix/include/node/node.h" ] || export npm_config_nodedir="$prefix" JOBS=max'
)
_GET_TOOL = "npm install --global --prefix ~/tools --silent"
_MIRROR = r"https?://registry\.(npmmirror\.com|npm\.taobao\.org)/"
_OLDEST_NODE = 12
_NEWEST_NODE = 60
# npm 11 needs Node 20.
_OLDEST_FOR_NEW_NPM = 20


@dataclass(eq=False)
class Package:
    """A folder with a package.json. It may be the root of a workspace, or a member of one."""

    repository: Manifests
    folder: str

    @cached_property
    def manifest(self) -> object:
        return self.repository.json(join(self.folder, "package.json"))

    @property
    def name(self) -> str:
        return dig(self.manifest, str, "name")

    @cached_property
    def scripts(self) -> dict[str, str]:
        scripts = dig(self.manifest, dict, "scripts")
        return {name: script[:2000] for name, script in scripts.items() if isinstance(script, str)}

    @cached_property
    def dependencies(self) -> list[str]:
        return [name for key in ("dependencies", "devDependencies") for name in dig(self.manifest, dict, key)][:1000]

    @cached_property
    def _members(self) -> GitIgnoreSpec:
        """The patterns that match the package.json of each member of this package's workspace."""
        patterns = strings(
            [*dig(self.manifest, list, "workspaces"), *dig(self.manifest, list, "workspaces", "packages")]
        )
        listed = re.search(
            r"^packages:(.*?)(?=^\w|\Z)", self.repository.text(join(self.folder, "pnpm-workspace.yaml")), re.M | re.S
        )
        patterns += re.findall(r"[!\w.*@][\w.*@/-]*", re.sub(r"#.*", "", listed[1])) if listed else []
        plain = (re.fullmatch(r"(!?)(?:\./)?([\w.*@/-]{1,100}?)/?", pattern) for pattern in patterns[:200])
        usable = (match for match in plain if match and match[2].count("*") <= 4)
        return GitIgnoreSpec.from_lines(f"{match[1]}/{match[2]}/package.json" for match in usable)

    def has_member(self, package: "Package") -> bool:
        """Whether this package is a workspace root that lists `package` as a member."""
        is_below = package is not self and is_within(package.folder, self.folder)
        return is_below and self._members.match_file(f"{relative(package.folder, self.folder)}/package.json")

    @cached_property
    def manager(self) -> str:
        """The package manager that the manifest declares, or else that a lock file shows, or else npm."""
        declared = dig(self.manifest, str, "packageManager").partition("@")[0]
        locked = (manager for name, manager in _LOCKS.items() if self.repository.has(self.folder, name))
        return declared if declared in _LOCKS.values() else next(locked, "npm")

    @cached_property
    def built_folders(self) -> set[str]:
        """The folders of its entry points that are not committed, such as `dist`. A build has to make them."""
        fields = [dig(self.manifest, dict).get(key) for key in ("main", "module", "exports")]
        entries = {join("", entry) for entry in _entry_points(fields, 6) if "*" not in entry}
        files = [relative(path, self.folder) for path in self.repository.files_in(self.folder)] if entries else []
        lacking = [entry for entry in entries if not any(path.startswith(entry) for path in files)]
        # `npm init` names an index.js, which many packages never have.
        at_the_top = (entry.partition(".")[0] for entry in lacking if "/" not in entry and self.build_script)
        return {*(entry.partition("/")[0] for entry in lacking if "/" in entry), *at_the_top} - {""}

    @property
    def build_script(self) -> str:
        """The name of the script that builds it, if it has one. A `prepare` script may only install git hooks."""
        if "build" in self.scripts:
            return "build"
        prepares = "prepare" in self.scripts and not re.search(r"husky|hook", self.scripts["prepare"])
        return "prepare" if prepares else ""

    def through_manager(self, script: str, arguments: str = "") -> str:
        """Return a command that runs a script of the workspace, with npm where its own manager is not installed."""
        with_npm = f"npm run {script} -- {arguments}"
        if self.manager == "npm":
            return with_npm
        is_there = f'[ -x ~/tools/bin/{self.manager} ] || [ -x "$PULLWRIGHT_TOOLS/bin/{self.manager}" ]'
        return f"if {is_there}; then {self.manager} run {script} {arguments}; else {with_npm}; fi"

    def setup(self, needed: Sequence[str], *, needs_bun: bool) -> SetupCommand:
        """Work out how this workspace is installed. `needed` are the packages that one of its suites depends on."""
        steps = ["set -e", _SKIP_DOWNLOADS, _OWN_HEADERS]
        if needs_bun or self.manager == "bun":
            steps.append(f"command -v bun >/dev/null || {_GET_TOOL} bun")
        check = shlex.join(["node", "-e", _FINDS_PACKAGES, "--", *needed]) if needed else "true"
        if needs_bun:
            check += " && command -v bun"
        return SetupCommand(
            folder=self.folder,
            command="\n".join([*steps, *self._mirror_commands, *self._install_commands]),
            check=check,
        )

    @cached_property
    def _mirror_commands(self) -> list[str]:
        """The commands that point the lock files at the configured registry, and away from a public mirror.

        Lock files often name the mirror that their author used. Their hashes hold for any registry.
        """
        locks = [name for name in ("yarn.lock", "package-lock.json") if re.search(_MIRROR, self._start_of(name))]
        replacement = f"s#{_MIRROR}#${{registry%/}}/#"
        return [
            f'registry=$(npm config get registry); sed -i.old -E "{replacement}" {name}; rm {name}.old'
            for name in locks
        ]

    @cached_property
    def _install_commands(self) -> list[str]:
        """The commands that fetch the workspace's package manager, if that is needed, and install its packages."""
        declared = re.match(rf"{self.manager}@(\d+\.\d+\.\d+)", dig(self.manifest, str, "packageManager"))
        if self.manager == "pnpm":
            locked = re.match(r"lockfileVersion: '?(\d+)", self._start_of("pnpm-lock.yaml"))
            version = declared[1] if declared else _PNPM_BY_LOCK_VERSION.get(locked[1] if locked else "", "10")
            return [f"{_GET_TOOL} pnpm@{version}", 'pnpm install --no-frozen-lockfile --store-dir "$TMPDIR/pnpm"']
        if self.manager == "yarn":
            is_modern = not declared[1].startswith("1.") if declared else "__metadata:" in self._start_of("yarn.lock")
            if is_modern:
                version = declared[1] if declared else "4"
                return [
                    f"{_GET_TOOL} @yarnpkg/cli-dist@{version}",
                    "YARN_ENABLE_TELEMETRY=0 yarn install --no-immutable",
                ]
            return [f"{_GET_TOOL} yarn@1", "yarn install --pure-lockfile --non-interactive --ignore-engines"]
        if self.manager == "bun":
            return ['BUN_INSTALL_CACHE_DIR="$TMPDIR/bun" bun install']
        # An outdated lock file, peers that disagree, an addon that cannot be built or a locked download that cannot be
        # had should not keep all tests out. Versions that nobody has locked never get to run their install scripts.
        is_locked = any(self.repository.has(self.folder, name) for name in ("package-lock.json", "npm-shrinkwrap.json"))
        lenient = "npm install --legacy-peer-deps"
        tries = [f"npm {'ci' if is_locked else 'install'}", lenient, f"{{ {PARTLY}; {lenient} --ignore-scripts; }}"]
        if is_locked:
            tries.append(f"{lenient} --ignore-scripts --no-package-lock")
        return [" ||\n    ".join(tries)]

    def _start_of(self, name: str) -> str:
        """Return a lock file's text, or the start of one that is too large to read."""
        tree, path = self.repository.tree, join(self.folder, name)
        if (entry := tree.entries.get(path)) and entry.size > MAX_FILE_BYTES:
            return decode(tree.objects.peek(entry.oid, MAX_FILE_BYTES))
        return self.repository.text(path)

    def pin(self, job: CiJob, member: "Package") -> Pin | None:
        """Return the version of Node that the workspace, or else one of its members, asks for."""
        file = self.repository.nearest(self.folder, ".nvmrc", ".node-version") or ""
        tested = [
            int(match[1]) for text in job.versions.get("node-version", ()) if (match := re.match(r"(\d\d)\b", text))
        ]
        choices = (
            (self.repository.text(file).strip(), file),
            (dig(self.manifest, str, "volta", "node"), "its manifest"),
            (dig(self.manifest, str, "engines", "node"), "its manifest"),
            (dig(member.manifest, str, "engines", "node"), "its manifest"),
            (f">={min(tested)}" if tested else "", "its CI workflow"),
        )
        for wanted, source in choices:
            ranges = npm_ranges(wanted)
            exact = re.fullmatch(r"v?((\d+)(?:\.\d+){0,2})", wanted[:20], re.ASCII)
            majors = (n for n in range(_OLDEST_NODE, _NEWEST_NODE) if any(f"{n}.999" in allowed for allowed in ranges))
            if ranges and (major := int(exact[2]) if exact else next(majors, None)):
                version = exact[1] if exact else major
                fetch = f'{_GET_TOOL} "node-$(node -p \'process.platform + "-" + process.arch\')@{version}"'
                if major < _OLDEST_FOR_NEW_NPM:
                    fetch += " npm@8"
                return Pin(
                    program="node",
                    title="Node",
                    wanted=wanted,
                    source=source,
                    ranges=ranges,
                    ask="node -v",
                    fetch=fetch,
                )
        return None


_FINDS_PACKAGES = (
    "const has = (name) => module.paths.some((folder) => fs.existsSync(path.join(folder, name)));"
    "process.exit(has('../.pnp.cjs') || process.argv.slice(1).every(has) ? 0 : 1)"
)


def _entry_points(value: object, depth: int) -> Iterator[str]:
    """Yield the paths in a manifest's `main`, `module` or `exports`, down to `depth` levels and without `types`."""
    if isinstance(value, str):
        yield value
    elif depth and isinstance(value, list):
        yield from (entry for item in value[:20] for entry in _entry_points(item, depth - 1))
    elif depth and isinstance(value, dict):
        yield from _entry_points([item for key, item in value.items() if key != "types"], depth - 1)
