"""Reading a pull request's conversation, and writing to it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal
from urllib.parse import quote

from pullwright.domain.errors import Forbidden
from pullwright.domain.pulls import (
    CHECK_NAME,
    Conclusion,
    NewComment,
    PostedCheck,
    PostedComment,
    PostedReview,
    Pull,
    PullRef,
    ReviewActivity,
    ReviewThread,
)
from pullwright.github.auth.writers import is_writer
from pullwright.github.client import Client, Json
from pullwright.github.contents import read_file
from pullwright.github.payloads import login, nodes, read_pull

_TIMELINE = """\
query($owner: String!, $name: String!, $number: Int!, $check: String!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes { id isResolved resolvedBy { login } comments(first: 1) { nodes { fullDatabaseId } } }
      }
      reviews(last: 100) { nodes { id isMinimized } }
      commits(last: 50) { nodes { commit {
        oid
        status { context(name: $check) { state description creator { __typename login } } }
        checkSuites(last: 10, filterBy: {checkName: $check}) { nodes {
          app { slug }
          checkRuns(last: 10, filterBy: {checkName: $check, checkType: ALL}) {
            nodes { databaseId conclusion title text }
          }
        } }
      } } }
    }
  }
}"""
_RESOLVE = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { clientMutationId } }"
_FOLD = "mutation($id: ID!) { minimizeComment(input: {subjectId: $id, classifier: OUTDATED}) { clientMutationId } }"
_CONCLUSIONS: dict[str, Conclusion] = {"SUCCESS": "success", "NEUTRAL": "neutral", "ERROR": "neutral"}


class PullApi:
    """GitHub's API for one pull request: its reviews, comments, reactions and labels."""

    def __init__(self, client: Client, ref: PullRef) -> None:
        self.client = client
        self.ref = ref
        self._writers: dict[str, bool] = {}

    @property
    def repository(self) -> str:
        """The API path of the repository."""
        return f"/repos/{self.ref.repository}"

    @property
    def _pull(self) -> str:
        return f"{self.repository}/pulls/{self.ref.number}"

    @property
    def _issue(self) -> str:
        return f"{self.repository}/issues/{self.ref.number}"

    @cached_property
    def user(self) -> str | None:
        """The login of the person whose token this is. None for an App's or a workflow's token, and for no token."""
        token = self.client.token()
        if not token or token.startswith("ghs_"):
            return None
        try:
            return login(self.client.get("/user"))
        except Forbidden:
            return None

    def pull(self) -> Pull:
        pull = read_pull(self.client.get(self._pull))
        self.ref = pull.ref  # The repository may have been renamed.
        return pull

    def is_writer(self, user: str) -> bool:
        if user not in self._writers:
            self._writers[user] = bool(self.client.token()) and is_writer(self.client.get, self.ref.repository, user)
        return self._writers[user]

    def issue_text(self, number: int) -> str | None:
        """Return the title and body of an issue in this repository, or None if it cannot be read."""
        try:
            issue = self.client.get(f"{self.repository}/issues/{number}")
        except Forbidden:
            return None
        return f"{issue['title']}\n\n{issue.get('body') or ''}".strip()

    def file(self, path: str, branch: str) -> bytes | None:
        """Return a file's content, or None if there is none. An empty `branch` stands for the default one."""
        return read_file(self.client, self.ref.repository, path, branch=branch)

    def reviews(self) -> list[PostedReview]:
        """Return the reviews that have been submitted."""
        return [
            _review(review) for review in self.client.pages(f"{self._pull}/reviews") if review["state"] != "PENDING"
        ]

    def comments(self) -> list[PostedComment]:
        """Return the inline review comments."""
        return [_comment(comment) for comment in self.client.pages(f"{self._pull}/comments")]

    def thumbs_down(self, comment: int) -> list[str]:
        """Return the logins of those who gave a review comment a 👎."""
        reactions = self.client.pages(f"{self.repository}/pulls/comments/{comment}/reactions", content="-1")
        return [login(reaction["user"]) for reaction in reactions]

    def timeline(self) -> ReviewActivity:
        """Return the review threads, the results of our check on recent commits, and the reviews that are folded."""
        owner, name = self.ref.repository.split("/")
        threads, after = [], None
        while True:
            data = self.client.graphql(
                _TIMELINE, owner=owner, name=name, number=self.ref.number, check=CHECK_NAME, after=after
            )
            pull = data["repository"]["pullRequest"]
            for thread in nodes(pull, "reviewThreads"):
                resolved_by = login(thread["resolvedBy"]) if thread["isResolved"] else None
                threads += [
                    ReviewThread(
                        node_id=thread["id"], first_comment=int(comment["fullDatabaseId"]), resolved_by=resolved_by
                    )
                    for comment in nodes(thread, "comments")
                ]
            page = pull["reviewThreads"]["pageInfo"]
            if not page["hasNextPage"]:
                break
            after = page["endCursor"]
        checks = (check for node in nodes(pull, "commits") for check in _checks(node["commit"]))
        folded = frozenset(review["id"] for review in nodes(pull, "reviews") if review["isMinimized"])
        return ReviewActivity(threads=tuple(threads), checks=tuple(checks), folded=folded)

    def post_review(self, commit: str, body: str, comments: Sequence[NewComment], *, me: str) -> str:
        """Post a review with its inline comments, and return its URL.

        The body's first line must be a marker that no other review has. It identifies the review if GitHub's answer is
        lost.
        """

        def look() -> Json:
            return next(iter(self._copies_of_review(body, me)), None)

        def tidy() -> None:
            self.fold_copies(body, me=me)

        review = {
            "commit_id": commit,
            "event": "COMMENT",
            "body": body,
            "comments": [_comment_json(comment) for comment in comments],
        }
        return str(self.client.write("POST", f"{self._pull}/reviews", review, look=look, tidy=tidy)["html_url"])

    def fold_copies(self, body: str, *, me: str) -> None:
        """Empty and fold all but the first copy of a review, since a submitted review cannot be deleted."""
        for copy in self._copies_of_review(body, me)[1:]:
            inline = self.client.pages(f"{self._pull}/comments")
            self.remove_comments(
                "pulls", [comment for comment in inline if comment.get("pull_request_review_id") == copy["id"]]
            )
            self.edit_review(copy["id"], "GitHub received this review twice. The other copy stands.")
            self.fold(copy["node_id"])

    def _copies_of_review(self, body: str, me: str) -> list[Json]:
        marker = body.partition("\n")[0]
        return [review for review in self.client.pages(f"{self._pull}/reviews") if is_ours(review, me, marker)]

    def edit_review(self, review: int, body: str) -> None:
        self.client.write("PUT", f"{self._pull}/reviews/{review}", {"body": body})

    def reply(self, comment: int, body: str, *, me: str) -> None:
        """Reply to a review comment. The body's first line is a marker, by which duplicates are found."""

        def copies() -> list[Json]:
            replies = (
                posted
                for posted in self.client.pages(f"{self._pull}/comments")
                if posted.get("in_reply_to_id") == comment
            )
            return [reply for reply in replies if is_ours(reply, me, body.partition("\n")[0])]

        self.client.write(
            "POST",
            f"{self._pull}/comments/{comment}/replies",
            {"body": body},
            look=lambda: next(iter(copies()), None),
            tidy=lambda: self.remove_comments("pulls", copies()[1:]),
        )

    def remove_comments(self, kind: Literal["pulls", "issues"], comments: Sequence[Json]) -> None:
        for comment in comments:
            self.client.write("DELETE", f"{self.repository}/{kind}/comments/{comment['id']}")

    def resolve(self, thread: str) -> None:
        self.client.graphql(_RESOLVE, id=thread)

    def fold(self, review: str) -> None:
        """Hide a review as outdated, given its GraphQL id."""
        self.client.graphql(_FOLD, id=review)

    def thumb_up(self) -> None:
        self.client.write("POST", f"{self._issue}/reactions", {"content": "+1"})

    def take_thumb_back(self, *, me: str) -> None:
        """Remove our 👍 from the pull request."""
        for reaction in list(self.client.pages(f"{self._issue}/reactions", content="+1")):
            if login(reaction["user"]) == me:
                self.client.write("DELETE", f"{self._issue}/reactions/{reaction['id']}")

    def remove_label(self, label: str) -> None:
        self.client.write("DELETE", f"{self._issue}/labels/{quote(label, safe='')}")


