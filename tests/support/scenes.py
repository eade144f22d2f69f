"""Things to do to a pull request on the stand-in. Each says what a subscriber should then hear."""

import hashlib
import itertools
import time

LOG = """\
2026-01-05T10:00:00.1000000Z ##[group]Run actions/checkout@v5
2026-01-05T10:00:00.2000000Z ##[endgroup]
2026-01-05T10:00:01.0000000Z warning: an error of no interest
2026-01-05T10:00:02.0000000Z ##[group]Run pytest
2026-01-05T10:00:02.0000000Z shell: /usr/bin/bash -e {0}
2026-01-05T10:00:02.0000000Z ##[endgroup]
2026-01-05T10:00:03.0000000Z \x1b[31mE   ZeroDivisionError: division by zero\x1b[0m
2026-01-05T10:00:03.0000000Z 1 failed, 2 passed
2026-01-05T10:00:04.0000000Z ##[error]Process completed with exit code 1.
2026-01-05T10:00:05.0000000Z Post job cleanup.
"""
# GitHub orders the events of one second only within one of its lists.
LISTS = {"push": "pushes", "force_push": "pushes", "workflow_run": "", "check_suite": "", "status": ""}
UNTRACED = ("thread_resolved", "thread_unresolved", "conflict", "conflict_cleared")


def commit(seed):
    return hashlib.sha1(str(seed).encode()).hexdigest()


def until(condition, seconds=60):
    """Its first true value. The limit only keeps a broken test from hanging."""
    deadline, pause_s = time.monotonic() + seconds, 0.005
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        # Many conditions are requests, which would take the processor from the work that is awaited.
        time.sleep(pause_s := min(1.5 * pause_s, 0.08))
    return value


class Clock:
    def __init__(self, *, runs=False):
        self._start, self._runs, self._offset = int(time.time()), runs, 0

    def __call__(self):
        return (time.time() if self._runs else self._start) + self._offset

    def advance(self, seconds):
        self._offset += seconds


