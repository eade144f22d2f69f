"""Issues, conversation comments, reactions, and the pull requests that a token opens and pushes to."""

from support.github.pulls import PullRequest
from support.github.routing import R, Refusal, public, route, user


class Issues:
    def open_issue(self, body=None, *, age_s=0, **facts):
        number, times = len(self.pulls) + 1, dict.fromkeys(("created_at", "updated_at"), self.site.stamp(-age_s))
        self.pulls[number - 1] = PullRequest(number, "", body=body, **times, **facts)
        self.emit("issues", "opened", issue={"number": number})
        return self.pulls[number - 1]

    def said(self, thread, by=None):
        """Its conversation comments, or only that account's."""
        comments = (event for event in list(thread.timeline) if event.get("event") == "commented")
        return [comment for comment in comments if by is None or (comment["user"] or {}).get("login") == by]

    def branches(self):
        return dict(
            line.split()[::-1]
            for line in self.bare.git("branch", "--format=%(objectname) %(refname:short)").splitlines()
        )

    def after_push(self, pushed_to, by):
        for pull in (
            thread for thread in self.pulls.values() if thread.head_repository == pushed_to.name and thread.head
        ):
            if (head := pushed_to.branches().get(pull.branch, pull.head)) != pull.head:
                self.bare.git("fetch", "-q", str(pushed_to.bare.path), f"+{head}:refs/pull/{pull.number}/head")
                assert self.bare.git("merge-base", pull.head, head) == pull.head, "pushed by force"
                self.move_head(pull, head, by=by)
                self.on_commit(head)

    @route("GET", f"{R}/issues/{{issue_number}}")
    def _issue(self, _, number):
        thread = self._thread(number)
        facts = self.pull_json(thread)
        copied = ("number", "title", "body", "html_url", "state", "user", "created_at", "updated_at", "closed_at")
        return {name: facts[name] for name in copied} | ({"pull_request": {"url": ""}} if thread.head else {})

    @route("GET", f"{R}/issues/{{issue_number}}/comments")
    def _issue_comments(self, _, number):
        return [_comment(comment) for comment in self.said(self._thread(number))]

    @route("POST", f"{R}/issues/{{issue_number}}/comments", 201)
    def _post_comment(self, caller, number):
        if len(caller.body["body"]) > 65_536:
            raise Refusal(422, "Body is too long")
        return _comment(self.say(self._thread(number), caller.login, caller.body["body"]))

    @route("DELETE", f"{R}/issues/comments/{{comment_id}}", 204)
    def _delete_comment(self, _, id):
        for thread in self.pulls.values():
            thread.timeline[:] = [event for event in thread.timeline if event.get("id") != int(id)]

    @route("GET", f"{R}/issues/{{issue_number}}/reactions")
    def _reactions(self, caller, number):
        return [
            reaction for reaction in self._thread(number).reactions if reaction["content"] == caller.query["content"]
        ]

    @route("POST", f"{R}/issues/{{issue_number}}/reactions", 201)
    def _react(self, caller, number):
        return self._add_reaction(self._thread(number).reactions, caller)

    @route("POST", f"{R}/issues/comments/{{comment_id}}/reactions", 201)
    def _react_to_comment(self, caller, id):
        return self._react_among((event for thread in self.pulls.values() for event in thread.timeline), caller, id)

    @route("POST", f"{R}/pulls/comments/{{comment_id}}/reactions", 201)
    def _react_to_review_comment(self, caller, id):
        return self._react_among((comment for thread in self.pulls.values() for comment in thread.comments), caller, id)

    def _react_among(self, comments, caller, id):
        return self._add_reaction(
            next(comment for comment in comments if comment.get("id") == int(id)).setdefault("_reactions", []), caller
        )

    def _add_reaction(self, reactions, caller):
        same = [
            reaction
            for reaction in reactions
            if (reaction["user"]["login"], reaction["content"]) == (caller.login, caller.body["content"])
        ]
        reactions += [] if same else [{"id": self.site.new_id(), "user": user(caller.login), **caller.body}]
        return (same or reactions)[-1]

    @route("DELETE", f"{R}/issues/{{issue_number}}/reactions/{{reaction_id}}", 204)
    def _unreact(self, _, number, id):
        thread = self._thread(number)
        thread.reactions = [reaction for reaction in thread.reactions if reaction["id"] != int(id)]

    @route("GET", f"{R}/pulls")
    def _list_pulls(self, _):
        listed = (self.pull_json(thread) for thread in self.pulls.values() if thread.head and not thread.closed_at)
        return [
            {name: value for name, value in entry.items() if name not in ("mergeable", "maintainer_can_modify")}
            for entry in listed
        ]

    @route("POST", f"{R}/pulls", 201)
    def _create_pull(self, caller):
        fields, head = caller.body, self.branches().get(caller.body["head"])
        assert fields["base"] == "main"
        if self.refuses_pulls:
            raise Refusal(403, "GitHub Actions is not permitted to create or approve pull requests.")
        if not head or any(thread.branch == fields["head"] and not thread.closed_at for thread in self.pulls.values()):
            raise Refusal(422, "A pull request already exists" if head else "head is invalid")
        self.bare.git("update-ref", f"refs/pull/{len(self.pulls) + 1}/head", head)
        facts = {name: fields[name] for name in ("title", "body", "draft")}
        base = self.bare.git("merge-base", "main", head)
        return self.pull_json(
            self.open_pull(head, 0, author=caller.login, branch=fields["head"], base_sha=base, **facts)
        )

    @route("PATCH", f"{R}/pulls/{{pull_number}}")
    def _edit_pull(self, caller, number):
        self._pull(number).body = caller.body["body"]
        return self.pull_json(self._pull(number))


def _comment(entry):
    return {name: value for name, value in public(entry).items() if name != "event"}


def reactions(subject):
    """On a comment, an issue or a pull request."""
    return {
        reaction["content"]
        for reaction in (subject.get("_reactions", ()) if isinstance(subject, dict) else subject.reactions)
    }
