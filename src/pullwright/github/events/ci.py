"""A commit's workflow runs, other apps' check suites and statuses, as items."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from pullwright.domain.activity import ABANDONED, PASSING, PENDING, UNREADABLE, ActivityItem, FailedJob
from pullwright.domain.errors import Forbidden, ForgeError, Rejected
from pullwright.domain.item_facts import ItemFacts
from pullwright.github.client import Json
from pullwright.github.events.conditional import Conditional
from pullwright.github.payloads import login, moment

ACTIONS_APP = "github-actions"
_UNTOLD = (PENDING, "skipped", *ABANDONED)
_WORST_FIRST = ("failure", "timed_out", "action_required", "cancelled", "stale", "success", "neutral", "skipped")
_LOG_BYTES = 2_000_000
_MOST_LOGS = 3


class Ci:
    def __init__(self, api: Conditional, repository: str) -> None:
        self._api = api
        self._root = f"/repos/{repository}"

    def results(self, commit: str) -> list[ActivityItem]:
        """Every result on the commit, unfinished ones too. Of those that name one `check`, the last stands."""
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
        return [replace(each, facts=replace(each.facts, commit=commit)) for each in items]

    def failed_jobs(self, run: ActivityItem) -> list[FailedJob]:
        """A log that cannot be had does not hold back the news of the failure."""
        path = f"{self._root}/actions/runs/{run.facts.id}/attempts/{run.facts.attempt}/jobs"
        try:
            jobs = self._api.pages(path, lambda each: (each["id"], each["name"], each["conclusion"]), within="jobs")
        except Forbidden:
            return []
        failed = [(id, name) for id, name, conclusion in jobs if conclusion in ("failure", "timed_out")]
        return [FailedJob(name, self._log(id) if n < _MOST_LOGS else None) for n, (id, name) in enumerate(failed)]

    def _log(self, job: int) -> str | None:
        for _ in range(2):
            try:
                tail = self._api.client.download_tail(f"{self._root}/actions/jobs/{job}/logs", _LOG_BYTES)
            except ForgeError:
                continue
            return tail.decode("utf-8-sig", "replace")
        return None

    def _runs(self, commit: str) -> Iterator[ActivityItem]:
        runs = self._api.pages(f"{self._root}/actions/runs", read_run, within="workflow_runs", head_sha=commit)
        for run in sorted(runs, key=lambda each: int(each.facts.id)):
            # The list shows only the last attempt.
            for attempt in range(1, run.facts.attempt):
                path = f"{self._root}/actions/runs/{run.facts.id}/attempts/{attempt}"
                yield self._api.get(path, read_run, is_final=True)
            yield run

    def _suites(self, commit: str) -> Iterator[ActivityItem]:
        """From check runs, since an installed app that never runs leaves a suite queued for ever."""
        suites = defaultdict(list)
        path = f"{self._root}/commits/{commit}/check-runs"
        for run in self._api.pages(path, _read_check_run, within="check_runs", filter="all"):
            if run:
                suites[run.facts.suite].append(run)
        for runs in suites.values():
            for current, replaced in _rounds(sorted(runs, key=lambda each: int(each.key))):
                yield _suite(current, replaced)

    def _statuses(self, commit: str) -> Iterator[ActivityItem]:
        """From the list, since the combined status says `pending` when there is none."""
        return reversed(self._api.pages(f"{self._root}/commits/{commit}/statuses", _read_status))


def read_run(data: Json) -> ActivityItem:
    attempt, result = data.get("run_attempt") or 1, _result(data)
    name = data.get("name") or data.get("path") or "workflow"
    # A run that waits for approval goes on under the same attempt.
    key = f"run:{data['id']}:{attempt}" + (":held" if result == "action_required" else "")
    check = f"workflow {data.get('workflow_id')} {data.get('event')}"
    facts = ItemFacts(id=str(data["id"]), attempt=int(attempt), name=name, check=check, result=result)
    link = data["html_url"].partition("/attempts/")[0] + f"/attempts/{attempt}"
    return ActivityItem(
        key=key, kind=_told("workflow_run", result), time=moment(data["updated_at"]), link=link, facts=facts
    )


def _read_status(data: Json) -> ActivityItem:
    facts = ItemFacts(name=data["context"], check=f"status {data['context']}", result=data["state"])
    actor, body, link = login(data.get("creator")), data.get("description") or "", data.get("target_url") or ""
    kind = _told("status", data["state"])
    return ActivityItem(
        key=f"status:{data['id']}",
        kind=kind,
        time=moment(data["created_at"]),
        actor=actor,
        body=body,
        link=link,
        facts=facts,
    )


def _read_check_run(data: Json) -> ActivityItem | None:
    app, output = (data.get("app") or {}).get("slug") or "unknown", data.get("output") or {}
    if app == ACTIONS_APP:
        return None
    suite = str((data.get("check_suite") or {}).get("id") or app)
    facts = ItemFacts(suite=suite, name=data["name"], result=_result(data), started=data.get("started_at") or "")
    body = "\n".join(filter(None, (output.get("title"), output.get("summary"))))[:4000]
    link = data.get("html_url") or ""
    return ActivityItem(
        key=str(data["id"]),
        kind="",
        time=moment(data.get("completed_at")),
        actor=f"{app}[bot]",
        body=body,
        link=link,
        facts=facts,
    )


def _rounds(runs: Sequence[ActivityItem]) -> Iterator[tuple[list[ActivityItem], int]]:
    """The suite as it stood before each re-run, and as it stands now; with how many runs had been replaced."""
    current: dict[str, ActivityItem] = {}
    fresh: set[str] = set()
    for number, run in enumerate(runs):
        name, started = run.facts.name, moment(run.facts.started)
        is_done = all(each.facts.result != PENDING for each in current.values())
        if name in current and is_done and (name in fresh or all(each.time < started for each in current.values())):
            yield list(current.values()), number - len(current)
            fresh.clear()
        current[name] = run
        fresh.add(name)
    yield list(current.values()), len(runs) - len(current)


def _suite(runs: Sequence[ActivityItem], replaced: int) -> ActivityItem:
    results = {each.facts.result for each in runs}
    result = next((each for each in (PENDING, *_WORST_FIRST) if each in results), "failure")
    failed = [each for each in runs if each.facts.result not in (*PASSING, *_UNTOLD)]
    first, time = (failed or runs)[0], max(each.time for each in runs)
    app = first.actor.removesuffix("[bot]")
    jobs = tuple(run.facts.name for run in failed)
    facts = ItemFacts(name=app, check=f"suite {first.facts.suite}", result=result, jobs=jobs)
    body = "\n\n".join(each.body for each in failed if each.body)
    # An app may re-run by a new check run, or by finishing an old one again. One more job that passes is no news.
    decided_at = max((each.time for each in failed), default=min(each.time for each in runs))
    key = f"suite:{first.facts.suite}:{replaced}:{len(failed)}:{decided_at:.0f}"
    return ActivityItem(
        key=key,
        kind=_told("check_suite", result),
        time=time,
        actor=first.actor,
        body=body,
        link=first.link,
        facts=facts,
    )


def _result(data: Json) -> str:
    return str(data.get("conclusion") or PENDING) if data["status"] == "completed" else PENDING


def _told(kind: str, result: str) -> str:
    return "" if result in _UNTOLD else kind
