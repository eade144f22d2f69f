"""What people do to a pull request, and the lists in which it leaves a trace."""

from support.github.routing import R, Refusal, public, route, user


class Activity:
    def touch(self, pull):
        pull.updated_at = self.site.stamp()
        return pull.updated_at

    def note(self, pull, event, action, by="writer", *, updates=True, **fields):
        id, now = self.site.new_id(), self.touch(pull) if updates else self.site.stamp()
        entry = {"id": id, "node_id": f"event-{id}", "event": event, "actor": user(by), "created_at": now, **fields}
        pull.timeline.append(entry)
        self.events.append((pull, entry))
        if action:
            self.emit("pull_request", action, pull_request={"number": pull.number})
        return entry

    def say(self, pull, login, body):
        id, now = self.site.new_id(), self.touch(pull)
        comment = {"id": id, "event": "commented", "user": user(login), "body": body, "created_at": now}
        pull.timeline.append(comment := comment | {"html_url": f"{self.address(pull)}#issuecomment-{id}"})
        self.emit("issue_comment", "created", issue={"number": pull.number}, comment={"id": id, "body": body})
        return comment

    def remark(self, pull, login, body, **fields):
        """One review comment. GitHub makes an empty review to hold it."""
        review = self.add_review(pull, login, "")
        return self.add_comment(pull, login, body, pull_request_review_id=review["id"], **fields)

    def dismiss(self, pull, review, message):
        facts = {"state": review["state"].lower(), "review_id": review["id"], "dismissal_message": message}
        review["state"] = "DISMISSED"
        self.note(pull, "review_dismissed", None, dismissed_review=facts)
        self.emit("pull_request_review", "dismissed", review={"id": review["id"]}, pull_request={"number": pull.number})

    def resolve(self, pull, comment, by):
        """Undone if `by` is None."""
        comment["_resolved_by"] = by
        self.touch(pull)
        self.emit(
            "pull_request_review_thread", "resolved" if by else "unresolved", pull_request={"number": pull.number}
        )

    def label(self, pull, name, *, on=True, by="writer"):
        (pull.labels.append if on else pull.labels.remove)(name)
        event = "labeled" if on else "unlabeled"
        return self.note(pull, event, event, by, label={"name": name, "color": "fff"})

    def set_draft(self, pull, draft):
        pull.draft = draft
        self.note(pull, *(("convert_to_draft", "converted_to_draft") if draft else ("ready_for_review",) * 2))

    def retarget(self, pull, base):
        pull.base = base
        self.note(pull, "base_ref_changed", "edited")

    def close(self, pull, *, merged=False):
        pull.closed_at = self.site.stamp()
        if merged:
            pull.merged_at = pull.closed_at
            self.note(pull, "merged", None)
        self.note(pull, "closed", "closed")

    def reopen(self, pull):
        pull.closed_at = None
        self.note(pull, "reopened", "reopened")

    def move_head(self, pull, commit, *, forced=False, by="writer"):
        before, pull.head, pull.computing = pull.head, commit, 1
        entry = {"id": self.site.new_id(), "before": before, "after": commit, "ref": f"refs/heads/{pull.branch}"}
        entry |= {"timestamp": self.touch(pull), "activity_type": "force_push" if forced else "push", "actor": user(by)}
        self.pushes.append(entry)
        if forced:
            pull.timeline[:] = [event for event in pull.timeline if event.get("event") != "committed"]
            self.note(pull, "head_ref_force_pushed", None, by, _before=before, _after=commit)
        pull.timeline.append({"event": "committed", "sha": commit})
        self.emit("pull_request", "synchronize", pull_request={"number": pull.number})

    def move_main(self, commit, *, conflicts=None, computing=2):
        """`conflicts` maps a pull request's number to whether it has one now. None of them is updated."""
        self.main = commit
        for pull in self.pulls.values():
            pull.computing, pull.mergeable = computing, not (conflicts or {}).get(pull.number, not pull.mergeable)
        self.emit("push", None, ref="refs/heads/main")

    @route("GET", f"{R}/issues/{{issue_number}}/timeline")
    def _timeline(self, _, number):
        entries = (public(event) for event in self._thread(number).timeline if event.get("id") not in self.lagging)
        return [
            entry if "event" in entry else entry | {"event": "reviewed", "state": entry["state"].lower()}
            for entry in entries
        ]

    @route("GET", f"{R}/issues/events")
    def _events(self, _):
        return [public(entry) | {"issue": {"number": pull.number}} for pull, entry in reversed(self.events)]

    @route("GET", f"{R}/issues")
    def _issues(self, caller):
        assert caller.query == {"per_page": "1"} or (caller.query["state"], caller.query["sort"]) == ("all", "updated")
        return [
            {
                "number": pull.number,
                "updated_at": pull.updated_at,
                "comments": sum(event.get("event") == "commented" for event in pull.timeline),
            }
            for pull in sorted(self.pulls.values(), key=lambda thread: thread.updated_at, reverse=True)
        ]

    @route("GET", f"{R}/activity")
    def _activity(self, caller):
        return [
            push
            for push in reversed(self.pushes)
            if push["ref"] == caller.query["ref"] and push["id"] not in self.lagging
        ]

    @route("GET", f"{R}/compare/{{basehead}}")
    def _compare(self, _, commits):
        after = commits.partition("...")[2]
        is_forced = any(push["after"] == after and push["activity_type"] == "force_push" for push in self.pushes)
        return {"status": "diverged" if is_forced else "ahead"}

    @route("POST", f"{R}/git/refs", 201)
    @route("POST", f"{R}/issues", 201)
    def _never_used(self, _):
        raise AssertionError("Pullwright asks these only with an empty body, to learn of its permissions.")

    @route("GET", f"{R}/git/ref/{{ref}}")
    def _ref(self, _, ref):
        if ref != "heads/main":
            raise Refusal(404, "Not Found")
        return {"object": {"sha": self.main}}
