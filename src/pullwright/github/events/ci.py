"""Reading a commit's CI results as activity items: workflow runs, other apps' check suites, and statuses."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from pullwright.domain.activity import ABANDONED, PASSING, PENDING, UNREADABLE, ActivityItem, FailedJob
from pullwright.domain.errors import Forbidden, ForgeError, Rejected
from pullwright.domain.item_facts import ItemFacts
from pullwright.github.client import Json
from pullwright.github.events.conditional import Conditional
from pullwright.github.payloads import login, parse_time

ACTIONS_APP = "github-actions"
_UNREPORTED = (PENDING, "skipped", *ABANDONED)
_WORST_FIRST = ("failure", "timed_out", "action_required", "cancelled", "stale", "success", "neutral", "skipped")
_LOG_BYTES = 2_000_000
_MOST_LOGS = 3
_LONGEST_OUTPUT = 4000


class Ci:
    """Reads one repository's CI results and the logs of its failed jobs."""

    def __init__(self, api: Conditional, repository: str) -> None:
        self._api = api
        self._root = f"/repos/{repository}"

    def results(self, commit: str) -> list[ActivityItem]:
        """Return every result on a commit, unfinished ones too. Of those with the same `check`, the last is current.

        A source that the token may not read gives one item whose result is UNREADABLE.
        """
        sources: dict[str, Callable[[str], Iterator[ActivityItem]]] = {
            "workflow runs": self._runs,
            "check runs": self._suites,
            "statuses": self._statuses,
        }
        items: list[ActivityItem] = []
        for name, source in sources.items():
            try:
                items += source(commit)
            except Forbidden:
                items.append(
                    ActivityItem(
                        key=UNREADABLE, kind="", time=0, facts=ItemFacts(check=name, name=name, result=UNREADABLE)
                    )
                )
            except Rejected:  # The commit is gone.
                continue
        return [replace(item, facts=replace(item.facts, commit=commit)) for item in items]

    def failed_jobs(self, run: ActivityItem) -> list[FailedJob]:
        """Return a workflow run's failed jobs, the first few with the end of their logs.

        A job whose log cannot be downloaded is returned without it, so that the failure is still reported.
        """
        path = f"{self._root}/actions/runs/{run.facts.id}/attempts/{run.facts.attempt}/jobs"
        try:
            jobs = self._api.pages(path, lambda job: (job["id"], job["name"], job["conclusion"]), within="jobs")
        except Forbidden:
            return []
        failed = [(id, name) for id, name, conclusion in jobs if conclusion in ("failure", "timed_out")]
        return [
            FailedJob(name, self._log(id) if index < _MOST_LOGS else None) for index, (id, name) in enumerate(failed)
        ]

    def _log(self, job: int) -> str | None:
        """Download the end of a job's log, trying twice. Return None if that fails."""
        for _ in range(2):
            try:
                tail = self._api.client.download_tail(f"{self._root}/actions/jobs/{job}/logs", _LOG_BYTES)
            except ForgeError:
                continue
            return tail.decode("utf-8-sig", "replace")
        return None

    def _runs(self, commit: str) -> Iterator[ActivityItem]:
        """Yield every attempt of each of the commit's workflow runs, oldest first."""
        runs = self._api.pages(f"{self._root}/actions/runs", read_run, within="workflow_runs", head_sha=commit)
        for run in sorted(runs, key=lambda listed: int(listed.facts.id)):
            # The list shows only the last attempt.
            for attempt in range(1, run.facts.attempt):
                path = f"{self._root}/actions/runs/{run.facts.id}/attempts/{attempt}"
                yield self._api.get(path, read_run, is_final=True)
            yield run

    def _suites(self, commit: str) -> Iterator[ActivityItem]:
        """Yield the results of other apps' check suites, one for each time that a suite was run.

        They are built from check runs, since an installed app that never runs leaves its suite queued for ever.
        """
        suites = defaultdict(list)
        path = f"{self._root}/commits/{commit}/check-runs"
        for run in self._api.pages(path, _read_check_run, within="check_runs", filter="all"):
            if run:
                suites[run.facts.suite].append(run)
        for runs in suites.values():
            for current, replaced in _rounds(sorted(runs, key=lambda check_run: int(check_run.key))):
                yield _suite(current, replaced)

    def _statuses(self, commit: str) -> Iterator[ActivityItem]:
        """Return the commit's statuses, oldest first.

        They come from the list, since the combined status says `pending` when there is none.
        """
        return reversed(self._api.pages(f"{self._root}/commits/{commit}/statuses", _read_status))


