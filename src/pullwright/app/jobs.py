"""What every job needs: a scratch folder, a lab to run code in, and a way to stop."""

import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote, urlsplit

import platformdirs

from pullwright.app.models import Roles, models_for
from pullwright.app.settings import Settings
from pullwright.domain.config import Config
from pullwright.domain.memories import Rule
from pullwright.domain.text import one_line
from pullwright.git.change import Change
from pullwright.git.checkout import Checkout
from pullwright.git.mirror import Mirror, Remote
from pullwright.github.client import Client
from pullwright.llm.budget import Ledger
from pullwright.review.incremental import Earlier
from pullwright.review.pipeline import ReviewTools, review_change
from pullwright.review.remedies import Entrance, Remedies
from pullwright.review.result import NoModel, Review
from pullwright.review.reviewer import Progress
from pullwright.sandbox import dependencies
from pullwright.sandbox.bubblewrap import NoSandbox, find_sandbox
from pullwright.sandbox.lab import CannotRun, Host, Lab, NoSandboxToRunIn
from pullwright.sandbox.snapshot import remove
from pullwright.sandbox.toolchains import find_toolchains
from pullwright.testing.runners import programs_needed


@dataclass(frozen=True)
class Job:
    """`private` folders are kept from the sandbox. `git_token` gives one for another repository, such as a fork.

    `learned` are the rules that the server keeps for the job's repository. `entrance` chooses the wording of remedies.
    """

    settings: Settings
    environ: Mapping[str, str]
    progress: Progress
    scratch: Path
    cancelled: threading.Event = field(default_factory=threading.Event)
    mirrors: Path = field(default_factory=lambda: platformdirs.user_cache_path("pullwright") / "mirrors")
    ledger: Ledger | None = None
    private: tuple[Path, ...] = ()
    git_token: Callable[[str], str | None] | None = None
    learned: tuple[Rule, ...] = ()
    entrance: Entrance = "cli"

    def mirror(self, client: Client, repository: str) -> Mirror:
        server = client.host.server_url
        folder = self.mirrors / quote(urlsplit(server).netloc) / f"{repository.lower()}.git"
        return Mirror(folder, Remote(f"{server}/{repository}.git", client.token))

    async def review(
        self, change: Change, config: Config, roles: Roles | NoModel, checkout: Checkout | None, earlier: Earlier
    ) -> Review:
        """Cancelling this ends the sandbox's work too."""
        set_by_operator = frozenset(self.settings.model_dump(exclude_none=True))
        try:
            async with models_for(roles if change.files else NoModel(""), config, self.ledger) as models:
                tools = ReviewTools(
                    open_lab=lambda: self.open_lab(change, config, checkout),
                    open_models=models,
                    remedies=Remedies(entrance=self.entrance, set_by_operator=set_by_operator),
                    progress=self.progress,
                )
                return await review_change(replace(change, learned=self.learned), config, earlier, tools)
        finally:
            self.cancelled.set()

    def open_lab(self, change: Change, config: Config, checkout: Checkout | None) -> Lab:
        """Raises CannotRun."""
        try:
            sandbox = find_sandbox() if self.settings.sandbox == "auto" else None
        except NoSandbox as error:
            raise NoSandboxToRunIn(error.cause, error.remedy) from error
        tests = config.tests
        commands = [each for each in (tests.setup, tests.command, *config.linters) if each]
        programs = programs_needed((change.base, change.head), commands)
        tools = find_toolchains(programs, environ=self.environ, checkout=checkout.root if checkout else None)
        host = Host(sandbox, self.environ, self.cancelled, private=self.private)
        (self.scratch / "lab").mkdir(exist_ok=True)
        root = checkout.root if checkout else Path("/project")
        lab = Lab(self.scratch / "lab", host, tools, mount_at=root, reuse_caches=not change.by_stranger)
        if not tests.setup:
            lab.use(dependencies.from_checkout(checkout.git) if checkout else dependencies.Dependencies())
            return lab
        self.progress(f"Setting up ({one_line(tests.setup, 60)})")
        run = lab.set_up(change.head if change.head_by_writer else change.base, tests.setup, timeout_s=tests.timeout_s)
        if run:
            said = one_line(" ".join(run.output[-2000:].strip().splitlines()[-3:]), 300)
            raise CannotRun(
                f"`tests.setup` failed ({run.ending}{said and ': '}{said})",
                "It runs on committed files, with the network and none of your variables or home folder.",
            )
        return lab


@contextmanager
def start_job(
    settings: Settings, environ: Mapping[str, str], progress: Progress, entrance: Entrance = "cli"
) -> Iterator[Job]:
    scratch = Path(tempfile.mkdtemp(prefix="pullwright-")).resolve()
    try:
        yield Job(settings, environ, progress, scratch, entrance=entrance)
    finally:
        remove(scratch)
