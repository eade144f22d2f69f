"""Pull requests, their reviews and their comments."""

import base64
import re
from dataclasses import dataclass, field

from support.github.routing import REPOSITORY, R, Refusal, public, route, user


@dataclass
class PullRequest:
    """An issue if it has no `head`. `mergeable` is what GitHub will answer once it has been asked `computing` times."""

    number: int
    head: str
    author: str | None = "writer"
    head_repository: str | None = REPOSITORY
    branch: str = "topic"
    title: str = "Simplify"
    body: str | None = None
    draft: bool = False
    maintainer_can_modify: bool = True
    base: str = "main"
    base_sha: str = "0" * 40
    mergeable: bool = True
    computing: int = 0
    created_at: str = ""
    updated_at: str = ""
    closed_at: str | None = None
    merged_at: str | None = None
    labels: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    reactions: list = field(default_factory=list)
    timeline: list = field(default_factory=list)

    @property
    def threads(self):
        return [comment for comment in self.comments if "in_reply_to_id" not in comment]


class Pulls:
    def push_main(self, revision):
        self.source.git("push", "-qf", str(self.bare.path), f"{revision}:refs/heads/main")
        self.move_main(self.source.git("rev-parse", revision))

    def open_pull(self, head=None, age_s=3600, **facts):
        """From the source repository's HEAD, or from a `head` that no git knows."""
        times = dict.fromkeys(("created_at", "updated_at"), self.site.stamp(-age_s))
        number = len(self.pulls) + 1
        facts = {"head_repository": self.name, **times, **facts}
        pull = self.pulls[number - 1] = PullRequest(number, head or self._publish(number), **facts)
        if not head:
            self._publish_branch(pull)
            pull.base_sha = self._merge_base(pull)
        self.emit("pull_request", "opened", pull_request={"number": number})
        return pull

    def push(self, pull):
        head = self._publish(pull.number)
        self._publish_branch(pull)
        self.move_head(pull, head, forced=self.bare.git("merge-base", pull.head, head) != pull.head)
        # Like GitHub's, this is some past tip of the base branch.
        pull.base_sha = self._merge_base(pull)

    def _publish(self, number):
        self.source.git("push", "-qf", str(self.bare.path), f"HEAD:refs/pull/{number}/head")
        return self.source.git("rev-parse", "HEAD")

    def _publish_branch(self, pull):
        if home := self.site.repositories.get(pull.head_repository):
            self.source.git("push", "-qf", str(home.bare.path), f"HEAD:refs/heads/{pull.branch}")

    def address(self, pull):
        return f"{self.site.url}/{self.name}/{'pull' if pull.head else 'issues'}/{pull.number}"

    def add_review(self, pull, login, body, commit=None, state="COMMENTED"):
        id = self.site.new_id()
        review = {"id": id, "node_id": f"review-{id}", "user": user(login), "body": body, "state": state}
        review |= {"commit_id": commit or pull.head, "html_url": f"{self.address(pull)}#pullrequestreview-{id}"}
        review |= {"_folded": False}
        pull.reviews.append(review)
        pull.timeline.append(review)
        if state != "PENDING":
            self.submit(pull, review, state)
        return review

    def submit(self, pull, review, state):
        review |= {"state": state, "submitted_at": self.touch(pull)}
        pull.timeline.append(pull.timeline.pop(pull.timeline.index(review)))
        self.emit("pull_request_review", "submitted", review={"id": review["id"]}, pull_request={"number": pull.number})

    def add_comment(self, pull, login, body, **fields):
        id, now = self.site.new_id(), self.touch(pull)
        comment = {"id": id, "user": user(login), "body": body, "created_at": now, "updated_at": now, "path": "cart.py"}
        comment |= {"html_url": f"{self.address(pull)}#discussion_r{id}", "original_line": fields.get("line", 1)}
        pull.comments.append(comment := comment | {"_resolved_by": None, "_thumbs_down": [], **fields})
        self.emit("pull_request_review_comment", "created", comment={"id": id}, pull_request={"number": pull.number})
        return comment

    def pull_json(self, pull):
        repository = pull.head_repository and {"full_name": pull.head_repository, "default_branch": "main"}
        copied = ("number", "title", "body", "draft", "created_at", "updated_at", "closed_at", "merged_at")
        return {name: getattr(pull, name) for name in copied} | {
            "html_url": self.address(pull),
            "state": "closed" if pull.closed_at else "open",
            "user": user(pull.author),
            "head": {"sha": pull.head, "ref": pull.branch, "repo": repository},
            "base": {"sha": pull.base_sha, "ref": pull.base, "repo": {"full_name": self.name}},
            "labels": [{"name": label} for label in pull.labels],
            "maintainer_can_modify": pull.maintainer_can_modify,
            "mergeable": None if pull.computing or pull.closed_at else pull.mergeable,
        }

    def _pull(self, number):
        if not self._thread(number).head:
            raise Refusal(404, "Not Found")
        return self._thread(number)

    def _thread(self, number):
        if int(number) - 1 not in self.pulls:
            raise Refusal(404, "Not Found")
        return self.pulls[int(number) - 1]

    def _merge_base(self, pull, commit=None):
        return self.bare.git("merge-base", pull.base, commit or pull.head)

    @route("GET", f"{R}/pulls/{{pull_number}}")
    def _get_pull(self, _, number):
        pull = self._pull(number)
        answer, pull.computing = self.pull_json(pull), max(0, pull.computing - 1)
        return answer

    @route("GET", f"{R}/collaborators/{{username}}/permission")
    def _permission(self, _, name):
        return {"permission": self.permissions.get(name, "read")}

    @route("GET", f"{R}/contents/{{path}}")
    def _contents(self, caller, path):
        caller.query.setdefault("ref", "main")
        is_empty = not (self.site.root / f"{self.name}.git/refs/heads/main").exists()
        if is_empty or not self.bare.git("ls-tree", caller.query["ref"], path):
            raise Refusal(404, "Not Found")
        text = self.bare.git("show", f"{caller.query['ref']}:{path}")
        return {"type": "file", "encoding": "base64", "content": base64.encodebytes(text.encode()).decode()}

    @route("GET", f"{R}/pulls/{{pull_number}}/reviews")
    def _reviews(self, _, number):
        return [public(review) for review in self._pull(number).reviews]

    @route("POST", f"{R}/pulls/{{pull_number}}/reviews")
    def _post_review(self, caller, number):
        pull, body = self._pull(number), caller.body
        assert body["event"] == "COMMENT"
        if not body["body"] or any(len(part["body"].encode()) > 65_536 for part in (body, *body["comments"])):
            raise Refusal(422, "Body is too long")
        for comment in body["comments"]:
            patch = self.bare.git(
                "diff", self._merge_base(pull, body["commit_id"]), body["commit_id"], "--", comment["path"]
            )
            hunks = [
                (int(start), int(size or 1)) for start, size in re.findall(r"(?m)^@@ \S+ \+(\d+)(?:,(\d+))?", patch)
            ]
            first, last = comment.get("start_line", comment["line"]), comment["line"]
            if self.site.refuses_comments or not any(start <= first <= last < start + size for start, size in hunks):
                raise Refusal(422, "Line could not be resolved")
        review = self.add_review(pull, caller.login, body["body"], body["commit_id"])
        for comment in body["comments"]:
            self.add_comment(pull, caller.login, pull_request_review_id=review["id"], **comment)
        return public(review)

    @route("PUT", f"{R}/pulls/{{pull_number}}/reviews/{{review_id}}")
    def _edit_review(self, caller, number, id):
        review = next(review for review in self._pull(number).reviews if review["id"] == int(id))
        if review["user"]["login"] != caller.login:
            raise Refusal(403, "Only its author may edit a review")
        review.update(caller.body)
        return public(review)

    @route("GET", f"{R}/pulls/{{pull_number}}/comments")
    def _comments(self, _, number):
        comments = (comment for comment in self._pull(number).comments if comment["id"] not in self.lagging)
        return [public(comment) | {"reactions": {"-1": len(comment["_thumbs_down"])}} for comment in comments]

    @route("POST", f"{R}/pulls/{{pull_number}}/comments/{{comment_id}}/replies", 201)
    def _reply(self, caller, number, comment):
        pull = self._pull(number)
        assert int(comment) in [thread["id"] for thread in pull.threads]
        return public(self.add_comment(pull, caller.login, caller.body["body"], in_reply_to_id=int(comment)))

    @route("DELETE", f"{R}/pulls/comments/{{comment_id}}", 204)
    def _delete_review_comment(self, _, id):
        for pull in self.pulls.values():
            pull.comments[:] = [comment for comment in pull.comments if comment["id"] != int(id)]

    @route("GET", f"{R}/pulls/comments/{{comment_id}}/reactions")
    def _comment_reactions(self, _, id):
        comment = next(comment for pull in self.pulls.values() for comment in pull.comments if comment["id"] == int(id))
        return [{"user": user(login), "content": "-1"} for login in comment["_thumbs_down"]]

    @route("DELETE", f"{R}/issues/{{issue_number}}/labels/{{name}}")
    def _unlabel(self, caller, number, name):
        if name not in self._pull(number).labels:
            raise Refusal(404, "Label does not exist")
        self.label(self._pull(number), name, on=False, by=caller.login)
        return []