def read_run(data: Json) -> ActivityItem:
    """Convert one attempt of a workflow run to an item."""
    attempt, result = data.get("run_attempt") or 1, _result(data)
    name = data.get("name") or data.get("path") or "workflow"
    # A run that waits for approval goes on under the same attempt.
    key = f"run:{data['id']}:{attempt}" + (":held" if result == "action_required" else "")
    check = f"workflow {data.get('workflow_id')} {data.get('event')}"
    facts = ItemFacts(id=str(data["id"]), attempt=int(attempt), name=name, check=check, result=result)
    link = data["html_url"].partition("/attempts/")[0] + f"/attempts/{attempt}"
    return ActivityItem(
        key=key,
        kind=_reported_kind("workflow_run", result),
        time=parse_time(data["updated_at"]),
        link=link,
        facts=facts,
    )


def _read_status(data: Json) -> ActivityItem:
    facts = ItemFacts(name=data["context"], check=f"status {data['context']}", result=data["state"])
    actor, body, link = login(data.get("creator")), data.get("description") or "", data.get("target_url") or ""
    kind = _reported_kind("status", data["state"])
    return ActivityItem(
        key=f"status:{data['id']}",
        kind=kind,
        time=parse_time(data["created_at"]),
        actor=actor,
        body=body,
        link=link,
        facts=facts,
    )


def _read_check_run(data: Json) -> ActivityItem | None:
    """Convert a check run to an item. Return None for one of GitHub Actions, which is read as a workflow run."""
    app = (data.get("app") or {}).get("slug") or "unknown"
    output = data.get("output") or {}
    if app == ACTIONS_APP:
        return None
    suite = str((data.get("check_suite") or {}).get("id") or app)
    facts = ItemFacts(suite=suite, name=data["name"], result=_result(data), started=data.get("started_at") or "")
    body = "\n".join(filter(None, (output.get("title"), output.get("summary"))))[:_LONGEST_OUTPUT]
    link = data.get("html_url") or ""
    return ActivityItem(
        key=str(data["id"]),
        kind="",
        time=parse_time(data.get("completed_at")),
        actor=f"{app}[bot]",
        body=body,
        link=link,
        facts=facts,
    )


def _rounds(runs: Sequence[ActivityItem]) -> Iterator[tuple[list[ActivityItem], int]]:
    """Yield a suite's check runs as they stood before each re-run, and then as they stand now.

    Each list comes with the number of earlier runs that had been replaced by then.
    """
    current: dict[str, ActivityItem] = {}
    names_this_round: set[str] = set()
    for number, run in enumerate(runs):
        name, started = run.facts.name, parse_time(run.facts.started)
        all_finished = all(earlier.facts.result != PENDING for earlier in current.values())
        started_after_all = all(earlier.time < started for earlier in current.values())
        begins_rerun = name in current and all_finished and (name in names_this_round or started_after_all)
        if begins_rerun:
            yield list(current.values()), number - len(current)
            names_this_round.clear()
        current[name] = run
        names_this_round.add(name)
    yield list(current.values()), len(runs) - len(current)


def _suite(runs: Sequence[ActivityItem], replaced: int) -> ActivityItem:
    """Combine a suite's check runs into one item, which has the worst of their results."""
    results = {run.facts.result for run in runs}
    result = next((candidate for candidate in (PENDING, *_WORST_FIRST) if candidate in results), "failure")
    failed = [run for run in runs if run.facts.result not in (*PASSING, *_UNREPORTED)]
    first = (failed or runs)[0]
    time = max(run.time for run in runs)
    app = first.actor.removesuffix("[bot]")
    jobs = tuple(run.facts.name for run in failed)
    facts = ItemFacts(name=app, check=f"suite {first.facts.suite}", result=result, jobs=jobs)
    body = "\n\n".join(run.body for run in failed if run.body)
    # An app may re-run by a new check run, or by finishing an old one again. One more job that passes is no news.
    decided_at = max((run.time for run in failed), default=min(run.time for run in runs))
    key = f"suite:{first.facts.suite}:{replaced}:{len(failed)}:{decided_at:.0f}"
    return ActivityItem(
        key=key,
        kind=_reported_kind("check_suite", result),
        time=time,
        actor=first.actor,
        body=body,
        link=first.link,
        facts=facts,
    )


def _result(data: Json) -> str:
    return str(data.get("conclusion") or PENDING) if data["status"] == "completed" else PENDING


def _reported_kind(kind: str, result: str) -> str:
    """Return the item's kind, or an empty one, which is never reported, if it is pending, skipped or abandoned."""
    return "" if result in _UNREPORTED else kind
