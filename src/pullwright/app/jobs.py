"""What every job needs: a scratch folder, a testbed to run code in, and a way to stop."""

import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote, urlsplit

import platformdirs

from pullwright.app.engine.forge import ForgeAccess
from pullwright.app.models import ModelRoles, models_for
from pullwright.app.settings import Settings
from pullwright.domain.configuration.schema import Config
from pullwright.domain.memories import Rule
from pullwright.git.change import Change
from pullwright.git.checkout import Checkout
from pullwright.git.mirror import Mirror, Remote
from pullwright.git.replica import nearest_tag
from pullwright.llm.cost.budget import Ledger
from pullwright.review.conclude.remedies import Entrance, Remedies
from pullwright.review.incremental import EarlierReview
from pullwright.review.pipeline import ReviewTools, review_change
from pullwright.review.result import NoModel, Review
from pullwright.review.reviewer import ReportProgress
from pullwright.sandbox.backend import Backend, Unconfined
from pullwright.sandbox.bubblewrap import find_sandbox
from pullwright.sandbox.dependencies import Dependencies
from pullwright.sandbox.host import SandboxHost
from pullwright.sandbox.installations import InstallCache
from pullwright.sandbox.own_environment import find_installed_dependencies
from pullwright.sandbox.pool import usual_width
from pullwright.sandbox.services import SERVICES
from pullwright.sandbox.session import SandboxSession
from pullwright.sandbox.snapshot import remove
from pullwright.sandbox.toolchains import Toolchains, find_toolchains
from pullwright.testing.definitions import ProjectDefinition
from pullwright.testing.discovery import programs_needed
from pullwright.testing.ecosystems import python
from pullwright.testing.ecosystems.known import ecosystem_of
from pullwright.testing.selection import projects_of
from pullwright.testing.setups import Installer
from pullwright.testing.testbed import SCRIPTS, Testbed

# Asks a person a question about some text. It gives up, with a no, once the event is set.
Confirm = Callable[[str, str, threading.Event], bool]


