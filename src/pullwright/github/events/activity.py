"""Everything that the feed reads of one repository."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, takewhile
from urllib.parse import quote

from pullwright.domain.activity import ActivityItem, FailedJob, PullDetails, RecentChanges, Update
from pullwright.domain.errors import Forbidden, RateLimited, Rejected
from pullwright.domain.item_facts import ItemFacts
from pullwright.domain.pulls import MARKER_START, Pull
from pullwright.github.auth import writers
from pullwright.github.client import Json
from pullwright.github.events import timeline
from pullwright.github.events.ci import Ci
from pullwright.github.events.conditional import PAGE_SIZE, Conditional
from pullwright.github.payloads import login, nodes, parse_time, read_issue, read_pull

_DETAILS = """\
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes { isResolved resolvedBy { login } comments(first: 1) { nodes { fullDatabaseId } } }
      }
      timelineItems(
        last: 100, itemTypes: [AUTO_MERGE_DISABLED_EVENT, REMOVED_FROM_MERGE_QUEUE_EVENT, HEAD_REF_FORCE_PUSHED_EVENT]
      ) { nodes {
        ... on AutoMergeDisabledEvent { id reason }
        ... on RemovedFromMergeQueueEvent { id reason }
        ... on HeadRefForcePushedEvent { id beforeCommit { oid } afterCommit { oid } }
      } }
    }
  }
}"""


class ActivityApi:
    """Reads what happens in one repository, with conditional requests where GitHub offers them."""

    def __init__(self, api: Conditional, repository: str) -> None:
        self._api = api
        self._repository = repository
        self._root = f"/repos/{repository}"
        self._ci = Ci(api, repository)
        self.quota = api.client.quota

    def server_time(self) -> float | None:
        return self._api.server_time()

    def pull(self, number: int) -> Pull:
        return self._api.get(f"{self._root}/pulls/{number}", read_pull)

    def issue(self, number: int) -> Pull | None:
        """Return an issue, or None if that number is a pull request's."""
        return self._api.get(f"{self._root}/issues/{number}", lambda data: read_issue(data, self._repository))

    def timeline_items(self, subject: Pull) -> list[ActivityItem]:
        """Return the timeline of an issue or a pull request, with its review comments merged in."""
        number = subject.ref.number
        read_timeline = partial(self._api.pages, f"{self._root}/issues/{number}/timeline", timeline.read_entry)
        entries = read_timeline()
        if subject.is_issue:
            return timeline.merge_with_comments(entries, ())
        for _ in range(3):
            comments = self._api.pages(f"{self._root}/pulls/{number}/comments", timeline.read_review_comment)
            # A review that was submitted between the two reads would come after its own comments.
            reviews = {"", *(entry.facts.id for entry in entries if entry and entry.kind == "review")}
            if all(comment.facts.review in reviews for comment in comments):
                break
            fresh_entries = read_timeline()
            if entries == fresh_entries:
                break
            entries = fresh_entries
        return timeline.merge_with_comments(entries, comments)

    def details(self, number: int) -> PullDetails | None:
        """Return what only GraphQL tells of a pull request: who resolved its threads, and more about some events.

        Return None while GraphQL, which has a rate limit of its own, refuses us.
        """
        owner, name = self._repository.split("/")
        resolved, after = {}, None
        while True:
            try:
                data = self._api.client.graphql(_DETAILS, owner=owner, name=name, number=number, after=after)
            except (Forbidden, RateLimited, Rejected):
                return None
            pull = data["repository"]["pullRequest"] or {}
            if not pull.get("reviewThreads"):
                return None
            for thread in nodes(pull, "reviewThreads"):
                for first in nodes(thread, "comments") if thread["isResolved"] else ():
                    resolved[str(first["fullDatabaseId"])] = login(thread["resolvedBy"])
            if not (page := pull["reviewThreads"]["pageInfo"])["hasNextPage"]:
                return PullDetails(resolved, {node["id"]: _node_facts(node) for node in nodes(pull, "timelineItems")})
            after = page["endCursor"]

    def pushes(self, pull: Pull, is_new: Callable[[ActivityItem], bool]) -> list[ActivityItem]:
        """Return the new pushes to the head branch, oldest first, or none if its repository cannot be read."""
        if not pull.head_repository:
            return []
        path, ref = f"/repos/{quote(pull.head_repository)}/activity", f"refs/heads/{pull.head_branch}"
        try:
            entries = list(takewhile(is_new, self._api.newest_first(path, timeline.read_push, ref=ref)))
        except Forbidden:
            return []
        return [push for push in reversed(entries) if push.kind]

    def was_forced(self, before: str, after: str) -> bool:
        """Whether moving a branch from `before` to `after` took a force push. False if GitHub cannot compare them."""
        path = f"{self._root}/compare/{before}...{after}"
        try:
            return self._api.get(path, lambda data: bool(data["status"] != "ahead"), is_final=True, per_page="1")
        except (Forbidden, Rejected):
            return False

    def checks(self, commit: str) -> list[ActivityItem]:
        return self._ci.results(commit)

    def failed_jobs(self, run: ActivityItem) -> list[FailedJob]:
        return self._ci.failed_jobs(run)

    def thumbs_down(self, number: int) -> dict[int, int]:
        """Count the 👎 on each review comment that has our marker and any 👎, by the comment's id.

        This must be polled, as a reaction sends no webhook and changes no date.
        """
        # Its query differs from that of `story`, since an address must always be read the same way.
        counts = self._api.pages(f"{self._root}/pulls/{number}/comments", _thumbs_down, sort="created")
        return {comment: count for comment, count in counts if count}

    def is_writer(self, user: str) -> bool:
        return writers.is_writer(lambda path: self._api.get(path, _permission), self._repository, user)

    def listings(self) -> list[RecentChanges]:
        """Return the first page of two lists that show what has changed: updated threads, and issue events.

        Both are needed, as some events do not change a thread's time of update.
        """
        first = frozenset((update.number, update.mark) for update in islice(self.updates(), PAGE_SIZE))
        events = self._api.get(f"{self._root}/issues/events", _events, per_page=str(PAGE_SIZE))
        return [RecentChanges(first, len(first) >= PAGE_SIZE), events]

    def updates(self) -> Iterator[Update]:
        """Yield the issues and pull requests, the last updated first."""
        return self._api.newest_first(f"{self._root}/issues", _update, state="all", sort="updated")

    def tip(self, branch: str) -> str:
        """Return the commit at a branch's tip, or an empty string if the branch is gone."""
        try:
            return self._api.get(f"{self._root}/git/ref/heads/{quote(branch)}", lambda data: str(data["object"]["sha"]))
        except Forbidden:
            return ""


def _permission(data: Json) -> Json:
    return {"permission": data["permission"]}


def _thumbs_down(comment: Json) -> tuple[int, int]:
    """Return a review comment's id and its number of 👎, or 0 for that if it lacks our marker."""
    is_marked = (comment.get("body") or "").startswith(MARKER_START)
    return comment["id"], (comment.get("reactions") or {}).get("-1", 0) if is_marked else 0


def _update(issue: Json) -> Update:
    return Update(
        number=issue["number"],
        time=parse_time(issue["updated_at"]),
        mark=f"{issue['number']} {issue['updated_at']} {issue.get('comments')}",
    )


def _events(events: Json) -> RecentChanges:
    entries = frozenset((event["issue"]["number"], str(event["id"])) for event in events if event.get("issue"))
    return RecentChanges(entries, len(events) >= PAGE_SIZE)


def _node_facts(node: Json) -> ItemFacts:
    before, after = ((node.get(name) or {}).get("oid") or "" for name in ("beforeCommit", "afterCommit"))
    return ItemFacts(reason=node.get("reason") or "", before=before, commit=after)
