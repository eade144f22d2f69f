"""What `read_record` makes of the reviews, comments and checks on a pull request."""

from dataclasses import dataclass, replace

import pytest

from pullwright.domain.findings import Finding
from pullwright.domain.pulls import (
    PostedCheck,
    PostedComment,
    PostedReview,
    Pull,
    PullRef,
    ReviewActivity,
    ReviewThread,
)
from pullwright.review.posting.markers import Marker, StoredFinding
from pullwright.review.posting.record import PostedFinding, base_note, base_tag, check_key, read_record, read_tag

HEAD, OLD_HEAD = "b" * 40, "a" * 40
US, WRITER, STRANGER = "Pullwright[bot]", "wendy", "sam"
PULL = Pull(
    ref=PullRef("acme/shop", 7),
    url="https://github.com/acme/shop/pull/7",
    title="Add discounts",
    body="",
    author=STRANGER,
    is_draft=False,
    is_open=True,
    base_branch="main",
    base_sha="0" * 40,
    head_sha=HEAD,
    head_repository="acme/shop",
)
ON_ANOTHER_BASE = replace(PULL, base_branch="release")
BUG = Finding(
    id="bug",
    path="cart.py",
    line=10,
    end_line=10,
    severity="high",
    title="The total is wrong",
    body="The discount is applied twice.",
    evidence="quoted",
    found_by="correctness",
)
STORED_BUG = StoredFinding.of(BUG)


def review(number=1, *, author=US, kind="review", **marker_fields):
    body = Marker(kind=kind, **marker_fields).line()
    return PostedReview(id=number, node_id=f"R{number}", author=author, body=body, commit=HEAD, url="")


def comment(number=100, *, author=US, kind="finding", has_thumbs_down=False):
    body = Marker(kind=kind, findings=[STORED_BUG]).line()
    return PostedComment(id=number, author=author, body=body, reply_to=None, has_thumbs_down=has_thumbs_down)


def reply(*, to=100, author=US, kind="fixed", withdraws=False):
    body = Marker(kind=kind, withdraws=withdraws).line()
    return PostedComment(id=to + 1, author=author, body=body, reply_to=to, has_thumbs_down=False)


def thread(*, resolved_by):
    return ReviewThread(node_id="T1", first_comment=100, resolved_by=resolved_by)


def check(*, on=HEAD, author=US, pull=PULL, title="No findings", **marker_fields):
    text = Marker(kind="check", key=check_key(pull), **marker_fields).line()
    return PostedCheck(commit=on, author=author, conclusion="success", title=title, text=text)


def unmarked_check(title, text=""):
    return PostedCheck(commit=HEAD, author=US, conclusion="success", title=title, text=text)


REVIEW_WITH_BUG = review(findings=[STORED_BUG])
WITHDRAWAL = reply(kind="turn", withdraws=True)


@dataclass(frozen=True, kw_only=True)
class FakeForge:
    """A pull request that by default has one review of ours, without findings."""

    posted_reviews: tuple = (review(),)
    posted_comments: tuple = ()
    thumbs_down_by: tuple = ()
    threads: tuple = ()
    checks: tuple = ()
    folded: frozenset = frozenset()

    def is_writer(self, user):
        return user == WRITER

    def reviews(self):
        return list(self.posted_reviews)

    def comments(self):
        return list(self.posted_comments)

    def thumbs_down(self, comment):
        return list(self.thumbs_down_by)

    def timeline(self):
        return ReviewActivity(threads=self.threads, checks=self.checks, folded=self.folded)


def record_of(**changes):
    return read_record(FakeForge(**changes), PULL, {US.lower()})


def table(names, cases):
    return pytest.mark.parametrize(names, cases.values(), ids=cases)


@table(
    ("changes", "state"),
    {
        "untouched": ({}, "open"),
        "its review says fixed": ({"posted_reviews": [review(findings=[STORED_BUG], fixed=["bug"])]}, "fixed"),
        "the newest check says fixed": ({"checks": [check(), check(fixed=["bug"])]}, "fixed"),
        "only an older check says fixed": ({"checks": [check(fixed=["bug"]), check()]}, "open"),
        "a stranger's check says fixed": ({"checks": [check(fixed=["bug"], author=STRANGER)]}, "open"),
        "another base's check says fixed": ({"checks": [check(fixed=["bug"], pull=ON_ANOTHER_BASE)]}, "open"),
    },
)
def test_a_finding_in_a_reviews_body_takes_its_state_from_later_posts(changes, state):
    record = record_of(**{"posted_reviews": [REVIEW_WITH_BUG], **changes})

    assert record.findings == {"bug": PostedFinding(finding=BUG, state=state, review="R1")}


