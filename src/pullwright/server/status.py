"""The server's status: what is still to set up, the health check, and the metrics for Prometheus."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from prometheus_client.core import GaugeMetricFamily

from pullwright import __version__
from pullwright.app.models import choose_models
from pullwright.app.repo_config import config_without_repository
from pullwright.domain.errors import PullwrightError
from pullwright.review.result import NoModel
from pullwright.sandbox.backend import NoSandbox
from pullwright.sandbox.bubblewrap import find_sandbox
from pullwright.server.accounts.github_users import GitHubUsers
from pullwright.server.accounts.served_repositories import Accounts
from pullwright.server.agents.agents import Agents
from pullwright.server.agents.connections import Connections
from pullwright.server.config import ServerSetup
from pullwright.server.jobs.intake.dispatch import Dispatcher
from pullwright.server.jobs.intake.watcher import Watcher
from pullwright.server.jobs.ledger import day_of
from pullwright.store.agents import DEFAULT
from pullwright.store.bindings import Binding
from pullwright.store.database import Database
from pullwright.store.jobs import JobStore, WorkerStore
from pullwright.store.queue import Queue
from pullwright.store.repositories import RepositoryStore
from pullwright.store.spend import SpendStore


def sandbox_trouble(setup: ServerSetup) -> str:
    """Return a warning if the sandbox is off or cannot be used, and otherwise an empty string."""
    if setup.settings.sandbox == "none":
        return "The sandbox is off: anyone's pull request runs code as this user, and can read its secrets."
    try:
        find_sandbox()
    except NoSandbox as error:
        return f"No code will run, as {error.cause}. {error.remedy}"
    return ""


def still_to_set_up(agents: Agents, sandbox: str) -> Iterator[str]:
    """Yield a sentence for each thing that the operator has yet to set up. `sandbox` is the sandbox's warning."""
    setup, accounts = agents.setup, agents.accounts
    if accounts.is_app_sealed:
        yield "The stored App cannot be read. Set PULLWRIGHT_SECRET as it was, or create the App again in Settings."
    elif accounts.is_app_refused:
        remedy = "Replace it in Settings." if accounts.may_make_app else "Check PULLWRIGHT_GITHUB_APP_ID and its key."
        yield f"GitHub refuses the App: it or its key has been deleted, or this machine's clock is wrong. {remedy}"
    elif accounts.is_app_uninstalled:
        yield "The App is not installed on any repository. Install it on GitHub."
    elif not accounts.has_credentials:
        yield "Create a GitHub App in Settings. Or set PULLWRIGHT_GITHUB_APP_ID and its key, or GITHUB_TOKEN."
    if not setup.accounts:
        yield f"No account is enabled in {setup.config_path}."
    bindings = agents.bindings.all()
    for name, account in setup.accounts.items():
        if setup.user_token and not accounts.has_app and not account.repositories:
            example = f"accounts: {{{name}: {{repositories: [OWNER/REPO]}}}}"
            yield f"A personal token needs a list of repositories. In {setup.config_path}, write: {example}"
        yield from _why_no_agent(agents, bindings[name])
        settings = accounts.settings(account)
        try:
            if isinstance(choose_models(config_without_repository(settings), settings, setup.environ), NoModel):
                remedy = "Set ANTHROPIC_API_KEY; or OPENAI_API_KEY or OPENAI_BASE_URL, and the account's `model`."
                yield f'The account "{name}" has no model. {remedy}'
        except PullwrightError as error:
            yield f"{error.cause} {error.remedy}"
    if sandbox:
        yield sandbox


def _why_no_agent(agents: Agents, binding: Binding) -> Iterator[str]:
    """Yield the reason why an account has no agent, if someone can mend that."""
    start = f'The account "{binding.account}" has no agent'
    if binding.agent not in (None, DEFAULT) and not agents.store.get(binding.agent or ""):
        yield f"{start}, as its agent was deleted. Pick another in Settings."
    elif not binding.agent and binding.offered_agent:
        yield f"{start} until the agent's owner agrees, on the agent's page."
    elif not binding.is_resolved and binding.setting not in ("", DEFAULT):
        yield f'{start}, as there is no "{binding.setting}". Create it under Agents, or pick another in Settings.'