@dataclass(frozen=True, kw_only=True)
class Job:
    """The settings, folders and callbacks that one piece of work, such as a review or a turn, runs with.

    `private` folders are hidden from the sandbox. `git_token` returns a token for another repository, such as a fork.
    `learned` are the rules that the server keeps for the job's repository. `entrance` says how Pullwright was started,
    which chooses the wording of remedies and some defaults. `install_packages` is given where the machine is the job's
    own, so that a missing service can be installed. `before_push` raises Cancelled if the job has been stopped.
    """

    settings: Settings
    environ: Mapping[str, str]
    progress: ReportProgress
    scratch: Path
    cancelled: threading.Event = field(default_factory=threading.Event)
    mirrors: Path = field(default_factory=lambda: platformdirs.user_cache_path("pullwright") / "mirrors")
    installations: Path = field(default_factory=lambda: platformdirs.user_cache_path("pullwright") / "installations")
    confirm: Confirm = lambda *_: False
    install_packages: Callable[[Sequence[str]], None] | None = None
    ledger: Ledger | None = None
    private: tuple[Path, ...] = ()
    git_token: Callable[[str], str | None] | None = None
    before_push: Callable[[], None] = lambda: None
    learned: tuple[Rule, ...] = ()
    entrance: Entrance = "cli"

    def mirror(self, access: ForgeAccess, repository: str) -> Mirror:
        """Return the local bare copy of a repository, into which its commits are fetched."""
        server = access.server_url
        folder = self.mirrors / quote(urlsplit(server).netloc) / f"{repository.lower()}.git"
        return Mirror(folder, Remote(f"{server}/{repository}.git", access.token))

    async def review(
        self,
        change: Change,
        config: Config,
        roles: ModelRoles | NoModel,
        checkout: Checkout | None,
        earlier: EarlierReview,
    ) -> Review:
        """Review a change with this job's models and sandbox. Cancelling this ends the sandbox's work too."""
        set_by_operator = frozenset(self.settings.model_dump(exclude_none=True))
        try:
            async with models_for(roles if change.files else NoModel(cause=""), config, self.ledger) as models:
                tools = ReviewTools(
                    open_testbed=lambda: self.open_testbed(change, config, checkout),
                    open_models=models,
                    remedies=Remedies(entrance=self.entrance, set_by_operator=set_by_operator),
                    progress=self.progress,
                )
                return await review_change(replace(change, learned=self.learned), config, earlier, tools)
        finally:
            self.cancelled.set()

    def open_testbed(self, change: Change, config: Config, checkout: Checkout | None) -> Testbed:
        """Prepare the sandbox for a change. Raises CannotRun if there is none, or if `tests.setup` fails."""
        settings, rules = self.settings, config.tests
        backend: Backend = find_sandbox() if settings.sandbox == "auto" else Unconfined()
        projects = projects_of(change, rules) if rules.enabled else []
        host = SandboxHost(
            backend=backend,
            environ=self.environ,
            cancelled=self.cancelled,
            private=(*self.private, self.installations),
            setup_env={name: self.environ[name] for name in settings.setup_env if name in self.environ},
            width=usual_width(),
        )
        sandbox_session = SandboxSession(
            self.scratch / "lab",
            host,
            self._toolchains(change, config, projects, checkout),
            mount_at=checkout.root if checkout else Path("/project"),
            reuse_caches=not change.by_stranger,
            scripts=SCRIPTS,
            tag=nearest_tag(change.base.objects, change.base_commit),
        )
        installer = Installer(
            sandbox_session=sandbox_session,
            trusted=change.to_set_up,
            cache=self.install_cache() if backend.confines else None,
            may_run=self._may_set_up,
            timeout_s=rules.timeout_s,
            progress=self.progress,
        )
        own_dependencies = Dependencies()
        if checkout:
            in_python = [project.path for project in projects if project.ecosystem in (None, python.ECOSYSTEM)]
            own_dependencies = find_installed_dependencies(
                checkout.git, in_python or [""], self.environ, follows_links=self.entrance != "mcp"
            )
        return Testbed(change, rules, installer, own_dependencies)

    def install_cache(self) -> InstallCache:
        return InstallCache(self.installations, most_bytes=int(self.settings.setup_cache_gb * 10**9))

    def _may_set_up(self, suite: str, command: str) -> bool:
        """Whether a suite's set-up command may run with the network. In `ask` mode, this asks the user."""
        mode = self.settings.setup or ("auto" if self.entrance in ("action", "server") else "ask")
        question = f"The tests of {suite} lack their dependencies. Run this in the sandbox, with the network?"
        return mode == "auto" or (mode == "ask" and self.confirm(question, command, self.cancelled))

    def _toolchains(
        self, change: Change, config: Config, projects: Sequence[ProjectDefinition], checkout: Checkout | None
    ) -> Toolchains:
        """Find the programs that the projects, their services, the config's commands and proofs may call."""
        rules = config.tests
        configured = [command for suite in rules.suites for command in (suite.setup, suite.build, suite.command)]
        commands = [command for command in (rules.setup, rules.command, *configured, *config.linters) if command]
        kinds = {ecosystem_of(path) for path in change.head.entries}
        services = [SERVICES[name] for name in {name for project in projects for name in project.services}]
        names = programs_needed(kinds, commands) | {service.program for service in services}
        root = checkout.root if checkout else None
        tools = find_toolchains(names, environ=self.environ, checkout=root)
        missing = [service.package for service in services if service.program not in tools.programs]
        if missing and self.install_packages:
            self.install_packages(missing)
            return find_toolchains(names, environ=self.environ, checkout=root)
        return tools


@contextmanager
def start_job(
    settings: Settings, environ: Mapping[str, str], progress: ReportProgress, entrance: Entrance = "cli"
) -> Iterator[Job]:
    """Yield a new job with a scratch folder of its own, which is removed afterwards."""
    scratch = Path(tempfile.mkdtemp(prefix="pullwright-")).resolve()
    try:
        yield Job(settings=settings, environ=environ, progress=progress, scratch=scratch, entrance=entrance)
    finally:
        remove(scratch)
