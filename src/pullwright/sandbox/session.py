"""Runs commands on any version of a project, in the sandbox and with the project's tools and dependencies."""

import os
import re
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from pullwright.domain.configuration.schema import ServiceName
from pullwright.domain.limits import MIB
from pullwright.domain.text import decode, one_line
from pullwright.git.objects import Objects, Tree
from pullwright.git.replica import make_replica
from pullwright.sandbox import installations
from pullwright.sandbox.backend import CannotRun, Mount
from pullwright.sandbox.contents import Contents, with_contents
from pullwright.sandbox.dependencies import Dependencies
from pullwright.sandbox.host import SandboxHost
from pullwright.sandbox.pool import Pool, Slot
from pullwright.sandbox.services import SERVICES, TEMPLATES
from pullwright.sandbox.setup_secrets import SetupSecrets
from pullwright.sandbox.snapshot import Version, read_regular, remove
from pullwright.sandbox.toolchains import Toolchains
from pullwright.sandbox.view import MODULE_CACHE, CommandPlace, View
from pullwright.sandbox.watchdog import CommandRun, SharedUsage, supervise

_CACHE_REFUSED = re.compile(rf"(?:EROFS|ENOENT).{{0,400}}node_modules/{MODULE_CACHE.pattern}")
_LONGEST_REPORT = 64 * MIB
# A set-up holds its downloads and what it unpacks from them.
_SETUP_DISK_FACTOR = 3
_SERVICE_TIMEOUT_S = 120