def is_ours(posted: Json, me: str, marker: str) -> bool:
    """Whether `me` wrote a review or comment, and its body starts with `marker`."""
    return login(posted.get("user")).lower() == me.lower() and (posted.get("body") or "").startswith(marker)


def _review(data: Json) -> PostedReview:
    author = login(data.get("user"))
    return PostedReview(
        id=data["id"],
        node_id=data["node_id"],
        author=author,
        body=data.get("body") or "",
        commit=data.get("commit_id") or "",
        url=data["html_url"],
    )


def _comment(data: Json) -> PostedComment:
    disliked = bool((data.get("reactions") or {}).get("-1"))
    return PostedComment(
        id=data["id"],
        author=login(data.get("user")),
        body=data.get("body") or "",
        reply_to=data.get("in_reply_to_id"),
        has_thumbs_down=disliked,
    )


def _comment_json(comment: NewComment) -> Json:
    """Return the JSON of an inline comment, placed on the new side of the diff."""
    start = {"start_line": comment.start_line, "start_side": "RIGHT"} if comment.start_line < comment.line else {}
    return {"path": comment.path, "body": comment.body, "line": comment.line, "side": "RIGHT", **start}


def _checks(commit: Json) -> Iterator[PostedCheck]:
    """Yield the finished results under our check's name on a commit: its status, then its check runs, oldest first."""
    status = (commit.get("status") or {}).get("context")
    if status and status["state"] not in ("PENDING", "EXPECTED"):
        conclusion = _CONCLUSIONS.get(status["state"], "failure")
        yield PostedCheck(
            commit=commit["oid"],
            author=login(status["creator"]),
            conclusion=conclusion,
            title=status["description"] or "",
        )
    runs = [(run, suite["app"]) for suite in nodes(commit, "checkSuites") for run in nodes(suite, "checkRuns")]
    for run, app in sorted(runs, key=lambda pair: pair[0]["databaseId"]):
        if run["conclusion"] and app:
            conclusion = _CONCLUSIONS.get(run["conclusion"], "failure")
            yield PostedCheck(
                commit=commit["oid"],
                author=f"{app['slug']}[bot]",
                conclusion=conclusion,
                title=run["title"] or "",
                text=run["text"] or "",
            )