class Scenes:
    """`heard` gains a kind, and a piece of the text, for each event that is due."""

    TRACED = (
        "comment",
        "review_comment",
        "approve",
        "dismissed_review",
        "drafted_review",
        "request",
        "label",
        "draft",
        "auto_merge",
        "queue",
        "push",
        "force_push",
        "run",
        "rerun",
        "suite",
        "status",
        "noise",
    )

    def __init__(self, repository, pull):
        self.github, self.pull, self.heard = repository, pull, []
        self._count = itertools.count(1)
        self._on, self._run, self._thread = set(), None, None

    def play(self, name):
        """What it adds to `heard`."""
        with self.github.site.lock:
            due = getattr(self, name)(f"#{self.pull.number}.{next(self._count)}.")
            self.heard += [(kind, text, int(self.github.site.clock())) for kind, text in due]
        return due

    def _flip(self, name):
        self._on ^= {name}
        return name in self._on

    def comment(self, mark):
        self.github.say(self.pull, "visitor", f"Nice 🎉 {mark}")
        return [("comment", mark)]

    def review_comment(self, mark):
        reply = {"in_reply_to_id": self._thread["id"]} if self._thread and self._flip("reply") else {}
        comment = self.github.remark(self.pull, "writer", f"Why? {mark}", line=6, **reply)
        self._thread = self._thread or comment
        return [("review_comment", mark)]

    def approve(self, mark):
        self.github.add_review(self.pull, "writer", f"Good {mark}", state="APPROVED")
        return [("review", mark)]

    def dismissed_review(self, mark):
        review = self.github.add_review(self.pull, "owner", None, state="CHANGES_REQUESTED")
        self.github.dismiss(self.pull, review, f"Stale {mark}")
        return [("review", "has changes requested by owner"), ("review_dismissed", mark)]

    def drafted_review(self, mark):
        review = self.github.add_review(self.pull, "writer", f"Some notes {mark}", state="PENDING")
        drafted = {"pull_request_review_id": review["id"], "created_at": self.github.site.stamp(-900)}
        self.github.add_comment(self.pull, "writer", f"Drafted {mark}", line=2, **drafted)
        self.github.submit(self.pull, review, "COMMENTED")
        return [("review", mark), ("review_comment", f"Drafted {mark}")]

    def request(self, _):
        event = "review_requested" if self._flip("request") else "review_request_removed"
        self.github.note(self.pull, event, event, requested_reviewer={"login": "owner", "type": "User"})
        return [(event, "from owner")]

    def label(self, mark):
        is_on, name = not self.pull.labels, (self.pull.labels or [mark])[0]
        self.github.label(self.pull, name, on=is_on)
        return [("labeled" if is_on else "unlabeled", name)]

    def draft(self, _):
        self.github.set_draft(self.pull, not self.pull.draft)
        return [("draft", "draft") if self.pull.draft else ("ready", "ready")]

    def auto_merge(self, mark):
        if self._flip("auto"):
            self.github.note(self.pull, "auto_squash_enabled", "auto_merge_enabled", updates=False)
            return [("auto_merge_enabled", "(squash)")]
        self.github.note(self.pull, "auto_merge_disabled", "auto_merge_disabled", updates=False, _reason=mark)
        return [("auto_merge_disabled", mark)]

    def queue(self, mark):
        if self._flip("queue"):
            self.github.note(self.pull, "added_to_merge_queue", "enqueued", updates=False)
            return [("queue_added", "merge queue")]
        self.github.note(self.pull, "removed_from_merge_queue", "dequeued", updates=False, _reason=mark)
        return [("queue_removed", mark)]

    def push(self, mark, forced=False):
        self.github.move_head(self.pull, commit(mark), forced=forced)
        self._run = None
        return [("force_push" if forced else "push", f"to {commit(mark)[:7]}")]

    def force_push(self, mark):
        return self.push(mark, forced=True)

    def run(self, mark):
        self._run = self.github.finish_run(self.github.start_run(self.pull.head, mark), "failure", {"test": LOG})
        return [("workflow_run", f"`{mark}` failed")]

    def rerun(self, mark):
        if not self._run:
            return self.run(mark)
        self.github.finish_run(self.github.rerun(self._run))
        return [("workflow_run", f"passed on {self.pull.head[:7]}, attempt {self._run['run_attempt']}")]

    def suite(self, mark):
        self.github.add_check(self.pull.head, "coverage", "patch", "failure", f"Too little {mark}")
        return [("check_suite", mark)]

    def status(self, mark):
        self.github.add_status(self.pull.head, "deploy", "pending")
        self.github.add_status(self.pull.head, "deploy", "success", f"Up {mark}")
        return [("status", mark)]

    def noise(self, mark):
        self.pull.title = f"Edited {mark}"
        self.github.note(self.pull, "renamed", "edited", rename={"from": "", "to": self.pull.title})
        self.github.note(self.pull, "assigned", "assigned", assignee={"login": "owner"})
        for conclusion in ("cancelled", "skipped"):
            self.github.finish_run(self.github.start_run(self.pull.head, conclusion), conclusion)
        return []

    def resolve(self, _):
        self.github.resolve(self.pull, self._thread, None if self._thread["_resolved_by"] else "writer")
        return [("thread_resolved" if self._thread["_resolved_by"] else "thread_unresolved", "`cart.py` line 6")]

    def conflict(self, mark):
        self.github.move_main(commit(mark), conflicts={self.pull.number: self.pull.mergeable}, computing=1)
        return [("conflict_cleared" if self.pull.mergeable else "conflict", "`main`")]

    def retarget(self, _):
        self.github.retarget(self.pull, self.pull.base)
        return [("base_changed", "changed to `main` by")]

    def close(self, _):
        (self.github.reopen if self.pull.closed_at else self.github.close)(self.pull)
        return [("closed", "closed") if self.pull.closed_at else ("reopened", "reopened")]

    def merge(self, _):
        self.github.close(self.pull, merged=True)
        return [("merged", "merged")]


def assert_heard(delivered, expected):
    """`delivered` holds kinds and texts: each of `expected` once, in order as far as GitHub's whole seconds tell."""
    left, order = list(enumerate(expected)), []
    for kind, text in delivered:
        match = next((candidate for candidate in left if candidate[1][0] == kind and candidate[1][1] in text), None)
        assert match, f"did not happen, or came twice: {text}"
        left.remove(match)
        order.append(match)
    assert not left, f"lost: {left}"
    timed = [(n, kind, second) for n, (kind, _, second) in order if kind not in UNTRACED]
    assert [second for *_, second in timed] == sorted(second for *_, second in timed), timed
    for source in ("pushes", "timeline"):
        positions = [n for n, kind, _ in timed if LISTS.get(kind, "timeline") == source]
        assert positions == sorted(positions), timed