@dataclass(frozen=True, kw_only=True)
class ServerState:
    """The parts of a running server. Routes reach them through it, and it reports on their health.

    `sandbox` is the warning from `sandbox_trouble`, and is empty if the sandbox works.
    """

    setup: ServerSetup
    database: Database
    accounts: Accounts
    watcher: Watcher
    dispatcher: Dispatcher
    positions: RepositoryStore
    sandbox: str
    agents: Agents
    connections: Connections
    github_users: GitHubUsers

    @property
    def to_do(self) -> list[str]:
        """What the operator has yet to set up, without repeats."""
        return list(dict.fromkeys(still_to_set_up(self.agents, self.sandbox)))

    def troubles(self) -> dict[str, str]:
        """Return what holds up each served repository that is in trouble."""
        watched = {name: health.trouble or health.sync_trouble for name, health in dict(self.watcher.health).items()}
        troubles = Queue(self.database).troubles() | self.dispatcher.troubles
        troubles |= {name: trouble for name, trouble in watched.items() if trouble}
        return {name: trouble for name, trouble in troubles.items() if name in self.accounts.served}

    def health(self, *, with_names: bool) -> dict[str, object]:
        """Return the health check's report. Anyone may ask for it, so repositories are named only `with_names`."""
        try:
            has_database, troubles = True, self.troubles()
        except sa.exc.SQLAlchemyError:
            has_database, troubles = False, {}
        served = list(self.accounts.served)
        polled = [health for name in served if (health := self.watcher.health.get(name))]
        is_well = (
            has_database
            and not self.to_do
            and not troubles
            and not any(loop.trouble for loop in (self.dispatcher.loop, *self.watcher.loops))
        )
        status_with_database = "ok" if is_well else "degraded"
        return {
            "status": status_with_database if has_database else "down",
            "version": __version__,
            "sandbox": not self.sandbox,
            "repositories": len(served),
            "repositories_polled": sum(bool(health.polled_at) for health in polled),
            "repositories_failing": len(troubles),
            **({"troubles": troubles} if with_names else {}),
        }

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Yield the metrics. This method makes the class a Prometheus collector."""
        now, jobs = time.time(), JobStore(self.database).by_state()
        states = {(state,): jobs.get(state, (0, 0))[0] for state in ("queued", "running", "done", "failed", "stopped")}
        yield _gauge("jobs", "Jobs by state.", states, "state")
        yield _gauge("jobs_waiting", "Jobs that wait for GitHub.", {(): Queue(self.database).waiting()})
        troubles = self.troubles()
        failing = {(name, served.name): name in troubles for name, served in self.accounts.served.items()}
        yield _gauge("repository_failing", "1 for a repository in trouble.", failing, "repository", "account")
        yield _gauge(
            "queue_lag_seconds",
            "How long the oldest queued job has waited.",
            {(): now - jobs.get("queued", (0, now))[1]},
        )
        yield _gauge(
            "sync_lag_seconds",
            "How long the oldest due sync has waited.",
            {(): max(0, now - (self.positions.oldest_due() or now))},
        )
        ages = {
            (name,): now - health.polled_at
            for name, health in dict(self.watcher.health).items()
            if health.polled_at and name in self.accounts.served
        }
        yield _gauge("poll_age_seconds", "Time since the last good poll.", ages, "repository")
        spend = {}
        for name in self.setup.accounts:
            today = SpendStore(self.database).of_day(name, day_of(now), with_reserved=False)
            for kind in ("review", "turn"):
                spend[name, kind] = sum(usd for (is_turn, _), usd in today.items() if is_turn == (kind == "turn"))
        yield _gauge("spend_today_usd", "Spent since 00:00 UTC.", spend, "account", "kind")
        reserved = {(name,): SpendStore(self.database).reserved(name) for name in self.setup.accounts}
        yield _gauge("reserved_usd", "The worst case of the model calls that are running.", reserved, "account")
        budgets = {(name,): account.daily_budget_usd for name, account in self.setup.accounts.items()}
        yield _gauge("daily_budget_usd", "The day's ceiling.", budgets, "account")
        left = {
            (name,): client.quota.remaining
            for name, client in dict(self.accounts.clients).items()
            if client.quota.remaining is not None
        }
        yield _gauge("github_rate_limit_remaining", "Calls left of GitHub's hourly limit.", left, "token")
        yield _gauge("workers", "Processes that run jobs.", {(): len(WorkerStore(self.database).living())})


def _gauge(name: str, meaning: str, values: Mapping[Any, float], *labels: str) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"pullwright_{name}", meaning, labels=labels)
    for key, value in values.items():
        gauge.add_metric(key, value)
    return gauge