@table(
    ("replies", "thumbs_down_by", "resolved_by", "state"),
    {
        "untouched": ([], [], None, "open"),
        "we replied that it is fixed": ([reply()], [], None, "fixed"),
        "we replied in another thread": ([reply(to=200)], [], None, "open"),
        "we replied with something else": ([reply(kind="turn")], [], None, "open"),
        "a stranger copied our reply": ([reply(author=STRANGER)], [], None, "open"),
        "we withdrew it": ([WITHDRAWAL], [], None, "dismissed"),
        "fixed and withdrawn": ([reply(), WITHDRAWAL], [], None, "dismissed"),
        "a writer's thumbs down": ([], [STRANGER, WRITER], None, "dismissed"),
        "a stranger's thumbs down": ([], [STRANGER], None, "open"),
        "fixed, with a writer's thumbs down": ([reply()], [WRITER], None, "dismissed"),
        "a writer resolved it": ([], [], WRITER, "dismissed"),
        "a stranger resolved it": ([], [], STRANGER, "open"),
        "fixed, and a writer resolved it": ([reply()], [], WRITER, "fixed"),
    },
)
def test_a_finding_in_a_comment_takes_its_state_from_replies_thumbs_and_resolving(
    replies, thumbs_down_by, resolved_by, state
):
    its_thread = thread(resolved_by=resolved_by)

    record = record_of(
        posted_comments=[comment(has_thumbs_down=bool(thumbs_down_by)), *replies],
        thumbs_down_by=thumbs_down_by,
        threads=[its_thread],
    )

    assert record.findings == {"bug": PostedFinding(finding=BUG, state=state, comment=100, thread=its_thread)}


@table(
    ("reviews", "comments", "state", "place"),
    {
        "two bodies": ([REVIEW_WITH_BUG, review(2, findings=[STORED_BUG])], [], "open", "R2"),
        "a body and an open comment": ([REVIEW_WITH_BUG], [comment()], "open", 100),
        "a body and a fixed comment": ([REVIEW_WITH_BUG], [comment(), reply()], "open", "R1"),
        "a body and a withdrawn comment": ([REVIEW_WITH_BUG], [comment(), WITHDRAWAL], "dismissed", 100),
        "fixed, then commented on again": ([review()], [comment(), reply(), comment(200)], "open", 200),
        "fixed the second time": ([review()], [comment(), comment(200), reply(to=200)], "fixed", 200),
        "withdrawn, then commented on again": ([review()], [comment(), WITHDRAWAL, comment(200)], "dismissed", 100),
    },
)
def test_a_finding_that_was_posted_twice_has_one_state_and_place(reviews, comments, state, place):
    posted = record_of(posted_reviews=reviews, posted_comments=comments).findings["bug"]

    assert (posted.state, posted.comment or posted.review) == (state, place)


@table(
    ("changes", "review_ids"),
    {
        "a stranger's review": ({"posted_reviews": [review(author=STRANGER, findings=[STORED_BUG])]}, []),
        "a review with a turn's marker": ({"posted_reviews": [review(kind="turn", findings=[STORED_BUG])]}, []),
        "a quoted marker": ({"posted_reviews": [replace(REVIEW_WITH_BUG, body=f"> {REVIEW_WITH_BUG.body}")]}, []),
        "a stranger's comment": ({"posted_comments": [comment(author=STRANGER)]}, [1]),
        "a comment with a turn's marker": ({"posted_comments": [comment(kind="turn")]}, [1]),
        "a comment without a marker": ({"posted_comments": [replace(comment(), body="Thanks.")]}, [1]),
        "a comment without any review of ours": ({"posted_reviews": [], "posted_comments": [comment()]}, []),
    },
)
def test_a_post_without_our_own_review_marker_gives_no_finding(changes, review_ids):
    record = record_of(**changes)

    assert record.findings == {}
    assert [posted.id for posted, _ in record.reviews] == review_ids


@table(
    ("checks", "read_commit"),
    {
        "no checks": ([], None),
        "the newest reading counts": ([check(on=OLD_HEAD, commit=OLD_HEAD), check(commit=HEAD)], HEAD),
        "a check that read nothing is skipped": ([check(on=OLD_HEAD, commit=OLD_HEAD), check()], OLD_HEAD),
        "an unsure check voids the reading": ([check(commit=HEAD), check(is_unsure=True)], None),
        "a stranger's check": ([check(commit=HEAD, author=STRANGER)], None),
        "another base's check": ([check(commit=HEAD, pull=ON_ANOTHER_BASE)], None),
        "a status that says it was read": ([unmarked_check(f"No findings{read_tag(PULL)}")], HEAD),
        "an unsure status voids the reading": ([check(commit=HEAD), unmarked_check("Low score [unsure]")], None),
    },
)
def test_the_checkpoint_is_the_last_commit_that_models_read(checks, read_commit):
    checkpoint = record_of(checks=checks).checkpoint

    assert (checkpoint and checkpoint.commit) == read_commit


@table(
    ("checks", "title"),
    {
        "the newest on the head": ([check(title="First"), check(title="Second"), check(on=OLD_HEAD)], "Second"),
        "only on an older head": ([check(on=OLD_HEAD)], None),
        "a stranger's": ([check(author=STRANGER)], None),
        "the newest is for another base": ([check(), check(pull=ON_ANOTHER_BASE)], None),
        "one that names no base": ([unmarked_check("It failed")], "It failed"),
        "an override": ([unmarked_check("Overridden", base_note(PULL))], "Overridden"),
        "an override for another base": ([unmarked_check("Overridden", base_note(ON_ANOTHER_BASE))], None),
        "a status for another base": ([unmarked_check(f"Overridden{base_tag(ON_ANOTHER_BASE)}")], None),
    },
)
def test_the_verdict_is_our_newest_check_on_this_head_and_base(checks, title):
    verdict = record_of(checks=checks).verdict

    assert (verdict and verdict.title) == title


def test_the_record_names_the_folded_reviews():
    assert record_of(folded=frozenset({"R1"})).folded == {"R1"}