class SandboxSession:
    """Runs one job's commands in the sandbox, several at once if they come from several threads.

    `mount_at` is the checkout's own path, which editable installs point to. Commands find `scripts` in
    $PULLWRIGHT_TOOLS, and see `tag` in git. A command that is given no place gets all the `dependencies` known so far.
    """

    def __init__(
        self,
        scratch: Path,
        host: SandboxHost,
        tools: Toolchains,
        *,
        mount_at: Path,
        reuse_caches: bool,
        scripts: Iterable[Path] = (),
        tag: str | None = None,
    ) -> None:
        self.host = host
        self.tools = tools
        self.mount_at = mount_at
        self.dependencies = Dependencies()
        self._scratch = scratch
        self._reuse_caches = reuse_caches
        self._tag = tag
        # Unconfined commands would share ports and files.
        self._pool = Pool(scratch, host.width if host.backend.confines else 1)
        self._usage = SharedUsage()
        self._secrets = SetupSecrets(host.setup_env.values())
        self._caches_in_modules = False
        self._trees: dict[str, tuple[Contents, Path]] = {}
        self._prepared_services: set[ServiceName] = set()
        self._lock = threading.RLock()
        with _as_cannot_run():
            remove(scratch)
            self._install_tools(scripts)

    @property
    def width(self) -> int:
        """The number of commands that can run at once."""
        return self._pool.width

    def contents(self, tree: Tree) -> Contents:
        """Return a tree with its submodules and LFS files filled in, as commands see it."""
        return self._prepared(tree)[0]

    def run(
        self, version: Version, command: str, *, timeout_s: float, place: CommandPlace | None = None, request: str = ""
    ) -> CommandRun:
        """Run a shell command, which may read `request` at $PULLWRIGHT_REQUEST and write to $PULLWRIGHT_REPORT."""
        return self._run(version, command, timeout_s, place or CommandPlace(dependencies=self.dependencies), request)[0]

    def build(
        self, version: Version, command: str, *, timeout_s: float, place: CommandPlace
    ) -> tuple[CommandRun, dict[str, Path]]:
        """Run a command, and also return the files that it wrote, which later runs take as `CommandPlace.copies`."""
        return self._run(version, command, timeout_s, place, "", keeps_products=True)

    def set_up(self, committed: Tree, command: str, *, timeout_s: float, place: CommandPlace, into: Path) -> CommandRun:
        """Run a command with the network, and if it succeeds, move what it installed `into` a folder.

        `committed` must hold only trusted, committed files. The command starts with an empty home folder and empty
        caches.
        """
        with _as_cannot_run(), self._pool.take(None) as pooled_slot:
            # An unconfined set-up writes its folder's real path into what it installs.
            slot = Slot(into / "slot") if self.host.backend.confines else pooled_slot
            view = self._view(slot, Version(committed), place, cache=slot.run / "setup/cache", network=True)
            run = self._supervise(view, command, timeout_s, "")
            if run.exit_code == 0:
                installations.collect(slot, into)
            remove(into / "slot")
            remove(slot.run)
            self._secrets.erase_from(into)
        return run

    def new_folder(self) -> Path:
        """Make a folder that lasts as long as the job."""
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def _run(
        self,
        version: Version,
        command: str,
        timeout_s: float,
        place: CommandPlace,
        request: str,
        keeps_products: bool = False,
    ) -> tuple[CommandRun, dict[str, Path]]:
        """Run a command offline, and return the run with the files that it wrote if it `keeps_products`.

        The command runs again if other runs pushed it over a shared limit, or if it could not write a cache in
        node_modules.
        """
        alone = False
        with _as_cannot_run():
            self._prepare_services(place.services, version.tree.objects)
            while True:
                with self._pool.take(place.folder, alone=alone) as slot:
                    cache = self._scratch / "cache" if self._reuse_caches else slot.run / "own/cache"
                    if not self._reuse_caches:
                        remove(slot.build)
                    view = self._view(slot, version, place, cache=cache, network=False)
                    run = self._supervise(view, command, timeout_s, request)
                    if run.was_crowded and not alone:
                        # What other runs took of the limit must not count against this one.
                        alone = True
                    elif not view.caches_in_modules and _CACHE_REFUSED.search(run.output + run.report):
                        self._caches_in_modules = True
                    else:
                        products = slot.snapshot.move_out(self.new_folder()) if keeps_products else {}
                        return run, products

    def _view(self, slot: Slot, version: Version, place: CommandPlace, *, cache: Path, network: bool) -> View:
        contents, replica = self._prepared(version.tree)
        return View(
            host=self.host,
            tools=self.tools,
            sandbox_session=self._scratch,
            slot=slot,
            cache=cache,
            replica=replica,
            version=contents.edited(version.edits),
            place=place,
            mount_at=self.mount_at,
            network=network,
            caches_in_modules=self._caches_in_modules,
        )

    def _supervise(
        self, view: View, command: str, timeout_s: float, request: str, extra_mounts: Sequence[Mount] = ()
    ) -> CommandRun:
        """Prepare a view's folders, run a command there within the limits, and redact its output and report."""
        host, slot = self.host, view.slot
        view.prepare(request)
        mounts = [*view.mounts(), *extra_mounts] if host.backend.confines else []
        disk_bytes = host.limits.disk_bytes * (_SETUP_DISK_FACTOR if view.network else 1)
        run = supervise(
            host.backend.argv(view.script(command), mounts=mounts, cwd=view.root, network=view.network),
            env={**(host.setup_env if view.network else {}), "PATH": os.defpath},
            cwd=slot.run,
            writable=(slot.folder, view.cache),
            limits=replace(host.limits, disk_bytes=disk_bytes),
            shared=self._usage,
            timeout_s=timeout_s,
            cancelled=host.cancelled,
        )
        report = decode(read_regular(slot.run / "io/report", _LONGEST_REPORT))
        output, report = (self._secrets.redact(text).replace(f"{view.root}/", "") for text in (run.output, report))
        return replace(run, output=output, report=report)

    def _prepared(self, tree: Tree) -> tuple[Contents, Path]:
        """Return a tree with its submodules and LFS files, and the folder of its `.git`."""
        with self._lock:
            if tree.id not in self._trees:
                contents, replica = with_contents(tree), self.new_folder()
                make_replica(contents.version.tree, self._tag, replica)
                self._trees[tree.id] = contents, replica
            return self._trees[tree.id]

    def _prepare_services(self, names: Iterable[ServiceName], objects: Objects) -> None:
        """Make each service's template, with none of the project's files in sight."""
        with self._lock:
            for name in set(names) - self._prepared_services:
                service, slot = SERVICES[name], Slot(self.new_folder())
                empty = Version(objects.tree(None))
                view = self._view(slot, empty, CommandPlace(), cache=slot.run / "own/cache", network=False)
                command = service.script(service.prepare, self.tools.programs[service.program])
                templates = Mount(source=self._scratch / "services", target=TEMPLATES, kind="write")
                run = self._supervise(view, command, _SERVICE_TIMEOUT_S, "", [templates])
                if run.exit_code != 0:
                    raise CannotRun(f"the service {name} could not be prepared ({one_line(run.output)})")
                self._prepared_services.add(name)

    def _install_tools(self, scripts: Iterable[Path]) -> None:
        """Fill the folder $PULLWRIGHT_TOOLS with our scripts, an empty file, and links to the toolchains' programs.

        The folder for the services' templates is made here too.
        """
        folder = self._scratch / "tools"
        (folder / "bin").mkdir(parents=True)
        (self._scratch / "services").mkdir()
        (folder / "empty").touch()
        for script in scripts:
            shutil.copyfile(script, folder / script.name)
        for name, program in self.tools.programs.items():
            (folder / "bin" / name).symlink_to(program)


@contextmanager
def _as_cannot_run() -> Iterator[None]:
    """Turn an OSError or a ValueError in the block into CannotRun."""
    try:
        yield
    except (OSError, ValueError) as error:
        raise CannotRun(
            f"the code could not be run ({one_line(str(error))})",
            "Check that the temporary folder (TMPDIR) and the cache folder have room.",
        ) from error
